"""The shipped picker, and how one is fitted."""

import numpy as np
import pandas as pd
import pytest
from helpers import DATA, make_photos, needs_data, save
from PIL import Image, ImageFilter
from skimage import data

from photoviews.pipelines import Compute, predict
from photoviews.pipelines.datasets.layout import PLAIN
from photoviews.pipelines.synthetic.picker import read_ratings, synthetic_series, train_picker


def test_its_scores_do_not_depend_on_the_resolution(tmp_path):
    sharp = Image.fromarray(data.astronaut())
    for side in (512, 3000):
        for blur in (0, 1, 3):
            frame = sharp.filter(ImageFilter.GaussianBlur(blur)).resize((side, side), Image.Resampling.LANCZOS)
            save(frame, tmp_path / f"{side}-{blur}.jpg")
    large, small = predict("picker", tmp_path)["score"].to_numpy().reshape(2, 3)
    assert (np.diff(small) < -0.03).all() and large == pytest.approx(small, abs=0.06)


def test_only_series_that_people_scored_are_held_out(series, tmp_path):
    scores = pd.read_csv(series).assign(path=lambda table: [series.parent / path for path in table["path"]])
    scores[:24].assign(score=scores["score"] / 2).to_csv(tmp_path / "unit.csv", index=False)
    scores[24:30].assign(series=np.repeat(["s0", "s1"], 3)).to_csv(tmp_path / "other.csv", index=False)
    (tmp_path / "frames").mkdir()
    synthetic = synthetic_series(make_photos(tmp_path / "good", 1, 900)[0], tmp_path / "frames", 0, beside_ratings=True)
    rated = read_ratings([tmp_path / "unit.csv", tmp_path / "other.csv"], None, PLAIN)
    photos = train_picker([synthetic, *rated], Compute(), epochs=1).dataset.photos
    assert photos["series"].nunique() == 2 + 8 + 2 and photos["score"].count() == 24
    assert set(photos.query("split == 'validation'")["series"].str[0]) == {"1"}


@needs_data
def test_it_agrees_with_people_on_photos_that_it_has_not_seen(tmp_path):
    truth = pd.read_csv(DATA / "quality" / "Test (Images and MOS).csv")[::5]
    truth.to_csv(tmp_path / "some.csv", index=False)
    said = predict("picker", tmp_path / "some.csv", columns="path=Image Name", root=DATA / "quality" / "Images")[
        "score"
    ]
    assert said.corr(truth["MOS"].reset_index(drop=True), "spearman") > 0.6
