"""The route that a `PlayPolicy` has in mind, if every action lands where it most likely does."""

from dataclasses import dataclass

import torch
from torch import Tensor

from wayfox.networks.play.network import Outcomes
from wayfox.networks.play.policy import Decision, PlayPolicy, Terms
from wayfox.solvers.expectation import LANDINGS

_WORTH_GOING_ON = 0.1
"""After a gain, the route goes on if the rest is worth this share of it."""


@dataclass(frozen=True)
class Route:
    """L `actions`, and the L + 1 `cells` along them, as rows and columns from the agent's on."""

    actions: list[int]
    cells: list[tuple[int, int]]


@torch.inference_mode()
def route_of(policy: PlayPolicy, decision: Decision, blocked: Tensor | None = None) -> Route:
    """That of a decision with a batch of one. It ends with the episode, a last gain or a loop."""
    terms = policy.terms(Outcomes(*decision[-3:]), decision.visits, blocked)
    last, (height, width) = terms.costs.shape[1] - 1, terms.costs.shape[3:]
    solved: dict[tuple[int, bool], Tensor] = {}

    def costs(step: int, has_gained: bool, cell: tuple[int, int]) -> Tensor:
        if (key := (step, has_gained)) not in solved:
            prizes = None if has_gained or terms.prizes is None else terms.prizes[:, step:]
            chances, paid, discounts = (each[:, step:] for each in terms[:3])
            solved[key] = Terms(chances, paid, discounts, prizes, terms.stickiness).solved()[0]
        return solved[key][:, cell[0], cell[1]]

    row, column = decision.cell[0].tolist()
    route, seen, step, has_gained = Route([], [(row, column)]), set(), 0, False
    while (state := (step, has_gained, route.cells[-1])) not in seen:
        seen.add(state)
        row, column = route.cells[-1]
        action = int(costs(*state).argmin() if route.actions else decision.action)
        landing = int(terms.chances[0, step, action, :, row, column].argmax())
        cell = (row + LANDINGS[landing][0], column + LANDINGS[landing][1])
        if not (0 <= cell[0] < height and 0 <= cell[1] < width):
            cell = (row, column)
        route.actions.append(action)
        route.cells.append(cell)
        move, step = (0, step, landing, row, column), min(step + 1, last)
        if terms.discounts[move] < terms.discounts.max() / 2:
            break
        if not has_gained and terms.prizes is not None:
            prize, rest = terms.prizes[move], costs(step, True, cell).min()
            has_gained = bool(rest - prize <= costs(step, False, cell).min())
            if has_gained and -rest < _WORTH_GOING_ON * prize:
                break
    return route
