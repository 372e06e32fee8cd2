"""`extract` on a Dask cluster on loopback, beside the same job on local threads."""

import os
import time
from contextlib import suppress

import psutil
from distributed import Client, LocalCluster
from inputs import photos

from photoviews.featurestore.extraction.decoders import close_idle_decoders
from photoviews.pipelines import Compute, extract

PHOTOS = 1000


def _cpu_seconds():
    """Of this process and all that it has started, living or ended."""
    total = 0
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def _measured(bench, folder, view, **compute):
    start, cpu_start = time.perf_counter(), _cpu_seconds()
    extract(folder, view, compute=Compute(bench.fresh(), **compute))
    return time.perf_counter() - start, _cpu_seconds() - cpu_start


def _cluster(workers):
    return LocalCluster(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


def one_worker_and_two(bench):
    """The CPU seconds include the scheduler's and the workers'. Both sides have imported their code beforehand."""
    for kind, view in (("800px", "color"), ("12mp", "color"), ("800px", "clip")):
        folder, few, alone = photos(bench, kind, bench.count(PHOTOS)), photos(bench, kind, 32), None
        for workers in (1, 2):
            _measured(bench, few, view, workers=workers)
            local_seconds, local_cpu = _measured(bench, folder, view, workers=workers)
            with _cluster(workers) as cluster:
                _measured(bench, few, view, scheduler=cluster.scheduler_address)
                with Client(cluster) as client:  # or only the local job would pay for starting them
                    client.run(close_idle_decoders)
                seconds, cpu = _measured(bench, folder, view, scheduler=cluster.scheduler_address)
            alone = alone or seconds
            yield {
                "Work": f"{view}, {len(os.listdir(folder))} at {kind}",
                "Workers": workers,
                "Local, s": local_seconds,
                "Cluster, s": seconds,
                "Speed-up": alone / seconds,
                "Local, CPU s": local_cpu,
                "Cluster, CPU s": cpu,
                "CPU ratio": cpu / local_cpu,
            }


PARTS = [one_worker_and_two]
