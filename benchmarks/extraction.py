"""`extract` and `tag` beside their peers, as whole processes with start-up counted."""

import sys
from functools import cache
from pathlib import Path

from harness import photoviews, process, timed
from inputs import photos

SIZES = {"12mp": 600, "800px": 1500}
AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2"}
PEERS = (sys.executable, Path(__file__).with_name("peers.py"))


def cold(bench, folder, *arguments, command="extract", **environment):
    return photoviews(command, folder, "--store", bench.fresh(), *arguments, **environment)


def peer(bench, name, folder, *model, **environment):
    """Seconds, with the weights downloaded beforehand."""
    _rehearse(bench, name, *model)
    out = bench.fresh() / "peer.h5"
    return process(*PEERS, name, folder, out, *model, HF_HUB_OFFLINE="1", **environment).seconds


@cache
def _rehearse(bench, name, *model):
    process(*PEERS, name, photos(bench, "800px", 2), bench.fresh() / "peer.h5", *model)


def compared(work, ours, name, theirs):
    return {"Work": work, "Ours, s": ours, "Peer": name, "Peer, s": theirs, "Ratio": theirs / ours}


def prepare(bench, *arguments, **options):
    """Weights are downloaded and converted once on a machine; neither side is timed on that."""
    cold(bench, photos(bench, "800px", 2), *arguments, **options)


def _resnet50(bench, suffix, **environment):
    prepare(bench, "--views", "resnet50", **environment)
    for kind, full in SIZES.items():
        folder = photos(bench, kind, bench.count(full))
        ours = cold(bench, folder, "--views", "resnet50", **environment).seconds
        for name in ("usual_loop", "expert_loop"):
            theirs = peer(bench, name, folder, **environment)
            yield compared(f"resnet50, {bench.count(full)} at {kind}{suffix}", ours, name, theirs)


def resnet50(bench):
    yield from _resnet50(bench, "")


def without_bfloat16(bench):
    yield from _resnet50(bench, ", AVX2", **AVX2)


def default_views(bench):
    prepare(bench)
    for kind, count in [*((kind, bench.count(full)) for kind, full in SIZES.items()), ("12mp", 20), ("800px", 20)]:
        folder = photos(bench, kind, count)
        theirs = peer(bench, "expert_script", folder)
        yield compared(f"default views, {count} at {kind}", cold(bench, folder).seconds, "expert script", theirs)


def tagging(bench):
    prepare(bench, "--out", bench.fresh(), command="tag")
    for kind, full in SIZES.items():
        folder = photos(bench, kind, bench.count(full))
        ours = cold(bench, folder, "--out", bench.fresh(), command="tag").seconds
        base = cold(bench, folder, "--views", "clip,capture").seconds
        work = f"tag, {bench.count(full)} at {kind}"
        yield {"Work": work, "Seconds": ours, "extract, s": base, "Longer by, %": 100 * (ours / base - 1)}


def warm_runs(bench):
    folder, store = photos(bench, "800px", bench.count(10_000)), bench.fresh()
    first = photoviews("extract", folder, "--store", store).seconds
    again, _ = timed(lambda: photoviews("extract", folder, "--store", store), 5)
    yield compared(f"extract again, {bench.count(10_000)} at 800px", again, "the first run", first)
    torch, _ = timed(lambda: process(sys.executable, "-c", "import torch"), 5)
    yield compared("--help", timed(lambda: photoviews("--help"), 5)[0], "import torch", torch)
    yield compared(
        "store info", timed(lambda: photoviews("store", "info", "--store", store), 5)[0], "import torch", torch
    )


PARTS = [resnet50, default_views, tagging, warm_runs, without_bfloat16]
