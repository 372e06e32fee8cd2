"""From a person's decisions and stars to a picker with their taste."""

import itertools

import pandas as pd
import pytest
import torch
from helpers import cli, save
from PIL import Image, ImageEnhance
from shoots import needs_exiftool, set_tags
from skimage import data

from photoviews.heads.base import Architecture
from photoviews.heads.labels import RankLabels
from photoviews.heads.scoring_mvg import ScoringMvg
from photoviews.pipelines import pick, train

SCENES = {
    name: Image.fromarray(getattr(data, name)()) for name in ("coffee", "chelsea", "rocket", "immunohistochemistry")
}
CORNERS = [(0, 0), (200, 0), (0, 120), (200, 120)]


def shoot_pairs(folder, corners):
    """Series of a vivid and a muted frame."""
    rows = []
    for (name, scene), (left, top) in itertools.product(SCENES.items(), corners):
        crop = scene.crop((left, top, left + 240, top + 180))
        for look, factor in (("vivid", 1), ("muted", 0.35)):
            path = save(ImageEnhance.Color(crop).enhance(factor), folder / f"{name}-{left}-{top}-{look}.jpg")
            rows.append((path.name, f"{name}-{left}-{top}"))
    pd.DataFrame(rows, columns=["path", "series"]).to_csv(folder / "series.csv", index=False)
    return folder / "series.csv"


@pytest.fixture(scope="module")
def muted_share(tmp_path_factory):
    """How often a run puts the muted frame first, in series that it has not seen."""
    fresh, out = shoot_pairs(tmp_path_factory.mktemp("fresh"), [(100, 60), (50, 110)]), tmp_path_factory.mktemp("out")
    return lambda run: pick(fresh, out, run=run).query("rank == 1")["path"].str.contains("muted").mean()


def test_a_second_round_builds_on_the_first(tmp_path, muted_share):
    run = "picker"
    assert muted_share(run) <= 0.5
    for name, corners in (("first", CORNERS), ("second", [(100, 0)])):
        paths = pick(shoot_pairs(tmp_path / name, corners), tmp_path / f"{name}-picks", run=run)[["path"]]
        decisions = paths.assign(keep=paths["path"].str.contains("muted"))
        decisions.to_csv(tmp_path / f"{name}-picks" / "decisions.csv", index=False)
        cli("train", "series", tmp_path / f"{name}-picks", "--out", run := tmp_path / f"{name}-run")
        assert muted_share(run) >= 0.85


def test_a_taste_stays_off_sharpness_and_stops_growing():
    torch.manual_seed(0)
    head = ScoringMvg(Architecture([8, 8], sharpness=[1])).eval()
    series, pairs = torch.arange(200) // 2, torch.arange(200).reshape(100, 2)
    labels = RankLabels(pairs=pairs, preference=torch.ones(100), series=series, units=series, scores=None)
    liked = torch.tensor([1.0, 0.0]).repeat(100)[:, None]
    for _ in range(4):
        views = [liked + 0.3 * torch.randn(200, 8), liked + 0.1 * torch.randn(200, 8)]  # the second tells it better
        head.fit_closed_form(views, labels, continuing=True)
    logits = head.compare(head.embed(views), pairs)
    assert not head.linear[8:].any() and (logits > 0).all() and logits.median().sigmoid() < 0.93


def test_choices_that_the_first_release_saved_still_train(tmp_path, muted_share):
    table = pd.read_csv(shoot_pairs(tmp_path / "photos", CORNERS))
    table = table.assign(score=table["path"].str.contains("muted").astype(int), start="picker")
    table.assign(path=f"{tmp_path}/photos/" + table["path"]).to_csv(tmp_path / "choices.csv", index=False)
    assert muted_share(train("series", tmp_path / "choices.csv", tmp_path / "run")) >= 0.85


@needs_exiftool
def test_stars_in_the_photos_train_a_picker(tmp_path, muted_share):
    photos = shoot_pairs(tmp_path / "photos", CORNERS).parent
    for look, stars in (("muted", 5), ("vivid", 2)):
        set_tags(first := next(photos.glob(f"*{look}.jpg")).with_suffix(".xmp"), f"Rating={stars}")
        for photo in photos.glob(f"*{look}.jpg"):
            photo.with_suffix(".xmp").write_bytes(first.read_bytes())
    cli("train", "score", photos, "--out", tmp_path / "run")
    assert muted_share(tmp_path / "run") >= 0.85
