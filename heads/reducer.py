"""The fixed first stage of every head: standardise a view, and keep its principal components if it is wide."""

from typing import Self

import torch
from torch import Tensor, nn

_MOST_DEVIATIONS = 6.0  # a measure that hardly varied in training must not swamp the rest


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
        deviation = (values - mean).square_().mean(0).sqrt()
        if one_unit:
            deviation = deviation.square().mean().sqrt()
        varies = deviation > 1e-6 * (mean.abs().mean() if one_unit else mean.abs()) + 1e-12
        reducer = cls(mean, torch.where(varies, 1 / deviation, 0))
        if most and values.shape[1] > most:
            standard = emphasised = reducer(values)
            if series is not None:
                within = standard - group_means(standard, series)[series]
                emphasised = standard + within * (standard.norm() / within.norm().clamp(min=1e-6) - 1).clamp(0, 10)
            basis = _principal_axes(emphasised, min(most, len(values)))
            reducer.basis = basis / (standard @ basis).square().mean().sqrt().clamp(min=1e-6)
        return reducer


def group_means(values: Tensor, groups: Tensor) -> Tensor:  # (rows, width), (rows,) -> (groups, width)
    counts = torch.bincount(groups).clamp(min=1)
    return values.new_zeros(len(counts), values.shape[1]).index_add_(0, groups, values) / counts[:, None]


def _principal_axes(values: Tensor, count: int) -> Tensor:  # (rows, width) -> (width, count), orthonormal
    """Subspace iteration from a fixed start. Only the span matters, so the axes are not sorted."""
    axes = values.T @ torch.randn(len(values), count, generator=torch.Generator().manual_seed(0)).to(values)
    for _ in range(3):  # fewer lose faint directions, and with them accuracy
        axes = torch.linalg.qr(values.T @ (values @ axes)).Q
    return axes.contiguous()
