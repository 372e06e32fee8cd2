"""An ensemble's layers side by side, so that all its members train in the steps of one."""

import torch
from torch import Tensor, nn


class MemberLinear(nn.Linear):
    """A linear layer for each member. With one member, its weights are those of `nn.Linear`."""

    def __init__(self, before: int, after: int, members: int = 1, bias: bool = True, gain: float | None = None) -> None:
        """With a `gain`, the layer starts by multiplying the spread of its input by that."""
        super().__init__(before, members * after, bias)
        self.members = members
        if gain is not None:
            nn.init.normal_(self.weight, std=gain / before**0.5)

    def forward(self, input: Tensor) -> Tensor:  # (members, ..., before) -> (members, ..., after)
        if self.members == 1:
            return super().forward(input)
        weight = self.weight.view(self.members, -1, self.in_features).mT  # (members, before, after)
        rows = input.flatten(1, -2)
        output = (
            rows @ weight if self.bias is None else torch.baddbmm(self.bias.view(self.members, 1, -1), rows, weight)
        )
        return output.view(*input.shape[:-1], -1)

    def shared(self, input: Tensor) -> Tensor:  # (photos, before) -> (members, photos, after)
        """On one input for all the members."""
        return super().forward(input).view(len(input), self.members, -1).transpose(0, 1)
