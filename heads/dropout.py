"""Dropout whose mask costs a quarter of torch's, which on a CPU is a fifth of a small head's training."""

import torch
from torch import Tensor, nn

_LEVELS = 2**16


class Dropout(nn.Dropout):
    """Each random word of 64 bits decides four values, where `bernoulli_` draws one for each."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.training or not self.p:
            return input
        words = torch.empty(-(-input.numel() // 4), dtype=torch.int64, device=input.device).random_(-(2**63), None)
        draws = words.view(torch.int16)[: input.numel()].view(input.shape)
        kept = draws >= round(self.p * _LEVELS) - _LEVELS // 2
        return input * kept.to(input.dtype).div_(1 - self.p)
