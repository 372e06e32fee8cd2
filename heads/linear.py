"""A linear score for each photo, fitted in closed form by ridge regression inside series."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from photoviews.heads.base import Architecture, RankingHead
from photoviews.heads.calibration import sigmoid_scale
from photoviews.heads.labels import PairLabels
from photoviews.heads.reducer import group_means
from photoviews.heads.ridge import FOLDS, Observations, fit_ridge


class LinearHead(RankingHead):
    """The logit that a is better than b is w . (x_a - x_b)."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.linear = nn.Parameter(torch.zeros(sum(architecture.widths)), requires_grad=False)

    def embed(self, views: Sequence[Tensor]) -> Tensor:  # -> (photos, 1)
        return (torch.cat(list(views), 1) @ self.linear)[:, None]

    def compare(self, embedded: Tensor, pairs: Tensor) -> Tensor:
        return embedded[pairs[:, 0], 0] - embedded[pairs[:, 1], 0]

    @torch.no_grad()
    def fit_closed_form(self, views: Sequence[Tensor], labels: PairLabels, continuing: bool) -> bool:
        """On people's scores, or else on what the head so far gets wrong."""
        values, folds = torch.cat(list(views), 1), labels.units % FOLDS
        so_far = self.compare(self.embed(views), labels.pairs) if continuing else torch.zeros_like(labels.preference)
        if labels.scores is None or continuing:
            targets = _mean_residuals(labels, so_far.sigmoid(), len(values))
            observed = [_within_series(values, targets[:, None], labels.series, folds)]
        else:
            targets = (labels.scores - labels.scores.mean()) / labels.scores.std(correction=0)
            observed = _within_and_between(values, targets[:, None], labels.series, folds)
        weights, held_out = fit_ridge(observed, self.architecture.widths)
        a, b = labels.pairs.T
        scale = sigmoid_scale(held_out[a, 0] - held_out[b, 0], labels.preference, so_far)
        self.linear.add_(scale * weights[:, 0])
        return True


def _mean_residuals(labels: PairLabels, predicted: Tensor, photos: int) -> Tensor:  # (pairs,) -> (photos,)
    """By how much each photo is preferred more often than predicted."""
    residuals, (a, b) = labels.preference - predicted, labels.pairs.T
    sums = residuals.new_zeros(photos).index_add_(0, a, residuals).index_add_(0, b, -residuals)
    return sums / (torch.bincount(labels.pairs.ravel(), minlength=photos) + 1)


def _within_series(values: Tensor, targets: Tensor, series: Tensor, folds: Tensor) -> Observations:
    centres, means = group_means(values, series), group_means(targets, series)
    return Observations(values - centres[series], targets - means[series], folds, max(1, len(values) - len(means)))


def _within_and_between(values: Tensor, targets: Tensor, series: Tensor, folds: Tensor) -> list[Observations]:
    """Differences inside series and, where scores compare across series too, the differences between them."""
    within, sizes = _within_series(values, targets, series, folds), torch.bincount(series)
    root = sizes.sqrt()[:, None]
    between = Observations(
        inputs=root * (group_means(values, series) - values.mean(0)),
        targets=root * (group_means(targets, series) - targets.mean()),
        folds=torch.zeros_like(sizes).scatter_(0, series, folds),
        dof=len(sizes) - 1,
    )
    # Ranks, or marks for the best frame, vary less between series than chance would make them.
    variance_between = between.targets.square().sum() / max(1, between.dof)
    variance_within = within.targets.square().sum() / within.dof
    return [within, between] if variance_between > variance_within else [within]
