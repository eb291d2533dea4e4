"""The policy that plans through a forecast, to a goal that ends the episode."""

from typing import Any

import torch
from torch import Tensor, nn

from wayfox.networks.arguments import rebuildable
from wayfox.networks.distances import cost_to_goal as cost_to_goal
from wayfox.networks.distances import distance_to
from wayfox.networks.forecast import Forecast
from wayfox.networks.frames import as_input
from wayfox.networks.policies import PlanningPolicy
from wayfox.solvers.moves import Moves, Offsets, offsets_of

_PRIOR_PER_CELL = 0.02


@rebuildable
class ForecastPolicy(PlanningPolicy):
    """A `PlanningPolicy` for which the goal is a sink, and which knows of walls past its horizon.

    A plan pays the goal cell's price on the move that enters it. It then cannot leave, and pays
    nothing more. So nothing that crosses the goal after the arrival can change the plan.

    Args:
        network: gives the horizon and the cell size too.
        goal_prior: as for `PlanningPolicy`, as are `cost_to_go`, `frames`, `moves` and `backend`.
        greedy: a control, which weighs only the next cell's price and its distance to the goal.
        endpoints: as for `PlanningPolicy`.
    """

    network: Forecast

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
        super().__init__(network, network.horizon, *planning, endpoints)
        self.greedy = greedy

    def forecast(self, frames: Tensor) -> Tensor:
        """uint8 `[B, T, C, height, width]`: the current picture, and then the forecast."""
        pictures = self.network.pictures(as_input(frames, self.frames))
        return (255 * pictures).round().to(torch.uint8)

    def costs(self, frames: Tensor, goal: Tensor) -> tuple[Tensor, dict[str, Any]]:
        """`[B, T, H, W]` costs, and the solver's keywords. The goal's price is in `move_costs`."""
        return self.problem(self.network(as_input(frames, self.frames)), goal)

    def problem(self, prices: Tensor, goal: Tensor) -> tuple[Tensor, dict[str, Any]]:
        """As `costs`, from the network's `[B, T, H, W]` output."""
        if self.greedy:
            prices = torch.cat([prices[:, :2], torch.zeros_like(prices[:, 2:])], dim=1)
        distance = distance_to(goal, prices.shape[2], prices.shape[3], self.moves)
        lasting = prices[:, 1:].detach().amin(dim=1)
        terminal = cost_to_goal(lasting + self.cost_to_go, distance == 0, self.moves)
        if self.goal_prior:
            prices = prices + ((distance > 0) + _PRIOR_PER_CELL * distance)[:, None]
        costs, move_costs = with_sink(prices, goal, self.moves)
        return costs, {"terminal": terminal, "move_costs": move_costs, **self.rules(costs.device)}

    def giving_way(self, ending: dict[str, Any]) -> dict[str, Any]:
        """Let the plan leave the goal again, since that cell too may have to be kept clear."""
        return ending | {"move_costs": ending["move_costs"].nan_to_num(posinf=0)}


def with_sink(costs: Tensor, goal: Tensor, moves: int | Offsets) -> tuple[Tensor, Tensor]:
    """Move the goal cell's costs onto the moves that enter it, and forbid those that leave it.

    Args:
        costs: `[B, T, H, W]`.
        goal: `[B, 2]`.
        moves: 4, 8 or M offsets.

    Returns:
        The costs with 0 on the goal, and `[B, T - 1, M, H, W]` move costs.
    """
    rows = goal[:, 0, None, None, None] - torch.arange(costs.shape[2], device=goal.device)[:, None]
    columns = goal[:, 1, None, None, None] - torch.arange(costs.shape[3], device=goal.device)
    is_goal = (rows == 0) & (columns == 0)
    enters = torch.stack([(rows == r) & (columns == c) for r, c in offsets_of(moves)], dim=2)
    arrival = torch.where(is_goal, costs[:, 1:], 0).sum(dim=(2, 3))[:, :, None, None, None]
    move_costs = torch.where(is_goal[:, None], torch.inf, torch.where(enters, arrival, 0))
    return torch.where(is_goal, 0, costs), move_costs
