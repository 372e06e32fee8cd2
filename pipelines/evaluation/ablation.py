"""`ablate`: train a grid of heads on the cache, and report how they differ."""

import hashlib
import json
import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
import torch

from photoviews.featurestore.errors import NoWeightsError
from photoviews.featurestore.extraction.scheduling import Compute, run_tasks
from photoviews.featurestore.files import OUTPUT_MARKER
from photoviews.featurestore.store.store import MARKER, Store
from photoviews.featurestore.views.catalog import parse_views
from photoviews.pipelines.datasets.dataset import Dataset
from photoviews.pipelines.datasets.layout import Columns, Layout
from photoviews.pipelines.evaluation.grid import read_grid
from photoviews.pipelines.evaluation.reporting import write_report
from photoviews.pipelines.evaluation.results import Row
from photoviews.pipelines.features import HERE
from photoviews.pipelines.outputs import RUN_FILE, check_folder, claim_folder
from photoviews.pipelines.progress import progress
from photoviews.pipelines.runs.lineage import prepare
from photoviews.pipelines.runs.run import Run
from photoviews.pipelines.tasks.inputs import head_device
from photoviews.pipelines.training.jobs import Job, Recipe, ReducedViews, split_task
from photoviews.pipelines.training.names_only import names_only_recipe
from photoviews.pipelines.training.seeding import seeded
from photoviews.pipelines.training.trainer import read_dataset, recipe_for, take_test_set

log = logging.getLogger(__name__)

NAMES_ONLY = "names only"

_CELLS_A_PROCESS = 6  # fewer do not pay for its import of torch
_MOST_PROCESSES = 8  # each holds a copy of torch and of one split's views


@dataclass(frozen=True)
class Cell:
    """One run of the grid. Its folder is named for all that decides it, so a finished cell is never trained again."""

    recipe: Recipe
    folder: Path


def ablate(
    kind: str,
    dataset: str | Path,
    out: str | Path,
    *,
    preset: str | None = None,
    grid: str | Path | None = None,
    columns: Columns = None,
    root: str | Path | None = None,
    compute: Compute = HERE,
    **axes: Any,
) -> pd.DataFrame:
    """Writes the runs and a report in `out`, and returns the results: one row for each row of the grid.

    `axes` are `views` (a list of view sets), `backbones`, `seeds`, `folds`, or any setting with one or more values.
    `test` may name another dataset to test on, and `names_only` adds CLIP with just the classes' names.
    """
    test_set, axes = take_test_set(axes)
    folder, plan = check_folder(out, "ablation"), read_grid(kind, preset, grid, axes)
    data = read_dataset(kind, dataset, test_set, Layout.of(columns, root), plan.rows[0].settings)
    resolved, others = {}, list(plan.quoted)
    for row in plan.rows:
        try:
            resolved[row.label] = recipe_for(row.settings, row.views, compute.store)
        except NoWeightsError as error:
            if row is plan.rows[0]:
                raise
            log.warning("The row '%s' is not run. %s", row.label, error)
            others.append({"label": row.label, "note": "not run: its weights could not be downloaded"})
    if plan.names_only:
        resolved[NAMES_ONLY] = names_only_recipe(plan.rows[0].settings, sorted(data.photos["label"].unique()))
    data = prepare(data, parse_views(view for recipe in resolved.values() for view in recipe.views), compute)

    digest = _digest(data)
    cells = {
        label: [Cell(one, folder / "runs" / _name(digest, one)) for one in _repeats(recipe, plan.seeds)]
        for label, recipe in resolved.items()
    }
    _train_missing({cell.folder: cell for listed in cells.values() for cell in listed}, data, folder, compute)
    runs = {label: [Run.load(cell.folder) for cell in listed] for label, listed in cells.items()}
    rows = [Row(row.label, runs[row.label], row.against, row.place) for row in plan.rows if row.label in runs]
    if plan.names_only:
        rows.append(Row(NAMES_ONLY, runs[NAMES_ONLY]))
    return write_report(rows, others, folder, compute)


def _repeats(recipe: Recipe, seeds: list[int]) -> list[Recipe]:
    folds = range(recipe.settings.folds or 1)
    return [
        replace(recipe, settings=replace(recipe.settings, seed=seed, fold=fold)) for seed in seeds for fold in folds
    ]


def _train_missing(cells: dict[Path, Cell], data: Dataset, folder: Path, compute: Compute) -> None:
    # Fold by fold, since cells on one split share their reduced views.
    missing = sorted(
        (cell for cell in cells.values() if not (cell.folder / RUN_FILE).exists()),
        key=lambda cell: cell.recipe.settings.fold,
    )
    log.info("%d cells: %d to train, %d done before.", len(cells), len(missing), len(cells) - len(missing))
    for cell in missing:  # so that one which cannot be split stops the job now, and not after the others
        split_task(data, cell.recipe, compute)
    claim_folder(folder, "ablation")
    store = Store(compute.store).root
    local, done = replace(compute, store=store, scheduler=None), 0
    with progress("cells") as update:

        def count(_: object) -> None:
            nonlocal done
            done += 1
            update("Ablating", done, len(missing))

        update("Ablating", 0, len(missing))
        if compute.scheduler and missing:
            tasks = [partial(_train_on_worker, data, cell, local) for cell in missing]
            run_tasks(tasks, count, compute, [store / MARKER, folder / OUTPUT_MARKER])
        else:
            _train_here(data, missing, local, count)


def _train_here(data: Dataset, cells: list[Cell], compute: Compute, on_result: Callable[[object], None]) -> None:
    """In processes: a head's steps are too small to share among cores, and threads would share random numbers."""
    processes = min(compute.threads, _MOST_PROCESSES, len(cells) // _CELLS_A_PROCESS)
    if processes < 1 or head_device(compute).type != "cpu":
        processes = 1
    shared = ReducedViews()
    jobs = (joblib.delayed(_train)(Job(data, cell.recipe, compute, shared), cell.folder) for cell in cells)
    pool = joblib.Parallel(processes, return_as="generator_unordered", batch_size=1, max_nbytes=None)
    for result in pool(jobs):
        on_result(result)


def _train_on_worker(data: Dataset, cell: Cell, compute: Compute) -> None:
    with seeded(0):  # PCA draws random numbers, which another thread of the worker may be training on
        _train(Job(data, cell.recipe, compute), cell.folder)


def _train(job: Job, folder: Path) -> None:
    """On one thread, so that a cell comes out the same wherever it is trained."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        job.train().save(claim_folder(folder, "run"))
    finally:
        torch.set_num_threads(threads)


def _digest(data: Dataset) -> str:
    tables = (pd.util.hash_pandas_object(table).to_numpy().tobytes() for table in (data.photos, data.pairs))
    return hashlib.sha256(b"".join(tables)).hexdigest()


def _name(digest: str, recipe: Recipe) -> str:
    views, starts_fitted = [view.fingerprint for view in recipe.views], recipe.head is not None
    content = json.dumps([digest, asdict(recipe.settings), views, starts_fitted], sort_keys=True)
    return hashlib.sha256(content.encode()).hexdigest()[:16]
