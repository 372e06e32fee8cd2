"""Real `dask scheduler` and `dask worker` processes, all on loopback."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client
from distributed.comm import CommClosedError
from helpers import cli, make_photos, spawn

import photoviews.featurestore
from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.extraction.cluster import run_on_cluster
from photoviews.pipelines import Compute, ablate, define_view, read_views


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes, port = folder, [], free_port()
        self.address = f"tcp://127.0.0.1:{port}"
        self._start("scheduler", "--port", str(port))
        self.client = Client(self.address, timeout=30, set_as_default=False)

    def _start(self, *arguments, before=(), **options):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [*before, sys.executable, "-m", "dask", *arguments, *local]
        self.processes.append(subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL, **options))
        return self.processes[-1]

    def add_worker(self, **options):
        known = set(self.client.nthreads())
        worker = self._start("worker", self.address, "--nthreads", "1", "--no-nanny", "--memory-limit", "0", **options)
        deadline = time.monotonic() + 30
        while set(self.client.nthreads()) <= known:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return worker


@pytest.fixture
def cluster(tmp_path):
    cluster = Cluster(tmp_path)
    yield cluster
    cluster.client.close()
    for process in cluster.processes:
        process.kill()
        process.wait()


def test_extraction_with_one_worker_lost_and_one_joining(cluster, tmp_path, store):
    make_photos(tmp_path / "photos", 600)
    first = cluster.add_worker()
    command = spawn("extract", tmp_path / "photos", "--views", "sift,focus", "--scheduler", cluster.address)
    while not list(store.glob("views/*/*.h5")):
        assert command.poll() is None, command.communicate()
        time.sleep(0.01)
    first.kill()
    assert command.poll() is None
    cluster.add_worker()
    assert "600 computed, 0 cached, 0 failed" in command.communicate(timeout=90)[0]
    expected = read_views(tmp_path / "photos", "sift", compute=Compute(tmp_path / "local"))["sift"]
    np.testing.assert_array_equal(read_views(tmp_path / "photos", "sift")["sift"], expected)


def test_ablation_cells_run_on_the_workers(cluster, classes, tmp_path):
    cluster.add_worker()
    grid = {"views": ["color", "hsv"], "seeds": 1}
    remote = ablate("style", classes, tmp_path / "remote", compute=Compute(scheduler=cluster.address), **grid)
    assert all(cluster.client.run(eval, "'torch' in __import__('sys').modules").values())
    local = ablate("style", classes, tmp_path / "local", **grid)
    pd.testing.assert_frame_equal(remote[["accuracy", "log_loss"]], local[["accuracy", "log_loss"]], atol=1e-3)


@pytest.mark.parametrize("hidden", ["photos", "store"])
def test_a_worker_that_cannot_see_the_files(cluster, tmp_path, store, hidden):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("needs mount namespaces")
    make_photos(tmp_path / "photos", 2)
    store.mkdir()
    cluster.add_worker(
        before=["unshare", "-rm", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', tmp_path / hidden]
    )
    message = cli("extract", tmp_path / "photos", "--views", "color", "--scheduler", cluster.address, code=1).stderr
    assert f"cannot see {tmp_path / hidden}" in message


def test_a_worker_of_another_version(cluster, tmp_path, store):
    make_photos(tmp_path / "photos", 2)
    other = tmp_path / "other" / "photoviews" / "featurestore"
    shutil.copytree(Path(photoviews.featurestore.__file__).parent, other)
    with (other / "decode.py").open("a") as file:
        file.write("WORKING_SIZE = 512\n")
    cluster.add_worker(env=os.environ | {"PYTHONPATH": str(tmp_path / "other")})
    message = cli("extract", tmp_path / "photos", "--views", "color", "--scheduler", cluster.address, code=1).stderr
    assert "Install the same version" in message


def test_a_scheduler_that_is_lost_between_two_requests(cluster, monkeypatch):
    def lose_it(client, *_):
        cluster.client.close()
        cluster.processes[0].kill()
        cluster.processes[0].wait()
        with suppress(CommClosedError):  # this request may still get the open connection
            client.nthreads()
        client.nthreads()

    monkeypatch.setattr("photoviews.featurestore.extraction.cluster.CONNECT_SECONDS", 2)
    monkeypatch.setattr("photoviews.featurestore.extraction.cluster._drive", lose_it)
    with pytest.raises(PhotoviewsError, match="Lost the scheduler"):
        run_on_cluster([], print, cluster.address, [])


def test_a_lost_scheduler(cluster, tmp_path, store):
    make_photos(tmp_path / "photos", 200)
    cluster.add_worker()
    command = spawn("extract", tmp_path / "photos", "--views", "sift,focus", "--scheduler", cluster.address)
    while not list(store.glob("views/*/*.h5")):
        assert command.poll() is None, command.communicate()
        time.sleep(0.01)
    cluster.client.close()
    cluster.processes[0].kill()
    message = command.communicate(timeout=90)[1]
    assert command.returncode == 1 and "Lost the scheduler" in message and "Traceback" not in message, message


def test_a_worker_keeps_its_decoder_from_task_to_task(cluster, tmp_path, store):
    make_photos(tmp_path / "photos", 24)
    cluster.add_worker()

    @define_view()
    def process(photo):
        return [os.getpid()]

    found = read_views(tmp_path / "photos", [process, "color"], compute=Compute(scheduler=cluster.address))
    assert len(np.unique(found["process"])) == 1


def test_an_absent_scheduler(tmp_path, store, monkeypatch):
    monkeypatch.setattr("photoviews.featurestore.extraction.cluster.CONNECT_SECONDS", 1)
    make_photos(tmp_path / "photos", 1)
    address = f"tcp://127.0.0.1:{free_port()}"
    assert "No Dask scheduler" in cli("extract", tmp_path / "photos", "--scheduler", address, code=1).stderr


def test_nothing_listens_by_default(tmp_path, store):
    make_photos(tmp_path / "photos", 200)
    command = spawn("extract", tmp_path / "photos", "--views", "sift,focus")
    parent = psutil.Process(command.pid)
    while not list(store.glob("views/*/*.h5")):
        time.sleep(0.01)
    assert [found for process in [parent, *parent.children()] for found in process.net_connections()] == []
    command.communicate()
