"""Photozilla's style classifier (Singhal et al., "Photozilla", section 4.1): one linear layer on the views."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class StyleHead(nn.Module):
    def __init__(self, widths: Sequence[int], classes: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(sum(widths), classes))
        self.bias = nn.Parameter(torch.zeros(classes))

    def embed(self, views: Sequence[Tensor]) -> Tensor:  # each (photos, its width) -> (photos, classes)
        return torch.cat(list(views), 1) @ self.weight + self.bias

    def classify(self, embedded: Tensor) -> Tensor:  # (photos, classes) logits
        return embedded
