"""The control for the planner: the advection network with an action head in the solver's place."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from wayfox.networks.arguments import rebuildable
from wayfox.networks.nap.advection import Advection
from wayfox.networks.policies import action_count
from wayfox.solvers.moves import Moves


@rebuildable
class AdvectionActions(nn.Module):
    """An MLP reads the advection network's costs around the fox, and the way to the goal.

    Args:
        horizon: the steps of costs that the head reads.
        radius: how many cells it reads on each side of the fox.
        hidden: the width of its two hidden layers.
        moves: 4, 8 or offsets. Waiting is one more action.
        channels: C, the channels of one picture.
    """

    def __init__(
        self,
        horizon: int = 8,
        radius: int = 2,
        hidden: int = 256,
        moves: Moves = 4,
        channels: int = 3,
    ) -> None:
        super().__init__()
        if min(horizon, radius, hidden) < 1:
            raise ValueError("horizon, radius and hidden must be positive")
        self.radius = radius
        # The head learns on the costs as they are, so they must not change in eval mode.
        self.costs = Advection(horizon, contrast=1.0, channels=channels)
        self.head = nn.Sequential(
            nn.Linear((horizon + 1) * (2 * radius + 1) ** 2 + 4, hidden),
            nn.ReLU(),
            nn.Linear(hidden, hidden),
            nn.ReLU(),
            nn.Linear(hidden, action_count(moves)),
        )

    def forward(self, frames: Tensor, position: Tensor, goal: Tensor) -> Tensor:
        """`[B, 2C, 8H, 8W]` frames and `[B, 2]` cells to `[B, moves + 1]` logits."""
        costs = self.costs(frames)
        costs = costs / (1 + costs)  # From 0 to 1, which the head fits far sooner.
        on_grid = torch.ones_like(costs[:, :1])
        padded = functional.pad(torch.cat([costs, on_grid], dim=1), [self.radius] * 4)
        side = 2 * self.radius + 1
        windows = padded.unfold(2, side, 1).unfold(3, side, 1)
        samples = torch.arange(costs.shape[0], device=costs.device)
        near = windows[samples, :, position[:, 0], position[:, 1]].flatten(1)
        way = (goal - position).to(near)
        logits: Tensor = self.head(torch.cat([near, way.sign(), way / 4], dim=1))
        return logits
