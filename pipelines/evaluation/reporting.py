"""`report`: tables in CSV, Markdown and LaTeX, and one self-contained page."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.featurestore.files import write_whole
from photoviews.featurestore.store.store import Store
from photoviews.pipelines.evaluation import figures
from photoviews.pipelines.evaluation.cases import case_study
from photoviews.pipelines.evaluation.results import Row, for_reading, results_table, view_costs
from photoviews.pipelines.evaluation.typesetting import pivot, pivot_for_reading, to_latex, to_markdown
from photoviews.pipelines.features import HERE
from photoviews.pipelines.outputs import check_folder, claim_folder, write_csv
from photoviews.pipelines.pages import write_page
from photoviews.pipelines.runs.run import Run
from photoviews.pipelines.tasks.catalog import TASKS
from photoviews.pipelines.tasks.classes import confusion_matrix
from photoviews.pipelines.tasks.settings import CLASS_KINDS

log = logging.getLogger(__name__)

_EMBEDDED_PHOTOS = 500
_MOST_EMBEDDINGS = 3


def report(runs: Iterable[str | Path | Run], out: str | Path, *, compute: Compute = HERE) -> pd.DataFrame:
    """Compares runs on their test splits, with the first as the reference. Returns one row a run."""
    check_folder(out, "report")
    opened = list(
        {run.folder: run for run in map(Run.load, [runs] if isinstance(runs, str | Path | Run) else runs)}.values()
    )
    if not opened:
        raise PhotoviewsError("Name at least one run to report on.")
    if len({TASKS[run.settings.kind].metric for run in opened}) > 1:
        raise PhotoviewsError("Score runs have other figures than the rest. Report on them apart.")
    short = len({run.folder.name for run in opened}) == len(opened)
    rows = [Row(run.folder.name if short else str(run.folder), [run]) for run in opened]
    return write_report(rows, [], claim_folder(out, "report"), compute)


def write_report(rows: Sequence[Row], others: Sequence[dict[str, Any]], folder: Path, compute: Compute) -> pd.DataFrame:
    costs = view_costs(rows, Store(compute.store))
    table = results_table(rows, others, costs)
    shown = for_reading(table)
    write_csv(table.round(5), folder / "results.csv")
    has_two_axes = rows[0].place is not None
    printed = pivot_for_reading(rows, table) if has_two_axes else (shown, shown.map(lambda _: False))
    write_whole(folder / "results.md", to_markdown(*printed))
    write_whole(folder / "results.tex", to_latex(*printed))

    chosen = next((row for row, note in zip(rows, table["note"], strict=False) if note), rows[0])
    kind = chosen.runs[0].settings.kind
    charts = {}
    if has_two_axes:
        metric = rows[0].task.metric
        charts["Along both axes"] = figures.curves(pivot(rows, table, metric), pivot(rows, table, "seed_sd"), metric)
    if table["difference"].notna().any():
        charts["Differences"] = figures.differences(table)
    charts["Validation curves"] = figures.validation_curves(rows)
    if table["ms_per_photo"].notna().any():
        charts["Gain against cost"] = figures.gain_against_cost(table)
    one_seed = chosen.outcomes[chosen.outcomes["seed"] == chosen.runs[0].settings.seed]
    if kind == "series":
        charts[f"Reliability: {chosen.label}"] = figures.reliability(one_seed)
    elif kind == "score":
        charts[f"Predicted against true scores: {chosen.label}"] = figures.scatter(one_seed)
    else:
        charts[f"Confusion matrix: {chosen.label}"] = figures.confusion(confusion_matrix(one_seed))
    cases, missing = {}, ""
    try:
        for row in rows if len(rows) <= _MOST_EMBEDDINGS else [chosen]:
            charts |= _embedding(row, compute)
        if kind == "series":
            cases = case_study(chosen.runs[0], folder / "previews", compute)
    except PhotoviewsError as error:  # the tables need only the runs; these parts need their photos or views too
        log.warning("The report lacks its t-SNE or case study. %s", error)
        missing = "The t-SNE or the case study is left out, because the photos and their views were not at hand."

    page = {"table": shown, "costs": costs.to_dict("index"), "charts": charts, "cases": cases, "missing": missing}
    write_page(
        folder / "index.html", "report.html", chosen=chosen.label, run=chosen.runs[0], runs=len(chosen.runs), **page
    )
    return table


def _embedding(row: Row, compute: Compute) -> dict[str, str]:
    """t-SNE of the test photos in what the head learned."""
    run = row.runs[0]
    photos = run.dataset.photos
    test = photos[photos["split"] == "test"]
    data = run.dataset.take(photos.index.isin(test.sample(min(len(test), _EMBEDDED_PHOTOS), random_state=0).index))
    if len(data.photos) < 5:
        return {}
    scores = run.score(data.features(compute))
    values = scores.embeddings()
    if values.shape[1] < 2 or not values.std(axis=0).any():
        return {}
    if run.settings.kind in CLASS_KINDS:
        colour = data.photos["label"]
    elif "score" in photos or "rank" in photos:
        colour = data.photos["score" if "score" in photos else "rank"].astype(float)
    else:
        colour = pd.Series(scores.predicted_scores(), name="predicted score")
    return {f"t-SNE of the test photos: {row.label}": figures.embedding(values, colour)}
