"""`train score`, `predict`, and tables that were made for something else."""

import numpy as np
import pandas as pd
import pytest
from helpers import cli, cli_json, make_classes, picture, save
from PIL import ImageFilter
from scipy import stats

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.pipelines import ablate, predict, report, train
from photoviews.pipelines.tasks.statistics import resampled_correlations

THEIRS = ("--columns", "path=Image Name,score=MOS")


@pytest.fixture(scope="module")
def ratings(tmp_path_factory):
    """As BIQ2021 has them: two tables with titles of their own, beside a folder. Scores run from 1 to 5."""
    folder, blurs = tmp_path_factory.mktemp("ratings"), np.random.default_rng(0).uniform(0.4, 2, 120)
    for number, blur in enumerate(blurs):
        save(picture(number).filter(ImageFilter.GaussianBlur(float(blur))), folder / "Images" / f"a ({number}).jpg")
    table = pd.DataFrame({"Image Name": [f"a ({number}).jpg" for number in range(120)], "MOS": 6 - 2.5 * blurs})
    table[:90].assign(**{"": None}).to_csv(folder / "train.csv", index=False)
    table[90:].to_csv(folder / "test.csv", index=False)
    return folder


def trained(ratings, out, *options):
    tables = (ratings / "train.csv", "--test", ratings / "test.csv", *THEIRS, "--root", ratings / "Images")
    cli("train", "score", *tables, "--views", "focus", "--out", out, *options)
    return out


@pytest.fixture(scope="module")
def run(ratings, tmp_path_factory):
    return trained(ratings, tmp_path_factory.mktemp("run"))


@pytest.mark.parametrize("head", ["mvg", "linear"])
def test_the_figures_are_scipy_s_on_what_predict_says(ratings, run, tmp_path, head):
    run = run if head == "mvg" else trained(ratings, tmp_path / "run", "--head", head)
    where = (*THEIRS, "--root", ratings / "Images")
    cli("predict", run, ratings / "test.csv", *where, "--out", tmp_path / "said.csv")
    said, truth = pd.read_csv(tmp_path / "said.csv"), pd.read_csv(ratings / "test.csv")
    assert said.columns.tolist() == ["path", "score"] and said["path"].equals(truth["Image Name"])
    expected = {
        "srocc": stats.spearmanr(said["score"], truth["MOS"])[0],
        "plcc": stats.pearsonr(said["score"], truth["MOS"])[0],
        "rmse": np.sqrt(np.mean((said["score"] - truth["MOS"]) ** 2)),
    }
    assert expected["srocc"] > 0.9 and expected["rmse"] < 0.4
    for figures in (cli_json("evaluate", run), cli_json("evaluate", run, ratings / "test.csv", *where)):
        assert {name: figures[name] for name in expected} == pytest.approx(expected, abs=1e-4)


def test_the_interval_of_a_rank_correlation_is_scipy_s():
    rng = np.random.default_rng(0)
    a = pd.Series(rng.integers(0, 9, 150).astype(float))  # with ties
    b = a + rng.normal(0, 3, 150)
    found = resampled_correlations(pd.Series(range(150)), a, b, of_ranks=True)
    spearman = lambda x, y: stats.spearmanr(x, y)[0]  # noqa: E731
    expected = stats.bootstrap((a, b), spearman, paired=True, n_resamples=600, method="percentile", rng=0)
    assert found[0] == pytest.approx(spearman(a, b))
    assert np.percentile(found[1:], [2.5, 97.5]) == pytest.approx(expected.confidence_interval, abs=0.025)


def test_an_ablation_and_its_scatter_plot(ratings, tmp_path):
    theirs = {
        "columns": {"path": "image name", "score": "MOS"},
        "root": ratings / "Images",
        "test": ratings / "test.csv",
    }
    grid = {"views": ["focus", "signature"], "head": "linear", "seeds": 1}
    table = ablate("score", ratings / "train.csv", tmp_path, **theirs, **grid)
    assert table["verdict"].tolist() == ["reference", "worse"] and set(table["n"]) == {30}
    assert table["difference"][1] == pytest.approx(table["srocc"][1] - table["srocc"][0])
    assert "Predicted against true scores" in (tmp_path / "index.html").read_text()
    with pytest.raises(PhotoviewsError, match="either --test or folds"):
        ablate("score", ratings / "train.csv", tmp_path, folds=3, **theirs, **grid)


def test_predict_for_series_and_classes(series, classes, run, tmp_path):
    ranker = train("series", series, tmp_path / "series", "focus", head="linear")
    said = predict(ranker, series).merge(pd.read_csv(series), on="path", suffixes=("", "_true"))
    assert said["score"].between(0, 1).all() and said["score"].corr(said["score_true"], "spearman") > 0.9
    assert {"path_a", "path_b"} <= set(ranker.outcomes)
    for kind in ("style", "fewshot"):
        tagger = train(kind, classes, tmp_path / kind, "color", head="probe")
        said = predict(tagger, make_classes(tmp_path / "new", each=2, first=50)).set_index("path")
        assert said.sum(axis=1).tolist() == pytest.approx([1] * 8, abs=1e-4)
        assert said.idxmax(axis=1).tolist() == [path.partition("/")[0] for path in said.index]
    with pytest.raises(PhotoviewsError, match="Report on them apart"):
        report([run, ranker], tmp_path / "report")


@pytest.mark.parametrize(
    "options, hint",
    [
        ((), """seem to be: 'Image Name', 'MOS'. """),
        ((), '--columns "path=Image Name"'),
        (("--columns", "path=Image Name,score=DMOS"), "has no column 'DMOS'. Its columns: 'Image Name', 'MOS'"),
        (("--columns", "path=Image Name"), 'add --columns "score=TITLE"'),
        (("--columns", "paht=Image Name"), "Did you mean 'path'?"),
        (("--columns", "Image Name"), "NAME=TITLE"),
        (THEIRS, "Name their folder with --root"),
    ],
)
def test_a_table_that_is_not_understood_names_the_fix(ratings, tmp_path, options, hint):
    assert hint in cli("train", "score", ratings / "train.csv", *options, "--out", tmp_path, code=1).stderr
