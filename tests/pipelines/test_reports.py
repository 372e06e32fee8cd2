import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import cli, cli_json, snapshot
from scipy.stats import bootstrap

from photoviews.featurestore.errors import NoWeightsError, PhotoviewsError
from photoviews.pipelines import Compute, ablate, evaluate, report, train
from photoviews.pipelines.evaluation.grid import read_grid
from photoviews.pipelines.runs.run import Run


@pytest.mark.parametrize(
    "kind, preset, rows",
    [
        ("series", "table2", 12),
        ("series", "table1", 6),
        ("series", "figure5", 6),
        ("series", "baselines", 5),
        ("series", None, 12),
        ("style", "table2", 3),
        ("style", None, 8),
        ("fewshot", "table3", 3),
        ("fewshot", None, 8),
    ],
)
def test_presets(kind, preset, rows):
    assert len({(tuple(row.views), row.settings) for row in read_grid(kind, preset, None, {}).rows}) == rows


def test_a_grid_from_a_file_and_flags(tmp_path):
    (tmp_path / "grid.toml").write_text(
        'views = ["clip,focus"]\nbackbones = ["vgg16", "dinov2"]\nseeds = [4, 7]\nepochs = 2'
    )
    grid = read_grid("series", None, tmp_path / "grid.toml", {"graph": "on,off"})
    assert [row.label for row in grid.rows] == [
        f"{name}, graph={on}" for name in ("vgg16", "dinov2") for on in ("on", "off")
    ]
    last = grid.rows[-1]
    assert (last.views, last.settings.graph, last.settings.epochs, grid.seeds) == (
        ["dinov2", "focus"],
        "off",
        2,
        [4, 7],
    )
    with pytest.raises(PhotoviewsError, match="Did you mean 'pooling'"):
        read_grid("series", None, None, {"poolng": "max"})


def test_an_ablation_resumes_and_widens(series, tmp_path):
    command = ("ablate", "series", series, "--out", tmp_path, "--views", "focus", "--views", "hsv", "--set", "epochs=2")
    assert "4 cells: 4 to train" in cli(*command, "--seeds", 2).stderr
    (next((tmp_path / "runs").iterdir()) / "run.json").unlink()  # as an interruption leaves it
    finished = {
        path: value for path, value in snapshot(tmp_path / "runs").items() if (path.parent / "run.json").exists()
    }
    assert "6 cells: 3 to train, 3 done before" in cli(*command, "--seeds", 3).stderr
    assert finished.items() <= snapshot(tmp_path / "runs").items()


def test_a_cell_is_the_same_alone_as_beside_others(series, tmp_path):
    grid, threads = {"views": ["color,focus"], "head": "mvg", "epochs": 3}, torch.get_num_threads()
    ablate("series", series, tmp_path / "alone", seeds=[1], **grid)
    ablate("series", series, tmp_path / "together", seeds=12, **grid)
    (alone,) = (tmp_path / "alone").glob("runs/*/head.safetensors")
    assert alone.read_bytes() == (tmp_path / "together" / alone.relative_to(tmp_path / "alone")).read_bytes()
    assert ThreadPoolExecutor().submit(torch.get_num_threads).result() == threads


def test_the_statistics_of_an_ablation(classes, tmp_path):
    grid = {"views": ["color", "sift", "hsv"], "seeds": 2, "folds": 3, "epochs": 1}
    table = ablate("style", classes, tmp_path, **grid).set_index("row")
    assert table["verdict"].tolist() == ["reference", "worse", "noise"] and set(table["n"]) == {60}
    assert table["bytes_per_photo"].tolist() == [4 * 64, 4 * 1040, 4 * 108] and (table["ms_per_photo"] > 0).all()
    assert table.loc[table["note"] != "", "validation_accuracy"].item() == table["validation_accuracy"].max()

    outcomes = pd.concat(
        run.outcomes.assign(view=run.views[0].name) for run in map(Run.load, (tmp_path / "runs").iterdir())
    )
    correct = outcomes.pivot_table("correct", "item", "view")
    change = correct["sift"] - correct["color"]
    expected = bootstrap((change,), np.mean, method="percentile", rng=0).confidence_interval
    assert table.loc["sift", ["accuracy", "difference"]].tolist() == pytest.approx(
        [correct["sift"].mean(), change.mean()]
    )
    assert table.loc["sift", ["difference_low", "difference_high"]].tolist() == pytest.approx(list(expected), abs=0.025)


