"""The fixed first stage of every head: standardise a view, and keep its principal components if it is wide."""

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
    def fit(cls, values: Tensor, most: int, one_unit: bool, series: Tensor | None = None) -> Self:
        """Fits on training values (photos, view width). `most` caps the width, and 0 lifts the cap.

        An embedding or a histogram has `one_unit`, and gets one scale: how much each value varies is information.
        With `series` (photos,), differences inside a series count as much as all the others together:
        they are small, and they are what a ranking rests on.
        """
        mean = values.mean(0)
        centred = values - mean
        deviation = centred.square().mean(0).sqrt() if not one_unit else (_energy(centred) / values.numel()).sqrt()
        varies = deviation > 1e-6 * (mean.abs().mean() if one_unit else mean.abs()) + 1e-12
        reducer = cls(mean, torch.where(varies, 1 / deviation, 0))
        standard = centred.mul_(reducer.scale) if one_unit else reducer(values)
        if most and values.shape[1] > most:
            basis = _principal_axes(standard, min(most, len(values)), series)
            sample = standard[:: -(-len(values) // _SCALE_ROWS)]
            reducer.basis = basis / (sample @ basis).square().mean().sqrt().clamp(min=1e-6)
        return reducer


def group_means(values: Tensor, groups: Tensor) -> Tensor:  # (rows, width), (rows,) -> (groups, width)
    counts = torch.bincount(groups).clamp(min=1)
    return values.new_zeros(len(counts), values.shape[1]).index_add_(0, groups, values).div_(counts[:, None])


def _energy(values: Tensor) -> Tensor:
    """The sum of squares, row by row: one float32 sum over millions of values would drift."""
    return torch.linalg.vector_norm(values, dim=1).square().sum()


def _principal_axes(values: Tensor, count: int, series: Tensor | None) -> Tensor:
    """(rows, width) -> (width, count), orthonormal. Subspace iteration; only the span matters, so it is not sorted."""
    groups = torch.arange(len(values)) if series is None else series
    means, stretch = values, 1.0
    if series is not None:
        means, total = group_means(values, series), _energy(values)
        inside = total - torch.linalg.vector_norm(means, dim=1).square() @ torch.bincount(series).to(means)
        stretch = float((total / inside.clamp(min=1e-6)).sqrt().clamp(1, _MOST_STRETCH))
    rows = torch.linspace(0, len(values) - 1, count).long()
    axes = torch.lerp(means[groups[rows]], values[rows], stretch).T
    for _ in range(3):  # fewer lose faint directions, and with them accuracy
        scores = values @ axes  # stretched here, rather than in a copy of the wide values
        axes = torch.linalg.qr(values.T @ torch.lerp(group_means(scores, groups)[groups], scores, stretch**2)).Q
    return axes.contiguous()
