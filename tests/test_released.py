"""What a release saved must open in every later one. Never rewrite the samples: add a folder for a new format."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import cosines

from photoviews.featurestore.views.catalog import parse_view
from photoviews.pipelines import Compute, extract, read_views, store_verify
from photoviews.pipelines.tasks.catalog import TASKS
from photoviews.pipelines.training.run import Run

SAMPLES = Path(__file__).with_name("released") / "format-1"
VIEWS = "clip,color,hsv,sift,focus,signature,layout,capture"


def test_fingerprints_are_as_released():
    released = json.loads((SAMPLES / "fingerprints.json").read_text())
    assert {name: parse_view(name).fingerprint for name in released} == released


def test_the_store_opens_whole_and_its_views_still_mean_the_same(tmp_path):
    old = Compute(shutil.copytree(SAMPLES / "store", tmp_path / "old"))
    assert store_verify(old.store)["damaged"] == []
    assert extract(SAMPLES / "photos", VIEWS, compute=old).counts["computed"] == 0
    then, now = (read_views(SAMPLES / "photos", VIEWS, compute=one) for one in (old, Compute(tmp_path / "new")))
    for name in VIEWS.split(","):
        assert cosines(then[name], now[name]).min() > 0.995, name


@pytest.mark.parametrize("kind", TASKS)
def test_a_run_still_gives_its_predictions(kind, tmp_path):
    run, compute = Run(SAMPLES / kind), Compute(shutil.copytree(SAMPLES / "store", tmp_path / "store"))
    task = TASKS[kind](run.dataset, run.settings, run.model.classes)
    outcomes = task.outcomes(run.model.head, run.model.inputs(run.dataset.features(compute)), "test")
    np.testing.assert_allclose(outcomes["loss"], run.outcomes["loss"], atol=1e-4)
    assert len(run.seen.ids) and len(run.history)
