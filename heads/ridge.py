"""Ridge regression that sets its own penalty for each view, and the scale that turns scores into logits.

The penalties maximise the evidence (MacKay, "Bayesian interpolation", 1992), so a view that does not help is
shrunk away without spending validation photos, of which a small dataset has too few to choose well.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

FOLDS = 5
_MOST_ITERATIONS = 30
# With more inputs than rows, the evidence would take labels for exact. So it also sees this many rows of half noise.
_NOISY_ROWS = 20
_JITTER = 1e-5  # the Gram matrices are summed in float32


@dataclass(frozen=True)
class Observations:
    """Centred rows that share one noise level."""

    inputs: Tensor  # (rows, total width)
    targets: Tensor  # (rows, outputs)
    folds: Tensor  # (rows,) in 0..FOLDS-1; rows that depend on each other share a fold
    freedom: float  # how many independent rows they amount to


def fit_ridge(observed: Sequence[Observations], widths: Sequence[int]) -> tuple[Tensor, Tensor]:
    """Weights (total width, outputs), and for the first set predictions (rows, outputs) made without their fold.

    Later sets are side evidence: they never count as less noisy than the first.
    """
    grams = torch.stack([_by_fold(part, part.inputs) for part in observed])  # (sets, folds, width, width)
    crosses = torch.stack([_by_fold(part, part.targets) for part in observed])  # (sets, folds, width, outputs)
    penalty, trust = _maximise_evidence(grams.sum(1), crosses.sum(1), observed, widths)

    gram, cross = torch.tensordot(trust, grams, 1), torch.tensordot(trust, crosses, 1)
    system, right = gram.sum(0) + penalty.diag(), cross.sum(0)
    first = observed[0]
    held_out = torch.zeros_like(first.targets)
    for fold in range(FOLDS):
        rows = first.folds == fold
        held_out[rows] = first.inputs[rows] @ torch.linalg.solve(system - gram[fold], right - cross[fold]).to(held_out)
    weights = torch.linalg.solve(system, right).to(held_out)
    return weights, held_out if len(first.folds.unique()) > 1 else first.inputs @ weights


def _by_fold(part: Observations, right: Tensor) -> Tensor:  # (folds, width, columns), on the CPU for float64
    chosen = [part.folds == fold for fold in range(FOLDS)]
    return torch.stack([part.inputs[rows].T @ right[rows] for rows in chosen]).cpu().double()


def _maximise_evidence(
    grams: Tensor, crosses: Tensor, observed: Sequence[Observations], widths: Sequence[int]
) -> tuple[Tensor, Tensor]:
    """The penalty on each input (width,), and the noise precision of each set (sets,)."""
    outputs, sizes = crosses.shape[-1], torch.tensor(widths)
    view_of = torch.repeat_interleave(sizes)
    freedom = torch.tensor([part.freedom for part in observed]).double()
    energy = torch.tensor([float(part.targets.square().sum()) for part in observed]).double() + 1e-9
    trust = (2 * outputs * freedom / energy)[0].repeat(len(observed))

    def by_view(values: Tensor) -> Tensor:
        return values.new_zeros(len(widths)).index_add_(0, view_of, values)

    # At the start each view explains an equal share of half the variance.
    start = penalty = len(widths) * trust[0] * (by_view(grams[0].diag()) + 1e-6) / freedom[0]
    for _ in range(_MOST_ITERATIONS):
        gram = torch.tensordot(trust, grams, 1)
        diagonal = penalty[view_of] + _JITTER * gram.diag().mean()
        covariance = torch.cholesky_inverse(torch.linalg.cholesky(gram + diagonal.diag()))
        weights = covariance @ torch.tensordot(trust, crosses, 1)
        determined = by_view(1 - diagonal * covariance.diag()).clamp(min=1e-9)
        residual = energy - 2 * (crosses * weights).sum((1, 2)) + (grams @ weights * weights).sum((1, 2))
        left = (freedom - trust * (grams * covariance).sum((1, 2))).clamp(min=0.5)
        trust = outputs * (left + _NOISY_ROWS) / (residual.clamp(min=0) + _NOISY_ROWS * energy / freedom / 2)
        trust = trust.clamp(max=float(trust[0]))
        updated = (outputs * determined / (by_view(weights.square().sum(1)) + 1e-30)).clamp(1e-4 * start, 1e4 * start)
        settled = ((updated / penalty).log().abs() * determined).sum() < 0.01 * determined.sum()
        penalty = updated
        if settled:
            break
    return penalty[view_of] + _JITTER * torch.tensordot(trust, grams, 1).diag().mean(), trust


def best_scale(scores: Tensor, loss: Callable[[Tensor], Tensor]) -> float:
    """The positive factor for `scores` that minimises a convex `loss`, to about one percent."""
    unit = 1 / max(float(scores.std(correction=0)), 1e-9)
    low, high = -6.0, 4.0  # logarithms
    for _ in range(18):
        left, right = (2 * low + high) / 3, (low + 2 * high) / 3
        if loss(scores * (unit * torch.e**left)) < loss(scores * (unit * torch.e**right)):
            high = right
        else:
            low = left
    return float(unit * torch.e ** ((low + high) / 2))


def calibration_scale(scores: Tensor, labels: Tensor) -> float:  # (photos, classes), (photos,)
    """The softmax scale. Labels are smoothed as Platt did, so a few right answers cannot claim certainty."""
    smoothing = 1 / (len(labels) + 2)
    centred = scores - scores.mean(1, keepdim=True)
    return best_scale(
        centred, lambda logits: torch.nn.functional.cross_entropy(logits, labels, label_smoothing=smoothing)
    )
