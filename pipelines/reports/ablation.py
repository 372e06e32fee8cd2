"""`ablate`: train a grid of heads on the cache, and report how they differ."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, as_completed, wait
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from photoviews.featurestore.errors import NoWeightsError
from photoviews.featurestore.extraction.scheduling import Compute, run_tasks
from photoviews.featurestore.files import OUTPUT_MARKER
from photoviews.featurestore.store.store import MARKER, Store
from photoviews.featurestore.views.base import View
from photoviews.pipelines.datasets.dataset import Dataset
from photoviews.pipelines.features import HERE, resolve_views
from photoviews.pipelines.outputs import RUN_FILE, check_folder, claim_folder
from photoviews.pipelines.progress import progress
from photoviews.pipelines.reports.grid import read_grid
from photoviews.pipelines.reports.reporting import write_report
from photoviews.pipelines.reports.results import Row
from photoviews.pipelines.tasks.catalog import TASKS
from photoviews.pipelines.training.lineage import Parents, prepare
from photoviews.pipelines.training.run import Run
from photoviews.pipelines.training.settings import Settings
from photoviews.pipelines.training.trainer import Trainer, views_and_parents

log = logging.getLogger(__name__)

_LANES = 2  # a head's steps are too small to share among cores, and spend about half their time in Python


@dataclass(frozen=True)
class Cell:
    """One run of the grid. Its folder is named for all that decides it, so a finished cell is never trained again."""

    settings: Settings
    views: list[View]
    parents: Parents
    folder: Path

    def train(self, trainer: Trainer) -> None:
        self.ready(trainer)()

    def ready(self, trainer: Trainer) -> Callable[[], object]:
        training = trainer.ready(self.settings, self.views, self.parents)
        return lambda: training().save(claim_folder(self.folder, "run"))


def ablate(
    kind: str,
    dataset: str | Path,
    out: str | Path,
    *,
    preset: str | None = None,
    grid: str | Path | None = None,
    compute: Compute = HERE,
    **axes: Any,
) -> pd.DataFrame:
    """Writes the runs and a report in `out`, and returns the results: one row for each row of the grid.

    `axes` are `views` (a list of view sets), `backbones`, `seeds`, `folds`, or any setting with one or more values.
    """
    folder, plan = check_folder(out, "ablation"), read_grid(kind, preset, grid, axes)
    data, resolved, others = TASKS[kind].read(dataset), {}, list(plan.quoted)
    for row in plan.rows:
        try:
            resolved[row.label] = views_and_parents(row.views)
        except NoWeightsError as error:
            if row is plan.rows[0]:
                raise
            log.warning("The row '%s' is not run. %s", row.label, error)
            others.append({"label": row.label, "note": "not run: its weights could not be downloaded"})
    data = prepare(data, kind, resolve_views([view for views, _ in resolved.values() for view in views]), compute)
    claim_folder(out, "ablation")

    digest, cells = _digest(data), dict[str, list[Cell]]()
    for row in plan.rows:
        if row.label in resolved:
            views, parents = resolved[row.label]
            repeats = [
                replace(row.settings, seed=seed, fold=fold)
                for seed in plan.seeds
                for fold in range(row.settings.folds or 1)
            ]
            cells[row.label] = [
                Cell(one, views, parents, folder / "runs" / _name(digest, one, views)) for one in repeats
            ]
    _train_missing({cell.folder: cell for listed in cells.values() for cell in listed}, data, folder, compute)
    rows = [
        Row(row.label, [Run(cell.folder) for cell in cells[row.label]], row.against)
        for row in plan.rows
        if row.label in cells
    ]
    return write_report(rows, others, folder, compute)


def _train_missing(cells: dict[Path, Cell], data: Dataset, folder: Path, compute: Compute) -> None:
    # Fold by fold, since cells on one split share their reduced views.
    missing = sorted(
        (cell for cell in cells.values() if not (cell.folder / RUN_FILE).exists()), key=lambda cell: cell.settings.fold
    )
    log.info("%d cells: %d to train, %d done before.", len(cells), len(missing), len(cells) - len(missing))
    store = Store(compute.store).root
    trainer, done = Trainer(data, replace(compute, store=store, scheduler=None)), 0
    with progress("cells") as update:

        def count(_: object) -> None:
            nonlocal done
            done += 1
            update("Ablating", done, len(missing))

        update("Ablating", 0, len(missing))
        if compute.scheduler and missing:
            tasks = [partial(cell.train, trainer) for cell in missing]
            run_tasks(tasks, count, compute, [store / MARKER, folder / OUTPUT_MARKER])
        else:
            _side_by_side((cell.ready(trainer) for cell in missing), count)


def _side_by_side(tasks: Iterable[Callable[[], object]], on_result: Callable[[object], None]) -> None:
    """Takes a task only when a lane is free, so memory holds the views of few splits."""
    threads, running = torch.get_num_threads(), set[Future[object]]()
    try:
        with ThreadPoolExecutor(
            _LANES, initializer=torch.set_num_threads, initargs=(max(1, threads // _LANES),)
        ) as pool:
            for task in tasks:
                if len(running) == _LANES:
                    finished, running = wait(running, return_when=FIRST_COMPLETED)
                    for future in finished:
                        on_result(future.result())
                running.add(pool.submit(task))
            for future in as_completed(running):
                on_result(future.result())
    finally:
        torch.set_num_threads(threads)  # or later threads of the caller's would start with the lanes' count


def _digest(data: Dataset) -> str:
    tables = (pd.util.hash_pandas_object(table).to_numpy().tobytes() for table in (data.photos, data.pairs))
    return hashlib.sha256(b"".join(tables)).hexdigest()


def _name(digest: str, settings: Settings, views: list[View]) -> str:
    content = json.dumps([digest, asdict(settings), [view.fingerprint for view in views]], sort_keys=True)
    return hashlib.sha256(content.encode()).hexdigest()[:16]
