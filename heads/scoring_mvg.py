"""SPS-MVG as a scorer: the paper's body, and three layers that give each photo one number.

The paper's network sees only the difference of two photos, and only which of them won. This one also learns by how
much, and from photos of other series, and it averages a small ensemble.
"""

from collections.abc import Sequence

from torch import Tensor, nn

from photoviews.heads.base import Architecture, EmbedSplit
from photoviews.heads.dropout import Dropout
from photoviews.heads.labels import RankLabels
from photoviews.heads.members import MemberLinear
from photoviews.heads.multiview import MultiViewGraph
from photoviews.heads.scoring import Scorer

_QUIET_GAIN, _RELU_GAIN = 0.3, 2**0.5  # the first and last layers start quiet, so that little noise must be unlearned
_GRAPH_GAIN = 0.1  # the graph adds to the nodes only what it learns
_HIDDEN_PER_CHANNEL = 4


class ScoringMvg(Scorer):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        members, hidden = architecture.members, _HIDDEN_PER_CHANNEL * architecture.channels
        self.network = MultiViewGraph(architecture, _QUIET_GAIN, members, _GRAPH_GAIN)
        self.scorer = nn.Sequential(
            Dropout(architecture.dropout),
            MemberLinear(self.network.width, hidden, members, gain=_RELU_GAIN),
            nn.ReLU(),
            MemberLinear(hidden, hidden // 2, members, gain=_RELU_GAIN),
            nn.ReLU(),
            MemberLinear(hidden // 2, 1, members, gain=_QUIET_GAIN),
        )

    def member_scores(self, views: Sequence[Tensor]) -> Tensor:
        return self.scorer(self.network(views))[..., 0].T

    def tune(self, embed_split: EmbedSplit[RankLabels]) -> None:
        self.network.choose_threshold(lambda: float(self.loss(*embed_split("validation"))))
        super().tune(embed_split)

    def scale_input_gradients(self, lr_scales: Sequence[float]) -> None:
        self.network.scale_input_gradients(lr_scales)
