"""SPS-MVG: Huang et al., "Series Photo Selection via Multi-view Graph Learning", with a linear path beside it."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from photoviews.heads.attention import ChannelAttention
from photoviews.heads.dropout import Dropout
from photoviews.heads.graph import GraphConvolution, affinity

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

    def __init__(self, widths: Sequence[int], channels: int, graph: str, pooling: str, centre: int = 0) -> None:
        super().__init__()
        self.width = len(widths) * channels
        self.centre = centre if graph == "star" else None
        self.projections = nn.ModuleList(_linear(width, channels, _PROJECTION_GAIN) for width in widths)
        self.convolution = None if graph == "off" else GraphConvolution(channels)
        self.attention = None if pooling == "none" else ChannelAttention(channels, pooling)
        self.register_buffer("threshold", torch.tensor(0.0))

    def forward(self, views: Sequence[Tensor]) -> Tensor:  # each (photos, its width) -> (photos, width)
        nodes = torch.stack([project(view) for project, view in zip(self.projections, views, strict=True)], dim=1)
        branches = []
        if self.convolution:
            branches.append(self.convolution(nodes, affinity(nodes, self.threshold, self.centre)))
        if self.attention:
            branches.append(self.attention(nodes))
        return (sum(branches[1:], branches[0]) if branches else nodes).flatten(1)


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
            hidden = torch.addcmul(self.first.bias, difference, a.new_tensor([[[1]], [[-1]]]))
        forwards, backwards = self.last(self.second(hidden.relu()).relu()).squeeze(-1)
        return forwards - backwards


class SeriesHead(nn.Module):
    """The logit that a is better than b: a difference of linear scores, plus the network's comparison.

    The linear path is fitted in closed form and carries a small dataset. The network learns what it leaves.
    """

    def __init__(
        self, widths: Sequence[int], network: MultiViewGraph | None, comparison: Comparison | None, dropout: float = 0
    ) -> None:
        super().__init__()
        self.network, self.comparison, self.dropout = network, comparison, Dropout(dropout)
        self.linear = nn.Parameter(torch.zeros(sum(widths)), requires_grad=False)

    def embed(self, views: Sequence[Tensor]) -> Tensor:  # -> (photos, 1 + network width); the score comes first
        score = (torch.cat(list(views), 1) @ self.linear)[:, None]
        return torch.cat([score, self.dropout(self.network(views))], 1) if self.network else score

    def forward(self, embedded: Tensor, pairs: Tensor) -> Tensor:  # (photos, ...), (pairs, 2) -> (pairs,)
        """Each photo is embedded once, however many pairs it is in."""
        both = embedded.index_select(0, pairs.T.ravel())  # (2 * pairs, ...): all of a, then all of b
        scores, features = both.split([1, both.shape[1] - 1], 1)
        logits = torch.sub(*scores[:, 0].chunk(2))
        return logits + self.comparison(*features.chunk(2)) if self.comparison else logits
