"""One gradient step, with clipping and the learning-rate schedule."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw
from torch.optim.sgd import sgd

from photoviews.pipelines.training.settings import Settings

_GRADIENT_NORM = 5.0


class Optimizer:
    """SGD or AdamW through torch's functional forms, whose classes import a compiler that takes over a second."""

    def __init__(self, learning: dict[str, nn.Parameter], settings: Settings) -> None:
        self._settings, self._parameters = settings, list[Tensor](learning.values())
        self._moments = [[torch.zeros_like(value) for value in self._parameters] for _ in range(2)]
        self.tensors = {
            f"optimizer/{order}/{name}": moment
            for order, moments in enumerate(self._moments)
            for name, moment in zip(learning, moments, strict=True)
        }

    def restore(self, tensors: dict[str, Tensor]) -> None:
        for name, moment in self.tensors.items():
            moment.copy_(tensors[name])

    def step(self, loss: Tensor, number: int, share_done: float) -> None:
        settings, parameters = self._settings, self._parameters
        loss.backward()
        nn.utils.clip_grad_norm_(parameters, _GRADIENT_NORM, foreach=True)
        gradients = [torch.zeros_like(value) if value.grad is None else value.grad for value in parameters]
        decay = (1 + math.cos(math.pi * share_done)) / 2 if settings.schedule == "cosine" else 1
        common: dict[str, Any] = {"lr": settings.learning_rate * decay, "weight_decay": settings.weight_decay}
        with torch.no_grad():
            if settings.optimizer == "sgd":
                fixed: dict[str, Any] = {"dampening": 0, "nesterov": False, "maximize": False, "fused": True}
                sgd(parameters, gradients, list(self._moments[0]), momentum=settings.momentum, **common, **fixed)
            else:
                steps = [torch.tensor(number - 1.0, device=value.device) for value in parameters]
                fixed = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False, "fused": True}
                adamw(parameters, gradients, self._moments[0], self._moments[1], [], steps, **common, **fixed)
        for value in parameters:
            value.grad = None
