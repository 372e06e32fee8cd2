from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import make_classes, save
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.stats import bootstrap

from photoviews.pipelines import train
from photoviews.pipelines.datasets.dataset import Dataset
from photoviews.pipelines.datasets.splits import split_dataset, with_units
from photoviews.pipelines.tasks.settings import preset
from photoviews.pipelines.tasks.statistics import mean_intervals


def split(photos, kind, **changes):
    dataset = with_units(Dataset(Path(), photos.assign(path=photos.index.astype(str))))
    return split_dataset(dataset, preset(kind)[0].changed(changes).split_plan, np.zeros(len(photos), bool)).photos


@given(st.integers(0, 999))
def test_no_series_group_or_photo_crosses_a_split(seed):
    rng = np.random.default_rng(seed)
    photos = pd.DataFrame({"id": rng.integers(0, 900, 120), "series": np.arange(120) // 3, "group": ""}).astype(str)
    photos.loc[rng.integers(0, 120, 8), "group"] = rng.choice(["a", "b", "c"], 8)
    result = split(photos, "series", seed=seed)
    assert set(result["split"]) == {"train", "validation", "test"}
    for name in ("id", "series", "group"):
        assert result[result[name] != ""].groupby(name)["split"].nunique().max() == 1
    assert result.equals(split(photos, "series", seed=seed))


@given(st.lists(st.integers(3, 80), min_size=2, max_size=5), st.integers(0, 99))
def test_each_class_is_split_in_proportion(sizes, seed):
    labels = np.repeat(np.arange(len(sizes)), sizes).astype(str)
    counts = split(pd.DataFrame({"id": np.arange(len(labels)), "label": labels}), "style", seed=seed).value_counts(
        ["label", "split"]
    )
    for label, size in enumerate(sizes):
        assert counts[str(label), "train"] >= 1 and abs(counts[str(label), "test"] - 0.2 * size) <= 1


def test_the_few_shot_protocol_is_25_25_25():
    photos = pd.DataFrame({"id": np.arange(750), "label": (np.arange(750) % 10).astype(str)})
    assert set(split(photos, "fewshot").value_counts(["label", "split"])) == {25}


def test_folds_test_each_series_once():
    photos = pd.DataFrame({"id": np.arange(60), "series": np.arange(60) // 2})
    assert (sum(split(photos, "series", folds=4, fold=fold)["split"] == "test" for fold in range(4)) == 1).all()


def test_a_given_split_keeps_its_test_list_and_loses_its_leaks(caplog):
    photos = pd.DataFrame({"id": [*range(9), 0], "series": range(10), "split": ["train"] * 8 + ["test"] * 2})
    result = split(photos, "series")
    assert result.query("split == 'test'")["id"].tolist() == [8, 0] and (result["id"] == 0).sum() == 1
    assert "Left out 1 photos" in caplog.text and "validation" in set(result["split"])


def test_resized_copies_stay_with_their_originals(tmp_path):
    for path in list(make_classes(tmp_path / "photos", ("red", "blue"), each=10).glob("*/*.jpg")):
        save(Image.open(path).resize((100, 75)), path.with_suffix(".webp"))
    photos = train("style", tmp_path / "photos", tmp_path / "run", "color").dataset.photos
    assert photos["unit"].nunique() == 20
    assert photos.groupby(photos["path"].str.partition(".")[0])["split"].nunique().max() == 1


def test_intervals_resample_whole_units():
    by_unit = np.random.default_rng(0).random(60)
    found = mean_intervals(pd.Series(np.repeat(np.arange(60), 20)), {"x": pd.Series(np.repeat(by_unit, 20))})["x"]
    expected = bootstrap((by_unit,), np.mean, method="percentile", rng=0).confidence_interval
    assert (found["low"], found["high"]) == pytest.approx(tuple(expected), abs=0.01)


def test_a_perfect_score_still_has_an_interval():
    found = mean_intervals(pd.Series(range(10)), {"x": pd.Series(np.ones(10))})["x"]
    assert (found["low"], found["high"]) == pytest.approx((0.6915, 1), abs=1e-4)  # Clopper-Pearson for 10 of 10
