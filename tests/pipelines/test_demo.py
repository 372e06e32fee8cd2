import re
from functools import partial

import pandas as pd
import pytest
from helpers import cli

from photoviews.pipelines import train
from photoviews.pipelines.runs.run import Run
from photoviews.pipelines.synthetic import demonstration


def test_the_demo_holds_each_scene_out_once_and_ends_with_a_sheet(tmp_path, monkeypatch):
    for name, small in {"_SERIES_PER_SCENE": 1, "_FOLDS": 2, "_LONGEST_SIDE": 160}.items():
        monkeypatch.setattr(demonstration, name, small)
    monkeypatch.setattr(demonstration, "preset", lambda kind: (None, "focus"))  # no backbone, to keep this short
    monkeypatch.setattr(demonstration, "train", partial(train, views="focus", head="linear"))
    printed = cli("demo", "--out", tmp_path).stdout

    runs = [Run.load(folder) for folder in tmp_path.glob("run-1/*")]
    assert all(run.dataset.photos.groupby("group")["split"].nunique().eq(1).all() for run in runs)
    tested = pd.concat(run.dataset.photos.query("split == 'test'") for run in runs)
    assert sorted(tested["path"]) == sorted(pd.read_csv(tmp_path / "scores.csv")["path"])

    accuracy = {scorer: float(value) for scorer, value in re.findall(r"^([a-zA-Z ]+?)  +([\d.]+)", printed, re.M)}
    assert list(accuracy) == ["trained head", "Laplacian variance", "chance"]
    held_out = pd.concat(run.outcomes for run in runs)["correct"].mean()
    assert accuracy["trained head"] == pytest.approx(held_out, abs=0.006)
    assert 0.5 < accuracy["Laplacian variance"] < 1

    assert "Synthetic" in printed and str(tmp_path / "index.html") in printed.splitlines()[-1]
    shown = re.findall(r'<img src="([^"]*)"', (tmp_path / "index.html").read_text())
    assert sorted(shown) == sorted(tested["path"]) and (tmp_path / "report" / "index.html").exists()
