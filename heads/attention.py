"""The channel attention of SPS-MVG, eq. 4 and 5."""

from torch import Tensor, nn

from photoviews.heads.members import MemberLinear

_SQUEEZE = 4


class ChannelAttention(nn.Module):
    def __init__(self, channels: int, pooling: str, members: int = 1) -> None:
        """`pooling` is max, avg or max+avg, and runs over the views."""
        super().__init__()
        self.pooling = pooling.split("+")
        self.squeeze = MemberLinear(channels, max(1, channels // _SQUEEZE), members, bias=False)
        self.excite = MemberLinear(max(1, channels // _SQUEEZE), channels, members, bias=False)

    def forward(self, nodes: Tensor) -> Tensor:  # (members, photos, views, channels) in and out
        pooled = sum(nodes.amax(-2) if kind == "max" else nodes.mean(-2) for kind in self.pooling)
        gate = self.excite(self.squeeze(pooled).relu()).sigmoid()  # (members, photos, channels)
        return gate[..., None, :] * nodes
