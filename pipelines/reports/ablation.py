"""`ablate`: train a grid of heads on the cache, and report how they differ."""

import hashlib
import json
import logging
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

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


@dataclass(frozen=True)
class Cell:
    """One run of the grid. Its folder is named for all that decides it, so a finished cell is never trained again."""

    settings: Settings
    views: list[View]
    parents: Parents
    folder: Path

    def train(self, trainer: Trainer) -> None:
        trainer.train(self.settings, self.views, self.parents).save(claim_folder(self.folder, "run"))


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

        def count(_: None) -> None:
            nonlocal done
            done += 1
            update("Ablating", done, len(missing))

        update("Ablating", 0, len(missing))
        tasks = [partial(cell.train, trainer) for cell in missing]
        if compute.scheduler and tasks:
            run_tasks(tasks, count, compute, [store / MARKER, folder / OUTPUT_MARKER])
        else:  # one after another: torch spreads each over the cores
            for task in tasks:
                count(task())


def _digest(data: Dataset) -> str:
    tables = (pd.util.hash_pandas_object(table).to_numpy().tobytes() for table in (data.photos, data.pairs))
    return hashlib.sha256(b"".join(tables)).hexdigest()


def _name(digest: str, settings: Settings, views: list[View]) -> str:
    content = json.dumps([digest, asdict(settings), [view.fingerprint for view in views]], sort_keys=True)
    return hashlib.sha256(content.encode()).hexdigest()[:16]
