"""Progress on stderr: a live bar on a terminal, and a plain line now and then in a log."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

log = logging.getLogger(__name__)

_LOG_SECONDS = 5


@contextmanager
def progress(unit: str = "photos") -> Iterator[Callable[[str, int, int], None]]:
    """Yields a function of the stage's name, the count done and the total."""
    started: dict[str, float] = {}
    logged, bar, tasks = time.monotonic(), None, {}

    def update(stage: str, done: int, total: int) -> None:
        nonlocal logged, bar
        if threading.current_thread() is not threading.main_thread():  # side by side, bars would overwrite each other
            return
        now = time.monotonic()
        rate = done / max(now - started.setdefault(stage, logged if done else now), 1e-9)
        status = f"{done}/{total} {unit}"
        if rate:
            status += f", {rate:.1f}/s, {timedelta(seconds=round((total - done) / rate))} left"
        if sys.stderr.isatty() and log.isEnabledFor(logging.INFO):
            if bar is None:
                from rich.console import Console
                from rich.progress import BarColumn, Progress

                columns = ("{task.description}", BarColumn(), "{task.fields[status]}")
                bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
                bar.start()
            if stage not in tasks:
                tasks[stage] = bar.add_task(stage, status=status)
            bar.update(tasks[stage], completed=done, total=total, status=status)
        elif now - logged >= _LOG_SECONDS:
            logged = now
            log.info("%s: %s", stage, status)

    try:
        yield update
    finally:
        if bar:
            bar.stop()
