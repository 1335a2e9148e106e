"""A plain LSTM, for comparison."""

from torch import Tensor, nn

from bearing_export.networks.base import Network


class Lstm(Network, name="lstm"):
    def __init__(self, steps: int, inputs: int, width: int = 3, depth: int = 2) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, width, depth, batch_first=True)
        self.head = nn.Linear(width, 1)

    def sequence(self, windows: Tensor) -> Tensor:
        return self.head(self.lstm(windows)[0]).squeeze(-1)
