"""Heads at Photo Triage's size: the real pair lists, with made features that hold a planted signal."""

import importlib.util
import shutil
import time

import h5py
import numpy as np
import torch
from harness import photoviews, timed
from PIL import Image
from torch.utils.data import DataLoader

from photoviews.featurestore.store.store import Store
from photoviews.heads.base import Architecture
from photoviews.heads.bradley_terry import bradley_terry
from photoviews.heads.episodes import draw_episodes, episode_accuracy
from photoviews.heads.fewshot import FewShotHead
from photoviews.heads.sps_mvg import MvgHead
from photoviews.pipelines import Compute, ablate, extract, read_views, train
from photoviews.pipelines.datasets.dataset import read_series
from photoviews.pipelines.runs.naming import resolve_views
from photoviews.pipelines.tasks.settings import preset
from photoviews.pipelines.training.selection import is_promising

WIDTHS = {"vgg16": 4096, "color": 64, "sift": 1040, "hsv": 108}
PAPER_VIEWS = ("vgg16", "color", "sift")


def stand_in_triage(bench):
    """The real lists, with a small, distinct picture for each photo."""
    root = bench.work / "inputs" / "triage"
    if not (root / "val_pairlist.txt").exists():
        (root / "train_val_imgs").mkdir(parents=True, exist_ok=True)
        lists, generator = sorted((bench.data / "phototriage").iterdir()), np.random.default_rng(0)
        lines = np.concatenate([np.loadtxt(path) for path in lists]).astype(int)
        for series, photo in sorted({(line[0], photo) for line in lines for photo in line[1:3]}):
            image = Image.fromarray(generator.integers(256, size=(12, 16, 3), dtype=np.uint8)).resize((160, 120))
            image.save(root / "train_val_imgs" / f"{series:06d}-{photo:02d}.JPG")
        for path in lists:
            shutil.copyfile(path, root / path.name)
    return root


def plant(bench, direction, widths=WIDTHS):
    """Each view mixes a series' content, a photo's own variation and its noisy quality through one hidden layer.

    Quality lies along one `direction` of 128, whose variance falls with its number. Gradients find a later one slowly.
    """
    root, compute, generator = stand_in_triage(bench), Compute(bench.fresh()), np.random.default_rng(0)
    ids = extract(root, "signature", compute=compute).result.ids
    dataset = read_series(root)
    pairs, preference = (torch.tensor(dataset.pairs[columns].to_numpy()) for columns in (["a", "b"], "preference"))
    quality = bradley_terry(pairs, preference, len(ids)).numpy()
    series = dataset.photos["series"].factorize()[0]
    spectrum = np.arange(1, 129) ** -0.75
    views = {}
    for view in resolve_views(list(widths)):
        latent = generator.normal(size=(series.max() + 1, 128))[series] + 0.4 * generator.normal(size=(len(ids), 128))
        latent[:, direction] += 0.15 * quality / quality.std() * (2 if view.backbone else 1)
        hidden = np.maximum((latent * spectrum) @ generator.normal(size=(128, widths[view.name])), 0)
        views[view.name] = (hidden + 0.03 * generator.normal(size=hidden.shape)).astype(np.float32)
        Store(compute.store).describe(view)
        Store(compute.store).write(view, ids, views[view.name])
    return root, compute, views


class Pairs(torch.utils.data.Dataset):
    def __init__(self, file, pairs, names=PAPER_VIEWS):
        self.views, self.pairs = [file[name] for name in names], pairs[["a", "b", "preference"]].values.tolist()

    def __len__(self):
        return len(self.pairs)

    def __getitem__(self, index):
        a, b, preference = self.pairs[index]
        return [view[int(a)] for view in self.views], [view[int(b)] for view in self.views], np.float32(preference)


