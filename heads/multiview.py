"""The body of SPS-MVG: a photo's views become nodes, which a graph convolution and a channel gate fuse."""

from collections.abc import Callable, Sequence
from functools import partial, reduce

import torch
from torch import Tensor, nn

from photoviews.heads.attention import ChannelAttention
from photoviews.heads.base import Architecture
from photoviews.heads.graph import GraphConvolution, affinity
from photoviews.heads.members import MemberLinear

THRESHOLDS = (0.0, -1.0, -0.25, 0.25, 0.5)  # of eq. 1; training uses the first


class MultiViewGraph(nn.Module):
    """One photo's views to F_G + F_S. With neither branch, the projected views are simply concatenated."""

    threshold: Tensor

    def __init__(
        self, architecture: Architecture, gain: float, members: int = 1, graph_gain: float | None = None
    ) -> None:
        """`gain` is that of the projections at the start, and `graph_gain` that of the convolution."""
        super().__init__()
        widths, channels, threshold = architecture.widths, architecture.channels, architecture.threshold
        self.width = len(widths) * channels
        self.centre = architecture.centre if architecture.graph == "star" else None
        self.projections = nn.ModuleList(MemberLinear(width, channels, members, gain=gain) for width in widths)
        self.convolution = None if architecture.graph == "off" else GraphConvolution(channels, members, graph_gain)
        self.attention = (
            None if architecture.pooling == "none" else ChannelAttention(channels, architecture.pooling, members)
        )
        self._threshold_is_free = threshold is None
        self.register_buffer("threshold", torch.tensor(THRESHOLDS[0] if threshold is None else threshold))

    def choose_threshold(self, validation_loss: Callable[[], float]) -> None:
        if self.convolution and self._threshold_is_free:
            losses = {}
            for threshold in THRESHOLDS:
                self.threshold.fill_(threshold)
                losses[threshold] = validation_loss()
            self.threshold.fill_(min(losses, key=losses.__getitem__))

    def forward(self, views: Sequence[Tensor]) -> Tensor:  # each (photos, its width) -> (members, photos, width)
        nodes = torch.stack([layer.shared(view) for layer, view in zip(self._projections(), views, strict=True)], 2)
        branches = []
        if self.convolution:
            branches.append(self.convolution(nodes, affinity(nodes, self.threshold, self.centre)))
        if self.attention:
            branches.append(self.attention(nodes))
        fused = reduce(torch.add, branches) if branches else nodes  # (members, photos, views, channels)
        return fused.flatten(2)

    def scale_input_gradients(self, lr_scales: Sequence[float]) -> None:
        for projection, lr_scale in zip(self._projections(), lr_scales, strict=True):
            projection.weight.register_hook(partial(torch.mul, other=lr_scale))

    def _projections(self) -> list[MemberLinear]:
        return [layer for layer in self.projections if isinstance(layer, MemberLinear)]
