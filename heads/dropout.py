"""Dropout with random numbers of its own, so that heads can train side by side and still repeat by seed."""

import numpy as np
import torch
from torch import Tensor, nn


class Dropout(nn.Module):
    def __init__(self, share: float) -> None:
        super().__init__()
        self.share = share
        self.reseed(0)

    def reseed(self, seed: int) -> None:
        self._generator = np.random.default_rng(seed)

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.share):
            return values
        kept = self._generator.random(values.shape, np.float32) >= self.share
        return values * torch.from_numpy(kept * np.float32(1 / (1 - self.share))).to(values)
