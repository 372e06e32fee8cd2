"""A linear score for each photo, fitted in closed form by ridge regression inside series."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from photoviews.heads.base import Architecture, RankingHead
from photoviews.heads.calibration import scale_from_scores, sigmoid_scale
from photoviews.heads.labels import RankLabels
from photoviews.heads.reducer import group_means
from photoviews.heads.ridge import FOLDS, Observations, fit_ridge
from photoviews.heads.scale import ScoreScale, compare_between_series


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
    def fit_closed_form(self, views: Sequence[Tensor], labels: RankLabels, continuing: bool) -> bool:
        """On people's scores, or else on what the head so far gets wrong."""
        values, folds = torch.cat(list(views), 1), labels.units % FOLDS
        so_far = self.compare(self.embed(views), labels.pairs) if continuing else torch.zeros_like(labels.preference)
        if labels.scores is None or continuing:
            self._fit_residuals(values, labels, so_far)
        else:
            targets = (labels.scores - labels.scores.mean()) / labels.scores.std(correction=0)
            observed = [_within_series(values, targets[:, None], labels.series, folds)]
            if compare_between_series(targets, labels.series):
                observed.append(_between_series(values, targets[:, None], labels.series, folds))
            self._add_ridge_fit(observed, labels, so_far)
        return True

    def _fit_residuals(self, values: Tensor, labels: RankLabels, so_far: Tensor) -> None:
        """`values` (photos, total width), and the logits (pairs,) that the head gives `so_far`."""
        targets = _mean_residuals(labels, so_far.sigmoid(), len(values))
        observed = _within_series(values, targets[:, None], labels.series, labels.units % FOLDS)
        self._add_ridge_fit([observed], labels, so_far)

    def _add_ridge_fit(self, observed: Sequence[Observations], labels: RankLabels, so_far: Tensor) -> None:
        """At the scale that its held-out predictions earn."""
        weights, held_out = fit_ridge(observed, self.architecture.widths)
        a, b = labels.pairs.T
        scale = sigmoid_scale(held_out[a, 0] - held_out[b, 0], labels.preference, so_far)
        self.linear.add_(scale * weights[:, 0])


class RidgeHead(LinearHead):
    """Ridge regression onto people's scores, for photos that are in no series."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.scale = ScoreScale()
        self.intercept = nn.Parameter(torch.tensor(0.0), requires_grad=False)
        self.logit_scale = nn.Parameter(torch.tensor(1.0), requires_grad=False)

    def rate(self, embedded: Tensor) -> Tensor:
        return self.scale.restore(self.intercept + embedded[:, 0] / self.logit_scale)

    def rating_range(self) -> tuple[float, float]:
        return float(self.scale.ends[0]), float(self.scale.ends[1])

    def loss(self, embedded: Tensor, labels: RankLabels) -> Tensor:
        assert labels.scores is not None
        return ((self.rate(embedded) - labels.scores) / self.scale.spread).square().mean()

    @torch.no_grad()
    def fit_closed_form(self, views: Sequence[Tensor], labels: RankLabels, continuing: bool) -> bool:
        if continuing:
            return super().fit_closed_form(views, labels, continuing)
        assert labels.scores is not None
        self.scale.fit(labels.scores, labels.series)
        values, targets = torch.cat(list(views), 1), self.scale.standardise(labels.scores)
        observed = Observations(values - values.mean(0), targets[:, None], labels.units % FOLDS, len(values) - 1)
        weights, held_out = fit_ridge([observed], self.architecture.widths)
        self.logit_scale.fill_(scale_from_scores(held_out[:, 0], targets))
        self.linear.copy_(self.logit_scale * weights[:, 0])
        self.intercept.copy_(-values.mean(0) @ weights[:, 0])
        return True


def _mean_residuals(labels: RankLabels, predicted: Tensor, photos: int) -> Tensor:  # (pairs,) -> (photos,)
    """By how much each photo is preferred more often than predicted."""
    residuals, (a, b) = labels.preference - predicted, labels.pairs.T
    sums = residuals.new_zeros(photos).index_add_(0, a, residuals).index_add_(0, b, -residuals)
    return sums / (torch.bincount(labels.pairs.ravel(), minlength=photos) + 1)


def _within_series(values: Tensor, targets: Tensor, series: Tensor, folds: Tensor) -> Observations:
    centres, means = group_means(values, series), group_means(targets, series)
    return Observations(values - centres[series], targets - means[series], folds, max(1, len(values) - len(means)))


def _between_series(values: Tensor, targets: Tensor, series: Tensor, folds: Tensor) -> Observations:
    sizes = torch.bincount(series)
    root = sizes.sqrt()[:, None]
    return Observations(
        inputs=root * (group_means(values, series) - values.mean(0)),
        targets=root * (group_means(targets, series) - targets.mean()),
        folds=torch.zeros_like(sizes).scatter_(0, series, folds),
        dof=len(sizes) - 1,
    )
