"""What a head is fed: the reduced views of a dataset's photos, held in memory."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import RLock

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from photoviews.featurestore.backbones.encoders import resolve_device
from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.featurestore.views.base import View
from photoviews.heads.reducer import Reducer
from photoviews.pipelines.datasets.dataset import Dataset
from photoviews.pipelines.features import Features

_FIT_PHOTOS = 4096
_SLAB_ROWS = 2048
_ONE_UNIT = ("deep", "color", "hsv", "sift")

_random_numbers = RLock()


class Inputs(nn.Module):
    """Rows of a dataset to one tensor a view. Fine-tuning puts a live backbone in the place of one of them."""

    chunk = 4096  # photos at a time, outside training

    def __init__(self, views: Sequence[Tensor]) -> None:
        super().__init__()
        self.views, self.device = list(views), views[0].device
        self.widths = [view.shape[1] for view in views]

    def forward(self, rows: np.ndarray) -> list[Tensor]:  # each (rows, its width)
        index = torch.tensor(rows, device=self.device)
        return [view.index_select(0, index) for view in self.views]

    @torch.no_grad()
    def embedded(self, head: nn.Module, rows: np.ndarray) -> Tensor:  # (rows, embedding width)
        head.eval()
        self.eval()
        chunks = (rows[start : start + self.chunk] for start in range(0, len(rows), self.chunk))
        return torch.cat([head.embed(self(chunk)) for chunk in chunks])  # type: ignore[operator]


def head_device(compute: Compute) -> torch.device:
    """Heads stay off MPS, which lacks some of their linear algebra."""
    device = resolve_device(compute.device)
    return torch.device(device if device.startswith("cuda") else "cpu")


def fit_reducer(dataset: Dataset, view: View, most: int, by_series: bool, compute: Compute) -> Reducer:
    """Fitted without the test photos, on a fixed sample of whole units."""
    photos = dataset.photos.iloc[dataset.rows("train", "validation")]
    shuffled_units = np.random.default_rng(0).permutation(photos["unit"].max() + 1)[photos["unit"]]
    sample = photos.iloc[np.argsort(shuffled_units, kind="stable")[:_FIT_PHOTOS]]
    values = Dataset(dataset.root, sample).features(compute).read(view)
    series = torch.from_numpy(pd.factorize(sample["series"])[0]) if by_series else None
    return Reducer.fit(torch.from_numpy(values), most, view.kind in _ONE_UNIT, series)


def reduced(features: Features, view: View, reducer: Reducer) -> Tensor:  # (photos, width)
    """Streams the view through its reducer, so a wide view is never in memory whole."""
    result, slab = torch.empty(len(features.ids), reducer.width), list[tuple[np.ndarray, np.ndarray]]()

    def flush() -> None:
        rows, values = (torch.from_numpy(np.concatenate(part)) for part in zip(*slab, strict=True))
        result[rows] = reducer(values)
        slab.clear()

    for piece in features.pieces(view):
        if sum(len(rows) for rows, _ in slab) >= _SLAB_ROWS:
            flush()
        slab.append(piece)
    flush()
    return result.to(head_device(features.compute))


def reduced_inputs(features: Features, views: Sequence[View], reducers: Sequence[Reducer]) -> Inputs:
    return Inputs([reduced(features, view, reducer) for view, reducer in zip(views, reducers, strict=True)])


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Torch's random numbers are one per process: take them in turns, and give the caller's back."""
    with _random_numbers, torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield
