"""Whether two overlaid frames differ in what they show, or only in how well they show it.

A small network scores each cell from its own measures, its neighbours' and those of the whole frame, so a mismatch
counts for more where all else fits. The frames differ if any cell does: multiple-instance learning, pooled by
log-sum-exp (Pinheiro and Collobert 2015). `photoviews fit culling` trains it.
"""

import torch
from torch import nn

from photoviews.pipelines.culling.regions import MAPS

_WIDTH = 32
_IGNORED = -20.0  # the logit of a cell that is left out


class ContentChange(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.cell = nn.Linear(2 * MAPS, _WIDTH)
        self.context = nn.Linear(_WIDTH, _WIDTH)
        self.mix = nn.Linear(_WIDTH, _WIDTH)
        self.score = nn.Linear(_WIDTH, 1)

    def forward(self, maps: torch.Tensor, ignored: torch.Tensor | None = None) -> torch.Tensor:
        """Logits (pairs,) from `maps` (pairs, MAPS, grid, grid), without the `ignored` cells (pairs, grid, grid)."""
        around = nn.functional.avg_pool2d(maps, 3, stride=1, padding=1, count_include_pad=False)
        cells = self.cell(torch.cat([maps, around], dim=1).flatten(2).mT).relu()  # (pairs, cells, width)
        mixed = (self.mix(cells) + self.context(cells.mean(dim=1, keepdim=True))).relu()
        logits = self.score(mixed).squeeze(-1)  # (pairs, cells)
        if ignored is not None:
            logits = logits.masked_fill(ignored.flatten(1), _IGNORED)
        return logits.logsumexp(dim=1) - torch.tensor(logits.shape[1]).log()
