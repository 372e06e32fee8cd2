"""Ridge regression that sets its own penalty for each view.

The penalties maximise the evidence (MacKay, "Bayesian interpolation", 1992), so a view that does not help is
shrunk away without spending validation photos, of which a small dataset has too few to choose well.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

FOLDS = 5
_MOST_ITERATIONS = 30
_TOLERANCE = 0.01  # of the mean change in the logarithm of the penalties
_PENALTY_RANGE = 1e4  # either way from the first guess, which keeps the system well conditioned
# With more inputs than rows, the evidence would take labels for exact. So it also sees this many rows of half noise.
_NOISY_ROWS = 20
_JITTER = 1e-5  # the Gram matrices are summed in float32


@dataclass(frozen=True)
class Observations:
    """Centred rows that share one noise level."""

    inputs: Tensor  # (rows, total width)
    targets: Tensor  # (rows, outputs)
    folds: Tensor  # (rows,) in 0..FOLDS-1; rows that depend on each other share a fold
    dof: float  # degrees of freedom: how many independent rows they amount to


def fit_ridge(observed: Sequence[Observations], widths: Sequence[int]) -> tuple[Tensor, Tensor]:
    """Weights (total width, outputs), and for the first set predictions (rows, outputs) made without their fold.

    Later sets are side evidence: they never count as less noisy than the first.
    """
    grams = torch.stack([_by_fold(part, part.inputs) for part in observed])  # (sets, folds, width, width)
    crosses = torch.stack([_by_fold(part, part.targets) for part in observed])  # (sets, folds, width, outputs)
    penalty, noise_precision = _maximise_evidence(grams.sum(1), crosses.sum(1), observed, widths)

    gram, cross = torch.tensordot(noise_precision, grams, 1), torch.tensordot(noise_precision, crosses, 1)
    system, right = gram.sum(0) + penalty.diag(), cross.sum(0)
    first = observed[0]
    held_out = torch.zeros_like(first.targets)
    for fold in range(FOLDS):
        rows = first.folds == fold
        held_out[rows] = first.inputs[rows] @ torch.linalg.solve(system - gram[fold], right - cross[fold]).to(held_out)
    weights = torch.linalg.solve(system, right).to(held_out)
    if len(first.folds.unique()) == 1:  # nothing can be held out
        return weights, first.inputs @ weights
    return weights, held_out


def _by_fold(part: Observations, right: Tensor) -> Tensor:  # (folds, width, columns), on the CPU for float64
    chosen = [part.folds == fold for fold in range(FOLDS)]
    return torch.stack([part.inputs[rows].T @ right[rows] for rows in chosen]).cpu().double()


def _maximise_evidence(
    grams: Tensor, crosses: Tensor, observed: Sequence[Observations], widths: Sequence[int]
) -> tuple[Tensor, Tensor]:
    """The penalty on each input (width,), and the noise precision of each set (sets,).

    MacKay's fixed point (Bishop, "Pattern Recognition and Machine Learning", eq. 3.91 to 3.95), for each view v:
    gamma_v = sum(1 - penalty_v * posterior variance), penalty_v = gamma_v / |w_v|^2, and
    noise precision = (dof - gamma) / |residual|^2.
    """
    outputs, sizes = crosses.shape[-1], torch.tensor(widths)
    view_of = torch.repeat_interleave(sizes)
    dof = torch.tensor([part.dof for part in observed]).double()
    energy = torch.tensor([float(part.targets.square().sum()) for part in observed]).double() + 1e-9
    noise_precision = (2 * outputs * dof / energy)[0].repeat(len(observed))

    def by_view(values: Tensor) -> Tensor:
        return values.new_zeros(len(widths)).index_add_(0, view_of, values)

    # At the start each view explains an equal share of half the variance.
    start = penalty = len(widths) * noise_precision[0] * (by_view(grams[0].diag()) + 1e-6) / dof[0]
    for _ in range(_MOST_ITERATIONS):
        gram = torch.tensordot(noise_precision, grams, 1)
        diagonal = penalty[view_of] + _JITTER * gram.diag().mean()
        covariance = torch.cholesky_inverse(torch.linalg.cholesky(gram + diagonal.diag()))
        weights = covariance @ torch.tensordot(noise_precision, crosses, 1)
        effective_weights = by_view(1 - diagonal * covariance.diag()).clamp(min=1e-9)
        residual = energy - 2 * (crosses * weights).sum((1, 2)) + (grams @ weights * weights).sum((1, 2))
        residual_dof = (dof - noise_precision * (grams * covariance).sum((1, 2))).clamp(min=0.5)
        noise_precision = (
            outputs * (residual_dof + _NOISY_ROWS) / (residual.clamp(min=0) + _NOISY_ROWS * energy / dof / 2)
        )
        noise_precision = noise_precision.clamp(max=float(noise_precision[0]))
        updated = outputs * effective_weights / (by_view(weights.square().sum(1)) + 1e-30)
        updated = updated.clamp(start / _PENALTY_RANGE, start * _PENALTY_RANGE)
        change = ((updated / penalty).log().abs() * effective_weights).sum() / effective_weights.sum()
        penalty = updated
        if change < _TOLERANCE:
            break
    return penalty[view_of] + _JITTER * torch.tensordot(noise_precision, grams, 1).diag().mean(), noise_precision
