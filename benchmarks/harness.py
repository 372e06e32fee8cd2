"""Timing whole processes and calls."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

PHOTOVIEWS = str(Path(sys.executable).with_name("photoviews"))


@dataclass(frozen=True)
class Bench:
    data: Path
    work: Path
    scale: float

    def count(self, full: int) -> int:
        return max(1, round(full * self.scale))

    def fresh(self) -> Path:
        """An empty folder, removed when the part ends."""
        (self.work / "scratch").mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(dir=self.work / "scratch"))

    def tidy(self) -> None:
        shutil.rmtree(self.work / "scratch", ignore_errors=True)


@dataclass(frozen=True)
class Measured:
    seconds: float
    megabytes: int  # the peak resident memory of the largest process


def process(*command: object, **environment: str) -> Measured:
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        child = psutil.Popen(list(map(str, command)), env=os.environ | environment, stdout=output, stderr=output)
        peak = 0
        while True:
            try:
                child.wait(0.25)
                break
            except psutil.TimeoutExpired:
                peak = max(peak, _peak_kilobytes(child.pid))
        seconds = time.perf_counter() - start
        if child.returncode:
            output.seek(0)
            raise subprocess.SubprocessError(f"{command} failed:\n{output.read()}")
    return Measured(seconds, peak // 1024)


def _peak_kilobytes(pid: int) -> int:
    status = Path(f"/proc/{pid}/status")
    lines = status.read_text().splitlines() if status.exists() else []
    return next((int(line.split()[1]) for line in lines if line.startswith("VmHWM")), 0)


def photoviews(*arguments: object, **environment: str) -> Measured:
    return process(PHOTOVIEWS, *arguments, **environment)


def timed(function: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The median time of a call, and its last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - start)
    return sorted(times)[repeats // 2], result
