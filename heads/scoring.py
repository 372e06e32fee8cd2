"""What heads share that give each photo one number, and compare two photos by their numbers.

With scores y in standard units, the loss is

    mean over pairs of BCE(sigmoid(T (s_a - s_b)), sigmoid(T (y_a - y_b)))  +  mean over photos of (s - y)^2

The first term is RankNet's (Burges et al., "Learning to rank using gradient descent", 2005). A pair without scores
has its preference as the target. The second term applies only where scores compare between series.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from photoviews.heads.base import Architecture, EmbedSplit
from photoviews.heads.calibration import scale_from_scores, sigmoid_scale
from photoviews.heads.labels import RankLabels
from photoviews.heads.linear import LinearHead
from photoviews.heads.scale import ScoreScale

_TEMPERATURE = 6.0  # T: a gap of half a standard deviation is a 95% preference
_SUREST_TASTE = 0.85  # 1.7 logits: enough to reject a frame, and a third of what the picker holds against plain blur


class Scorer(LinearHead):
    """Its linear path stays zero until the head is continued, and then holds a person's own taste."""

    logit_scale: Tensor  # from a difference of scores to calibrated log odds

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.scale = ScoreScale()
        self.register_buffer("logit_scale", torch.tensor(_TEMPERATURE))

    @abstractmethod
    def member_scores(self, views: Sequence[Tensor]) -> Tensor:
        """Each view (photos, its width) -> (photos, members) scores in standard units."""

    def embed(self, views: Sequence[Tensor]) -> Tensor:  # -> (photos, members)
        return self.member_scores(views) + super().embed(views) / self.logit_scale

    def compare(self, embedded: Tensor, pairs: Tensor) -> Tensor:
        scores = embedded.mean(1)
        return self.logit_scale * (scores[pairs[:, 0]] - scores[pairs[:, 1]])

    def rate(self, embedded: Tensor) -> Tensor:
        return self.scale.restore(embedded.mean(1)) if self.scale.is_absolute else super().rate(embedded)

    def rating_range(self) -> tuple[float, float]:
        return (float(self.scale.ends[0]), float(self.scale.ends[1])) if self.scale.is_absolute else (0, 1)

    def loss(self, embedded: Tensor, labels: RankLabels) -> Tensor:
        """Each member has its own loss, or they would not learn independently."""
        (a, b), preference = labels.pairs.T, labels.preference
        loss = embedded.new_zeros(())
        if labels.scores is not None and self.scale.is_absolute:
            truth = self.scale.standardise(labels.scores)
            soft = (_TEMPERATURE * (truth[a] - truth[b])).sigmoid()
            preference = torch.where(soft.isnan(), preference, soft)
            rated = truth.isfinite()
            loss = (embedded[rated] - truth[rated, None]).square().mean(1).sum() / len(truth)
        if len(preference):
            logits = _TEMPERATURE * (embedded[a] - embedded[b])  # (pairs, members)
            loss = loss + binary_cross_entropy_with_logits(logits, preference[:, None].expand_as(logits))
        return loss

    def fit_closed_form(self, views: Sequence[Tensor], labels: RankLabels, continuing: bool) -> bool:
        if continuing:
            self._add_taste(views, labels)
            return True
        if labels.scores is not None:
            self.scale.fit(labels.scores, labels.series)
        return False

    def tune(self, embed_split: EmbedSplit[RankLabels]) -> None:
        embedded, labels = embed_split("validation")
        if len(labels.pairs):
            factor = sigmoid_scale(self.compare(embedded, labels.pairs), labels.preference)
        else:
            assert labels.scores is not None
            factor = scale_from_scores(self.logit_scale * embedded.mean(1), labels.scores)
        self.logit_scale.mul_(factor)
        self.linear.mul_(factor)

    @torch.no_grad()
    def _add_taste(self, views: Sequence[Tensor], labels: RankLabels) -> None:
        """A person's pairs may all be sharp, so nothing in them keeps the linear path from favouring blur.

        It would in two ways: through measures of sharpness, which also vary with the light, and by growing without
        bound on a consistent taste.
        """
        so_far = self.compare(self.embed(views), labels.pairs)
        sharpness = self.architecture.sharpness if len(self.architecture.sharpness) < len(views) else ()
        looks = [torch.zeros_like(view) if place in sharpness else view for place, view in enumerate(views)]
        # A pair that the head already orders more surely than the limit is left as it is.
        limited = labels.preference.clamp(1 - _SUREST_TASTE, _SUREST_TASTE)
        targets = so_far.sigmoid().clamp(limited.minimum(labels.preference), limited.maximum(labels.preference))
        self._fit_residuals(torch.cat(looks, 1), replace(labels, preference=targets), so_far)
