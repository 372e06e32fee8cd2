"""The scale of people's scores, which a head learns in standard units and answers in."""

import torch
from torch import Tensor, nn

from photoviews.heads.reducer import group_means


class ScoreScale(nn.Module):
    mean: Tensor
    spread: Tensor
    ends: Tensor  # (2,)
    is_absolute: Tensor  # whether scores compare between series, as ranks and marks for the best frame do not

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(0.0))
        self.register_buffer("spread", torch.tensor(1.0))
        self.register_buffer("ends", torch.tensor([0.0, 1.0]))
        self.register_buffer("is_absolute", torch.tensor(False))

    def fit(self, scores: Tensor, series: Tensor) -> None:  # each (photos,)
        rated = scores.isfinite()
        scores, series = scores[rated], series[rated].unique(return_inverse=True)[1]
        self.mean, self.spread = scores.mean(), scores.std(correction=0)
        self.is_absolute.fill_(compare_between_series(scores, series))
        if scores.min() < 0 or scores.max() > 1:
            self.ends = torch.stack([scores.min(), scores.max()])

    def standardise(self, scores: Tensor) -> Tensor:
        return (scores - self.mean) / self.spread

    def restore(self, standard: Tensor) -> Tensor:
        return self.mean + self.spread * standard


def compare_between_series(scores: Tensor, series: Tensor) -> bool:  # each (photos,)
    """One-way analysis of variance, F > 1: ranks vary less between series than chance would make them."""
    means = group_means(scores[:, None], series)[:, 0]
    between = (means[series] - scores.mean()).square().sum() / max(1, len(means) - 1)
    within = (scores - means[series]).square().sum() / max(1, len(scores) - len(means))
    return bool(between > within)
