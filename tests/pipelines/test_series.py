import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import DATA, cli, cli_json, make_series, needs_data, picture, rescored, save
from PIL import ImageFilter
from sklearn.linear_model import RidgeCV
from sklearn.metrics import accuracy_score, f1_score, log_loss

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.heads.catalog import HEADS
from photoviews.pipelines import Compute, ablate, define_view, evaluate, read_views, train
from photoviews.pipelines.runs.description import SHIPPED_PICKER
from photoviews.pipelines.runs.run import Run
from photoviews.pipelines.tasks import settings


@pytest.fixture(scope="module")
def run(series, tmp_path_factory):
    return train("series", series, tmp_path_factory.mktemp("run"), "color,focus")


@pytest.mark.parametrize(
    "changes",
    [{"head": head} for head in HEADS["series"]] + [{"preset": "paper"}, {"fusion": "join", "graph": "off"}],
)
def test_every_head_learns_that_sharp_is_better(series, tmp_path, changes):
    table = evaluate(train("series", series, tmp_path, "color,focus", **changes))
    assert table.index.tolist() == ["accuracy", "accuracy_clear", "f1", "log_loss", "top1"]
    assert table.value["accuracy"] > 0.9 and (table.low <= table.value).all() and (table.value <= table.high).all()


def test_the_figures_are_scikit_learn_s(series, tmp_path):
    run = train("series", series, tmp_path, "hsv", head="mvg", epochs=0, test=0.5)  # an untrained head, so that it errs
    table, outcomes = evaluate(run).value, run.outcomes
    truth, said = outcomes["preference"] > 0.5, outcomes["probability"] > 0.5
    assert 0.1 < table["accuracy"] < 0.95 and table["accuracy"] == pytest.approx(accuracy_score(truth, said))
    assert table["f1"] == pytest.approx(f1_score([*truth, *~truth], [*said, *~said], average="macro"))
    assert table["log_loss"] == pytest.approx(log_loss(truth, outcomes["probability"]), abs=1e-5)
    wide = outcomes["gap"] >= 2
    gapped = evaluate(run, min_gap=2)
    assert (gapped.value["accuracy"], gapped.n["accuracy"]) == (accuracy_score(truth[wide], said[wide]), wide.sum())


def test_top_1_counts_series(run, tmp_path):
    scores = pd.read_csv(table := make_series(tmp_path, 4, first=100))
    scores.loc[scores["series"] == "s100", "score"] *= -1  # now one series in four wants its most blurred frame
    scores.to_csv(table, index=False)
    assert evaluate(run, table).loc["top1", ["value", "n"]].tolist() == [0.75, 4]


