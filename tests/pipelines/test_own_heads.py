"""A researcher's own loop, and own head."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import make_classes
from torch import nn
from torch.utils.data import DataLoader

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.pipelines import ablate, evaluate, predict, read_views, report, torch_dataset, train


def layers(outputs):
    torch.manual_seed(0)
    return nn.Sequential(nn.LazyLinear(16), nn.BatchNorm1d(16), nn.ReLU(), nn.Linear(16, outputs))


def test_a_torch_dataset_has_the_views_labels_and_split_of_train(classes, tmp_path):
    data, stored = torch_dataset("style", classes, "color,hsv", seed=3), read_views(classes, "color")
    expected = train("style", classes, tmp_path, "color,hsv", seed=3).dataset.photos.query("split == 'test'")
    views, labels = next(iter(DataLoader(data.split("test"), batch_size=100)))
    assert [data.classes[label] for label in labels] == expected["label"].tolist() and views["hsv"].shape == (12, 108)
    np.testing.assert_array_equal(views["color"], pd.DataFrame(stored["color"], stored["path"]).loc[expected["path"]])


def test_a_torch_dataset_of_pairs(series):
    data = torch_dataset("series", series, "focus")
    a, b, preference = next(iter(DataLoader(data, batch_size=100)))
    assert len(data) == 72 == sum(len(data.split(name)) for name in ("train", "validation", "test"))
    assert ((a["focus"][:, 0] > b["focus"][:, 0]) == preference.bool()).float().mean() > 0.95  # the sharpness


@pytest.mark.parametrize("kind, outputs", [("series", 1), ("style", 4), ("fewshot", 8)])
def test_a_module_trains_and_is_left_as_it_was(kind, outputs, series, classes, tmp_path):
    dataset, views = (series, "focus") if kind == "series" else (classes, "color")
    module = layers(outputs)
    run = train(kind, dataset, tmp_path / "run", views, head=module, learning_rate=0.01)
    assert evaluate(run).value["accuracy"] > 0.9 and module[0].has_uninitialized_params()
    assert report([run], tmp_path / "report")["head"][0].startswith("own:sequential")
    assert {path.suffix for path in run.folder.iterdir()} == {".json", ".csv", ".safetensors", ""}


def test_another_process_scores_once_it_has_the_module(classes, tmp_path):
    run = train("style", classes, tmp_path / "run", "color", head=nn.Linear(64, 4))
    photos = make_classes(tmp_path / "new", each=1, first=50)
    code = f"""
import torch
from photoviews.pipelines import *
assert evaluate({str(run.folder)!r}).n["accuracy"] == 12
try:
    predict({str(run.folder)!r}, {str(photos)!r})
except PhotoviewsError as error:
    print(error)
define_head(torch.nn.Linear(64, 4))
predict({str(run.folder)!r}, {str(photos)!r}, {str(tmp_path / "said.csv")!r})
"""
    assert "call define_head" in subprocess.check_output([sys.executable, "-P", "-c", code], text=True)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "said.csv"), predict(run, photos), atol=1e-5)


def test_a_module_beside_our_heads_in_an_ablation(classes, tmp_path):
    table = ablate("style", classes, tmp_path, views=["color"], head=["probe", layers(4)], seeds=1, learning_rate=0.01)
    assert table["head"].str[:14].tolist() == ["probe", "own:sequential"] and table["accuracy"].min() > 0.9


def test_a_module_of_the_wrong_size_is_told_the_right_one(classes, tmp_path):
    with pytest.raises(PhotoviewsError, match=r"must take \(photos, 64\) to \(photos, 4\)"):
        train("style", classes, tmp_path, "color", head=nn.Linear(64, 3))
