"""A cost network that assumes nothing about how the world moves."""

import torch
from torch import Tensor, nn

from wayfox.networks.arguments import rebuildable
from wayfox.networks.frames import CELL_PIXELS

_MAX_LOG_COST = 12.0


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
        self.tiles = nn.Conv2d(2 * channels, hidden, kernel_size=cell_pixels, stride=cell_pixels)
        self.blocks = nn.ModuleList(_block(hidden) for _ in range(blocks))
        self.log_cost = nn.Conv2d(hidden, horizon, kernel_size=1)
        nn.init.constant_(self.log_cost.bias, -2.0)  # type: ignore[arg-type]

    def forward(self, frames: Tensor) -> Tensor:
        """`[B, 2C, height, width]` frames in [0, 1] to `[B, T, H, W]` costs."""
        standardised = (frames - 0.4).mul_(4).contiguous(memory_format=torch.channels_last)
        features = self.tiles(standardised).relu()
        for block in self.blocks:
            features = features + block(features)
        costs: Tensor = self.log_cost(features).float().clamp(max=_MAX_LOG_COST).exp()
        return costs


def _block(hidden: int) -> nn.Module:
    last = nn.Conv2d(hidden, hidden, 3, padding=1, bias=False)
    nn.init.zeros_(last.weight)  # Neighbours come to matter only where the cell alone will not do.
    return nn.Sequential(nn.Conv2d(hidden, hidden, 3, padding=1), nn.ReLU(), last)
