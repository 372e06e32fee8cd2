"""Style runs: a classifier over fixed classes."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from photoviews.featurestore.views.base import View
from photoviews.heads.classifier import StyleHead
from photoviews.heads.ridge import Observations, calibration_scale, fit_ridge
from photoviews.pipelines.tasks.classes import ClassTask
from photoviews.pipelines.training.inputs import Inputs
from photoviews.pipelines.training.settings import Settings


class StyleTask(ClassTask):
    @staticmethod
    def build(settings: Settings, views: Sequence[View], widths: Sequence[int], classes: Sequence[str]) -> StyleHead:
        return StyleHead(widths, len(classes))

    @torch.no_grad()
    def warm_start(self, head: StyleHead, inputs: Inputs, *splits: str, continuing: bool = False) -> bool:
        """Ridge regression onto the classes, each weighing the same, scaled into calibrated logits."""
        if self.settings.head == "softmax":
            return False
        rows, folds = self.closed_form_rows(*splits)
        values, labels = torch.cat(inputs(rows), 1).cpu(), torch.from_numpy(self.labels[rows])
        weight = self.class_weights(rows)[labels, None]
        centre, targets = (
            (weight * values).sum(0) / weight.sum(),
            one_hot(labels, len(self.classes)) - 1 / len(self.classes),
        )
        observed = Observations(weight.sqrt() * (values - centre), weight.sqrt() * targets, folds, len(rows) - 1)
        weights, held_out = fit_ridge([observed], inputs.widths)
        weights *= calibration_scale(held_out / weight.sqrt(), labels)
        head.weight.copy_(weights)
        head.bias.copy_(-centre @ weights)
        return True

    def batches(self, generator: np.random.Generator) -> list[np.ndarray]:
        return self.in_batches(generator.permutation(self.dataset.rows("train")))

    def loss(self, head: StyleHead, inputs: Inputs, batch: np.ndarray) -> Tensor:
        logits = head.embed(inputs(batch))
        return cross_entropy(logits, torch.from_numpy(self.labels[batch]).to(inputs.device), self._weights.to(logits))

    @cached_property
    def _weights(self) -> Tensor:
        return self.class_weights(self.dataset.rows("train"))
