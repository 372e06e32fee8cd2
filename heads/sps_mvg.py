"""SPS-MVG: Huang et al., "Series Photo Selection via Multi-view Graph Learning", with a linear path beside it."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from photoviews.heads.attention import ChannelAttention
from photoviews.heads.graph import GraphConvolution, affinity


class MultiViewGraph(nn.Module):
    """One photo's views to F_G + F_S. With neither branch, the projected views are simply concatenated."""

    threshold: Tensor

    def __init__(self, widths: Sequence[int], channels: int, graph: str, pooling: str, centre: int = 0) -> None:
        super().__init__()
        self.width = len(widths) * channels
        self.centre = centre if graph == "star" else None
        self.projections = nn.ModuleList(nn.Linear(width, channels) for width in widths)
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
        self.first = nn.Linear(2 * width if self.joins else width, hidden)
        self.second = nn.Linear(hidden, hidden // 2)
        self.last = nn.Linear(hidden // 2, 1, bias=False)

    def forward(self, a: Tensor, b: Tensor) -> Tensor:  # (pairs, width) twice -> (pairs,) logits
        if self.joins:
            hidden = self.first(torch.stack([torch.cat([a, b], 1), torch.cat([b, a], 1)]))
        else:
            difference = (a - b) @ self.first.weight.T
            hidden = torch.stack([difference, -difference]) + self.first.bias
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
        self.network, self.comparison, self.dropout = network, comparison, nn.Dropout(dropout)
        self.linear = nn.Parameter(torch.zeros(sum(widths)), requires_grad=False)

    def embed(self, views: Sequence[Tensor]) -> Tensor:  # -> (photos, 1 + network width); the score comes first
        score = (torch.cat(list(views), 1) @ self.linear)[:, None]
        return torch.cat([score, self.dropout(self.network(views))], 1) if self.network else score

    def forward(self, embedded: Tensor, pairs: Tensor) -> Tensor:  # (photos, ...), (pairs, 2) -> (pairs,)
        """Each photo is embedded once, however many pairs it is in."""
        a, b = embedded.index_select(0, pairs[:, 0]), embedded.index_select(0, pairs[:, 1])
        logits = a[:, 0] - b[:, 0]
        return logits + self.comparison(a[:, 1:], b[:, 1:]) if self.comparison else logits
