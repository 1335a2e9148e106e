"""A GRU followed by multi-head self-attention (MSM).

A small version, built from the outline in the paper that compares with it; not its authors' network.
"""

from torch import Tensor, nn

from bearing_export.networks.base import Network
from bearing_export.networks.layers import Attention


class Msm(Network, name="msm"):
    def __init__(self, steps: int, inputs: int, width: int = 16, depth: int = 1) -> None:
        super().__init__()
        self.gru = nn.GRU(inputs, width, depth, batch_first=True)
        self.attention = Attention(width)
        self.head = nn.Linear(width, 1)

    def sequence(self, windows: Tensor) -> Tensor:
        states = self.gru(windows)[0]
        return self.head(states + self.attention(states, states)).squeeze(-1)
