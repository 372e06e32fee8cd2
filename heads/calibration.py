"""Temperature scaling (Guo et al., "On calibration of modern neural networks", 2017): one factor for all logits."""

import math
from collections.abc import Callable

import torch
from scipy.optimize import minimize_scalar
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

_LOG_SPREAD_BOUNDS = (-6, 4)  # of the scaled logits: from no opinion to certainty
_PARTNERS = 8


def softmax_scale(scores: Tensor, classes: Tensor) -> float:  # (photos, classes), (photos,)
    """Labels are smoothed as Platt did, so a few right answers cannot claim certainty."""
    smoothing = 1 / (len(classes) + 2)
    centred = scores - scores.mean(1, keepdim=True)
    return _best_scale(centred, lambda logits: cross_entropy(logits, classes, label_smoothing=smoothing))


def sigmoid_scale(differences: Tensor, preference: Tensor, offset: Tensor | float = 0) -> float:  # each (pairs,)
    """The factor that makes sigmoid(offset + factor * differences) fit the preferences, smoothed likewise."""
    smoothed = (preference * len(preference) + 1) / (len(preference) + 2)
    return _best_scale(differences, lambda logits: binary_cross_entropy_with_logits(offset + logits, smoothed))


def scale_from_scores(predicted: Tensor, scores: Tensor) -> float:  # each (photos,)
    """The same where there are no pairs: each photo is set against a few others of the list."""
    shifts = range(1, min(len(scores), _PARTNERS + 1)) or [0]
    differences = torch.cat([predicted - predicted.roll(shift) for shift in shifts])
    signs = torch.cat([(scores - scores.roll(shift)).sign() for shift in shifts])
    return sigmoid_scale(differences, (1 + signs) / 2)


def _best_scale(scores: Tensor, loss: Callable[[Tensor], Tensor]) -> float:
    spread = max(float(scores.std(correction=0)), 1e-9)
    best = minimize_scalar(
        lambda log_spread: float(loss(scores * math.exp(log_spread) / spread)),
        bounds=_LOG_SPREAD_BOUNDS,
        options={"xatol": 0.01},
    )
    return math.exp(best.x) / spread
