"""PANet: Huang et al., "Learning multi-scale attentive features for series photo selection", 2020.

Feature maps from several depths of a backbone are each weighted in parallel by channel and by place, pooled, and
joined. One linear layer on the difference of two photos says which is the better.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from photoviews.heads.base import Architecture
from photoviews.heads.labels import RankLabels
from photoviews.heads.linear import LinearHead

_SQUEEZE = 4


class ParallelAttention(nn.Module):
    """With V = MLP(X) * X, the output is [mean over cells of c * X, mean over cells of s * X], where

    c = sigmoid(MLP(mean + max of V over cells)) and s = sigmoid(mean + max of V over channels).
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = max(1, channels // _SQUEEZE)
        self.key = nn.Sequential(nn.Linear(channels, channels), nn.ReLU(), nn.Linear(channels, channels))
        self.gate = nn.Sequential(nn.Linear(channels, hidden, False), nn.ReLU(), nn.Linear(hidden, channels, False))

    def forward(self, maps: Tensor) -> Tensor:  # (photos, cells, channels) -> (photos, 2 * channels)
        values = self.key(maps) * maps
        by_channel = self.gate(values.mean(1) + values.amax(1)).sigmoid()[:, None, :]
        by_cell = (values.mean(2) + values.amax(2)).sigmoid()[:, :, None]
        return torch.cat([(by_channel * maps).mean(1), (by_cell * maps).mean(1)], 1)


class PaNet(LinearHead):
    """The linear path stays zero, unless a trained head is continued. A view that is no map counts as one cell."""

    takes_maps = True

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        channels, shapes = architecture.channels, zip(architecture.widths, architecture.cells, strict=True)
        self.scales = nn.ModuleList(
            nn.Sequential(
                nn.Unflatten(1, (cells, -1)), nn.Linear(width // cells, channels), ParallelAttention(channels)
            )
            for width, cells in shapes
        )
        self.dropout = nn.Dropout(architecture.dropout)
        self.out = nn.Linear(2 * channels * len(self.scales), 1, bias=False)

    def embed(self, views: Sequence[Tensor]) -> Tensor:  # -> (photos, 1)
        """A linear layer on a difference is the difference of that layer on each photo."""
        joined = torch.cat([scale(view) for scale, view in zip(self.scales, views, strict=True)], 1)
        return super().embed(views) + self.out(self.dropout(joined))

    def fit_closed_form(self, views: Sequence[Tensor], labels: RankLabels, continuing: bool) -> bool:
        return continuing and super().fit_closed_form(views, labels, continuing)
