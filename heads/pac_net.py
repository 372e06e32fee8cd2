"""PAC-Net: Ko, Lee and Kim, "PAC-Net: pairwise aesthetic comparison network for image aesthetic assessment", 2018.

A siamese network whose "aesthetic-adaptive" cross-entropy attends to the pairs whose scores lie far apart, since the
order of a close pair is largely a matter of taste. The form of the weight is our reading:

    loss = sum(w * BCE) / sum(w),  with w = |score_a - score_b|, or |2 P - 1| for a preference P
"""

from dataclasses import replace

from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from photoviews.heads.base import Architecture
from photoviews.heads.labels import RankLabels
from photoviews.heads.sps_mvg import MvgHead


class PacNet(MvgHead):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__(replace(architecture, graph="off", pooling="none"))

    @classmethod
    def build(cls, architecture: Architecture) -> PacNet:
        return cls(architecture)

    def loss(self, embedded: Tensor, labels: RankLabels) -> Tensor:
        if labels.scores is None:
            weights = (2 * labels.preference - 1).abs()
        else:
            weights = (labels.scores[labels.pairs[:, 0]] - labels.scores[labels.pairs[:, 1]]).abs()
        logits = self.compare(embedded, labels.pairs)
        total = binary_cross_entropy_with_logits(logits, labels.preference, weights, reduction="sum")
        return total / weights.sum().clamp(min=1e-9)
