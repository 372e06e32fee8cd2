import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import DATA, make_classes, needs_data
from hypothesis import given
from hypothesis import strategies as st

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.pipelines.datasets import tables
from photoviews.pipelines.datasets.dataset import read_classes, read_series
from photoviews.pipelines.datasets.pairs import PARTNERS, components, series_pairs
from photoviews.pipelines.outputs import read_own_csv, write_csv

CLEAN = "path,series,score\nété/a.jpg,NA,4.5\nété/b.jpg,NA,3\nc.jpg,007,-1.25\nd.jpg,007,2\n"


@pytest.fixture
def read(tmp_path):
    for name in ("été/a.jpg", "été/b.jpg", "c.jpg", "d.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    def read(content, reader=read_series):
        (tmp_path / "table.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return reader(tmp_path / "table.csv")

    return read


def test_a_clean_table(read):
    dataset = read(CLEAN)
    assert dataset.photos.values.tolist() == [
        ["c.jpg", "007", -1.25],
        ["d.jpg", "007", 2],
        ["été/a.jpg", "NA", 4.5],
        ["été/b.jpg", "NA", 3],
    ]
    assert dataset.pairs[["a", "b", "preference", "gap"]].values.tolist() == [[0, 1, 0, 3.25], [2, 3, 1, 1.5]]


SEMICOLONS = CLEAN.replace(",", ";").replace(".5", ",5").replace(".25", ",25")
SAVED_AS = {
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "decimal commas": SEMICOLONS,
    "sep line": "sep=;\n" + SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "header": CLEAN.replace("path,series,score", " Path , SERIES,Score "),
    "spaces": CLEAN.replace(",", ", "),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "title": "Scores, by path; 2026\n\n" + CLEAN,
    "backslashes": CLEAN.replace("/", "\\"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "case of paths": CLEAN.replace(".jpg", ".JPG"),
    "extra columns": CLEAN.replace("\n", ",note,\n"),
    "repeated rows": CLEAN + CLEAN,
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_tables_as_people_save_them(read, form):
    pd.testing.assert_frame_equal(read(SAVED_AS[form]).photos, read(CLEAN).photos)


@pytest.mark.parametrize(
    "content, message",
    [
        (CLEAN.encode("cp1252"), "line 2: this is not UTF-8"),
        (CLEAN.replace("4.5", "4,5"), "line 2: more cells"),
        (CLEAN.replace("4.5", "good"), "line 2: the score 'good' is not a number"),
        (CLEAN.replace("4.5", "inf"), "line 2: the score 'inf' is not a number"),
        (CLEAN.replace("4.5", '"1,234"'), "line 2: the score '1,234' is ambiguous"),
        (SEMICOLONS.replace(";3", ";1.234"), "line 3: the score '1.234' is ambiguous"),
        (CLEAN.replace("4.5", ""), "line 2: the score is empty"),
        (CLEAN.replace("c.jpg", '"c.jpg'), "unclosed quote"),
        (CLEAN + "c.jpg,007,9\n", "line 6: the path 'c.jpg' is listed before"),
        (CLEAN.replace("d.jpg", "gone.jpg"), "1 of the 4 photos .* are missing: gone.jpg"),
        (CLEAN.replace("path", "file"), "no header with a 'path' column"),
        (CLEAN.replace("score", "stars"), "no 'score' column"),
        ("path,series,score\n", "no rows"),
        ("path,series,score,split\nc.jpg,a,1,later\n", "line 2: the split 'later' is not train"),
        ("path_a,path_b,preference\nc.jpg,d.jpg,70\n", "line 2: the preference '70.0' is not a probability"),
    ],
)
def test_an_unclear_table_names_the_line_and_the_cause(read, content, message):
    with pytest.raises(PhotoviewsError, match=message):
        read(content)


@pytest.mark.parametrize("ending", ["xlsx", "parquet"])
def test_workbooks_and_parquet_files_read_as_csv_does(read, tmp_path, ending):
    expected, path = read(CLEAN).photos, tmp_path / f"table.{ending}"
    if ending == "xlsx":
        expected.to_excel(path, index=False, startrow=2, startcol=1)
    else:
        expected.set_index("path").to_parquet(path)
    pd.testing.assert_frame_equal(read_series(path).photos, expected)
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(PhotoviewsError, match=f"Cannot read .*{ending}"):
        read_series(path)


def test_a_table_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(tables.MAX_TABLE_BYTES + 1)
    with pytest.raises(PhotoviewsError, match="over the limit of 512 MB"):
        read_series(tmp_path / "huge.csv")


def test_labels_stay_text_and_ignore_case(read):
    table = "path,label\nc.jpg,Long  Exposure\nd.jpg,long exposure\nété/a.jpg,long exposure\nété/b.jpg,007\n"
    assert read(table, read_classes).photos["label"].tolist() == ["long exposure"] * 3 + ["007"]


def test_pairs_that_share_a_photo_are_one_series(read):
    dataset = read("Path A,Path B,Preference\nc.jpg,d.jpg,70%\nété/a.jpg,d.jpg,0.4\n")
    assert dataset.photos["series"].nunique() == 1
    assert dataset.pairs.values[:, [0, 1, 2, 4]].tolist() == [[0, 1, 0.7, True], [2, 1, 0.4, False]]


@pytest.mark.parametrize("ending, inside", [("JPG", ""), ("jpg", "train_val")])
def test_photo_triage(tmp_path, ending, inside):
    (photos := tmp_path / "train_val" / "train_val_imgs").mkdir(parents=True)
    for name in ("000001-01", "000001-02", "000012-01", "000012-03"):
        (photos / f"{name}.{ending}").touch()
    (photos.parent / "train_pairlist.txt").write_text("1 1 2 0.25 2 1\r\n\r\n")
    (photos.parent / "val_pairlist.txt").write_text("12 3 1 0.9 1 2\n")
    dataset = read_series(tmp_path / inside)
    assert [Path(path).stem for path in dataset.photos["path"]] == ["000001-01", "000001-02", "000012-01", "000012-03"]
    assert dataset.photos[["rank", "split"]].values.tolist() == [[2, "train"], [1, "train"], [2, "test"], [1, "test"]]
    assert dataset.pairs[["a", "b", "preference"]].values.tolist() == [[0, 1, 0.25], [3, 2, 0.9]]


@needs_data
def test_the_real_pair_lists_load_whole(tmp_path):
    shutil.copytree(DATA / "phototriage", tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile)
    tmp_path.chmod(0o755)
    (tmp_path / "train_val_imgs").mkdir()
    lines = np.concatenate([np.loadtxt(path) for path in tmp_path.glob("*.txt")])
    for series, photo in {(int(line[0]), int(photo)) for line in lines for photo in line[1:3]}:
        (tmp_path / "train_val_imgs" / f"{series:06d}-{photo:02d}.JPG").touch()
    dataset = read_series(tmp_path)
    assert len(dataset.pairs) == 12_075 + 483 and dataset.photos["series"].nunique() == len(set(lines[:, 0]))
    assert dataset.pairs["preference"].sum() == pytest.approx(lines[:, 3].sum())


def test_class_folders(tmp_path):
    make_classes(tmp_path, ("red", "blue"), each=1)
    (tmp_path / "@eaDir").mkdir()
    assert read_classes(tmp_path).photos["label"].tolist() == ["blue", "red"]
    (tmp_path / "green").mkdir()
    with pytest.raises(PhotoviewsError, match="class folder 'green'"):
        read_classes(tmp_path)


@given(st.lists(st.integers(1, 150), min_size=1, max_size=5))
def test_pairs_stay_inside_series_link_them_and_grow_linearly(sizes):
    series = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    pairs = series_pairs(series)
    assert (series[pairs[:, 0]] == series[pairs[:, 1]]).all()
    assert len({frozenset(pair) for pair in pairs.tolist()}) == sum(min(n * (n - 1) // 2, n * PARTNERS) for n in sizes)
    assert len(set(components(len(series), [pairs]))) == len(sizes)


def test_text_never_becomes_a_formula_and_reads_back(tmp_path):
    table = pd.DataFrame(
        {"path": ["=1.jpg", "-a.jpg", "b"], "label": ["=cmd()", "@x", "NA"], "score": [-1.0, np.nan, 2]}
    )
    write_csv(table, tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text() == "path,label,score\n./=1.jpg,'=cmd(),-1.0\n./-a.jpg,'@x,\nb,NA,2.0\n"
    pd.testing.assert_frame_equal(read_own_csv(tmp_path / "table.csv", ("path", "label")), table)
