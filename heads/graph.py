"""The multi-view graph of SPS-MVG (Huang et al., "Series Photo Selection via Multi-view Graph Learning"), eq. 1-3."""

import torch
from torch import Tensor, nn

from photoviews.heads.members import MemberLinear


def affinity(nodes: Tensor, threshold: float | Tensor, centre: int | None = None) -> Tensor:
    """Eq. 1. (..., views, channels) -> (..., views, views), symmetric.

    Edges whose cosine is under `threshold` are cut. With a `centre`, only that view's edges are kept.
    """
    products = nodes @ nodes.mT  # dividing these few is cheaper than normalising the nodes
    inverse_norms = products.diagonal(dim1=-2, dim2=-1).clamp(min=1e-12).rsqrt()
    cosine = products * inverse_norms[..., :, None] * inverse_norms[..., None, :]
    kept = cosine >= threshold
    if centre is not None:
        is_centre = torch.arange(nodes.shape[-2], device=nodes.device) == centre
        kept = kept & (is_centre[:, None] | is_centre)
    kept = kept | torch.eye(nodes.shape[-2], dtype=torch.bool, device=nodes.device)
    weights = torch.where(kept, cosine.exp(), 0)
    rows = weights / weights.sum(-1, keepdim=True)
    return (rows + rows.mT) / 2


def normalise(adjacency: Tensor) -> Tensor:  # (..., views, views)
    """D^-1/2 (A + I) D^-1/2."""
    looped = adjacency + torch.eye(adjacency.shape[-1], device=adjacency.device)
    root = looped.sum(-1).rsqrt()
    return root[..., :, None] * looped * root[..., None, :]


class GraphConvolution(nn.Module):
    """Eq. 2 and 3: two layers over one adjacency."""

    def __init__(self, channels: int, members: int = 1, gain: float | None = None) -> None:
        """`gain` is that of the second layer at the start."""
        super().__init__()
        self.first = MemberLinear(channels, channels, members, bias=False)
        self.second = MemberLinear(channels, channels, members, bias=False, gain=gain)

    def forward(self, nodes: Tensor, adjacency: Tensor) -> Tensor:  # (members, photos, views, channels) in and out
        mixing = normalise(adjacency)
        hidden = self.first(mixing @ nodes).relu()
        return self.second(mixing @ hidden).relu()
