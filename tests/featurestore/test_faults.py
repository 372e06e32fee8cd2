"""Jobs that are really killed, starved and raced. Set PHOTOVIEWS_KILLS=50 for the long form."""

import ctypes
import errno
import os
import resource
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from helpers import cli, make_photos, picture, save, spawn

from photoviews.featurestore.extraction import identify
from photoviews.featurestore.store.ids import content_id, pack
from photoviews.featurestore.store.store import Store
from photoviews.featurestore.views.catalog import parse_view
from photoviews.pipelines import Compute, define_view, extract, read_views, store_prune, store_verify

VIEWS, PHOTOS = "color,sift,focus", 500
KILLS = int(os.environ.get("PHOTOVIEWS_KILLS", 2))


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """The photos, their ids, their views from an undisturbed run, and how long the command takes."""
    folder = tmp_path_factory.mktemp("job")
    ids = pack(content_id(path.read_bytes()) for path in make_photos(folder / "photos", PHOTOS))
    start = time.monotonic()
    spawn("extract", folder / "photos", "--views", VIEWS, "--store", folder / "store").communicate()
    seconds = time.monotonic() - start
    return folder / "photos", ids, read_views(folder / "photos", VIEWS, compute=Compute(folder / "store")), seconds


def held(job):
    """Checks each row in the store, and gives which photos have all their views."""
    _, ids, expected, _ = job
    complete = np.ones(PHOTOS, bool)
    for name in VIEWS.split(","):
        values, found = Store().table(parse_view(name).cache_key).read(ids)
        assert values[found].tolist() == expected[name][found].tolist()
        complete &= found
    return complete


def assert_completes(job):
    assert store_verify()["damaged"] == []
    assert extract(job[0], VIEWS).counts["failed"] == 0 and held(job).all()


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("moment", range(KILLS))
def test_kill_of_the_command(job, store, moment):
    command = spawn("extract", job[0], "--views", VIEWS)
    time.sleep(np.random.default_rng(moment).uniform(0.1, 0.95) * job[3])
    before, workers = held(job), psutil.Process(command.pid).children(recursive=True)
    command.kill()
    command.communicate()
    wait_until(lambda: all(map(is_gone, workers)))
    assert (held(job) >= before).all()
    assert_completes(job)


@pytest.mark.parametrize("moment", range(KILLS))
def test_kill_of_one_worker(job, store, moment):
    command = spawn("extract", job[0], "--views", VIEWS)
    wait_until(psutil.Process(command.pid).children)
    time.sleep(np.random.default_rng(moment).uniform(0, 0.4) * job[3])
    for worker in psutil.Process(command.pid).children()[:1]:
        worker.kill()
    assert f"{PHOTOS} computed, 0 cached, 0 failed" in command.communicate()[0]
    assert held(job).all()


def test_ctrl_c_keeps_what_is_done(job, store):
    command = spawn(
        "extract", job[0], "--views", VIEWS, "--workers", 1, preexec_fn=lambda: signal.signal(2, signal.SIG_DFL)
    )
    wait_until(lambda: held(job).any())
    workers = psutil.Process(command.pid).children()
    command.send_signal(signal.SIGINT)
    message = command.communicate()[1]
    assert command.returncode == 130 and "Interrupted" in message and "Traceback" not in message
    assert 0 < held(job).sum() < PHOTOS and all(map(is_gone, workers))
    assert_completes(job)


def test_two_extractions_a_reader_and_a_prune_at_once(job, store):
    extract(job[0], "hsv")
    commands = [spawn("extract", job[0], "--views", VIEWS) for _ in range(2)]
    with ThreadPoolExecutor(1) as pool:
        pruning = pool.submit(store_prune, views=("hsv",), remove=True)
        assert read_views(job[0], "hsv")["hsv"].sum(axis=1) == pytest.approx(1)
        assert pruning.result()["files"]
    while any(command.poll() is None for command in commands):
        held(job)
    assert all("0 failed" in command.communicate()[0] for command in commands) and held(job).all()


def test_a_full_disk(job, store):
    """A limit on file size makes real writes fail part-way, as a full disk does."""
    make_photos(store.parent / "few", 5)
    extract(store.parent / "few", VIEWS)
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))  # noqa: E731
    command = spawn("extract", job[0], "--views", VIEWS, preexec_fn=limit)
    message = command.communicate()[1]
    assert command.returncode == 1 and "Cannot write to the store" in message and "Traceback" not in message
    assert held(job)[:5].all() and not list(store.rglob("*.partial"))
    assert_completes(job)


def obey_permissions():
    """Drops root's right to write anywhere (PR_CAPBSET_DROP of CAP_DAC_OVERRIDE)."""
    if os.geteuid() == 0:
        ctypes.CDLL(None).prctl(24, 1, 0, 0, 0)


def test_a_read_only_store_serves_what_it_has(tmp_path, store):
    make_photos(tmp_path / "old", 3)
    extract(tmp_path / "old", "color")
    make_photos(tmp_path / "moved", 3)
    make_photos(tmp_path / "new", 3, first=10)
    folders = [store, tmp_path / "moved", *(path for path in store.rglob("*") if path.is_dir())]
    for folder in folders:
        folder.chmod(0o555)
    run = lambda name: spawn("extract", tmp_path / name, "--views", "color", preexec_fn=obey_permissions).communicate()  # noqa: E731
    moved, new = run("moved"), run("new")
    for folder in folders:
        folder.chmod(0o755)
    assert "3 cached" in moved[0]
    assert "Cannot write to the store" in new[1] and "Permission denied" in new[1]


def test_photos_that_change_or_vanish_during_the_run(tmp_path, store):
    paths = make_photos(tmp_path / "photos", 4)
    other = save(picture(50), tmp_path / "other.jpg").read_bytes()

    @define_view()
    def meddling(photo):
        paths[1].write_bytes(other)
        paths[2].unlink(missing_ok=True)
        return [0]

    causes = extract(tmp_path / "photos", [meddling, "color"], compute=Compute(workers=1)).table()["cause"]
    assert "changed" in causes[1] and "No such file" in causes[2] and causes[[0, 3]].isna().all()
    make_photos(tmp_path / "photos", 4)
    expected = read_views(tmp_path / "photos", "color", compute=Compute(tmp_path / "fresh"))["color"]
    np.testing.assert_array_equal(read_views(tmp_path / "photos", "color")["color"], expected)


def test_a_photo_that_crashes_its_decoder_costs_only_itself(tmp_path, store):
    make_photos(tmp_path / "photos", 6)
    save(picture(9, (50, 50)), tmp_path / "photos" / "0002-poison.jpg")

    @define_view()
    def fragile(photo):
        import ctypes

        return [ctypes.string_at(0) if len(photo.pixels) == 50 else 1]

    table = extract(tmp_path / "photos", [fragile]).table().dropna()
    assert table[["path", "cause"]].values.tolist() == [["0002-poison.jpg", "it crashed or hung the decoder"]]


def test_a_passing_io_error_is_not_remembered(tmp_path, store, monkeypatch):
    make_photos(tmp_path / "photos", 2)
    time.sleep(0.05)
    with monkeypatch.context() as patch:

        def failing(*arguments):
            raise OSError(errno.EIO, os.strerror(errno.EIO))

        patch.setitem(identify.read_photo.__globals__, "open", failing)
        assert "Input/output error" in cli("extract", tmp_path / "photos", "--views", "color").stderr
    assert extract(tmp_path / "photos", "color").counts["computed"] == 2
