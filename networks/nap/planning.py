"""The planner: a network gives costs, and the policy adds the goal and the constraints."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from wayfox.envs.frames import CELL_PIXELS
from wayfox.networks.arguments import rebuildable
from wayfox.networks.forecast.costs import Forecast
from wayfox.networks.nap.routing import Routing, distance_to, finite, goal_mask, paid_to
from wayfox.networks.policies import Policy, check_output, first_action
from wayfox.solvers import Plan, avoid_others
from wayfox.solvers.arguments import check_backend
from wayfox.solvers.dispatch import runs_triton
from wayfox.solvers.moves import Moves, offsets_of

_PRIOR_PER_CELL = 0.02


@rebuildable
class PlanningPolicy(Policy):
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
        frames: as for `Policy`, as are `moves` and `endpoints`.
        cell_pixels: the side of a cell in the frames.
        backend: the solver's, as for `shortest_path`. Off CUDA, `triton` gives way to the host, so
            that such a run can still be evaluated and loaded.
        sink: whether the goal ends the episode, so that no cost after the arrival counts. The way
            from a plan's end to the goal then also pays the costs that a cell has at every step.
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
        sink: bool = False,
    ) -> None:
        super().__init__(network, frames, moves, endpoints)
        check_backend(backend)
        self.horizon, self.goal_prior, self.cost_to_go = horizon, goal_prior, cost_to_go
        self.cell_pixels, self.backend, self.sink = cell_pixels, backend, sink

    def forward(
        self, frames: Tensor, position: Tensor | None = None, goal: Tensor | None = None
    ) -> Tensor:
        """`[B]` actions."""
        return first_action(self.plan(frames, position, goal)[0].cells, self.moves)

    def costs(self, frames: Tensor) -> Tensor:
        """The network's `[B, T, H, W]` costs. With no horizon, T is 1."""
        height, width = (side // self.cell_pixels for side in frames.shape[2:])
        costs: Tensor = self.network(self.as_input(frames))
        shape = (frames.shape[0], self.horizon or 1, height, width)
        check_output(costs, shape, "[B, T, H, W] costs")
        return costs

    def plan(
        self,
        frames: Tensor,
        position: Tensor | None = None,
        goal: Tensor | None = None,
        blocked: Tensor | None = None,
        others: Tensor | Sequence[Any] | None = None,
    ) -> tuple[Plan, Tensor]:
        """The cheapest paths from `position`, and the costs that they were found on.

        `goal` may be a `[B, H, W]` mask. `blocked` forbids cells, and must broadcast to the costs'
        shape. `others` are paths to keep clear of, as for `avoid_others`. With either, or with
        listed moves, see `Plan.found`.
        """
        position, goal = self.located(frames, position, goal)
        routing = self.problem(frames, position, goal, blocked, others)
        is_free = blocked is None and others is None
        plan = routing.solve(position, strict=is_free and isinstance(self.moves, int))
        if is_free or self.horizon is None:
            return plan, routing.costs
        # Where the plan cannot both arrive and keep clear afterwards, its arrival ends the episode.
        is_goal = goal_mask(goal, *routing.costs.shape[2:])
        samples = torch.arange(len(goal), device=goal.device)[:, None]
        arrives = is_goal[samples, plan.cells[..., 0], plan.cells[..., 1]].any(dim=1) & plan.found
        if not arrives.all():
            plan = routing.with_sink(is_goal & ~arrives[:, None, None]).solve(position, False)
        return plan, routing.costs

    def route(self, frames: Tensor, position: Tensor, goal: Tensor) -> Tensor:
        """`[B, L, 2]`, the cheapest cells all the way to the goal, with no time axis."""
        moving = self.route_costs(frames, self.costs(frames), position, goal)
        return Routing(0 * moving[:, 0], goal, None, moving, self.moves).solve(position).cells

    def route_costs(self, frames: Tensor, costs: Tensor, position: Tensor, goal: Tensor) -> Tensor:
        """`[B, M, H, W]`: each move's length, times 1 plus the network's `costs` that last."""
        lasting = (costs[:, 1:] if self.horizon else costs).amin(dim=1, keepdim=True).clamp(min=0)
        lengths = [math.hypot(*move) for move in offsets_of(self.moves)]
        return costs.new_tensor(lengths)[:, None, None] * (1 + lasting)

    def problem(self, frames: Tensor, position: Tensor, goal: Tensor, *constraints: Any) -> Routing:
        """What `plan` solves. The `constraints` are its `blocked` and `others`."""
        return self.routing(self.costs(frames), goal, *constraints)

    def routing(
        self,
        costs: Tensor,
        goal: Tensor,
        blocked: Tensor | None = None,
        others: Tensor | Sequence[Any] | None = None,
    ) -> Routing:
        """The problem for the solver or a loss, from the network's `costs`. See `plan`."""
        rules: dict[str, Any] = {"moves": self.moves, "cut_corners": blocked is None}
        if self.backend == "torch" or runs_triton(costs.device):  # Otherwise `auto` is the host.
            rules["backend"] = self.backend
        if self.horizon is None:
            if others is not None:
                raise ValueError(
                    "others needs a policy with a time axis; this has nap.horizon=null"
                )
            costs = costs[:, 0] + float(self.goal_prior)
            costs = costs if blocked is None else costs.masked_fill(blocked, torch.inf)
            return Routing(costs, goal, **rules)
        if blocked is None and others is None:
            routing = Routing(*self._towards(goal, costs), **rules)
            return routing.with_sink(goal_mask(goal, *costs.shape[2:])) if self.sink else routing

        walls = torch.zeros_like(costs)
        walls = walls if blocked is None else walls.masked_fill(blocked, torch.inf)
        taken, swaps = avoid_others(walls, [] if others is None else others, self.moves)
        # Past the horizon, what is always blocked is a wall, and what is in the way at the last
        # step is worth any detour.
        in_the_way = taken[:, -1].isinf() * costs[0, 0].numel()
        obstacles = walls[:, 1:].amin(dim=1) + in_the_way
        towards = self._towards(goal, costs, obstacles, must_reach=blocked is not None)
        routing = Routing(*towards, swaps, **rules)
        if self.sink:  # The goal too may have to be kept clear.
            routing = routing.with_sink(goal_mask(goal, *costs.shape[2:]), may_leave=True)
        return replace(routing, costs=routing.costs + taken)

    def _towards(
        self, goal: Tensor, costs: Tensor, obstacles: Tensor | None = None, must_reach: bool = False
    ) -> tuple[Tensor, None, Tensor]:
        """The costs with the prior, a free end, and its terminal cost, as `Routing` takes them.

        Unless it `must_reach` the goal, a plan may end where listed moves do not lead there.
        """
        exact = distance_to(goal, costs.shape[2], costs.shape[3], self.moves, obstacles)
        is_connected = obstacles is None and isinstance(self.moves, int)
        distance = exact if is_connected else finite(exact)
        terminal = self.cost_to_go * distance
        if self.sink:
            lasting = costs[:, 1:].detach().amin(dim=1)
            terminal = paid_to(goal, lasting + self.cost_to_go, self.moves, obstacles)
            terminal = terminal if is_connected else finite(terminal)
        if self.goal_prior:
            costs = costs + ((distance > 0) + _PRIOR_PER_CELL * distance)[:, None]
        if must_reach:
            terminal = terminal.masked_fill(exact.isinf(), torch.inf)
        return costs, None, terminal


@rebuildable
class ForecastPolicy(PlanningPolicy):
    """A `PlanningPolicy` with a sink, whose network gives the horizon and the cell size.

    Args:
        network: see above.
        goal_prior: as for `PlanningPolicy`, as are all the others but `greedy`.
        greedy: a control, which weighs only the next cell's cost and its distance to the goal.
    """

    network: Forecast
    cells_at_once = 2500  # The forecasts of more would leave the CPU's cache.

    def __init__(
        self,
        network: Forecast,
        goal_prior: bool = True,
        cost_to_go: float = 0.5,
        frames: int = 2,
        moves: Moves = 4,
        backend: str = "auto",
        greedy: bool = False,
        endpoints: nn.Module | None = None,
    ) -> None:
        planning = (goal_prior, cost_to_go, frames, moves, network.forecaster.cell_pixels, backend)
        super().__init__(network, network.horizon, *planning, endpoints, sink=True)
        self.greedy = greedy

    def costs(self, frames: Tensor) -> Tensor:
        """The network's `[B, T, H, W]` costs, or if it is `greedy` those of one step alone."""
        costs = super().costs(frames)
        return torch.cat([costs[:, :2], 0 * costs[:, 2:]], dim=1) if self.greedy else costs

    def forecast(self, frames: Tensor) -> Tensor:
        """uint8 `[B, T, C, height, width]`: the current picture, and then the forecast."""
        pictures = self.network.pictures(self.as_input(frames))
        return (self.white * pictures).round().to(torch.uint8)
