"""A small cost network that gives a cost to what it sees, and carries it forward in time."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from wayfox.envs.frames import CELL_PIXELS
from wayfox.networks.arguments import rebuildable
from wayfox.networks.policies import action_count
from wayfox.solvers.moves import Moves

_STRIPS = 4
"""A cell is cut into this many horizontal strips, the unit of place and of speed."""

_STRIP_PIXELS = CELL_PIXELS // _STRIPS
_MAX_LOG_COST = 12.0


@rebuildable
class Advection(nn.Module):
    """Costs for a world in which each column slides at a steady speed, wrapping at the edge.

    One small MLP gives a cost to each strip of the current picture; that is all that is learned. A
    column's speed is the shift that best matches its high-cost strips to the previous picture. A
    cell's cost at step t is that of the strips that will have slid into it by then. No weight
    depends on the grid or the horizon.

    Args:
        horizon: T, the number of steps to give costs for.
        hidden: the MLP's width.
        max_speed: the fastest motion to look for, up or down, in cells per step.
        contrast: the power to which costs are raised in eval mode. Demonstrations teach only that
            an obstacle costs more than the longest detour among them. A power above 1 makes a wall
            of whatever costs more than a step, so that longer detours are taken too.
        channels: C, the channels of one picture.
    """

    cell_pixels = CELL_PIXELS

    def __init__(
        self,
        horizon: int,
        hidden: int = 16,
        max_speed: int = 1,
        contrast: float = 4.0,
        channels: int = 3,
    ) -> None:
        super().__init__()
        if hidden < 1 or max_speed < 0 or contrast <= 0:
            raise ValueError("hidden and contrast must be positive, and max_speed not negative")
        self.horizon, self.contrast = horizon, contrast
        self.shifts = sorted(range(-_STRIPS * max_speed, _STRIPS * max_speed + 1), key=abs)
        strip = (_STRIP_PIXELS, CELL_PIXELS)
        self.features = nn.Conv2d(channels, hidden, kernel_size=strip, stride=strip)
        self.log_price = nn.Linear(hidden, 1)
        nn.init.constant_(self.log_price.bias, -2.0)  # Start cheap beside the cost of a step.

    def forward(self, frames: Tensor) -> Tensor:
        """`[B, 2C, 8H, 8W]` frames in [0, 1] to `[B, T, H, W]` costs."""
        standardised = (frames[:, frames.shape[1] // 2 :] - 0.4).mul_(4)
        features = self.features(standardised).relu().permute(0, 3, 2, 1)
        log_cost = self.log_price(features).squeeze(-1).float()
        if not self.training:
            log_cost = self.contrast * log_cost
        with torch.autocast(frames.device.type, enabled=False):
            shift = _best_shifts(frames, log_cost.detach().softmax(-1), self.shifts)
        return _advect(log_cost.clamp(max=_MAX_LOG_COST).exp(), self.shifts, shift, self.horizon)


@rebuildable
class AdvectionActions(nn.Module):
    """The control for the planner: an MLP reads the costs near the fox, and the way to the goal.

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


def _best_shifts(frames: Tensor, weight: Tensor, shifts: list[int]) -> Tensor:
    """`[B, W]`: the index of the first shift with the least weighted mismatch between pictures.

    Args:
        frames: `[B, 2C, 8H, 8W]`. Each row of pixels in a column is compared by its total colour.
        weight: `[B, W, 4H]`. It lets a box decide its column's speed, and not the fox beside it.
    """
    rows = frames.unflatten(3, (-1, CELL_PIXELS)) @ frames.new_ones(CELL_PIXELS)
    # With the rows first, a shifted picture is one block of memory.
    previous, current = (each.contiguous() for each in rows.permute(2, 1, 0, 3).chunk(2, dim=1))
    row_weight = weight.permute(2, 0, 1).repeat_interleave(_STRIP_PIXELS, dim=0)
    twice, height = torch.cat([previous, previous]), previous.shape[0]
    shifted = (twice.narrow(0, -shift * _STRIP_PIXELS % height, height) for shift in shifts)
    mismatch = [((current - each).abs_().sum(1) * row_weight).sum(0) for each in shifted]
    return torch.stack(mismatch, -1).argmin(-1)


def _advect(cost: Tensor, shifts: list[int], which: Tensor, horizon: int) -> Tensor:
    """`[B, W, 4H]` costs of strips to `[B, T, H, W]` costs of cells.

    Each column moves by one of `shifts` strips a step, and the `[B, W]` indices `which` say which.
    """
    strips = cost.shape[-1]
    from_here_down = torch.stack([cost.roll(-i, -1) for i in range(_STRIPS)]).sum(0)
    tops = torch.arange(0, strips, _STRIPS, device=cost.device)
    steps = torch.arange(horizon, device=cost.device)[:, None]
    # A table for each speed is far smaller than one for each column.
    speeds = torch.tensor(shifts).to(cost.device)
    source = ((tops - speeds[:, None, None] * steps) % strips)[which]
    return from_here_down.gather(-1, source.flatten(2)).view_as(source).permute(0, 2, 3, 1)
