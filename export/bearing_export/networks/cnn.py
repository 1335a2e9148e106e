"""A plain stack of convolutions, for comparison."""

from torch import Tensor, nn

from bearing_export.networks.base import Network
from bearing_export.networks.layers import Convolution

KERNEL = 5


class Cnn(Network, name="cnn"):
    def __init__(self, steps: int, inputs: int, width: int = 16, depth: int = 2) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for level in range(depth):
            self.layers.extend([Convolution(width if level else inputs, width, KERNEL), nn.ReLU()])
        self.layers.append(nn.Linear(width, 1))

    def sequence(self, windows: Tensor) -> Tensor:
        return self.layers(windows).squeeze(-1)
