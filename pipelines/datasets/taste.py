"""A person's taste as datasets: the decisions in a folder of `pick`, and the stars in a folder of photos."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.files import RAW_SUFFIXES, suffix
from photoviews.pipelines.datasets.dataset import Dataset
from photoviews.pipelines.datasets.decisions import Decisions
from photoviews.pipelines.datasets.listing import list_photos
from photoviews.pipelines.datasets.pairs import series_pairs
from photoviews.pipelines.datasets.shoot import Shoot
from photoviews.pipelines.metadata.sources import Sources

log = logging.getLogger(__name__)


def read_decisions(folder: str | Path) -> Dataset:
    """Pairs that a person put in order, with the run that made the folder as `start`."""
    shoot = Shoot.load(folder)
    shoot.require_photos()
    decisions = Decisions.read(shoot)
    decisions.read_apps(shoot.photos.index)
    said = decisions.table()
    photos = pd.DataFrame(
        {
            "path": shoot.photos["path"],
            "series": ("person " + said["series"]).fillna(shoot.photos["series"].astype("str")),
            "keep": said["keep"].fillna(shoot.photos["keep"]).astype(int),
            "decided": said["keep"].notna(),
            "stars": said["stars"].astype(float),
        }
    )
    intact = photos["path"].isin(shoot.files["path"][shoot.is_unchanged()])
    if not intact.all():
        log.warning("%d photos are gone or changed since `pick`, and teach nothing.", (~intact).sum())
    photos = photos[intact].sort_values(["series", "path"], ignore_index=True)
    pairs = _ordered_pairs(photos)
    if pairs.empty:
        raise PhotoviewsError(
            f"No series of {folder} has a frame that you put above another. In `photoviews review {folder}`, "
            "keep and reject frames, or give them different stars."
        )
    dataset = Dataset(shoot.root, photos[["path", "series"]], pairs, shoot.run)
    dataset = dataset.take(photos.index.isin(pairs[["a", "b"]].to_numpy().ravel()))
    log.info("Learning from %d pairs in %d series that you decided.", len(pairs), dataset.photos["series"].nunique())
    return dataset


def read_stars(folder: str | Path) -> Dataset:
    """The photos that a person gave stars, in a sidecar or in the file. One star scores 0, and five score 1."""
    root, paths = list_photos(folder)
    files = pd.DataFrame({"path": paths, "is_raw": [suffix(path) in RAW_SUFFIXES for path in paths]})
    stems = files["path"].str.rpartition(".")[0]
    # A RAW file and the JPEG of its name are one photo, for which the JPEG stands.
    files["photo"] = pd.factorize(stems.where(files["is_raw"].groupby(stems).transform("any"), files["path"]))[0]
    photos = files.sort_values("is_raw", kind="stable").drop_duplicates("photo").set_index("photo")
    choices = Sources(root, files).choices(photos.index)
    stars = pd.Series({photo: choice.stars for photo, choice in choices.items()}, dtype=float).dropna()
    if stars.nunique() < 2:
        raise PhotoviewsError(
            f"{len(stars)} of the {len(photos)} photos in {folder} have stars from a person, and none differ. "
            "Stars that photoviews wrote do not count. Rate more photos and have your app save its metadata."
        )
    log.info("Learning from the stars that you gave %d of %d photos.", len(stars), len(photos))
    rated = pd.DataFrame({"path": photos["path"][stars.index], "score": (stars - 1) / 4})
    return Dataset(root, rated.sort_values("path", ignore_index=True))


def _ordered_pairs(photos: pd.DataFrame) -> pd.DataFrame:
    """A verdict counts only in a pair of which the person decided a frame; stars count where they gave both."""
    a, b = series_pairs(pd.factorize(photos["series"])[0]).T
    keep, decided, stars = (photos[name].to_numpy() for name in ("keep", "decided", "stars"))
    by_verdict = np.where(decided[a] | decided[b], keep[a] - keep[b], 0)
    by_stars = np.nan_to_num(stars[a] - stars[b])
    lead = np.where(by_verdict != 0, by_verdict, by_stars)
    pairs = pd.DataFrame({"a": a, "b": b, "preference": (lead > 0).astype(float), "gap": np.nan, "clear": True})
    return pairs[lead != 0].reset_index(drop=True)
