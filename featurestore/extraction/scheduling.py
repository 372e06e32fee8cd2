"""Running tasks with Dask: on this machine's threads, or on an existing cluster. Nothing here opens a port."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.extraction.context import run_task


@dataclass(frozen=True)
class Compute:
    """Where features live and what computes them. Every command takes these four settings."""

    store: str | Path | None = None
    workers: int | None = None
    device: str = "auto"
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise PhotoviewsError(f"workers must be at least 1, not {self.workers}.")

    @property
    def threads(self) -> int:
        from dask.system import CPU_COUNT  # knows a container's quota

        return self.workers or CPU_COUNT


def run_tasks[Result](
    tasks: Iterable[Callable[[], Result]],
    on_result: Callable[[Result], None],
    compute: Compute,
    shared: Sequence[str | Path] = (),
) -> None:
    """Calls `on_result` here as each task ends. On a cluster, each worker must see the `shared` paths."""
    if compute.scheduler:
        from photoviews.featurestore.extraction.cluster import run_on_cluster

        return run_on_cluster(tasks, on_result, compute.scheduler, [os.fspath(path) for path in shared])

    from dask.threaded import get

    interrupted = threading.Event()
    graph = {
        ("task", number): (partial(run_task, task, compute.threads, interrupted),) for number, task in enumerate(tasks)
    }
    callbacks = (None, None, None, lambda key, result, *state: on_result(result), None)
    with ThreadPoolExecutor(compute.threads) as pool:
        try:
            get(graph, list(graph), pool=pool, callbacks=[callbacks])
        finally:
            interrupted.set()  # running tasks save what they have; leaving the pool waits for that
    return None
