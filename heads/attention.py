"""The channel attention of SPS-MVG, eq. 4 and 5."""

from torch import Tensor, nn

_SQUEEZE = 4


class ChannelAttention(nn.Module):
    def __init__(self, channels: int, pooling: str) -> None:
        """`pooling` is max, avg or max+avg, and runs over the views."""
        super().__init__()
        self.pooling = pooling.split("+")
        self.squeeze = nn.Linear(channels, max(1, channels // _SQUEEZE), bias=False)
        self.excite = nn.Linear(max(1, channels // _SQUEEZE), channels, bias=False)

    def forward(self, nodes: Tensor) -> Tensor:  # (photos, views, channels) in and out
        pooled = sum(nodes.amax(1) if kind == "max" else nodes.mean(1) for kind in self.pooling)  # (photos, channels)
        return self.excite(self.squeeze(pooled).relu()).sigmoid()[:, None] * nodes
