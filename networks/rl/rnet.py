"""Reachability networks. Each embeds states one by one, then compares two embeddings."""

from collections.abc import Sequence
from typing import Any

import torch
from gymnasium import Space
from torch import Tensor, nn

from wayfox.envs.frames import CELL_PIXELS
from wayfox.networks.arguments import rebuildable
from wayfox.networks.rl.encoder import Convolutions, Encoder, feature_count


class SiameseRNet(nn.Module):
    """For any observation space: an MLP on `[a, b, |a - b|]`. The arguments are `Encoder`'s."""

    def __init__(self, space: Space[Any], convolutions: Convolutions, uint8_only: bool) -> None:
        super().__init__()
        hidden, self.encoder = 64, Encoder(space, 256, convolutions, uint8_only, standardise=False)
        self.embedding = nn.Sequential(
            nn.Linear(feature_count(self.encoder, space), hidden),
            nn.ReLU(),
            nn.Linear(hidden, hidden),
        )
        self.head = nn.Sequential(nn.Linear(3 * hidden, hidden), nn.ReLU(), nn.Linear(hidden, 1))

    def embed(self, parts: Sequence[Tensor]) -> Tensor:
        """A `[B, ...]` tensor for each of the space's arrays to `[B, 64]`."""
        embedded: Tensor = self.embedding(self.encoder(parts))
        return embedded

    def compare(self, first: Tensor, second: Tensor) -> Tensor:
        """`[B]` logits that the second state can be reached from the first."""
        logits: Tensor = self.head(torch.cat([first, second, (first - second).abs()], dim=1))
        return logits[:, 0]


@rebuildable
class TileRNet(nn.Module):
    """For pictures of a grid of any size: convolutions over two maps of tiles, then pooling.

    Args:
        hidden: the channels of each map and convolution.
    """

    def __init__(self, hidden: int = 32) -> None:
        super().__init__()
        if hidden < 1:
            raise ValueError("hidden must be positive")
        self.tiles = nn.Conv2d(3, hidden, kernel_size=CELL_PIXELS, stride=CELL_PIXELS)
        self.body = nn.Sequential()
        for channels in (2 * hidden, hidden, hidden):
            self.body += nn.Sequential(nn.Conv2d(channels, hidden, 3, padding=1), nn.ReLU())
        self.head = nn.Sequential(nn.Linear(2 * hidden, hidden), nn.ReLU(), nn.Linear(hidden, 1))

    def embed(self, pictures: Tensor) -> Tensor:
        """`[B, 3, 8H, 8W]` pictures in [0, 1] to `[B, hidden, H, W]`."""
        maps: Tensor = self.tiles((pictures - 0.4) * 4).relu()
        return maps

    def compare(self, first: Tensor, second: Tensor) -> Tensor:
        """`[B]` logits that the second state can be reached from the first."""
        features = self.body(torch.cat([first, second], dim=1))
        logits: Tensor = self.head(torch.cat([features.amax((2, 3)), features.mean((2, 3))], dim=1))
        return logits[:, 0]
