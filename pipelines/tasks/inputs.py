"""What a head is fed: the reduced views of a dataset's photos, held in memory."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from photoviews.featurestore.backbones.encoders import resolve_device
from photoviews.featurestore.errors import PhotoviewsError
from photoviews.featurestore.extraction.scheduling import Compute
from photoviews.featurestore.views.base import Scaling, View
from photoviews.heads.base import Head
from photoviews.heads.reducer import Reducer
from photoviews.pipelines.datasets.dataset import Dataset
from photoviews.pipelines.features import Features
from photoviews.pipelines.tasks.scores import Scores

_FIT_PHOTOS = 4096
_SLAB_ROWS = 2048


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
    def score(self, head: Head, rows: np.ndarray) -> Scores:
        head.eval()
        self.eval()
        chunks = (rows[start : start + self.chunk] for start in range(0, len(rows), self.chunk))
        return Scores(head, torch.cat([head.embed(self(chunk)) for chunk in chunks]))


def head_device(compute: Compute) -> torch.device:
    """Heads stay off MPS, which lacks some of their linear algebra."""
    device = resolve_device(compute.device)
    return torch.device(device if device.startswith("cuda") else "cpu")


def fit_reducer(dataset: Dataset, view: View, most: int, by_series: bool, compute: Compute) -> Reducer:
    """Fitted without the test photos, on a fixed sample of whole units."""
    if view.row_width:
        raise PhotoviewsError(
            f"The view {view.name} has any number of rows a photo, which no head takes. Leave it out."
        )
    sample = dataset.photos.iloc[dataset.sample_rows(_FIT_PHOTOS, "train", "validation")]
    values = Dataset(dataset.root, sample).features(compute).read(view)
    series = torch.from_numpy(pd.factorize(sample["series"])[0]) if by_series else None
    return Reducer.fit(torch.from_numpy(values), most, view.scaling is Scaling.SHARED, series)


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
