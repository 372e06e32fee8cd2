"""`fit picker`: a series run trained on people's ratings, and on synthetic faults of any good photos."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.featurestore.views.catalog import parse_views
from photoviews.pipelines.datasets.dataset import Dataset, read_scores, read_series
from photoviews.pipelines.datasets.layout import Columns, Layout
from photoviews.pipelines.datasets.splits import split_dataset
from photoviews.pipelines.features import HERE
from photoviews.pipelines.outputs import check_folder, claim_folder
from photoviews.pipelines.runs.lineage import prepare
from photoviews.pipelines.runs.run import Run
from photoviews.pipelines.synthetic.faults import FAULTS
from photoviews.pipelines.synthetic.faulty_series import shoot_series
from photoviews.pipelines.synthetic.sources import good_photos
from photoviews.pipelines.tasks.settings import preset
from photoviews.pipelines.training.jobs import Job, Recipe

MOST_PHOTOS = 1000
# Beside people's ratings, synthetic frames teach only what those lack: more of them cost accuracy on real faults.
_LACKING_FAULTS, _PHOTOS_BESIDE_RATINGS = ("subject", "blown"), 100
_TASTE_TEMPERATURE = 2.0  # on another scale, a gap of one standard deviation counts as an 88% preference


def fit_picker(
    dataset: str | Path,
    out: str | Path,
    *,
    series: Sequence[str | Path] = (),
    scores: str | Path | None = None,
    columns: Columns = None,
    root: str | Path | None = None,
    seed: int = 0,
    compute: Compute = HERE,
) -> Run:
    """Learns from synthetic faults of the good photos in `dataset`, from tables of rated `series`, and from a table
    of single photos' `scores`, which `columns` and `root` describe.

    Scores from 0 to 1 set the picker's scale. Of a series table on another scale, only the gaps are used.
    The synthetic frames are not kept, so the run lists no photos and cannot be fine-tuned.
    """
    check_folder(out, "run")
    rated = read_ratings(series, scores, Layout.of(columns, root))
    folder = claim_folder(out, "run")
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        synthetic = synthetic_series(dataset, Path(scratch), seed, beside_ratings=bool(series))
        run = train_picker([synthetic, *rated], compute, seed=seed)
    run.dataset = replace(run.dataset.take(np.zeros(len(run.dataset.photos), bool)), root=Path())
    return run.save(folder)


def synthetic_series(dataset: str | Path, folder: Path, seed: int, beside_ratings: bool) -> Dataset:
    faults, most = (_LACKING_FAULTS, _PHOTOS_BESIDE_RATINGS) if beside_ratings else (FAULTS, MOST_PHOTOS)
    return shoot_series(good_photos(dataset, most, seed), faults, folder, seed)


def read_ratings(series: Sequence[str | Path], scores: str | Path | None, layout: Layout) -> list[Dataset]:
    parts = []
    for table in series:
        part = read_series(table)
        parts.append(part if _sets_the_scale(part) else _as_preferences(part))
    if scores:
        part = read_scores(scores, layout)
        if not _sets_the_scale(part):
            raise PhotoviewsError(f"The scores in {scores} must run from 0 to 1, as the picker's do. Rescale them.")
        parts.append(part.assign(series=part.photos["path"]))
    return parts


def train_picker(parts: Sequence[Dataset], compute: Compute, **changes: Any) -> Run:
    """Where there are series that people scored, only those are held out, so that confidence is calibrated on them."""
    settings, names = preset("series", "picker")
    settings, views = settings.changed(changes), parse_views(names)
    whole, *others = (_named_apart(part, number) for number, part in enumerate(parts))
    for part in others:
        whole = whole.joined(part)
    whole = prepare(whole, views, compute)

    whole = split_dataset(whole, settings.split_plan, _only_for_training(whole))
    return Job(whole, Recipe(replace(settings, folds=0, fold=0), views), compute).train()


def _only_for_training(dataset: Dataset) -> np.ndarray:  # (photos,) bool
    photos = dataset.photos
    if "score" in photos:
        in_scored_series = photos["score"].notna() & photos.duplicated("series", keep=False)
        if in_scored_series.any():
            return ~in_scored_series.to_numpy()
    return np.zeros(len(photos), bool)


def _sets_the_scale(part: Dataset) -> bool:
    return "score" in part.photos and bool(part.photos["score"].between(0, 1).all())


def _as_preferences(part: Dataset) -> Dataset:
    if "score" not in part.photos:
        return part
    scores = part.photos["score"].to_numpy()
    gaps = (scores[part.pairs["a"]] - scores[part.pairs["b"]]) / scores.std()
    pairs = part.pairs.assign(preference=expit(_TASTE_TEMPERATURE * gaps))
    return replace(part, photos=part.photos.drop(columns="score"), pairs=pairs)


def _named_apart(part: Dataset, number: int) -> Dataset:
    """Two tables may both have a series 1."""
    names = part.photos.filter(["series", "group"])
    photos = part.photos.filter(["path", "score"]).join((f"{number}/" + names).where(names != "", ""))
    return replace(part, photos=photos)
