"""What a view declares: its needs, its scaling, varying rows, and a revision apart from its meaning."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import make_classes, make_photos, picture, save
from hypothesis import given
from hypothesis import strategies as st

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.store.ragged import count_photos, pack_rows, row_counts, row_ids
from photoviews.featurestore.store.table import ShardTable
from photoviews.featurestore.views.base import Needs, Scaling, View
from photoviews.featurestore.views.catalog import make_view
from photoviews.pipelines import evaluate, extract, read_views, store_info, train


def view(name, compute, **declared):
    return View(name, name, compute, **{"scaling": Scaling.SEPARATE} | declared)


def test_a_view_gets_what_it_declares_and_no_more(tmp_path, store):
    exif = picture(0).getexif()
    exif[271] = "Maker"
    path = save(picture(0, (2400, 1200)), tmp_path / "large.jpg", exif=exif)
    views = [
        view("plain", lambda photo: [*photo.pixels.shape[:2], len(photo.exif), len(photo.views)]),
        view("small", lambda photo: [*photo.pixels.shape[:2], len(photo.exif)], needs=Needs(100, metadata=True)),
        view("full", lambda photo: photo.original.shape[:2], needs=Needs(original=True)),
        view("twice", lambda photo: 2 * photo.views["color"], needs=Needs(views=(make_view("color"),))),
    ]
    found = read_views(path, [*views, "color"])
    assert [found[name][0].tolist() for name in ("plain", "small", "full")] == [
        [512, 1024, 0, 0],
        [128, 256, 1],
        [1200, 2400],
    ]
    np.testing.assert_array_equal(found["twice"], 2 * found["color"])
    assert "must declare" in extract(path, [view("greedy", lambda photo: photo.original.shape)]).table()["cause"][0]


@pytest.mark.parametrize("scaling, scales", [(Scaling.SHARED, ()), (Scaling.SEPARATE, (3,))])
def test_a_head_scales_a_view_as_it_declares(classes, tmp_path, scaling, scales):
    means = view("means", lambda photo: photo.pixels.mean((0, 1)), scaling=scaling)
    run = train("style", classes, tmp_path, [means], epochs=0)
    assert run.reducers[0].scale.shape == scales


def test_rows_that_vary(tmp_path, store):
    for rows in (2, 0, 3):
        save(picture(rows, (120 + rows, 96)), tmp_path / "photos" / f"{rows}.jpg")
    steps = view("steps", lambda photo: [[row, 7] for row in range(photo.pixels.shape[1] - 120)], row_width=2)
    found = read_views(tmp_path / "photos", [steps])
    assert found["steps.photo"].tolist() == [1, 1, 2, 2, 2] and found["steps"][:, 0].tolist() == [0, 1, 0, 1, 2]
    assert store_info()["views"][0]["photos"] == 3
    assert read_views(tmp_path / "photos" / "0.jpg", [steps])["steps"].shape == (0, 2)
    with pytest.raises(PhotoviewsError, match="any number of rows"):
        train("style", make_classes(tmp_path / "classes", ("red", "blue"), 3), tmp_path / "run", [steps])


@given(st.lists(st.integers(0, 6), min_size=1, max_size=12))
def test_varying_rows_come_back_as_written(tmp_path_factory, counts):
    rng, table = np.random.default_rng(0), ShardTable(tmp_path_factory.mktemp("table"))
    ids = rng.integers(0, 2**64, (len(counts), 2), np.uint64)
    rows = [rng.random((count, 3), np.float32) for count in counts]
    for place in range(len(counts)):
        table.write(*pack_rows(ids[place : place + 1], rows[place : place + 1]))
        table.compact()
    assert row_counts(table.read(ids)[0]).tolist() == counts and count_photos(table.ids()) == len(counts)
    assert table.read(row_ids(ids, np.array(counts)))[0].tolist() == np.concatenate(rows).tolist()


def test_a_new_revision_serves_no_stale_row_and_orphans_no_run(classes, tmp_path, store, monkeypatch):
    make_photos(tmp_path / "photos", 2)
    run = train("style", classes, tmp_path / "run", "color")
    extract(tmp_path / "photos", "color")
    assert extract(tmp_path / "photos", [replace(make_view("color"), revision=2)]).counts["computed"] == 2
    monkeypatch.setattr("photoviews.featurestore.store.revisions.DECODE_REVISION", 99)
    monkeypatch.setattr("photoviews.featurestore.formats.fixes.decodes_differently", lambda data, raw: True)
    assert extract(tmp_path / "photos", "color").counts["computed"] == 2
    assert evaluate(run.folder, make_classes(tmp_path / "new", each=2, first=50)).value["accuracy"] == 1
