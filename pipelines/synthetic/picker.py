"""`fit picker`: a series run trained on people's ratings, and on synthetic faults of any good photos."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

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
from photoviews.pipelines.synthetic.faulty_series import shoot_series
from photoviews.pipelines.synthetic.sources import good_photos
from photoviews.pipelines.tasks.settings import preset
from photoviews.pipelines.training.jobs import Job, Recipe

MOST_PHOTOS = 1000


def fit_picker(
    dataset: str | Path,
    out: str | Path,
    *,
    series: Iterable[str | Path] = (),
    scores: str | Path | None = None,
    columns: Columns = None,
    root: str | Path | None = None,
    seed: int = 0,
    compute: Compute = HERE,
) -> Run:
    """Learns from synthetic faults of the good photos in `dataset`, from tables of rated `series`, and from a table
    of single photos' `scores`, which `columns` and `root` describe.

    Scores from 0 to 1 set the picker's scale. Of a series table on another scale, only the order is used.
    The synthetic frames are not kept, so the run lists no photos and cannot be fine-tuned.
    """
    check_folder(out, "run")
    rated = read_ratings(series, scores, Layout.of(columns, root))
    folder = claim_folder(out, "run")
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        synthetic = shoot_series(good_photos(dataset, MOST_PHOTOS, seed), Path(scratch), seed)
        run = train_picker([synthetic, *rated], compute, seed=seed)
    run.dataset = replace(run.dataset.take(np.zeros(len(run.dataset.photos), bool)), root=Path())
    return run.save(folder)


def read_ratings(series: Iterable[str | Path], scores: str | Path | None, layout: Layout) -> list[Dataset]:
    parts = []
    for table in series:
        part = read_series(table)
        parts.append(part if _sets_the_scale(part) else _only(part, "path", "series", "group"))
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

    photos = whole.photos
    by_people = photos.index.isin(whole.pairs["a"]) | photos.index.isin(whole.pairs["b"])
    by_people &= photos["score"].notna().to_numpy() if "score" in photos else False
    training_only = ~photos["unit"].isin(photos["unit"][by_people]).to_numpy() & by_people.any()
    whole = split_dataset(whole, settings.split_plan, training_only)
    return Job(whole, Recipe(replace(settings, folds=0, fold=0), views), compute).train()


def _sets_the_scale(part: Dataset) -> bool:
    return "score" in part.photos and bool(part.photos["score"].between(0, 1).all())


def _only(part: Dataset, *columns: str) -> Dataset:
    return replace(part, photos=part.photos.filter(columns))


def _named_apart(part: Dataset, number: int) -> Dataset:
    """Two tables may both have a series 1."""
    part = _only(part, "path", "series", "group", "score")
    names = part.photos.filter(["series", "group"])
    return part.assign(**(f"{number}/" + names).where(names != "", ""))
