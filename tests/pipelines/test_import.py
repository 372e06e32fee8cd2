import re
import shutil

import h5py
import numpy as np
import pytest
from helpers import ROOT, cli, cli_json, make_photos

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.pipelines import import_views, predict, read_views, store_info, store_prune

PATHS = ["0000.jpg", "0001.jpg", "0002.jpg"]
VALUES = np.arange(1.0, 7.0).reshape(3, 2)


def written(target, **arrays):
    with h5py.File(target, "w") as file:
        file.update({"path": PATHS} | arrays)
    return target


@pytest.fixture
def photos(tmp_path, store):
    return make_photos(tmp_path / "photos", 3)[0].parent


def test_rows_follow_their_paths_in_any_order_and_spelling(photos, tmp_path, monkeypatch):
    monkeypatch.setattr("photoviews.pipelines.commands.importing._BLOCK_BYTES", 16)
    paths = np.array([str(photos / "0002.jpg"), "./0000.jpg", "0001.jpg"], "S")
    file = written(tmp_path / "a.h5", path=paths, mine=VALUES.astype("f2"), count=[7, 8, 9], note=["a", "b", "c"])
    assert cli_json("store", "import", file, "--in", photos)["views"] == [
        {"view": "count", "width": 1, "photos": 3},
        {"view": "mine", "width": 2, "photos": 3},
    ]
    views = read_views(photos, "mine,count")
    assert views["mine"].tolist() == VALUES[[1, 2, 0]].tolist() and views["count"].tolist() == [[8], [9], [7]]


def test_a_built_in_view_is_never_replaced(photos, tmp_path):
    cli("store", "export", photos, "--views", "hsv", "--out", tmp_path / "a.h5")
    import_views(tmp_path / "a.h5", photos)
    import_views(written(tmp_path / "b.h5", color=VALUES), photos)
    views = read_views(photos, "hsv,imported_hsv,color")
    assert (views["hsv"] == views["imported_hsv"]).all() and views["color"].shape == (3, 64)


@pytest.mark.parametrize(
    "arrays, hint",
    [
        ({"mine": VALUES[:2]}, r"shape \(2, 2\), and there are 3 paths"),
        ({"mine": np.ones((3, 2, 2))}, r"Save it as \(3, width\)"),
        ({"mine": np.where(VALUES == 3, np.nan, VALUES)}, "not finite in float32, for 0001.jpg"),
        ({"mine": VALUES * 1e300}, "not finite"),
        ({"path": [*PATHS[:2], "other.jpg"]}, "1 of the 3 paths .* other.jpg"),
        ({"path": [*PATHS[:2], PATHS[0]]}, "two rows for 0000.jpg"),
        ({"path": [1, 2, 3]}, "no `path` array of text"),
    ],
)
def test_a_faulty_file_leaves_nothing_behind(photos, tmp_path, arrays, hint):
    with pytest.raises(PhotoviewsError, match=hint):
        import_views(written(tmp_path / "a.h5", fine_too=VALUES, **arrays), photos)
    assert {view["view"] for view in store_info()["views"]} <= {"signature"}


def test_a_later_file_adds_photos_and_changes_none(photos, tmp_path, caplog):
    import_views(written(tmp_path / "a.h5", path=PATHS[:2], mine=VALUES[:2]), photos)
    assert "1 photos of the dataset have no row" in caplog.text
    with pytest.raises(PhotoviewsError, match=r"no row of the imported view mine for .*0002\.jpg"):
        read_views(photos, "mine")
    for values, hint in ((VALUES + 1, "differs from the store's mine"), (np.ones((3, 5)), "has width 5")):
        with pytest.raises(PhotoviewsError, match=hint):
            import_views(written(tmp_path / "b.h5", mine=values), photos)
    import_views(written(tmp_path / "b.h5", mine=VALUES), photos)
    assert read_views(photos, "mine")["mine"].tolist() == VALUES.tolist()


def test_identical_files_share_a_row(photos, tmp_path, caplog):
    shutil.copyfile(photos / PATHS[0], photos / PATHS[2])
    import_views(written(tmp_path / "a.h5", mine=VALUES), photos)
    assert read_views(photos, "mine")["mine"].tolist() == VALUES[[0, 1, 0]].tolist() and "is a copy of" in caplog.text


def test_a_run_trains_on_them_and_reopens_only_with_the_same_features(classes, tmp_path, store):
    paths = sorted(str(path.relative_to(classes)) for path in classes.glob("*/*"))
    values = np.repeat(np.eye(4), 15, axis=0) + np.random.default_rng(0).normal(0, 0.05, (60, 4))
    file, other = written(tmp_path / "a.h5", path=paths, mine=values), ("--store", tmp_path / "other")
    cli("store", "import", file, "--in", classes, *other)
    cli("train", "style", classes, "--views", "mine", "--out", tmp_path / "run", *other)
    assert cli_json("evaluate", tmp_path / "run", *other)["accuracy"] == 1

    import_views(written(tmp_path / "b.h5", path=paths, mine=-values), classes)
    with pytest.raises(PhotoviewsError, match="very features that it was trained on"):
        predict(tmp_path / "run", classes)
    store_prune(views=("mine",), remove=True)
    import_views(file, classes)
    assert len(predict(tmp_path / "run", classes)) == 60


def test_the_manual_s_example_runs(photos, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs" / "views.md").read_text(), re.DOTALL)[1])
    assert capsys.readouterr().out == "[[0.4 0.5 0.6]]\n"
