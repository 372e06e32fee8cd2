"""What heads learn from. Each record labels the rows of one batch of photos."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class RankLabels:
    pairs: Tensor  # (pairs, 2) rows
    preference: Tensor  # (pairs,) the probability that the first is better
    series: Tensor  # (photos,) codes
    units: Tensor  # (photos,) codes; photos that share one are not independent
    scores: Tensor | None  # (photos,) where people gave scores; NaN for a photo that has none


@dataclass(frozen=True)
class ClassLabels:
    classes: Tensor  # (photos,) from 0
    class_weights: Tensor  # (classes,) that make every class count the same
    units: Tensor  # (photos,) codes; photos that share one are not independent
