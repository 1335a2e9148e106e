"""A multi-scale attention feature fusion network (MAFFN): filters at several time scales, each
weighted by a gate of its own, then fused.

A small version, built from the outline in the paper that compares with it; not its authors' network.
"""

import torch
from torch import Tensor, nn

from bearing_export.networks.base import Network
from bearing_export.networks.layers import Convolution

KERNEL = 3


class Scale(nn.Module):
    def __init__(self, inputs: int, width: int, dilation: int) -> None:
        super().__init__()
        self.filters = Convolution(inputs, width, KERNEL, dilation=dilation, causal=True)
        self.gate = nn.Sequential(nn.Linear(width, width), nn.Sigmoid())

    def forward(self, windows: Tensor) -> Tensor:
        tokens = self.filters(windows).relu()
        return tokens * self.gate(tokens.mean(dim=1, keepdim=True))


class Maffn(Network, name="maffn"):
    """`depth` is the number of scales."""

    def __init__(self, steps: int, inputs: int, width: int = 8, depth: int = 3) -> None:
        super().__init__()
        self.scales = nn.ModuleList(Scale(inputs, width, KERNEL**level) for level in range(depth))
        self.head = nn.Sequential(nn.Linear(depth * width, width), nn.ReLU(), nn.Linear(width, 1))

    def sequence(self, windows: Tensor) -> Tensor:
        return self.head(torch.cat([scale(windows) for scale in self.scales], dim=-1)).squeeze(-1)
