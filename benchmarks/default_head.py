"""Training the default series head, beside plain PyTorch loops over the same network, split, batches and epochs.

The loops are handed the views standardised and reduced, and save nothing. Ours reads the store, fits the PCA, tests and
saves the run. Neither side fits again with the validation photos.
"""

import h5py
import numpy as np
import torch
from harness import timed
from torch.utils.data import DataLoader

from heads import Pairs, plant
from photoviews.pipelines import Compute, read_views, train
from photoviews.pipelines.tasks.settings import preset

VIEWS = preset("series")[1]


def from_hdf5(run, path, split):
    """As it is commonly written: a DataLoader over the pairs."""
    file = h5py.File(path)
    pairs = Pairs(file, _pairs_of(run, split), list(file))
    return DataLoader(pairs, run.settings.batch_size, shuffle=split == "train")


def from_memory(run, path, split):
    """As an expert would write it: all views in tensors, and batches by index."""
    with h5py.File(path) as file:
        views = [torch.from_numpy(values[()]) for values in file.values()]
    a, b, preference = (torch.tensor(_pairs_of(run, split)[name].to_numpy()) for name in ("a", "b", "preference"))

    class Batches:
        def __iter__(self):
            for rows in torch.randperm(len(a)).split(run.settings.batch_size):
                yield [view[a[rows]] for view in views], [view[b[rows]] for view in views], preference[rows].float()

    return Batches()


def _pairs_of(run, split):
    return run.dataset.pairs[run.dataset.photos["split"].to_numpy()[run.dataset.pairs["a"]] == split]


def plain_loop(run, path, loader_of):
    """Gives the last epoch's validation accuracy."""
    torch.manual_seed(0)
    settings = run.settings
    head = settings.new_head(run.views, [reducer.width for reducer in run.reducers], [])
    optimizer = torch.optim.AdamW(head.parameters(), settings.learning_rate, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, settings.epochs)
    training, validation = (loader_of(run, path, split) for split in ("train", "validation"))

    def logits(a, b):  # (pairs, members)
        first, second = head.member_scores([torch.cat(pair) for pair in zip(a, b, strict=True)]).chunk(2)
        return head.logit_scale * (first - second)

    for _ in range(settings.epochs):
        head.train()
        for a, b, preference in training:
            said = logits(a, b)
            optimizer.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(said, preference[:, None].expand_as(said)).backward()
            optimizer.step()
        schedule.step()
        head.eval()
        with torch.no_grad():
            said, truth = map(torch.cat, zip(*((logits(a, b).mean(1), p) for a, b, p in validation), strict=True))
    return float(((said > 0) == (truth > 0.5))[truth != 0.5].float().mean())


def _compared(bench, work, dataset, compute):
    def ours(**changes):
        return train("series", dataset, bench.fresh(), resplit=True, refit=False, compute=compute, **changes)

    ours(epochs=1)  # so that neither side pays for torch's first calls
    seconds, run = timed(ours)
    inputs = run.inputs(run.dataset.features(compute))
    with h5py.File(path := bench.fresh() / "views.h5", "w") as file:
        file.update({str(place): values.cpu().numpy() for place, values in enumerate(inputs.views)})
    for name, loader_of in {"plain loop": from_hdf5, "expert loop": from_memory}.items():
        theirs, accuracy = timed(lambda loader_of=loader_of: plain_loop(run, path, loader_of))
        figures = {"Ours, s": seconds, "Accuracy": run.metrics["validation"]["accuracy"], "Peer": name}
        yield {"Pairs": work} | figures | {"Peer, s": theirs, "Its accuracy": accuracy, "Ratio": theirs / seconds}


def default_head(bench):
    rated, compute = bench.data / "rated" / "scores.csv", Compute(bench.work / "store")
    real = read_views(rated, VIEWS, compute=compute)
    yield from _compared(bench, "rated, real", rated, compute)
    triage, compute, _ = plant(bench, 10, {name: np.shape(real[name])[1] for name in VIEWS})
    yield from _compared(bench, "Photo Triage's, made features", triage, compute)


PARTS = [default_head]
