"""Decoder processes. Codecs are C code fed with anyone's files, so a crash must cost one photo, not the job.

A decoder is a plain child process that answers over pipes. It ends when they close, so it cannot outlive its
parent, and it needs no `__main__` guard in the user's script.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import cloudpickle
import numpy as np

from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.views.base import View

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# Without these, glibc hands each photo's buffers back to the kernel and faults them in again for the next.
_KEEP_BUFFERS = {"MALLOC_TRIM_THRESHOLD_": str(2**28), "MALLOC_MMAP_MAX_": "0"}
# A CRW file counts seconds on the camera's clock, and Exiv2 would move them to this machine's time zone.
_NO_TIME_ZONE = {"TZ": "UTC0"}


@dataclass(frozen=True)
class Request:
    path: str
    photo_id: bytes
    views: Sequence[int]  # which of the job's views
    preview: str | None = None  # where to save a small JPEG
    pixels: bool = False  # whether to send back the decoded photo itself


@dataclass
class Reply:
    values: dict[int, np.ndarray] = field(default_factory=dict)
    seconds: dict[int, float] = field(default_factory=dict)
    pixels: np.ndarray | None = None  # (height, width, 3) uint8
    failure: str | None = None


class Decoder:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._views: list[View] = []
        self._has_views = False

    def use(self, views: Sequence[View]) -> None:
        """The process stays: on a cluster, each task brings its own copy of the same views."""
        if self._views != list(views):
            self._views, self._has_views = list(views), False

    def prepare(self, request: Request) -> Reply:
        for _ in range(2):  # the first death may be a kill from outside; the second is the photo's doing
            if self._process is None:
                self._start()
            try:
                if not self._has_views:
                    self._ask(cloudpickle.dumps(self._views))  # by value, so that a view from a notebook works too
                    self._has_views = True
                reply: Reply = self._ask(request)
                return reply
            except EOFError, OSError, pickle.UnpicklingError:  # a dead pipe is EINVAL on Windows, not EPIPE
                self.close()
        return Reply(failure="it crashed or hung the decoder")

    def close(self) -> None:
        if self._process:
            self._process.kill()
            with suppress(OSError, ValueError):
                self._process.communicate()
            self._process = None

    def _start(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.decoder_main"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ
            | _ONE_THREAD
            | _KEEP_BUFFERS
            | _NO_TIME_ZONE
            | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            start_new_session=True,  # Ctrl-C is the parent's to handle
        )
        self._has_views = False

    def _ask(self, message: object) -> Any:
        assert self._process and self._process.stdin and self._process.stdout
        pickle.dump(message, self._process.stdin)
        self._process.stdin.flush()
        answer = pickle.load(self._process.stdout)
        if isinstance(answer, PhotoviewsError):
            self.close()
            raise answer
        return answer


_idle: list[Decoder] = []


@contextmanager
def decoder_for(views: Sequence[View]) -> Iterator[Decoder]:
    """Lends a decoder, which stays alive between tasks."""
    try:
        decoder = _idle.pop()
    except IndexError:
        decoder = Decoder()
    decoder.use(views)
    try:
        yield decoder
    finally:
        _idle.append(decoder)


def close_idle_decoders() -> None:
    with suppress(IndexError):
        while True:
            _idle.pop().close()
