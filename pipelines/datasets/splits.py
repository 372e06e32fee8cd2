"""Splitting into train, validation and test, so that nothing a head has seen turns up in its test.

The thing that is assigned out is a unit: photos that share a series, a group or their content.
"""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from photoviews.featurestore.errors import PhotoviewsError, some_of
from photoviews.pipelines.datasets.dataset import Dataset
from photoviews.pipelines.datasets.pairs import components, same_code_links

log = logging.getLogger(__name__)

SPLITS = ("train", "validation", "test")

_COPY_LEVELS = 2.0  # RMS grey levels between the signatures of two saves of one picture
_COPY_SHARE = 0.06  # and as a share of its contrast, so that two plain pictures are not copies


@dataclass(frozen=True)
class SplitPlan:
    seed: int
    validation: float  # shares
    test: float
    folds: int = 0  # if not 0, the test split is `fold` of this many
    fold: int = 0
    resplit: bool = False  # pass over a split that the dataset gives
    by_class: bool = False  # split each class in proportion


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
    binding = photos.columns.intersection(["id", "group", "series"])
    links = [same_code_links(pd.factorize(photos[name].replace("", None))[0]) for name in binding]
    links.append(dataset.pairs[["a", "b"]].to_numpy())
    if signatures is not None:
        links.append(copy_links(signatures))
    return dataset.assign(unit=components(len(photos), links))


def with_test_set(dataset: Dataset, test: Dataset) -> Dataset:
    """One dataset whose given split has all of `test` as its test photos."""
    if "split" not in dataset.photos:
        dataset = dataset.assign(split="train")
    elif (dataset.photos["split"] == "test").any():
        raise PhotoviewsError("The dataset marks test photos of its own. Leave out --test, or remove those rows.")
    return dataset.joined(test.assign(split="test"))


def split_dataset(dataset: Dataset, plan: SplitPlan, seen: np.ndarray) -> Dataset:
    """Adds the `split` column. Photos that a parent run has `seen` (photos,) can only train."""
    photos = dataset.photos
    given = "split" in photos and not plan.resplit and not plan.folds
    seen = pd.Series(seen).groupby(photos["unit"]).transform("any").to_numpy()
    if given:
        dataset, seen = _without_leaks(dataset, seen)
        photos = dataset.photos
        if (photos["split"] == "validation").any():
            return dataset
    free = ~seen
    if given:
        free &= (photos["split"] == "train").to_numpy()
    strata = photos["label"] if plan.by_class else pd.Series("", photos.index)
    units = strata[free].groupby(photos["unit"][free]).agg(["first", "size"])
    generator, sides = np.random.default_rng(plan.seed), dict[int, str]()
    for number, (stratum, members) in enumerate(units.groupby("first")):
        shuffled = members["size"].iloc[generator.permutation(len(members))]
        # Series count one each, as their intervals do. Classes count photos.
        sizes = shuffled.to_numpy() if plan.by_class else np.ones(len(shuffled))
        assigned = _assign(sizes, plan, not given and plan.test > 0, number)
        if assigned is None:
            raise _too_few(str(stratum), len(shuffled), plan, bool(seen.any()))
        sides |= dict(zip(shuffled.index, assigned, strict=True))
    if not sides:
        raise _too_few("", 0, plan, bool(seen.any()))
    return dataset.assign(split=photos["unit"].map(sides).fillna(photos["split"] if given else "train"))


def _assign(sizes: np.ndarray, plan: SplitPlan, with_test: bool, turn: int) -> np.ndarray | None:
    """A split for each unit, or None if there are too few for each split to get one."""
    splits = len(SPLITS) if with_test or plan.folds else len(SPLITS) - 1
    if len(sizes) < max(splits, plan.folds):
        return None
    sides = np.full(len(sizes), "train", object)
    if plan.folds:
        sides[(np.arange(len(sizes)) + turn) % plan.folds == plan.fold] = "test"
    elif with_test:
        _fill(sides, sizes, "test", plan.test, spare=2)
    if np.count_nonzero(sides == "train") < 2:
        return None
    _fill(sides, sizes, "validation", plan.validation, spare=1)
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
    if not chosen:  # no split is left empty
        chosen.append(open_units[np.argmin(sizes[open_units])])
    sides[chosen] = side


def _without_leaks(dataset: Dataset, seen: np.ndarray) -> tuple[Dataset, np.ndarray]:
    """Where a unit crosses a given split, its earlier side yields, so the test list stays as it was given."""
    photos = dataset.photos
    order = photos["split"].map(SPLITS.index)
    if (spoiled := seen & (photos["split"] == "test").to_numpy()).any():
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
    if not (photos["split"][~leaks] == "train").any():
        raise PhotoviewsError("The split column leaves nothing to train on. Keep each series or group in one split.")
    return dataset.take(~leaks), seen[~leaks]


def _too_few(label: str, count: int, plan: SplitPlan, inherited: bool) -> PhotoviewsError:
    need = f"{plan.folds} folds" if plan.folds else "training, validation and test"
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
