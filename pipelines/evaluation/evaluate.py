"""`evaluate`: figures with intervals, on photos that the run has not seen."""

import logging
from pathlib import Path

import pandas as pd

from photoviews.featurestore.errors import PhotoviewsError, some_of
from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.pipelines.datasets.dataset import Dataset
from photoviews.pipelines.datasets.layout import Columns, Layout
from photoviews.pipelines.evaluation.unseen import Episodes, evaluate_new_classes, evaluate_on_halves
from photoviews.pipelines.features import HERE
from photoviews.pipelines.runs.lineage import prepare
from photoviews.pipelines.runs.run import Run
from photoviews.pipelines.tasks.base import Figures
from photoviews.pipelines.tasks.catalog import TASKS
from photoviews.pipelines.tasks.classes import confusion_matrix, is_among
from photoviews.pipelines.tasks.series import with_min_gap
from photoviews.pipelines.tasks.settings import CLASS_KINDS
from photoviews.pipelines.tasks.statistics import mean_intervals

log = logging.getLogger(__name__)

_MOST_LEFT_OUT = 0.5  # of a dataset; past that, it is most likely the one that the run was trained on


def evaluate(
    run: str | Path | Run,
    dataset: str | Path | None = None,
    *,
    min_gap: float = 0,
    ways: int | None = None,
    shots: int | None = None,
    episodes: int = 2000,
    columns: Columns = None,
    root: str | Path | None = None,
    compute: Compute = HERE,
) -> pd.DataFrame:
    """One row a metric, with its `value`, 95% interval (`low`, `high`) and count `n`.

    It is of the run's test split, or of all of `dataset`. For classes, `attrs["confusion"]` holds the counts
    by true and then predicted class. `min_gap` is for series; `ways`, `shots` and `episodes` are for few-shot.
    """
    run = Run.load(run)
    kind, plan = run.settings.kind, Episodes(ways, shots, episodes)
    if (min_gap and kind != "series") or ((ways, shots) != (None, None) and kind != "fewshot"):
        raise PhotoviewsError(
            f"--min-gap is for series runs, --ways and --shots for few-shot runs. This is a {kind} run."
        )

    extra: Figures = {}
    if dataset is None:
        outcomes = run.outcomes
        if kind == "fewshot":
            extra = evaluate_on_halves(run, plan, compute)
    else:
        data = _held_out(run, dataset, Layout.of(columns, root), compute)
        if kind == "fewshot":
            outcomes, extra = _known_and_new(run, data, plan, compute)
        elif run.task(data).can_score("test"):
            outcomes = _outcomes(run, data, compute)
        else:
            raise PhotoviewsError(f"{dataset} has no two photos to compare that differ in their labels. Add some.")

    if min_gap:
        outcomes = with_min_gap(outcomes, min_gap)
    figures = TASKS[kind].summarise(outcomes)
    by_class = {name: figures.pop(name) for name in list(figures) if ":" in name}
    table = pd.DataFrame.from_dict(figures | extra | by_class, orient="index").rename_axis("metric")
    if kind in CLASS_KINDS:
        table.attrs["confusion"] = confusion_matrix(outcomes).to_dict("index")
    return table


def _outcomes(run: Run, data: Dataset, compute: Compute) -> pd.DataFrame:
    return run.task(data).outcomes(run.score(data.features(compute)), "test")


def _known_and_new(run: Run, data: Dataset, plan: Episodes, compute: Compute) -> tuple[pd.DataFrame, Figures]:
    """Photos of the run's classes are set against its examples, and those of new classes against each other."""
    is_new = ~is_among(data.photos["label"], run.classes)
    if data.photos["label"][is_new].nunique() < 2:
        return _outcomes(run, data, compute), {}
    new, extra = evaluate_new_classes(run, data.take(is_new), plan, compute)
    if is_new.all():
        return new, extra
    known = _outcomes(run, data.take(~is_new), compute)
    for name, part in {"accuracy_known": known, "accuracy_new": new}.items():
        extra |= mean_intervals(part["unit"], {name: part["correct"]})
    return pd.concat([known, new], ignore_index=True), extra


def _held_out(run: Run, source: str | Path, layout: Layout, compute: Compute) -> Dataset:
    """The dataset as a test split, without the photos that the run has seen or the others of their series or group."""
    data = prepare(TASKS[run.settings.kind].read(source, layout), run.views, compute).assign(split="test")
    photos, seen = data.photos, run.lineage.has_seen(data, compute)
    if not seen.any():
        return data
    spoiled = photos["unit"].isin(photos["unit"][seen])
    finding = (
        f"{seen.sum()} of the {len(seen)} photos of {source} were used in training, or are copies of such: "
        f"{some_of(photos['path'][seen], 20)}."
    )
    if spoiled.mean() > _MOST_LEFT_OUT:
        raise PhotoviewsError(
            f"{finding} That would be no test. Leave out DATASET to use the run's own test split, or take them out."
        )
    log.warning("%s With their series, groups and copies, %d are left out.", finding, spoiled.sum())
    return data.take(~spoiled)
