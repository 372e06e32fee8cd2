"""Bradley-Terry strengths from pairwise probabilities, for any number of series at once."""

import torch
from torch import Tensor

REGULARISATION = 0.01  # keeps a photo that wins every pair at a finite strength
_ITERATIONS = 100


def bradley_terry(pairs: Tensor, probabilities: Tensor, photos: int) -> Tensor:
    """Strengths s (photos,) that make sigmoid(s[a] - s[b]) fit `probabilities` (pairs,) of `pairs` (pairs, 2).

    Damped Newton steps, one coordinate at a time. The count of steps is fixed, so no series affects another.
    """
    a, b = pairs.T.contiguous()
    strength = probabilities.new_zeros(photos)
    for _ in range(_ITERATIONS):
        expected = (strength[a] - strength[b]).sigmoid()
        residual, curvature = probabilities - expected, expected * (1 - expected)
        gradient = (-REGULARISATION * strength).index_add_(0, a, residual).index_add_(0, b, -residual)
        hessian = torch.full_like(strength, REGULARISATION).index_add_(0, a, curvature).index_add_(0, b, curvature)
        strength += (0.5 * gradient / hessian).clamp(-1, 1)
    return strength
