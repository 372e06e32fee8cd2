"""Running tasks on an existing Dask cluster whose workers share our file system."""

import logging
import os
import platform
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from itertools import islice
from pathlib import Path

from distributed import Client, Future, KilledWorker, get_worker, wait
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError
from xxhash import xxh3_64_hexdigest

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.extraction.context import run_task

log = logging.getLogger(__name__)

CONNECT_SECONDS = 10
NO_WORKER_SECONDS = 60
_POLL_SECONDS = 1


def run_on_cluster[Result](
    tasks: Iterable[Callable[[], Result]], on_result: Callable[[Result], None], address: str, shared: list[str]
) -> None:
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise PhotoviewsError(
            f"No Dask scheduler answers at {address}. Start one, or leave out --scheduler."
        ) from error
    with _without_tracebacks(), client, client.as_current():
        try:
            _check_workers(client, shared)
            _drive(client, iter(tasks), on_result, shared)
        except KilledWorker as error:
            raise PhotoviewsError("One task killed several workers. Give them more memory, and run again.") from error
        except Exception as error:
            if not _is_lost_connection(error):
                raise
            raise PhotoviewsError(f"Lost the scheduler at {address}. What is finished is kept; run again.") from error


def _is_lost_connection(error: Exception) -> bool:
    """Dask reports a failed try to connect again as a plain OSError. Its cause tells it from a task's own."""
    if isinstance(error, CancelledError | ClosedClientError | CommClosedError | ConnectionError):
        return True
    return (
        isinstance(error, OSError) and isinstance(error.__cause__, CommClosedError | TimeoutError) and not error.errno
    )


@contextmanager
def _without_tracebacks() -> Iterator[None]:
    """The client logs several as it tries to reach a lost scheduler, and they would bury our one line."""

    def is_plain(record: logging.LogRecord) -> bool:
        return not record.exc_info

    client_log = logging.getLogger("distributed.client")
    client_log.addFilter(is_plain)
    try:
        yield
    finally:
        client_log.removeFilter(is_plain)


def _check_workers(client: Client, shared: list[str]) -> None:
    def installed() -> bool:  # nested, so it travels by value to a worker that lacks this module
        import importlib.util

        return importlib.util.find_spec("photoviews") is not None

    if bare := [worker for worker, present in client.run(installed).items() if not present]:
        raise PhotoviewsError(f"The worker {bare[0]} lacks photoviews. Install the same version there.")
    for problem in client.run(_problem, release(), shared).values():
        if problem:
            raise PhotoviewsError(problem)


def _drive[Result](
    client: Client, tasks: Iterable[Callable[[], Result]], on_result: Callable[[Result], None], shared: list[str]
) -> None:
    """Keeps two tasks in flight for each thread, as workers come and go."""
    running, idle_seconds = set[Future](), 0
    while True:
        threads = sum(client.nthreads().values())
        idle_seconds = 0 if threads else idle_seconds + _POLL_SECONDS
        if idle_seconds == _POLL_SECONDS:
            log.info("Waiting up to %d s for a worker.", NO_WORKER_SECONDS)
        if idle_seconds > NO_WORKER_SECONDS:
            raise PhotoviewsError("The cluster has no workers. Start some with `dask worker`, and run again.")
        for task in islice(tasks, max(0, 2 * max(threads, 1) - len(running))):
            running.add(client.submit(_checked, task, release(), shared, pure=False))
        if not running:
            return
        try:
            done, running = wait(running, timeout=_POLL_SECONDS, return_when="FIRST_COMPLETED")
        except TimeoutError:
            continue
        for future in done:
            on_result(future.result())


@cache
def release() -> str:
    """The version and a hash of the code that makes views, since two checkouts can share a version."""
    code = b"".join(path.read_text("utf-8").encode() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    return f"{version('photoviews')} ({xxh3_64_hexdigest(code)[:8]})"


def _problem(expected: str, shared: list[str]) -> str | None:
    worker = f"A worker on {platform.node()}"
    if release() != expected:
        return f"{worker} runs photoviews {release()}, and this is {expected}. Install the same version on both."
    if hidden := [path for path in shared if not os.path.exists(path)]:
        return f"{worker} cannot see {hidden[0]}. Mount the photos and the store at the same paths on every worker."
    return None


def _checked[Result](task: Callable[[], Result], expected: str, shared: list[str]) -> Result:
    """Checks again with each task, for the workers that join midway."""
    if problem := _problem(expected, shared):
        raise PhotoviewsError(problem)
    return run_task(task, get_worker().state.nthreads)
