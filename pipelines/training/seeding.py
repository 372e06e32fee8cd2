"""Repeatable training on torch's random numbers, of which a process has one stream."""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

import torch

_turn = RLock()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Threads take turns, and the caller gets its own stream back."""
    with _turn, torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield
