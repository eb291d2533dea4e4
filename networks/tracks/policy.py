"""A planning policy for tracks, and routes in pixels."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from wayfox.envs.frames import CELL_PIXELS
from wayfox.networks.arguments import rebuildable
from wayfox.networks.nap.planning import PlanningPolicy
from wayfox.networks.nap.routing import Routing
from wayfox.networks.tracks.prior import Habits
from wayfox.solvers import cost_to_go

_SMOOTHED_CELLS = 5
_PASSING = 5.0
"""A person changes their cell by about a fifth of the range, which then weighs 1."""


@rebuildable
class RoutePolicy(PlanningPolicy):
    """A move costs its length, times 1 plus the network's cost, times the factor of `habits`.

    With a time axis, that is so for the costs that last, and the network's are also paid in time.

    Args:
        network: as for `PlanningPolicy`, as are all the others but `habits`. There are 8 moves.
        habits: holds the earlier tracks.

    Attributes:
        is_straight: whether `route` gives the straight line. A `RouteModule`'s validation sets it.
    """

    def __init__(
        self,
        network: nn.Module,
        habits: Habits,
        horizon: int | None,
        frames: int = 2,
        cell_pixels: int = CELL_PIXELS,
        backend: str = "auto",
    ) -> None:
        super().__init__(network, horizon, True, 0.5, frames, 8, cell_pixels, backend)
        self.habits, self.is_straight = habits, False

    def route(self, frames: Tensor, position: Tensor, goal: Tensor) -> Tensor:
        """`[B, L, 2]` cells: those of the cheapest route, or only the ends of a straight one."""
        if self.is_straight:
            return torch.stack([position, goal], dim=1)
        return super().route(frames, position, goal)

    def costs(self, frames: Tensor) -> Tensor:
        """`[B, T, H, W]`. In a video, what passes by can only add to the empty scene's costs.

        A painted-out demonstrator leaves a shadow, which the network would learn to follow.
        """
        if self.horizon is None:
            return super().costs(frames)
        current = frames[:, frames.shape[1] // 2 :]
        empty = self.habits.empty(current)
        change = (self.scaled(current) - self.scaled(empty)).abs().mean(dim=1, keepdim=True)
        own = functional.avg_pool2d(change, self.cell_pixels)
        nearby = own + functional.avg_pool2d(own, 3, stride=1, padding=1)
        passing = _PASSING * nearby * super().costs(frames).clamp(min=0)
        return super().costs(empty.repeat(1, 2, 1, 1)) + passing

    def route_costs(self, frames: Tensor, costs: Tensor, position: Tensor, goal: Tensor) -> Tensor:
        """`[B, 8, H, W]`, given the network's `[B, T, H, W]` costs."""
        if goal.dtype == torch.bool:  # The nearest of its cells says which tracks are alike.
            cells = zip((each.nonzero() for each in goal), position, strict=True)
            goal = torch.stack([own[(own - at).square().sum(1).argmin()] for own, at in cells])
        current = frames[:, frames.shape[1] // 2 :]
        factors: Tensor = self.habits(current, position, goal, costs.shape[2:])
        return super().route_costs(frames, costs, position, goal) * factors

    def problem(self, frames: Tensor, position: Tensor, goal: Tensor, *constraints: Any) -> Routing:
        """That of a `PlanningPolicy`, with the costs of the moves."""
        costs = self.costs(frames)
        moving = self.route_costs(frames, costs, position, goal)
        routing = self.routing(costs, goal, *constraints)
        if self.horizon is None:
            walls = routing.costs.where(routing.costs.isinf(), 0)
            return replace(routing, costs=walls, move_costs=moving)
        moving = moving.detach()  # When a person gets there says nothing of the way that they take.
        terminal = cost_to_go(None, goal, moves=8, move_costs=moving) + routing.terminal  # type: ignore[operator]
        if routing.move_costs is not None:
            moving = moving[:, None] + routing.move_costs
        return replace(routing, terminal=terminal, move_costs=moving)

    def _save_to_state_dict(self, state: dict[str, Any], prefix: str, *further: Any) -> None:
        super()._save_to_state_dict(state, prefix, *further)
        state[prefix + "is_straight"] = torch.tensor(self.is_straight)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *further: Any) -> None:
        self.is_straight = bool(state.pop(prefix + "is_straight", False))
        super()._load_from_state_dict(state, prefix, *further)


def route_in_pixels(
    policy: PlanningPolicy, frames: Tensor, ends: NDArray[Any], size: tuple[int, ...]
) -> NDArray[np.float64]:
    """The policy's `[L, 2]` route as x and y, with the grid's corners smoothed out.

    Args:
        policy: plans it.
        frames: `[2C, height, width]`, as the policy takes them.
        ends: `[2, 2]`, the x and y of the start and of the goal.
        size: the height and width of the picture whose pixels these are.
    """
    cell = np.divide(size[:2], np.floor_divide(frames.shape[1:], policy.cell_pixels))
    start, goal = torch.tensor(ends[:, ::-1] / cell).long().to(frames.device)[:, None]
    cells = policy.route(frames[None], start, goal)[0]
    if not cells[-1].equal(goal[0]):
        return np.array(ends[[0, 0]], np.float64)
    between = (cells[1:-1].cpu().numpy() + 0.5) * cell
    points = np.concatenate([ends[:1], between[:, ::-1], ends[1:]])
    reach = np.minimum(np.arange(len(points)), _SMOOTHED_CELLS // 2)
    reach = np.minimum(reach, reach[::-1])
    return np.array([points[i - r : i + r + 1].mean(axis=0) for i, r in enumerate(reach)])
