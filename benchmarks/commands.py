"""Other formats, backbones and commands, each at a small size and at ten times that."""

import os

from extraction import cold, compared, peer, prepare
from harness import photoviews, timed
from inputs import photos

from photoviews.featurestore.backbones.catalog import BACKBONES
from photoviews.pipelines import Compute, extract, read_views


def formats(bench):
    prepare(bench, "--views", "resnet50")
    for kind in ("heic", "raw", "png", "progressive"):
        for count in (bench.count(10), bench.count(100)):
            folder = photos(bench, kind, count)
            theirs = peer(bench, "expert_loop", folder)
            yield compared(
                f"{count} {kind}, 12 MP", cold(bench, folder, "--views", "resnet50").seconds, "expert_loop", theirs
            )


def backbones(bench):
    for name, backbone in BACKBONES.items():
        if name not in ("clip", "resnet50", "alexnet"):
            prepare(bench, "--views", name)
            for count in (bench.count(30), bench.count(300)):
                folder = photos(bench, "800px", count)
                theirs = peer(bench, "expert_loop", folder, backbone.repository.removeprefix("timm/"))
                ours = cold(bench, folder, "--views", name).seconds
                yield compared(f"{name}, {count} at 800px", ours, "expert_loop", theirs)


def own_commands(bench):
    """These have no peer. The sports photos, 7 and 70 a class."""
    times = {}
    for each in (7, 70):
        folder, runs = bench.fresh(), bench.fresh()
        for source in (bench.data / "sports" / "base").iterdir():
            (folder / source.name).mkdir()
            for path in sorted(source.iterdir())[:each]:
                os.symlink(path, folder / source.name / path.name)
        store, compute = bench.fresh(), Compute(bench.fresh())
        commands = {
            "extract --views resnet18": ("extract", folder, "--views", "resnet18"),
            "train style": ("train", "style", folder, "--views", "resnet18", "--out", runs / "style"),
            "train fewshot": ("train", "fewshot", folder, "--views", "resnet18", "--out", runs / "fewshot"),
            "evaluate": ("evaluate", runs / "style"),
            "finetune, one epoch": ("finetune", runs / "style", "--epochs", 1, "--out", runs / "tuned"),
            "report": ("report", runs / "style", runs / "fewshot", "--out", runs / "report"),
        }
        for name, arguments in commands.items():
            times.setdefault(name, []).append(photoviews(*arguments, "--store", store).seconds)
        for name, call in {"Python: extract": extract, "Python: read_views, cached": read_views}.items():
            times.setdefault(name, []).append(timed(lambda: call(folder, "resnet18", compute=compute))[0])  # noqa: B023
    for name, (small, large) in times.items():
        yield {"Work": name, "70 photos, s": small, "700 photos, s": large}


PARTS = [formats, backbones, own_commands]
