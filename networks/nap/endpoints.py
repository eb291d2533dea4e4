"""A network that finds the agent and the goal in the frames."""

import torch
from torch import Tensor, nn

from wayfox.envs.frames import CELL_PIXELS
from wayfox.networks.arguments import rebuildable
from wayfox.networks.frames import standardised

_PLACE_GAIN = 10.0
"""The few weights on a cell's place must single out one cell within a short run."""


@rebuildable
class EndpointFinder(nn.Module):
    """Scores each cell as the agent's and as the goal. No weight depends on the grid's size.

    It reads the cell's own two tiles, and not its neighbours, by which it would learn the training
    levels' goals by heart. The cell's place in the picture counts too, for an unmarked goal.

    Args:
        cell_pixels: the side of a cell in the frames.
        channels: C, those of one picture.
        hidden: the size of each cell's two hidden layers.
    """

    def __init__(self, cell_pixels: int = CELL_PIXELS, channels: int = 3, hidden: int = 32) -> None:
        super().__init__()
        self.cell_pixels = cell_pixels
        self.look = nn.Sequential(
            nn.Conv2d(2 * channels, hidden, kernel_size=cell_pixels, stride=cell_pixels),
            nn.ReLU(),
            nn.Conv2d(hidden, hidden, 1),
            nn.ReLU(),
            nn.Conv2d(hidden, 2, 1, bias=False),
        )
        self.place = nn.Parameter(torch.zeros(2, 4))

    def forward(self, frames: Tensor) -> Tensor:
        """`[B, 2C, height, width]` frames in [0, 1] to `[B, 2, H, W]` logits: position, goal."""
        logits: Tensor = self.look(standardised(frames))
        rows, columns = (
            (2 * torch.arange(side, device=frames.device) + 1) / side - 1
            for side in logits.shape[2:]
        )
        rows, gain = rows[:, None], _PLACE_GAIN * self.place[..., None, None]
        place = (gain[:, 0] + gain[:, 1] * rows) * rows
        return logits + place + (gain[:, 2] + gain[:, 3] * columns) * columns


def likeliest_cells(logits: Tensor) -> Tensor:
    """`[..., 2]`: the row and the column at which each `[..., H, W]` map is highest."""
    best, width = logits.flatten(-2).argmax(dim=-1), logits.shape[-1]
    return torch.stack([best // width, best % width], dim=-1)
