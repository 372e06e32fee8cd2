"""The fixed first stage of every head: standardise a view, and keep its principal components if it is wide."""

import math
from typing import Self

import torch
from torch import Tensor, nn

_MOST_DEVIATIONS = 6.0  # a measure that hardly varied in training must not swamp the rest
_MOST_STRETCH = 11.0  # of the differences inside series
_SCALE_ROWS = 512


class Reducer(nn.Module):
    mean: Tensor  # (view width,)
    scale: Tensor  # (view width,), or () where all values share one unit
    basis: Tensor | None  # (view width, width)

    def __init__(self, mean: Tensor, scale: Tensor, basis: Tensor | None = None) -> None:
        super().__init__()
        self.register_buffer("mean", mean)
        self.register_buffer("scale", scale)
        self.register_buffer("basis", basis)

    @property
    def width(self) -> int:
        return len(self.mean) if self.basis is None else self.basis.shape[1]

    def forward(self, values: Tensor) -> Tensor:  # (photos, view width) -> (photos, width), mean variance about 1
        if self.basis is not None and not self.scale.dim():  # the same, without two passes over the wide values
            return torch.addmm(-self.mean @ self.basis, values, self.basis) * self.scale
        standard = (values - self.mean) * self.scale
        if self.scale.dim():
            standard = standard.clamp(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        return standard if self.basis is None else standard @ self.basis

    @classmethod
    def fit(cls, values: Tensor, most: int, shared_scale: bool, series: Tensor | None = None) -> Self:
        """Fits on training values (photos, view width). `most` caps the width, and 0 lifts the cap.

        An embedding or a histogram has a `shared_scale`: how much each value varies is information.
        With `series` (photos,), differences inside a series count as much as all the others together:
        they are small, and they are what a ranking rests on.
        """
        mean = values.mean(0)
        centred = values - mean
        if shared_scale:
            deviation, magnitude = (_energy(centred) / values.numel()).sqrt(), mean.abs().mean()
        else:
            deviation, magnitude = centred.square().mean(0).sqrt(), mean.abs()
        varies = deviation > 1e-6 * magnitude + 1e-12  # by more than rounding
        reducer = cls(mean, torch.where(varies, 1 / deviation, 0))
        standard = centred.mul_(reducer.scale) if shared_scale else reducer(values)
        if most and values.shape[1] > most:
            weighted = standard if series is None else _with_series_stretched(standard, series)
            with torch.random.fork_rng(devices=[]):  # the sketch is random, and a reducer is shared among seeds
                torch.manual_seed(0)
                basis = torch.svd_lowrank(weighted, min(most, len(values)))[2].contiguous()
            sample = standard[:: math.ceil(len(values) / _SCALE_ROWS)]
            reducer.basis = basis / (sample @ basis).square().mean().sqrt().clamp(min=1e-6)
        return reducer


def group_means(values: Tensor, groups: Tensor) -> Tensor:  # (rows, width), (rows,) -> (groups, width)
    counts = torch.bincount(groups).clamp(min=1)
    return values.new_zeros(len(counts), values.shape[1]).index_add_(0, groups, values).div_(counts[:, None])


def _energy(values: Tensor) -> Tensor:
    """The sum of squares, row by row: one float32 sum over millions of values would drift."""
    return torch.linalg.vector_norm(values, dim=1).square().sum()


def _with_series_stretched(values: Tensor, series: Tensor) -> Tensor:  # (photos, width) in and out
    means = group_means(values, series)[series]
    inside = values - means
    stretch = (_energy(values) / _energy(inside).clamp(min=1e-6)).sqrt().clamp(1, _MOST_STRETCH)
    return inside.mul_(stretch).add_(means)
