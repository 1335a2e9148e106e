"""A temporal convolutional network: residual causal convolutions whose dilation doubles."""

from torch import Tensor, nn

from bearing_export.networks.base import Network
from bearing_export.networks.layers import Convolution

KERNEL = 3


class Tcn(Network, name="tcn"):
    def __init__(self, steps: int, inputs: int, width: int = 16, depth: int = 4) -> None:
        super().__init__()
        self.embed = nn.Linear(inputs, width)
        self.levels = nn.ModuleList(
            Convolution(width, width, KERNEL, dilation=2**level, causal=True) for level in range(depth)
        )
        self.head = nn.Linear(width, 1)

    def sequence(self, windows: Tensor) -> Tensor:
        tokens = self.embed(windows)
        for level in self.levels:
            tokens = tokens + level(tokens).relu()
        return self.head(tokens).squeeze(-1)
