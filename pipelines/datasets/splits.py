"""Splitting into train, validation and test, so that nothing a head has seen turns up in its test.

The thing that is dealt out is a unit: photos that share a series, a group or their content.
"""

import logging

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from photoviews.featurestore.errors import PhotoviewsError, some_of
from photoviews.pipelines.datasets.dataset import Dataset
from photoviews.pipelines.datasets.pairs import components, same_code_links
from photoviews.pipelines.training.settings import Settings

log = logging.getLogger(__name__)

SPLITS = ("train", "validation", "test")

_COPY_LEVELS = 2.0  # RMS grey levels between the signatures of two saves of one picture
_COPY_SHARE = 0.06  # and as a share of its contrast, so that two plain pictures are not copies


def copy_links(signatures: np.ndarray) -> np.ndarray:  # (photos, 64) -> (links, 2)
    """Links re-saved and resized copies, without comparing all pairs."""
    # Means of eight values differ by no more than the values do, so a search among them misses no copy.
    coarse = signatures.reshape(len(signatures), 8, -1).mean(axis=2)
    radius = _COPY_LEVELS * np.sqrt(coarse.shape[1])
    textured = np.flatnonzero(signatures.std(axis=1) > 1)
    _, nearest = KDTree(coarse[textured]).query(coarse[textured], k=4, distance_upper_bound=radius, workers=-1)
    rows, columns = np.nonzero((nearest < len(textured)) & (nearest != np.arange(len(textured))[:, None]))
    a, b = textured[rows], textured[nearest[rows, columns]]
    distance = np.sqrt(np.square(signatures[a] - signatures[b]).mean(axis=1))
    return np.stack([a, b], axis=1)[distance <= np.minimum(_COPY_LEVELS, _COPY_SHARE * signatures[a].std(axis=1))]


def with_units(dataset: Dataset, signatures: np.ndarray | None = None) -> Dataset:
    photos = dataset.photos
    together = ["id", "group"] + ["series"] * ("series" in photos)
    links = [same_code_links(pd.factorize(photos[name].replace("", None))[0]) for name in together if name in photos]
    links.append(dataset.pairs[["a", "b"]].to_numpy())
    if signatures is not None:
        links.append(copy_links(signatures))
    return dataset.assign(unit=components(len(photos), links))


def split_dataset(dataset: Dataset, settings: Settings, seen: np.ndarray) -> Dataset:
    """Adds the `split` column. Photos that a parent run has `seen` (photos,) can only train."""
    photos = dataset.photos
    given = "split" in photos and not settings.resplit and not settings.folds
    seen = pd.Series(seen).groupby(photos["unit"]).transform("any").to_numpy()
    if given:
        dataset, seen = _without_leaks(dataset, seen)
        photos = dataset.photos
        if (photos["split"] == "validation").any():
            return dataset
    free = ~seen & (photos["split"] == "train").to_numpy() if given else ~seen
    strata = photos["label"] if settings.kind != "series" else pd.Series("", photos.index)
    units = strata[free].groupby(photos["unit"][free]).agg(["first", "size"])
    generator, sides = np.random.default_rng(settings.dealing_seed), dict[int, str]()
    for number, (stratum, members) in enumerate(units.groupby("first")):
        shuffled = members["size"].iloc[generator.permutation(len(members))]
        # Series count one each, as their intervals do. Classes count photos.
        sizes = np.ones(len(shuffled)) if settings.kind == "series" else shuffled.to_numpy()
        dealt = _deal(sizes, settings, not given and settings.test > 0, number)
        if dealt is None:
            raise _too_few(str(stratum), len(shuffled), settings, bool(seen.any()))
        sides |= dict(zip(shuffled.index, dealt, strict=True))
    if not sides:
        raise _too_few("", 0, settings, bool(seen.any()))
    return dataset.assign(split=photos["unit"].map(sides).fillna(photos["split"] if given else "train"))


def _deal(sizes: np.ndarray, settings: Settings, with_test: bool, turn: int) -> np.ndarray | None:
    """A split for each unit, or None if there are too few for each split to get one."""
    if len(sizes) < max(2 + with_test, settings.folds + 1 if settings.folds == 2 else settings.folds):
        return None
    sides = np.full(len(sizes), "train", object)
    if settings.folds:
        sides[(np.arange(len(sizes)) + turn) % settings.folds == settings.fold] = "test"
    elif with_test:
        _fill(sides, sizes, "test", settings.test, spare=2)
    if np.count_nonzero(sides == "train") < 2:
        return None
    _fill(sides, sizes, "validation", settings.validation, spare=1)
    return sides


def _fill(sides: np.ndarray, sizes: np.ndarray, side: str, share: float, spare: int) -> None:
    """Moves units out of training until they make up `share`, passing over any that would overshoot it."""
    open_units, room, chosen = np.flatnonzero(sides == "train"), share * sizes.sum(), list[int]()
    for unit in open_units.tolist():
        if room < 0.5 or len(chosen) == len(open_units) - spare:
            break
        if sizes[unit] <= 2 * room:
            chosen.append(unit)
            room -= sizes[unit]
    sides[chosen or open_units[np.argmin(sizes[open_units])]] = side


def _without_leaks(dataset: Dataset, seen: np.ndarray) -> tuple[Dataset, np.ndarray]:
    """Where a unit crosses a given split, its earlier side yields, so the test list stays as it was given."""
    photos = dataset.photos
    order = photos["split"].map(SPLITS.index)
    if (spoiled := seen & (order == 2).to_numpy()).any():
        raise PhotoviewsError(
            f"The run that this one builds on trained on these test photos: {some_of(photos['path'][spoiled])}. "
            "Move them to the train split."
        )
    leaks = (order < order.groupby(photos["unit"]).transform("max")).to_numpy()
    if leaks.any():
        log.warning(
            "Left out %d photos that share a series, a group or their content with held-out ones: %s.",
            leaks.sum(),
            some_of(photos["path"][leaks]),
        )
    if not (order[~leaks] == 0).any():
        raise PhotoviewsError("The split column leaves nothing to train on. Keep each series or group in one split.")
    return dataset.take(~leaks), seen[~leaks]


def _too_few(label: str, count: int, settings: Settings, inherited: bool) -> PhotoviewsError:
    need = f"{settings.folds} folds" if settings.folds else "training, validation and test"
    aside = " Photos that the parent run trained on do not count." if inherited else ""
    if label:
        return PhotoviewsError(
            f"The class '{label}' has {count} distinct photo(s) or group(s), too few for {need}.{aside} "
            "Add photos to it, or remove it."
        )
    return PhotoviewsError(
        f"The dataset has {count} independent series or photos, too few for {need}.{aside} "
        "Add more: those that share a photo or a group count as one."
    )
