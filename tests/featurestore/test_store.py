import json
import os
import shutil

import h5py
import numpy as np
import pytest
from helpers import cli, cli_json, make_photos
from hypothesis import given
from hypothesis import strategies as st

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.store import shard
from photoviews.featurestore.store.ids import locate
from photoviews.featurestore.store.store import Store
from photoviews.featurestore.store.table import ShardTable
from photoviews.featurestore.views.catalog import parse_view
from photoviews.pipelines import extract, read_views


def rows(count, seed=0, width=5):
    rng = np.random.default_rng(seed)
    return rng.integers(0, 2**64, (count, 2), np.uint64), rng.random((count, width), np.float32)


words = st.sampled_from([0, 1, 2, 2**40, 2**63, 2**63 + 1, 2**64 - 1])
id_lists = st.lists(st.tuples(words, words), max_size=30)


@given(id_lists, id_lists)
def test_locate_agrees_with_a_list_search(wanted, held):
    found = locate(*(np.array(ids, np.uint64).reshape(-1, 2) for ids in (wanted, held)))
    assert found.tolist() == [held.index(one) if one in held else -1 for one in wanted]


@given(st.lists(st.lists(st.integers(0, 59), min_size=1, max_size=20), max_size=20), st.lists(st.integers(0, 59)))
def test_reads_give_what_was_written_through_any_merges(tmp_path_factory, writes, asked):
    table, (ids, values) = ShardTable(tmp_path_factory.mktemp("table")), rows(60)
    for chosen in writes:
        table.write(ids[chosen], values[chosen])
        table.compact()
    read, found = ShardTable(table.folder).read(ids[asked])
    assert found.tolist() == [any(row in chosen for chosen in writes) for row in asked]
    assert read[found].tolist() == values[asked][found].tolist()
    assert len(table.shards()) < 8


def test_rows_come_back_in_any_order_across_blocks(tmp_path):
    table, (ids, values) = ShardTable(tmp_path), rows(700, width=1024)
    table.write(ids, values)
    order = np.random.default_rng(0).integers(0, 700, 900)
    np.testing.assert_array_equal(table.read(ids[order])[0], values[order])


def test_no_flipped_bit_or_cut_serves_a_wrong_row(tmp_path):
    ids, values = rows(6)
    content = (path := shard.write_shard(tmp_path, ids, values, ["cpu"])).read_bytes()
    flipped = [content[:at] + bytes([content[at] ^ 1 << at % 8]) + content[at + 1 :] for at in range(len(content))]
    caught = 0
    for damaged in flipped + [content[:length] for length in range(0, len(content), 61)]:
        path.write_bytes(damaged)
        read, found = ShardTable(tmp_path).read(ids)
        assert read[found].tolist() == values[found].tolist()
        caught += not found.all()
    assert caught > ids.nbytes + values.nbytes


def test_a_shard_in_another_view_s_folder_is_not_served(tmp_path):
    ids, values = rows(3)
    ShardTable(tmp_path / "one").write(ids, values)
    shutil.copytree(tmp_path / "one", tmp_path / "other")
    assert ShardTable(tmp_path / "other").missing(ids).all()


def test_a_reader_outlasts_a_merge_under_it(tmp_path):
    writer, (ids, values) = ShardTable(tmp_path), rows(16)
    for start in range(0, 16, 2):
        writer.write(ids[start : start + 2], values[start : start + 2])
    pieces, read = ShardTable(tmp_path).pieces(ids), np.zeros_like(values)
    first = next(pieces)
    writer.compact()
    for places, block in [first, *pieces]:
        read[places] = block
    assert len(writer.shards()) == 1 and np.array_equal(read, values)


@pytest.mark.parametrize("harm", ["flip", "cut"])
@pytest.mark.parametrize("found_by", ["read", "verify"])
def test_a_damaged_shard_is_named_and_recomputed(tmp_path, store, caplog, harm, found_by):
    make_photos(tmp_path / "photos", 5)
    expected = read_views(tmp_path / "photos", "color")["color"]
    (path,) = Store().table(parse_view("color").cache_key).shards()
    content = bytearray(path.read_bytes())
    content[content.index(expected[2].tobytes()) + 7] ^= 1
    path.write_bytes(content if harm == "flip" else content[:-100])
    if found_by == "verify":
        assert str(path) in cli("store", "verify", code=3).stdout
        assert extract(tmp_path / "photos", "color").counts["computed"] == 5
    np.testing.assert_array_equal(read_views(tmp_path / "photos", "color")["color"], expected)
    assert found_by == "verify" or str(path) in caplog.text
    assert cli_json("store", "verify")["damaged"] == []


def test_info_and_export(tmp_path, store):
    make_photos(tmp_path / "photos", 3)
    cli("store", "export", tmp_path / "photos", "--views", "color,hsv", "--out", tmp_path / "views.h5")
    assert {view["view"]: view["photos"] for view in cli_json("store", "info")["views"]} == {"color": 3, "hsv": 3}
    with h5py.File(tmp_path / "views.h5") as file:
        assert file["path"].asstr()[:].tolist() == ["0000.jpg", "0001.jpg", "0002.jpg"]
        np.testing.assert_array_equal(file["hsv"], read_views(tmp_path / "photos", "hsv")["hsv"])
    assert (
        "never overwritten"
        in cli("store", "export", tmp_path / "photos", "--out", tmp_path / "views.h5", code=1).stderr
    )


def test_prune_lists_first_and_touches_only_its_own_files(tmp_path, store):
    make_photos(tmp_path / "photos", 3)
    extract(tmp_path / "photos", "color,hsv")
    folder = Store().table(parse_view("color").cache_key).folder
    foreign = [store / "notes.txt", folder / "mine.h5", folder / ".mine.partial", folder / f".{'b' * 16}.partial"]
    for path in [*foreign, abandoned := folder / f".{'a' * 16}.partial"]:
        path.write_text("x")
    os.utime(abandoned, (0, 0))
    before = set(store.rglob("*"))
    listed = {file["file"] for file in cli_json("store", "prune", "--views", "color")["files"]}
    assert set(store.rglob("*")) == before and str(abandoned) in listed
    cli("store", "prune", "--views", "color", "--yes")
    assert {str(path) for path in before - set(store.rglob("*"))} == listed
    assert all(path.exists() for path in foreign)
    assert extract(tmp_path / "photos", "hsv").counts["cached"] == 3


def test_a_store_of_a_later_format_is_refused(tmp_path):
    (tmp_path / "photoviews-store.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(PhotoviewsError, match="format 99"):
        Store(tmp_path)
