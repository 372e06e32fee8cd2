"""What a running task may ask about the worker that runs it."""

import threading
from collections.abc import Callable

_task = threading.local()


def run_task[Result](task: Callable[[], Result], threads: int, interrupted: threading.Event | None = None) -> Result:
    _task.threads, _task.interrupted = threads, interrupted
    return task()


def worker_threads() -> int:
    """Inside a task: how many run side by side in this process."""
    return int(_task.threads)


def is_interrupted() -> bool:
    """Inside a task: whether the job was stopped."""
    return bool(_task.interrupted and _task.interrupted.is_set())