def test_two_axes_make_a_pivot_in_which_each_seed_draws_its_own_shots(classes, tmp_path):
    grid = {"shots": [1, 4], "views": ["sift", "color"], "head": "means", "seeds": 2}
    table = ablate("fewshot", classes, tmp_path, names_only=True, **grid).set_index("row")
    assert table["against"].tolist()[:4] == ["", "shots=1, sift", "", "shots=4, sift"]
    assert table["verdict"].tolist()[:4] == ["reference", "better"] * 2 and table.accuracy["names only"] > 0.5

    runs = [run for run in map(Run.load, (tmp_path / "runs").iterdir()) if run.settings.shots == 1]
    drawn = {
        side: {frozenset(run.dataset.photos.query(f"split == {side!r}")["path"]) for run in runs}
        for side in ("train", "test")
    }
    assert (len(drawn["train"]), len(drawn["test"])) == (2, 1)

    def cell(row):
        return f"{100 * table.accuracy[row]:.1f} ± {100 * table.seed_sd[row]:.1f}"

    lines = (tmp_path / "results.md").read_text().splitlines()
    assert lines[0] == "| Accuracy % | shots=1 | shots=4 |" and lines[4].startswith("| names only |")
    assert lines[2] == f"| sift | {cell('shots=1, sift')} | {cell('shots=4, sift')} |"
    assert lines[3].endswith(f"| **{cell('shots=4, color')}** |")
    assert r"\textbf{" + cell("shots=4, color").replace("±", r"$\pm$") in (tmp_path / "results.tex").read_text()
    assert "Along both axes" in (tmp_path / "index.html").read_text()


def test_a_cell_that_cannot_train_stops_the_grid_before_any_does(classes, tmp_path):
    with pytest.raises(PhotoviewsError, match="fewer than 9 shots"):
        ablate("fewshot", classes, tmp_path / "out", views=["color"], shots=[1, 9])
    assert not (tmp_path / "out").exists()


def test_quoted_rows_and_rows_without_weights_are_marked(series, tmp_path, monkeypatch):
    def offline():
        raise NoWeightsError("Cannot download.")

    monkeypatch.setattr("photoviews.featurestore.backbones.weights.alexnet", offline)
    rows = [{"label": "ours", "views": "focus"}, {"label": "old", "views": "alexnet"}]
    quoted = [{"label": "theirs", "accuracy": 0.71623, "note": "quoted"}]
    table = ablate("series", series, tmp_path, rows=rows, quoted=quoted, seeds=1, epochs=1).set_index("row")
    assert "quoted" in table.note["theirs"] and table.accuracy["theirs"] == 0.71623
    assert "not run" in table.note["old"] and np.isnan(table.accuracy["old"])


def test_the_series_page_is_self_contained(series, tmp_path, page):
    runs = [train("series", series, tmp_path / name, name) for name in ("focus", "hsv")]
    rows = cli_json("report", *(run.folder for run in runs), "--out", tmp_path / "report")["rows"]
    assert [row["accuracy"] for row in rows] == [evaluate(run).value["accuracy"] for run in runs]
    page.goto(shutil.copy(tmp_path / "report" / "index.html", tmp_path / "alone.html").as_uri())
    for title in ("Validation curves", "Gain against cost", "t-SNE", "Ranked best", "Ranked worst"):
        assert title in page.inner_text("main")
    assert page.locator(".frames img").count() == 12
    assert page.evaluate("[...document.images].every(image => image.naturalWidth && image.src.startsWith('data:'))")


def test_labels_stay_text_in_every_format(classes, tmp_path, page):
    photos = shutil.copytree(classes, tmp_path / "photos")
    (photos / "red").rename(photos / "<img src=x onerror=alert(1)> $a^$")
    run = train("style", photos, tmp_path / "=a|b_&<script>alert(2)", "color")
    report([run], tmp_path / "report")
    page.goto((tmp_path / "report" / "index.html").as_uri())
    assert page.inner_text("#results td") == run.folder.name and "Confusion matrix" in page.inner_text("main")
    assert "\n'=a|b" in (tmp_path / "report" / "results.csv").read_text()
    assert r"=a\|b\_&\<script\>" in (tmp_path / "report" / "results.md").read_text()
    assert r"b\_\&" in (tmp_path / "report" / "results.tex").read_text()


def test_a_report_needs_neither_the_photos_nor_their_store(classes, tmp_path):
    run = train("style", shutil.copytree(classes, tmp_path / "photos"), tmp_path / "run", "color")
    other = train("style", classes, tmp_path / "other", "color", seed=1)
    shutil.rmtree(tmp_path / "photos")
    table = report([run, other], tmp_path / "report", compute=Compute(tmp_path / "empty"))
    assert table["verdict"].tolist() == ["reference", "other test photos"] and table["difference"].isna().all()
