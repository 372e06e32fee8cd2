"""`evaluate`: figures with intervals, on photos that the run has not seen."""

from pathlib import Path

import pandas as pd

from photoviews.featurestore.errors import PhotoviewsError, some_of
from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.featurestore.files import write_whole
from photoviews.pipelines.datasets import triage
from photoviews.pipelines.datasets.dataset import Dataset
from photoviews.pipelines.datasets.listing import locate_dataset
from photoviews.pipelines.features import HERE, Features
from photoviews.pipelines.outputs import new_file
from photoviews.pipelines.tasks.catalog import TASKS
from photoviews.pipelines.tasks.classes import confusion_matrix
from photoviews.pipelines.tasks.series import pair_logits, with_min_gap
from photoviews.pipelines.training.lineage import prepare, was_seen
from photoviews.pipelines.training.run import Run
from photoviews.pipelines.training.unseen import Episodes, evaluate_new_classes, evaluate_on_halves


def evaluate(
    run: str | Path | Run,
    dataset: str | Path | None = None,
    *,
    min_gap: float = 0,
    ways: int | None = None,
    shots: int | None = None,
    episodes: int = 2000,
    compute: Compute = HERE,
) -> pd.DataFrame:
    """One row a metric, with its `value`, 95% interval (`low`, `high`) and count `n`.

    It is of the run's test split, or of all of `dataset`. For classes, `attrs["confusion"]` holds the counts
    by true and then predicted class. `min_gap` is for series; `ways`, `shots` and `episodes` are for few-shot.
    """
    run = Run(run)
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
        model, data = run.model, _held_out(run, dataset, compute)
        outcomes = pd.DataFrame()
        if kind == "fewshot":
            new = ~data.photos["label"].isin(model.classes)
            if data.photos["label"][new].nunique() > 1:
                outcomes, extra = evaluate_new_classes(model, data.take(new), plan, compute)
                data = data.take(~new)
        if len(data.photos):
            task = TASKS[kind](data, model.settings, model.classes)
            if not task.can_score("test"):
                raise PhotoviewsError(f"{dataset} has no two photos of one series with different scores. Add some.")
            outcomes = task.outcomes(model.head, model.inputs(data.features(compute)), "test")

    if min_gap:
        outcomes = with_min_gap(outcomes, min_gap)
    rows = list(TASKS[kind].summarise(outcomes).items())
    overall = [row for row in rows if ":" not in row[0]]
    ordered = dict(overall) | extra | dict(rows)
    table = pd.DataFrame.from_dict(ordered, orient="index").rename_axis("metric")
    if kind != "series":
        table.attrs["confusion"] = confusion_matrix(outcomes).to_dict("index")
    return table


def _held_out(run: Run, source: str | Path, compute: Compute) -> Dataset:
    kind = run.settings.kind
    data = prepare(TASKS[kind].read(source), kind, run.model.views, compute).assign(split="test")
    if (seen := was_seen(data, run.seen, compute)).any():
        raise PhotoviewsError(
            f"{seen.sum()} of the {len(seen)} photos of {source} were used in training, or are copies of such: "
            f"{some_of(data.photos['path'][seen], 5)}. That would be no test. "
            "Leave out DATASET to use the run's own test split, or take those photos out."
        )
    return data


def predict_triage(
    run: str | Path | Run, out: str | Path, dataset: str | Path | None = None, *, compute: Compute = HERE
) -> pd.DataFrame:
    """Writes one probability for each line of Photo Triage's test list, as its benchmark takes them."""
    run, path = Run(run).of_kind("series"), new_file(out)
    root = run.dataset.root if dataset is None else locate_dataset(dataset)
    table = triage.read_unlabelled(root)[["series", "path_a", "path_b"]]
    codes, paths = pd.factorize(pd.concat([table["path_a"], table["path_b"]]))
    features, usable = Features.extract(root, paths.tolist(), run.model.views, compute)
    if not usable.all():
        raise PhotoviewsError(f"Every line needs a prediction. Restore these photos: {some_of(paths[~usable])}.")
    logits = pair_logits(run.model.head, run.model.embed(features), codes.reshape(2, -1).T)
    table = table.assign(preference=logits.sigmoid().cpu().numpy())
    write_whole(path, "".join(f"{value:.6f}\n" for value in table["preference"]))
    return table
