"""SPS-MVG: Huang et al., "Series Photo Selection via Multi-view Graph Learning", with a linear path beside it."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from photoviews.heads.base import Architecture, EmbedSplit, Head
from photoviews.heads.labels import RankLabels
from photoviews.heads.linear import LinearHead
from photoviews.heads.members import MemberLinear
from photoviews.heads.multiview import MultiViewGraph
from photoviews.heads.scoring_mvg import ScoringMvg

# Quiet projections under a comparison that keeps its signal: with torch's defaults, SGD sits at chance for epochs.
_PROJECTION_GAIN, _RELU_GAIN = 0.17, 2**0.5


class Comparison(nn.Module):
    """Three layers on a pair. Taking g(a, b) - g(b, a) makes P(a over b) = 1 - P(b over a) hold exactly."""

    def __init__(self, width: int, hidden: int, fusion: str) -> None:
        super().__init__()
        self.joins = fusion == "join"
        self.first = MemberLinear(2 * width if self.joins else width, hidden, gain=_RELU_GAIN)
        self.second = MemberLinear(hidden, hidden // 2, gain=_RELU_GAIN)
        self.last = MemberLinear(hidden // 2, 1, bias=False, gain=1)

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
        self.network = MultiViewGraph(architecture, _PROJECTION_GAIN)
        self.comparison = Comparison(self.network.width, 2 * architecture.channels, architecture.fusion)
        self.dropout = nn.Dropout(architecture.dropout)

    def embed(self, views: Sequence[Tensor]) -> Tensor:  # -> (photos, 1 + network width); the linear score comes first
        return torch.cat([super().embed(views), self.dropout(self.network(views)[0])], 1)

    def compare(self, embedded: Tensor, pairs: Tensor) -> Tensor:
        """Each photo is embedded once, however many pairs it is in."""
        a, b = (embedded.index_select(0, rows) for rows in pairs.T)
        return a[:, 0] - b[:, 0] + self.comparison(a[:, 1:], b[:, 1:])

    def fit_closed_form(self, views: Sequence[Tensor], labels: RankLabels, continuing: bool) -> bool:
        if not continuing:  # so that training starts at the linear head's answer
            nn.init.zeros_(self.comparison.last.weight)
        return super().fit_closed_form(views, labels, continuing)

    def tune(self, embed_split: EmbedSplit[RankLabels]) -> None:
        self.network.choose_threshold(lambda: float(self.loss(*embed_split("validation"))))

    def scale_input_gradients(self, lr_scales: Sequence[float]) -> None:
        self.network.scale_input_gradients(lr_scales)


class MvgHead(HybridHead):
    """The paper's network alone: the linear score stays zero, unless a trained head is continued."""

    @classmethod
    def build(cls, architecture: Architecture) -> Head:
        return ScoringMvg(architecture) if architecture.fusion == "score" else cls(architecture)

    def fit_closed_form(self, views: Sequence[Tensor], labels: RankLabels, continuing: bool) -> bool:
        return continuing and super().fit_closed_form(views, labels, continuing)
