"""Computing the views that the store lacks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from photoviews.featurestore.errors import PhotoviewsError, some_of
from photoviews.featurestore.extraction.edits import check_for_edits
from photoviews.featurestore.extraction.identify import Progress, identify, visible_sample
from photoviews.featurestore.extraction.scheduling import Compute, run_tasks
from photoviews.featurestore.extraction.stale import set_aside_stale_rows
from photoviews.featurestore.store.ids import locate, to_hex
from photoviews.featurestore.store.store import MARKER, Store
from photoviews.featurestore.views.base import View
from photoviews.featurestore.views.imported import IMPORTED

if TYPE_CHECKING:
    from photoviews.featurestore.extraction.task import Outcome

TASK_PHOTOS = 64  # what a killed worker can lose
_TASKS_BETWEEN_MERGES = 64


@dataclass
class Extraction:
    ids: np.ndarray  # (photos, 2)
    computed: np.ndarray  # (photos,) bool
    failures: dict[int, str] = field(default_factory=dict)  # cause by row

    @property
    def usable(self) -> np.ndarray:  # (photos,) bool
        usable = np.ones(len(self.ids), bool)
        usable[list(self.failures)] = False
        return usable


def extract_views(
    paths: Sequence[str], views: Sequence[View], compute: Compute, progress: Progress, previews: Path | None = None
) -> Extraction:
    """Fills the store for these absolute paths. With `previews`, each photo also gets an `ID.jpg` there."""
    store = Store(compute.store)
    ids, failures = identify(paths, store, compute, progress)
    result = Extraction(ids, np.zeros(len(ids), bool), failures)
    set_aside_stale_rows(paths, ids, result.usable, store, compute, progress)
    check_for_edits(paths, ids, views, compute)
    needs = np.stack([store.table(view.cache_key).missing(ids) for view in views], axis=1)  # (photos, views)
    needs &= result.usable[:, None]
    wanted = needs.any(axis=1)
    if previews:
        wanted |= result.usable & ~np.isin(to_hex(ids), [path.stem for path in previews.glob("*.jpg")])
    if not wanted.any():
        return result

    original = locate(ids, ids)  # copies of one photo are computed once
    rows = np.flatnonzero(wanted & (original == np.arange(len(ids))))
    active = [views[number] for number in np.flatnonzero(needs.any(axis=0)).tolist()]
    failures |= _run(paths, ids, rows, active, needs[:, needs.any(axis=0)], store, compute, progress, previews)
    for row in np.flatnonzero(wanted & np.isin(original, list(failures))).tolist():
        failures[row] = failures[original[row]]
    result.computed = needs.any(axis=1) & result.usable
    return result


def _run(
    paths: Sequence[str],
    ids: np.ndarray,
    rows: np.ndarray,
    views: list[View],
    needs: np.ndarray,
    store: Store,
    compute: Compute,
    progress: Progress,
    previews: Path | None,
) -> dict[int, str]:
    from photoviews.featurestore.extraction.decoders import close_idle_decoders
    from photoviews.featurestore.extraction.task import Job, extract_chunk

    for view, lacking in zip(views, needs.T, strict=True):
        if view.kind == IMPORTED:
            named = some_of((paths[row] for row in np.flatnonzero(lacking).tolist()), 3)
            raise PhotoviewsError(
                f"The store {store.root} has no row of the imported view {view.name} for {named}. "
                "Add their rows with `photoviews store import`. A run needs the very features that it was trained on."
            )
        if view.compute is None:
            raise PhotoviewsError(f"The view {view.name} was defined in Python. Define it again before this call.")
        store.describe(view)
    job = Job(views, str(store.root), compute.device, previews)
    failures: dict[int, str] = {}
    photos, seconds, totals = Counter[int](), Counter[int](), Counter[str]()

    def compact() -> None:
        with suppress(OSError):  # merging is housekeeping: the rows are safe without it
            for view in views:
                store.table(view.cache_key).compact()

    def collect(outcome: Outcome) -> None:
        failures.update(outcome.failures)
        photos.update(outcome.photos)
        seconds.update(outcome.seconds)
        totals.update(tasks=1, rows=outcome.rows)
        progress("Extracting", totals["rows"], len(rows))
        if totals["tasks"] % _TASKS_BETWEEN_MERGES == 0:
            compact()

    tasks = (
        partial(extract_chunk, job, {row: paths[row] for row in chunk.tolist()}, ids[chunk], needs[chunk])
        for chunk in _chunks(rows, compute.threads)
    )
    progress("Extracting", 0, len(rows))
    shared: list[str | Path] = [store.root / MARKER, *visible_sample(paths)]
    if previews:
        shared.append(previews)
    try:
        run_tasks(tasks, collect, compute, shared)
    finally:
        close_idle_decoders()
    compact()
    with suppress(OSError):
        for path in store.abandoned():
            path.unlink()
    for number, count in photos.items():
        if count >= store.views().get(views[number].cache_key, {}).get("timed_photos", 0):
            store.describe(views[number], milliseconds=round(1000 * seconds[number] / count, 3), timed_photos=count)
    return failures


def _chunks(rows: np.ndarray, workers: int) -> Iterator[np.ndarray]:
    """Whole batches, and smaller towards the end so that workers finish together."""
    start = 0
    while start < len(rows):
        size = min(TASK_PHOTOS, 8 * max(1, (len(rows) - start) // (16 * workers)))
        yield rows[start : start + size]
        start += size
