"""A cost network, and an action network like it, that assume nothing about how the world moves."""

import torch
from torch import Tensor, nn

from wayfox.envs.frames import CELL_PIXELS
from wayfox.networks.arguments import rebuildable
from wayfox.networks.frames import standardised
from wayfox.networks.policies import action_count
from wayfox.solvers.moves import Moves

_MAX_LOG_COST = 12.0
_MOST_DOUBLINGS = 8


@rebuildable
class ConvCosts(nn.Module):
    """Embeds each cell's two tiles, mixes neighbours by residual convolutions, and gives costs.

    Args:
        horizon: T, the number of steps to give costs for.
        cell_pixels: the side of a cell in the frames.
        hidden: the channels of each cell.
        blocks: the residual blocks. Each sees two cells further; with 0 a cell sees only itself.
        channels: C, those of one picture.
    """

    def __init__(
        self,
        horizon: int,
        cell_pixels: int = CELL_PIXELS,
        hidden: int = 32,
        blocks: int = 2,
        channels: int = 3,
    ) -> None:
        super().__init__()
        if hidden < 1 or blocks < 0:
            raise ValueError("hidden must be positive, and blocks not negative")
        self.cell_pixels = cell_pixels
        self.tiles = nn.Conv2d(2 * channels, hidden, kernel_size=cell_pixels, stride=cell_pixels)
        self.blocks = nn.ModuleList(_block(hidden) for _ in range(blocks))
        self.log_cost = nn.Conv2d(hidden, horizon, kernel_size=1)
        nn.init.constant_(self.log_cost.bias, -2.0)  # type: ignore[arg-type]

    def forward(self, frames: Tensor) -> Tensor:
        """`[B, 2C, height, width]` frames in [0, 1] to `[B, T, H, W]` costs."""
        features = self.tiles(standardised(frames)).relu()
        for block in self.blocks:
            features = features + block(features)
        costs: Tensor = self.log_cost(features).float().clamp(max=_MAX_LOG_COST).exp()
        return costs


@rebuildable
class ConvActions(nn.Module):
    """The baseline beside `ConvCosts`: it scores the actions from the features of the agent's cell.

    Each cell is told the way to the goal, and each block sees twice as far as the one before.

    Args:
        moves: 4, 8 or offsets. Waiting is one more action.
        blocks: the residual blocks. With 3, the agent's cell sees 14 cells each way.
        cell_pixels: as for `ConvCosts`, as are `hidden` and `channels`.
    """

    def __init__(
        self,
        moves: Moves = 4,
        cell_pixels: int = CELL_PIXELS,
        hidden: int = 32,
        blocks: int = 3,
        channels: int = 3,
    ) -> None:
        super().__init__()
        if hidden < 1 or not 0 <= blocks <= _MOST_DOUBLINGS:
            raise ValueError(f"hidden must be positive, and blocks from 0 to {_MOST_DOUBLINGS}")
        self.cell_pixels = cell_pixels
        self.tiles = nn.Conv2d(2 * channels, hidden, kernel_size=cell_pixels, stride=cell_pixels)
        self.way = nn.Conv2d(3, hidden, kernel_size=1, bias=False)
        self.blocks = nn.ModuleList(_block(hidden, dilation=2**i) for i in range(blocks))
        self.head = nn.Sequential(
            nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, action_count(moves))
        )

    def forward(self, frames: Tensor, position: Tensor, goal: Tensor) -> Tensor:
        """`[B, 2C, height, width]` frames in [0, 1] and `[B, 2]` cells to `[B, moves + 1]`."""
        features = self.tiles(standardised(frames))
        rows, columns = (torch.arange(side, device=goal.device) for side in features.shape[2:])
        down, across = torch.broadcast_tensors(
            goal[:, 0, None, None] - rows[:, None], goal[:, 1, None, None] - columns
        )
        way = torch.stack([down.sign(), across.sign(), ((down == 0) & (across == 0)).long()], dim=1)
        features = (features + self.way(way.to(frames))).relu()
        for block in self.blocks:
            features = features + block(features)
        samples = torch.arange(frames.shape[0], device=goal.device)
        logits: Tensor = self.head(features[samples, :, position[:, 0], position[:, 1]])
        return logits


def _block(hidden: int, dilation: int = 1) -> nn.Module:
    last = nn.Conv2d(hidden, hidden, 3, 1, dilation, dilation, bias=False)
    nn.init.zeros_(last.weight)  # Neighbours come to matter only where the cell alone will not do.
    return nn.Sequential(nn.Conv2d(hidden, hidden, 3, 1, dilation, dilation), nn.ReLU(), last)