def test_a_seed_repeats_a_run(series, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        cli(
            "train", "series", series, "--out", tmp_path / name, "--views", "hsv,focus", "--head", "mvg", "--seed", seed
        )
    a, b, c = ((tmp_path / name / "head.safetensors").read_bytes() for name in "abc")
    assert a == b != c


def test_the_test_labels_do_not_touch_the_head(series, run, tmp_path):
    scores = pd.read_csv(series)
    scores.loc[scores["path"].isin(run.dataset.photos.query("split == 'test'")["path"]), "score"] *= -7
    scores.assign(path=[series.parent / path for path in scores["path"]]).to_csv(tmp_path / "spoiled.csv", index=False)
    other = train("series", tmp_path / "spoiled.csv", tmp_path / "run", "color,focus")
    assert (other.folder / "head.safetensors").read_bytes() == (run.folder / "head.safetensors").read_bytes()
    assert evaluate(other).value["accuracy"] == 1 - evaluate(run).value["accuracy"]


def test_training_photos_are_no_test_even_renamed(series, run, tmp_path, caplog):
    with pytest.raises(PhotoviewsError, match="used in training"):
        evaluate(run, series)
    table = make_series(tmp_path, 3, first=100)
    shutil.copy(
        series.parent / run.dataset.photos.query("split == 'validation'")["path"].iloc[0], tmp_path / "100-0.jpg"
    )
    assert evaluate(run, table).n["top1"] == 2  # its whole series is left out
    assert "1 of the 9 photos" in caplog.text and "100-0.jpg" in caplog.text


def test_the_name_picker_yields_to_a_run_of_that_name(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Run.load("picker").folder == SHIPPED_PICKER
    assert Run.load(shutil.copytree(run.folder, Path("picker")).name).folder == tmp_path / "picker"


def test_panet_gets_its_maps_cell_by_cell(series, tmp_path, monkeypatch):
    monkeypatch.setattr("photoviews.featurestore.backbones.encoders._has_openvino", lambda: False)
    run = train("series", series, tmp_path, "resnet18:size=64:layer=2:grid=2,sift", head="panet", epochs=5, reduce=32)
    assert [reducer.width for reducer in run.reducers] == [4 * 128, 32] and evaluate(run).value["accuracy"] > 0.9


def test_a_run_works_when_copied_and_from_an_empty_store(run, tmp_path):
    copy, table = shutil.copytree(run.folder, tmp_path / "copy"), make_series(tmp_path / "new", 5, first=200)
    empty = Compute(tmp_path / "store")
    assert cli_json("evaluate", copy, table, "--store", empty.store)["accuracy"] == 1
    # Against what the head said while it was still in memory.
    np.testing.assert_allclose(rescored(Run.load(copy), empty)["probability"], run.outcomes["probability"], atol=1e-5)
    assert {path.suffix for path in copy.iterdir()} == {".json", ".csv", ".safetensors", ""}


def test_out_never_overwrites(series, run, tmp_path):
    (tmp_path / "mine.txt").write_text("keep")
    assert "finished run" in cli("train", "series", series, "--out", run.folder, code=1).stderr
    assert "not made by photoviews" in cli("train", "series", series, "--out", tmp_path, code=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]


def test_soft_pairs_train(series, tmp_path):
    scores = pd.read_csv(series).assign(path=lambda table: [str(series.parent / path) for path in table["path"]])
    pairs = scores.merge(scores, on="series", suffixes=("_a", "_b")).query("path_a < path_b")
    pairs["preference"] = 0.5 + 0.15 * (pairs["score_a"] - pairs["score_b"])
    pairs[["path_a", "path_b", "preference"]].to_csv(tmp_path / "pairs.csv", index=False)
    table = evaluate(train("series", tmp_path / "pairs.csv", tmp_path / "run", "focus"))
    assert table.value["accuracy"] == table.value["top1"] == 1 and table.n["accuracy_clear"] == table.n["accuracy"] / 3
    assert "--min-gap needs scores" in cli("evaluate", tmp_path / "run", "--min-gap", 1, code=1).stderr


def test_photo_triage_from_training_to_predictions(tmp_path):
    lists = {"train_val/train": range(1, 21), "train_val/val": range(21, 26), "test/test": range(26, 30)}
    for name, numbers in lists.items():
        part = name.partition("/")[0]
        for number, photo in ((number, photo) for number in numbers for photo in (1, 2)):
            image = picture(number).filter(ImageFilter.GaussianBlur(1.5 * ((number + photo) % 2)))
            save(image, tmp_path / part / f"{part}_imgs" / f"{number:06d}-{photo:02d}.JPG")
        labels = ["", ""] if part == "test" else [" 0.1 2 1", " 0.9 1 2"]
        (tmp_path / f"{name}_pairlist.txt").write_text("".join(f"{n} 1 2{labels[n % 2]}\n" for n in numbers))
    run = train("series", tmp_path, tmp_path / "run", "focus")
    assert evaluate(run).loc["accuracy", ["value", "n"]].tolist() == [1, 5]
    cli("evaluate", run.folder, "--predictions", tmp_path / "predictions.txt")
    assert (np.loadtxt(tmp_path / "predictions.txt") > 0.5).tolist() == [False, True, False, True]


def test_a_head_on_a_view_from_python(series, tmp_path):
    @define_view()
    def edges(photo):
        return [np.log(np.abs(np.diff(photo.gray.astype(float))).mean())]

    train("series", series, tmp_path, [edges])
    assert evaluate(Run.load(tmp_path), make_series(tmp_path / "new", 3, first=50)).value["accuracy"] == 1


def test_too_few_series(tmp_path):
    with pytest.raises(PhotoviewsError, match="2 independent series"):
        train("series", make_series(tmp_path, 2), tmp_path / "run", "color")
    assert not (tmp_path / "run").exists()


@needs_data
def test_the_default_head_is_not_clearly_worse_than_the_linear_one_on_real_beauty(tmp_path):
    """It comes before the next test, which then finds `clip` cached by this one's forward pass."""
    views = ",".join(view for view in settings.preset("series")[1] if not view.startswith("resnet18"))  # which is slow
    table = ablate("series", DATA / "beauty" / "scores.csv", tmp_path, views=views, head="linear,mvg", folds=5, seeds=1)
    assert table["verdict"][1] != "worse" and table["accuracy"][1] > 0.72


@needs_data
def test_the_hybrid_head_holds_up_beside_ridge_regression_on_real_beauty(tmp_path):
    table, ours, ridge = DATA / "beauty" / "scores.csv", [], []
    views, hybrid = read_views(table, "clip"), {"head": "hybrid", "reduce": 256, "patience": 4}
    for fold in range(5):
        run = train("series", table, tmp_path / str(fold), "clip,color,focus", folds=5, fold=fold, **hybrid)
        photos, pairs = run.dataset.photos, run.dataset.pairs.query("gap > 0.4999")
        values, test = (
            pd.DataFrame(views["clip"], views["path"]).loc[photos["path"]],
            (photos["split"] == "test").to_numpy(),
        )
        said = RidgeCV(np.logspace(-2, 4, 13)).fit(values[~test], photos["score"][~test]).predict(values)
        ridge += ((said[pairs["a"]] > said[pairs["b"]]) == pairs["preference"])[test[pairs["a"]]].tolist()
        ours += run.outcomes.query("gap > 0.4999")["correct"].tolist()
    assert len(ours) == len(ridge) and np.mean(ours) > max(0.84, np.mean(ridge) - 0.03)