def plain_run(path, dataset):
    """The same network, optimiser, split and stopping rule.

    Gives (seconds so far, validation accuracy) by epoch, and the accuracy of the epoch that it would keep.
    """
    settings, start, history, losses = preset("series", "paper")[0], time.perf_counter(), [], [np.log(2)]
    torch.manual_seed(0)
    widths, split = [WIDTHS[name] for name in PAPER_VIEWS], dataset.photos["split"].to_numpy()[dataset.pairs["a"]]
    head = MvgHead(Architecture(widths, graph=settings.graph, dropout=settings.dropout))
    optimizer = torch.optim.SGD(head.parameters(), settings.learning_rate, settings.momentum, weight_decay=1e-5)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, settings.epochs)
    loss_of = torch.nn.functional.binary_cross_entropy_with_logits

    def logits(a, b):
        return head.comparison(head.dropout(head.network(a)[0]), head.dropout(head.network(b)[0]))

    with h5py.File(path) as file:
        training = DataLoader(Pairs(file, dataset.pairs[split == "train"]), 64, shuffle=True)
        validation = DataLoader(Pairs(file, dataset.pairs[split == "validation"]), 256)
        while len(losses) <= settings.epochs and is_promising(losses, np.argmin(losses), settings.patience, True):
            head.train()
            for a, b, preference in training:
                optimizer.zero_grad()
                loss_of(logits(a, b), preference).backward()
                optimizer.step()
            schedule.step()
            head.eval()
            with torch.no_grad():
                said, truth = map(torch.cat, zip(*((logits(a, b), p) for a, b, p in validation), strict=True))
            losses.append(float(loss_of(said, truth)))
            history.append(
                (time.perf_counter() - start, float(((said > 0) == (truth > 0.5))[truth != 0.5].float().mean()))
            )
    return history, history[np.argmin(losses) - 1][1]


def strong_signal(bench):
    yield from _training(bench, 10)


def faint_signal(bench):
    yield from _training(bench, 100)


def _training(bench, direction):
    root, compute, views = plant(bench, direction)

    def ours(**changes):
        return timed(
            lambda: train("series", root, bench.fresh(), PAPER_VIEWS, resplit=True, compute=compute, **changes)
        )

    whole, run = ours(preset="paper")
    with h5py.File(path := bench.fresh() / "features.h5", "w") as file:
        for name in PAPER_VIEWS:
            file[name] = (views[name] - views[name].mean(0)) / views[name].std()
    plain, target = plain_run(path, run.dataset)

    def row(work, seconds, accuracy, theirs):
        return {
            "Work": work,
            "Ours, s": seconds,
            "Accuracy": accuracy,
            "Plain, s": theirs,
            "Plain accuracy": target,
            "Ratio": theirs / seconds,
        }

    epochs = f"{len(run.history) - 1} epochs against {len(plain)}"
    yield row(f"paper preset, a whole run ({epochs})", whole, run.metrics["validation"]["accuracy"], plain[-1][0])
    seconds, _ = timed(lambda: ablate("series", root, bench.fresh(), preset="table2", seeds=1, compute=compute))
    yield row("Table 2, one seed, with its report, against two plain runs", seconds, "", 2 * plain[-1][0])


def episodes(bench):
    """On the real `clip` view of the novel sports."""
    if not importlib.util.find_spec("easyfsl"):
        return
    from easyfsl.datasets import FeaturesDataset
    from easyfsl.methods import PrototypicalNetworks
    from easyfsl.samplers import TaskSampler
    from easyfsl.utils import evaluate

    torch.utils.data.Sampler.__init__ = lambda self, data_source=None: None  # easyfsl 1.5 passes what torch dropped
    views = read_views(bench.data / "sports" / "novel", "clip", compute=Compute(bench.work / "store"))
    names, labels = np.unique([path.partition("/")[0] for path in views["path"]], return_inverse=True)
    values = torch.nn.functional.normalize(torch.from_numpy(views["clip"]))
    dataset, count = FeaturesDataset(labels.tolist(), values, list(names)), bench.count(2000)
    for ways, shots in ((5, 1), (10, 5)):
        sampler = TaskSampler(dataset, ways, shots, 15, count)
        loader = DataLoader(dataset, batch_sampler=sampler, collate_fn=sampler.episodic_collate_fn)

        def batched(ways=ways, shots=shots):
            rows = draw_episodes(torch.from_numpy(labels), count, ways, shots + 15, torch.Generator().manual_seed(0))
            return float(episode_accuracy(FewShotHead(Architecture([512])), values, rows, shots).mean())

        theirs, their_accuracy = timed(lambda loader=loader: evaluate(PrototypicalNetworks(), loader, "cpu", False), 3)
        seconds, accuracy = timed(batched, 3)
        work = f"{count} episodes, {ways}-way {shots}-shot"
        yield {
            "Work": work,
            "Ours, s": seconds,
            "Accuracy": accuracy,
            "easyfsl, s": theirs,
            "Its accuracy": their_accuracy,
            "Ratio": theirs / seconds,
        }


def stand_in_photos(bench):
    """The whole route from photos, with the default views. The pictures are noise, so no accuracy is claimed."""
    root, store, run = stand_in_triage(bench), bench.fresh(), bench.fresh()
    for command in (("extract", root), ("train", "series", root, "--out", run), ("evaluate", run)):
        yield {"Command": command[0], "Seconds": photoviews(*command, "--store", store).seconds}


PARTS = [strong_signal, faint_signal, episodes, stand_in_photos]
