"""`evaluate`: figures with intervals, on photos that the run has not seen."""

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
from photoviews.pipelines.tasks.catalog import TASKS
from photoviews.pipelines.tasks.classes import confusion_matrix
from photoviews.pipelines.tasks.series import with_min_gap
from photoviews.pipelines.tasks.settings import CLASS_KINDS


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

    extra: dict[str, dict[str, float]] = {}
    if dataset is None:
        outcomes = run.outcomes
        if kind == "fewshot":
            extra = evaluate_on_halves(run, plan, compute)
    else:
        data = _held_out(run, dataset, Layout.of(columns, root), compute)
        outcomes = pd.DataFrame()
        if kind == "fewshot":
            new = ~data.photos["label"].isin(run.classes)
            if data.photos["label"][new].nunique() > 1:
                outcomes, extra = evaluate_new_classes(run, data.take(new), plan, compute)
                data = data.take(~new)
        if len(data.photos):
            task = run.task(data)
            if not task.can_score("test"):
                raise PhotoviewsError(f"{dataset} has no two photos to compare that differ in their labels. Add some.")
            outcomes = task.outcomes(run.score(data.features(compute)), "test")

    if min_gap:
        outcomes = with_min_gap(outcomes, min_gap)
    figures = TASKS[kind].summarise(outcomes)
    by_class = {name: figures.pop(name) for name in list(figures) if ":" in name}
    table = pd.DataFrame.from_dict(figures | extra | by_class, orient="index").rename_axis("metric")
    if kind in CLASS_KINDS:
        table.attrs["confusion"] = confusion_matrix(outcomes).to_dict("index")
    return table


def _held_out(run: Run, source: str | Path, layout: Layout, compute: Compute) -> Dataset:
    kind = run.settings.kind
    data = prepare(TASKS[kind].read(source, layout), run.views, compute).assign(split="test")
    if (seen := run.lineage.has_seen(data, compute)).any():
        raise PhotoviewsError(
            f"{seen.sum()} of the {len(seen)} photos of {source} were used in training, or are copies of such: "
            f"{some_of(data.photos['path'][seen], 5)}. That would be no test. "
            "Leave out DATASET to use the run's own test split, or take those photos out."
        )
    return data
