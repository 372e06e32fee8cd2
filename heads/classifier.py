"""Photozilla's style classifier (Singhal et al., "Photozilla", section 4.1): one linear layer on the views."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot

from photoviews.heads.base import Architecture, ClassHead
from photoviews.heads.calibration import softmax_scale
from photoviews.heads.labels import ClassLabels
from photoviews.heads.ridge import FOLDS, Observations, fit_ridge


class SoftmaxHead(ClassHead):
    """Starts at zero and learns by gradients, as in the paper."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__(architecture)
        self.weight = nn.Parameter(torch.zeros(sum(architecture.widths), architecture.classes))
        self.bias = nn.Parameter(torch.zeros(architecture.classes))

    def embed(self, views: Sequence[Tensor]) -> Tensor:  # each (photos, its width) -> (photos, classes)
        return torch.cat(list(views), 1) @ self.weight + self.bias

    def classify(self, embedded: Tensor) -> Tensor:
        return embedded


class ProbeHead(SoftmaxHead):
    """Starts from ridge regression onto the classes, each weighing the same, scaled into calibrated logits."""

    @torch.no_grad()
    def fit_closed_form(self, views: Sequence[Tensor], labels: ClassLabels, continuing: bool) -> bool:
        values, classes = torch.cat(list(views), 1), self.architecture.classes
        photo_weights = labels.class_weights[labels.classes, None]  # (photos, 1)
        centre = (photo_weights * values).sum(0) / photo_weights.sum()
        targets = one_hot(labels.classes, classes) - 1 / classes
        root = photo_weights.sqrt()
        observed = Observations(root * (values - centre), root * targets, labels.units % FOLDS, len(values) - 1)
        weights, held_out = fit_ridge([observed], self.architecture.widths)
        weights *= softmax_scale(held_out / root, labels.classes)
        self.weight.copy_(weights)
        self.bias.copy_(-centre @ weights)
        return True
