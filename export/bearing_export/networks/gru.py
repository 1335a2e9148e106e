"""A plain GRU, for comparison."""

from torch import Tensor, nn

from bearing_export.networks.base import Network


class Gru(Network, name="gru"):
    def __init__(self, steps: int, inputs: int, width: int = 16, depth: int = 1) -> None:
        super().__init__()
        self.gru = nn.GRU(inputs, width, depth, batch_first=True)
        self.head = nn.Linear(width, 1)

    def sequence(self, windows: Tensor) -> Tensor:
        return self.head(self.gru(windows)[0]).squeeze(-1)
