"""SPS-MVG: Huang et al., "Series Photo Selection via Multi-view Graph Learning", with a linear path beside it."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from photoviews.heads.attention import ChannelAttention
from photoviews.heads.base import Architecture
from photoviews.heads.graph import GraphConvolution, affinity
from photoviews.heads.labels import PairLabels
from photoviews.heads.linear import LinearHead

THRESHOLDS = (0.0, -1.0, -0.25, 0.25, 0.5)  # of eq. 1; training uses the first

# Quiet projections under a comparison that keeps its signal: with torch's defaults, SGD sits at chance for epochs.
_PROJECTION_GAIN, _RELU_GAIN = 0.17, 2**0.5


def _linear(before: int, after: int, gain: float, bias: bool = True) -> nn.Linear:
    """A layer that starts by multiplying the spread of its input by `gain`."""
    layer = nn.Linear(before, after, bias)
    nn.init.normal_(layer.weight, std=gain / before**0.5)
    return layer


class MultiViewGraph(nn.Module):
    """One photo's views to F_G + F_S. With neither branch, the projected views are simply concatenated."""

    threshold: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        widths, channels, threshold = architecture.widths, architecture.channels, architecture.threshold
        self.width = len(widths) * channels
        self.centre = architecture.centre if architecture.graph == "star" else None
        self.projections = nn.ModuleList(_linear(width, channels, _PROJECTION_GAIN) for width in widths)
        self.convolution = None if architecture.graph == "off" else GraphConvolution(channels)
        self.attention = None if architecture.pooling == "none" else ChannelAttention(channels, architecture.pooling)
        self._threshold_is_free = threshold is None
        self.register_buffer("threshold", torch.tensor(THRESHOLDS[0] if threshold is None else threshold))

    def choose_threshold(self, validation_loss: Callable[[], float]) -> None:
        if self.convolution and self._threshold_is_free:
            losses = {}
            for threshold in THRESHOLDS:
                self.threshold.fill_(threshold)
                losses[threshold] = validation_loss()
            self.threshold.fill_(min(losses, key=losses.__getitem__))

    def forward(self, views: Sequence[Tensor]) -> Tensor:  # each (photos, its width) -> (photos, width)
        nodes = torch.stack([project(view) for project, view in zip(self.projections, views, strict=True)], dim=1)
        branches = []
        if self.convolution:
            branches.append(self.convolution(nodes, affinity(nodes, self.threshold, self.centre)))
        if self.attention:
            branches.append(self.attention(nodes))
        fused = torch.stack(branches).sum(0) if branches else nodes  # (photos, views, channels)
        return fused.flatten(1)


class Comparison(nn.Module):
    """Three layers on a pair. Taking g(a, b) - g(b, a) makes P(a over b) = 1 - P(b over a) hold exactly."""

    def __init__(self, width: int, hidden: int, fusion: str) -> None:
        super().__init__()
        self.joins = fusion == "join"
        self.first = _linear(2 * width if self.joins else width, hidden, _RELU_GAIN)
        self.second = _linear(hidden, hidden // 2, _RELU_GAIN)
        self.last = _linear(hidden // 2, 1, 1, bias=False)

    def forward(self, a: Tensor, b: Tensor) -> Tensor:  # (pairs, width) twice -> (pairs,) logits
        if self.joins:
            hidden = self.first(torch.stack([torch.cat([a, b], 1), torch.cat([b, a], 1)]))
        else:
            difference = nn.functional.linear(a - b, self.first.weight)
            hidden = self.first.bias + torch.stack([difference, -difference])  # (2 orders, pairs, hidden)
        forwards, backwards = self.last(self.second(hidden.relu()).relu()).squeeze(-1)
        return forwards - backwards


class HybridHead(LinearHead):
    """The linear head's logit plus the network's. The former carries a small dataset; the latter learns the rest."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.network = MultiViewGraph(architecture)
        self.comparison = Comparison(self.network.width, 2 * architecture.channels, architecture.fusion)
        self.dropout = nn.Dropout(architecture.dropout)

    def embed(self, views: Sequence[Tensor]) -> Tensor:  # -> (photos, 1 + network width); the linear score comes first
        return torch.cat([super().embed(views), self.dropout(self.network(views))], 1)

    def compare(self, embedded: Tensor, pairs: Tensor) -> Tensor:
        """Each photo is embedded once, however many pairs it is in."""
        a, b = (embedded.index_select(0, rows) for rows in pairs.T)
        return a[:, 0] - b[:, 0] + self.comparison(a[:, 1:], b[:, 1:])

    def fit_closed_form(self, views: Sequence[Tensor], labels: PairLabels, continuing: bool) -> bool:
        if not continuing:  # so that training starts at the linear head's answer
            nn.init.zeros_(self.comparison.last.weight)
        return super().fit_closed_form(views, labels, continuing)

    def tune(self, validation_loss: Callable[[], float]) -> None:
        self.network.choose_threshold(validation_loss)

    def scale_input_gradients(self, lr_scales: Sequence[float]) -> None:
        for projection, lr_scale in zip(self.network.projections, lr_scales, strict=True):
            projection.get_parameter("weight").register_hook(partial(torch.mul, other=lr_scale))


class MvgHead(HybridHead):
    """The paper's network alone: the linear score stays zero, unless a trained head is continued."""

    def fit_closed_form(self, views: Sequence[Tensor], labels: PairLabels, continuing: bool) -> bool:
        return continuing and super().fit_closed_form(views, labels, continuing)
