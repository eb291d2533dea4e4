"""Policies: a batch of observations in, a batch of actions out.

Throughout, `frames` is uint8 `[B, 2C, height, width]`, the previous and the current picture, and
`position` and `goal` are `[B, 2]` cells. A policy with `endpoints` finds those that are left out.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from wayfox.networks.arguments import rebuildable
from wayfox.networks.distances import distance_to as distance_to
from wayfox.networks.endpoints import likeliest_cells
from wayfox.networks.frames import CELL_PIXELS, as_input
from wayfox.solvers import Plan, avoid_others, shortest_path
from wayfox.solvers.dispatch import runs_triton
from wayfox.solvers.moves import EIGHT, Moves, Offsets, checked_moves, moves_taken, offsets_of
from wayfox.solvers.problem import check_backend

_PRIOR_PER_CELL = 0.02


def first_action(cells: Tensor, moves: int | Offsets = 8) -> Tensor:
    """`[B]`: the action that makes the first move of each of the `[B, T, 2]` paths.

    Action 0 waits, and action i makes the i-th of `moves`. The 4 moves are the first of the 8.
    A step that is none of these gives -1.
    """
    first = torch.cat([cells[:, :1], cells[:, :2][:, -1:]], dim=1)
    return moves_taken(first, ((0, 0), *(EIGHT if isinstance(moves, int) else moves)))[:, 0]


def action_count(moves: Moves) -> int:
    """One action for each move, and one for waiting."""
    return len(offsets_of(checked_moves(moves))) + 1


class _Locating(nn.Module):
    """What both kinds of policy share: they can find the agent and the goal in the frames."""

    frames: int
    endpoints: nn.Module | None

    def endpoint_logits(self, frames: Tensor) -> Tensor:
        """`[B, 2, H, W]`: each cell's score as the position, and as the goal."""
        if self.endpoints is None:
            raise ValueError(
                "this policy needs position and goal; to have it find them, train it with"
                " nap.endpoints=learned"
            )
        logits: Tensor = self.endpoints(as_input(frames, self.frames))
        _check_output(logits, (frames.shape[0], 2, *logits.shape[-2:]), "[B, 2, H, W] logits")
        return logits

    def located(
        self, frames: Tensor, position: Tensor | None = None, goal: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The position and the goal. One that is given wins over the one that is found."""
        if position is not None and goal is not None:
            return position, goal
        found = likeliest_cells(self.endpoint_logits(frames))
        return found[:, 0] if position is None else position, found[:, 1] if goal is None else goal


def finds_endpoints(policy: nn.Module) -> bool:
    """Whether `policy`, which may be any module of a user's, acts from the frames alone."""
    return isinstance(policy, _Locating) and getattr(policy, "endpoints", None) is not None


@rebuildable
class PlanningPolicy(_Locating):
    """NAP: predict costs, find the cheapest timed path, and take its first step.

    A plan may end anywhere, and pays `cost_to_go` for each cell between its end and the goal. So a
    goal beyond the horizon, or behind boxes until then, needs no special case.

    Args:
        network: maps frames in [0, 1] to `[B, T, H, W]` costs.
        horizon: T. With None the world stands still: the network gives one step's costs, and a
            plan runs all the way to the goal.
        goal_prior: whether to add 1, and a little for distance, to every cell but the goal. The
            network then has only to learn where the obstacles will be.
        cost_to_go: see above.
        frames: 2, or 1 to hide the previous picture.
        moves: 4, 8, or `[M, 2]` offsets of row and column. Action i makes the i-th, and 0 waits.
        cell_pixels: the side of a cell in the frames.
        backend: the solver's, as for `shortest_path`. Off CUDA, `triton` gives way to the host, so
            that such a run can still be evaluated and loaded.
        endpoints: an `EndpointFinder`, or another module that maps frames in [0, 1] to
            `[B, 2, H, W]` logits of the position and the goal. With None, both must be given.
    """

    def __init__(
        self,
        network: nn.Module,
        horizon: int | None,
        goal_prior: bool = True,
        cost_to_go: float = 0.5,
        frames: int = 2,
        moves: Moves = 4,
        cell_pixels: int = CELL_PIXELS,
        backend: str = "auto",
        endpoints: nn.Module | None = None,
    ) -> None:
        super().__init__()
        check_backend(backend)
        self.network, self.horizon, self.frames = network, horizon, frames
        self.goal_prior, self.cost_to_go = goal_prior, cost_to_go
        self.moves, self.cell_pixels, self.backend = checked_moves(moves), cell_pixels, backend
        self.endpoints = endpoints

    def rules(self, device: torch.device) -> dict[str, Any]:
        """The solver's `moves` and `backend` for costs on `device`, unless they are defaults."""
        rules: dict[str, Any] = {} if self.moves == 4 else {"moves": self.moves}
        if self.backend == "torch" or (self.backend == "triton" and runs_triton(device)):
            rules["backend"] = self.backend
        return rules

    def costs(self, frames: Tensor, goal: Tensor) -> tuple[Tensor, dict[str, Any]]:
        """The costs, and the keyword arguments that complete the problem for the solver or a loss.

        The costs are `[B, T, H, W]`, or `[B, H, W]` with no horizon.
        """
        height, width = (side // self.cell_pixels for side in frames.shape[2:])
        costs = self.network(as_input(frames, self.frames))
        shape = (frames.shape[0], self.horizon or 1, height, width)
        _check_output(costs, shape, "[B, T, H, W] costs")
        ending = self.rules(costs.device)
        if self.horizon is None:
            return costs[:, 0] + float(self.goal_prior), {"goal": goal, **ending}
        distance = distance_to(goal, height, width, self.moves)
        if self.goal_prior:
            costs = costs + ((distance > 0) + _PRIOR_PER_CELL * distance)[:, None]
        return costs, {"terminal": self.cost_to_go * distance, **ending}

    def plan(
        self,
        frames: Tensor,
        position: Tensor | None = None,
        goal: Tensor | None = None,
        blocked: Tensor | None = None,
        others: Tensor | Sequence[Any] | None = None,
    ) -> tuple[Plan, Tensor]:
        """The cheapest paths from `position`, and the costs that they were found on.

        `blocked` forbids cells, and must broadcast to the costs' shape. `others` are paths to keep
        clear of, as for `avoid_others`. With either, or with listed moves, see `Plan.found`.
        """
        if others is not None and self.horizon is None:
            raise ValueError("others needs a policy with a time axis; this has nap.horizon=null")
        position, goal = self.located(frames, position, goal)
        costs, ending = self.costs(frames, goal)
        if blocked is None and others is None:
            strict = isinstance(self.moves, int)  # Those lead from any cell to any other.
            return shortest_path(costs, position, **ending, strict=strict), costs
        ending = self.giving_way(ending)
        if blocked is not None:
            costs = costs.masked_fill(blocked, torch.inf)
        if others is not None:
            prices = ending.get("move_costs")
            costs, ending["move_costs"] = avoid_others(costs, others, self.moves, prices)
        return shortest_path(costs, position, **ending, strict=False), costs

    def giving_way(self, ending: dict[str, Any]) -> dict[str, Any]:
        """The solver's keywords from `costs`, for a plan that has to keep out of some cells."""
        return ending

    def forward(
        self, frames: Tensor, position: Tensor | None = None, goal: Tensor | None = None
    ) -> Tensor:
        """`[B]` actions."""
        return first_action(self.plan(frames, position, goal)[0].cells, self.moves)


@rebuildable
class ReactivePolicy(_Locating):
    """The baseline: take the action that the network scores highest.

    Args:
        network: maps frames in [0, 1], position and goal to `[B, moves + 1]` logits.
        frames: 2, or 1 to hide the previous picture.
        moves: as for `PlanningPolicy`, as is `endpoints`.
    """

    def __init__(
        self,
        network: nn.Module,
        frames: int = 2,
        moves: Moves = 4,
        endpoints: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.network, self.frames, self.moves = network, frames, checked_moves(moves)
        self.endpoints = endpoints

    def logits(self, frames: Tensor, position: Tensor, goal: Tensor) -> Tensor:
        """`[B, moves + 1]` scores of the actions."""
        logits: Tensor = self.network(as_input(frames, self.frames), position, goal)
        _check_output(logits, (frames.shape[0], action_count(self.moves)), "[B, moves + 1] logits")
        return logits

    def forward(
        self, frames: Tensor, position: Tensor | None = None, goal: Tensor | None = None
    ) -> Tensor:
        """`[B]` actions."""
        return self.logits(frames, *self.located(frames, position, goal)).argmax(dim=1)


Policy = PlanningPolicy | ReactivePolicy


def _check_output(output: object, shape: tuple[int, ...], meaning: str) -> None:
    if not isinstance(output, Tensor) or output.shape != shape:
        got = list(output.shape) if isinstance(output, Tensor) else type(output).__name__
        raise ValueError(f"the network must return {meaning}, here {list(shape)}, but gave {got}")
    # A compiler cannot branch on a value. The solver still refuses costs that are NaN.
    if not torch.compiler.is_compiling() and output.isnan().any():
        raise FloatingPointError("the network's output is NaN")
