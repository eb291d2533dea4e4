"""The solver's problem for a policy, and the parts that it is built from.

A `goal` is `[B, 2]` cells, or a `[B, H, W]` mask of cells that would each do.
"""

from dataclasses import dataclass, fields, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from wayfox.solvers import Plan, cost_to_go, shortest_path
from wayfox.solvers.moves import Offsets, offsets_of

_COLUMN_WEIGHT = 1.1
"""The expert breaks ties by a distance in which columns weigh this much, and so does the prior."""


@dataclass(frozen=True)
class Routing:
    """All that `shortest_path` and the losses need besides the start, under their own names."""

    costs: Tensor
    goal: Tensor | None = None
    terminal: Tensor | None = None
    move_costs: Tensor | None = None
    moves: int | Offsets = 4
    cut_corners: bool = True
    backend: str = "auto"

    @property
    def keywords(self) -> dict[str, Any]:
        """All but `costs`, unless they have their defaults. A user's loss may take no others."""
        given = ((each, getattr(self, each.name)) for each in fields(self)[1:])
        return {f.name: v for f, v in given if isinstance(v, Tensor) or v != f.default}

    def solve(self, start: Tensor, strict: bool = True) -> Plan:
        """The cheapest paths from the `[B, 2]` cells."""
        return shortest_path(self.costs, start, **self.keywords, strict=strict)

    def with_sink(self, is_goal: Tensor, may_leave: bool = False) -> "Routing":
        """Let the `[B, H, W]` goal end the episode, so that nothing after the arrival counts.

        The goal's costs go onto the moves that enter it, and no move leaves it unless `may_leave`.
        """
        is_goal, (height, width) = is_goal[:, None], is_goal.shape[1:]
        offsets, later = offsets_of(self.moves), self.costs[:, 1:]
        reach = max(abs(part) for offset in offsets for part in offset)
        arrivals = functional.pad(torch.where(is_goal, later, 0), [reach] * 4)
        entering = [
            arrivals[..., reach + down :, reach + right :][..., :height, :width]
            for down, right in offsets
        ]
        leaving = 0.0 if may_leave else torch.inf
        move_costs = torch.where(is_goal[:, None], leaving, torch.stack(entering, dim=2))
        if self.move_costs is not None:
            move_costs = move_costs + self.move_costs
        costs = torch.cat([self.costs[:, :1], torch.where(is_goal, 0, later)], dim=1)
        return replace(self, costs=costs, move_costs=move_costs)


def goal_mask(goal: Tensor, height: int, width: int) -> Tensor:
    """`[B, H, W]`."""
    if goal.dtype == torch.bool:
        return goal
    down, across = _way_to(goal, height, width)
    return (down == 0) & (across == 0)


def distance_to(
    goal: Tensor, height: int, width: int, moves: int | Offsets, obstacles: Tensor | None = None
) -> Tensor:
    """`[B, H, W]`: about how many moves each cell is from the goal, or inf if none lead there.

    `obstacles` is `[B, H, W]`, the further moves that entering each cell counts as.
    """
    if goal.dtype != torch.bool and isinstance(moves, int) and obstacles is None:
        down, across = _way_to(goal, height, width)
        if moves == 4:
            return down + _COLUMN_WEIGHT * across
        return torch.maximum(down, across) + (_COLUMN_WEIGHT - 1) * torch.minimum(down, across)
    steps = torch.ones(goal.shape[0], height, width, device=goal.device)
    # The second half of the 4 moves changes the column, and that of the 8 is diagonal.
    halves = (0.0, _COLUMN_WEIGHT - 1) if isinstance(moves, int) else ()
    ties = [each for each in halves for _ in range(len(offsets_of(moves)) // 2)]
    return paid_to(goal, steps, moves, obstacles, ties or None)


def paid_to(
    goal: Tensor,
    costs: Tensor,
    moves: int | Offsets,
    obstacles: Tensor | None,
    move_costs: list[float] | None = None,
) -> Tensor:
    """`cost_to_go` over `[B, H, W]` costs plus `obstacles`, whose corners no path may cut."""
    return cost_to_go(
        costs if obstacles is None else costs + obstacles,
        goal,
        moves=moves,
        move_costs=move_costs,
        cut_corners=obstacles is None,
        backend="torch" if torch.compiler.is_exporting() else "auto",
    )


def finite(distance: Tensor) -> Tensor:
    """`[B, H, W]`, where a cell with no path is now 1 further than any cell with one."""
    has_path = distance < torch.inf
    return distance.where(has_path, distance.where(has_path, 0).amax((1, 2), keepdim=True) + 1)


def _way_to(goal: Tensor, height: int, width: int) -> tuple[Tensor, Tensor]:
    down = torch.arange(height, device=goal.device)[:, None] - goal[:, 0, None, None]
    return down.abs(), (torch.arange(width, device=goal.device) - goal[:, 1, None, None]).abs()
