"""The policy that plans for the largest expected return."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from wayfox.networks.arguments import rebuildable
from wayfox.networks.play.network import (
    COST,
    DEATH,
    GAIN,
    JUMP,
    WIN,
    Outcomes,
    PlayNetwork,
    nearest_cells,
)
from wayfox.solvers.expectation import at_landings, expected_costs

GIVEN = ("position", "goal")
"""What an observation may hold besides its pictures."""

_FAINT_WIN = 0.02
"""A lower chance of a win counts as none. It could otherwise be waited for, step after step."""

_FORGETTING, _HURRY, _BONUS_DECAY = 0.95, 0.4, 0.25


class Terms(NamedTuple):
    """The arguments of `expected_costs`, for the K steps of the forecast and one for all later."""

    chances: Tensor
    costs: Tensor
    discounts: Tensor
    prizes: Tensor | None
    stickiness: Tensor

    def solved(self, stop: Tensor | None = None) -> Tensor:
        """`[B, A, H, W]`, the expected cost of each first action from each cell."""
        return expected_costs(*self[:3], stop, 2 * sum(self.costs.shape[3:]), *self[3:])


class Exploration(NamedTuple):
    """Both are `[B, H, W]`.

    Attributes:
        bonus: what it is worth to end the plan on each cell.
        untried: true for the cells on which a predicted death is only a guess, and is ignored.
    """

    bonus: Tensor
    untried: Tensor


class Decision(NamedTuple):
    """An action and its reasons, on a grid that has the agent in the middle of its cell.

    Attributes:
        action: `[B]`, the one of the least expected cost.
        visits: `[B, H, W]`, how often each cell was visited of late. The next step takes it.
        position: `[B, 2]`, the agent's row and column. Fractions lie between cells.
        cell: `[B, 2]`, the nearest cell.
        costs: `[B, A, H, W]`, the expected cost of each first action from each cell.
        landings: `[B, K, A, 9, H, W]`, the chance of each landing after each action.
        events: `[B, K, 6, 9, H, W]`, the chance of each of the `EVENTS` on each landing.
        rewards: the same shape, the mean reward of each. Costs and rewards are in large gains.
    """

    action: Tensor
    visits: Tensor
    position: Tensor
    cell: Tensor
    costs: Tensor
    landings: Tensor
    events: Tensor
    rewards: Tensor


@rebuildable
class PlayPolicy(nn.Module):
    """Plans through a `PlayNetwork`. The unit of value is a large gain.

    The forecast does not know what the agent takes away, so a plan counts one gain at most.
    In a game with gains, it discounts more the longer it stays on the same cells.

    Args:
        network: gives the chances.
        discount: what a reward is worth if it comes one step later.
        caution: what a death costs, besides what it forfeits.
        greedy: a control, which weighs the next step's risk, and after it only lasting ones.

    Attributes:
        value: the return that a living agent can expect beyond the plan. A death forfeits it.
        living_cost: what it costs to go on for ever with no reward. A death does not save it.
        jump_cost: the return that a jump loses. All three are learned from the replay.
        is_given: `[2]`, which of `GIVEN` it was trained with.
    """

    value: Tensor
    living_cost: Tensor
    jump_cost: Tensor
    is_given: Tensor

    def __init__(
        self,
        network: PlayNetwork,
        discount: float = 0.97,
        caution: float = 0.2,
        greedy: bool = False,
    ) -> None:
        super().__init__()
        if not (0 < discount < 1 and caution >= 0):
            raise ValueError("discount must lie between 0 and 1, and caution must not be negative")
        self.network, self.discount, self.caution, self.greedy = network, discount, caution, greedy
        for name in ("value", "living_cost", "jump_cost"):
            self.register_buffer(name, torch.zeros(()))
        self.register_buffer("is_given", torch.zeros(len(GIVEN), dtype=torch.bool))

    @property
    def given(self) -> list[str]:
        """The names of what it must be given besides the pictures."""
        return [name for name, each in zip(GIVEN, self.is_given.tolist(), strict=True) if each]

    def forward(
        self,
        frames: Tensor,
        visits: Tensor,
        position: Tensor | None = None,
        goal: Tensor | None = None,
        blocked: Tensor | None = None,
        exploration: Exploration | None = None,
        horizon: int | None = None,
    ) -> Decision:
        """Decide on one step.

        Args:
            frames: `[B, 2C, height, width]` uint8, the previous and the current picture.
            visits: `[B, H, W]`, from the previous decision; zeros at an episode's start.
            position: `[B, 2]`. Without it, the agent is found in the picture.
            goal: `[B, 2]`, if the policy was trained with one.
            blocked: `[B, H, W]`, true for the cells to keep out of. To enter one is a death, and an
                action whose likeliest landing is blocked is not taken while there is another.
            exploration: None in evaluation.
            horizon: the steps to forecast, if they are fewer than the network's.
        """
        network, grid = self.network, visits.shape[1:]
        pictures = frames.unflatten(1, (2, network.channels))
        if position is None:
            position = network.finder(network.standardised(pictures[:, 1]))
        cell = nearest_cells(position := position.float(), grid)
        tiles = network.tiles(pictures, position - cell)
        states = network.states(tiles, horizon or network.horizon)
        cells = network.cells(states, torch.full_like(cell, -1) if goal is None else goal)
        outcomes = network.moves.everywhere(cells)

        here = functional.one_hot(cell[:, 0] * grid[1] + cell[:, 1], grid[0] * grid[1])
        visits = _FORGETTING * visits + here.view_as(visits)
        stop = None
        if exploration is not None:
            stop = -exploration.bonus * _BONUS_DECAY**visits
            outcomes.events[:, :, DEATH].masked_fill_(at_landings(exploration.untried)[:, None], 0)
        costs = self.terms(outcomes, visits, blocked).solved(stop)
        own = at_cell(costs, cell)
        if blocked is not None:
            likeliest = at_cell(outcomes.landings[:, 0], cell).argmax(dim=2)
            own = own + 1e3 * at_cell(at_landings(blocked), cell).gather(1, likeliest)
        return Decision(own.argmin(dim=1), visits, position, cell, costs, *outcomes)

    def terms(self, outcomes: Outcomes, visits: Tensor, blocked: Tensor | None) -> Terms:
        """What is planned over."""
        chances = _extended(outcomes.landings)
        events, rewards = (each.unbind(2) for each in outcomes[1:])
        death, jump = self._lasting(events[DEATH]), self._lasting(events[JUMP])
        # What seldom ends the episode, such as a pellet that may be the last, is taken only once.
        seldom = events[WIN] * (events[WIN] <= events[GAIN])
        ongoing = seldom * rewards[WIN]
        for event in (GAIN, COST, JUMP):
            ongoing = ongoing.addcmul(events[event], rewards[event])
        win = (events[WIN] - seldom) * (events[WIN] > _FAINT_WIN)
        prizes, paid, win = map(_in_sight, (ongoing.relu(), win * rewards[WIN], win))
        if blocked is not None:
            is_blocked = at_landings(blocked)[:, None]
            paid, jump = paid * ~is_blocked, jump * ~is_blocked
            death = death.masked_fill(is_blocked, 1)

        forfeit = self.caution + self.value + self.living_cost - _extended(rewards[DEATH])
        costs = self._lasting((-ongoing).relu()) + death * forfeit + jump * self.jump_cost - paid
        # A steeper discount ends the circling between gains, but would make a far win worthless.
        has_gains = self.network.moves.mean_rewards[GAIN] > 0
        hurry = 1 + _HURRY * has_gains * (visits - 1).relu().sum(dim=(1, 2)).view(-1, 1, 1, 1, 1)
        goes_on = self.discount**hurry * (1 - win - death - jump).relu()
        # A jump leads nowhere that the plan knows, so the plan goes on from the cell that was left.
        lands = (1 - jump).clamp(min=1e-3)
        landed = chances * lands[:, :, None]
        stays = 1 - landed[:, :, :, 1:].sum(dim=3, keepdim=True)
        chances = torch.cat([stays, landed[:, :, :, 1:]], dim=3)
        # Without prizes the plan takes half the time. An export cannot ask.
        has_prizes = torch.compiler.is_exporting() or bool(has_gains)
        optional = (prizes if has_prizes else None, self.network.moves.sticky.float().sigmoid())
        return Terms(chances, costs / lands, goes_on / lands, *optional)

    def _lasting(self, harm: Tensor) -> Tensor:
        """Beyond the forecast a landing has its least harm. So walls count, and what moves not."""
        lasting = harm.amin(dim=1, keepdim=True)
        later = lasting.expand_as(harm[:, 1:]) if self.greedy else harm[:, 1:]
        return torch.cat([harm[:, :1], later, lasting], dim=1)


def _in_sight(gains: Tensor) -> Tensor:
    """Beyond the forecast, the gains are those in sight now, and not those yet to appear."""
    return torch.cat([gains, gains[:, :2].amax(dim=1, keepdim=True)], dim=1)


def _extended(values: Tensor) -> Tensor:
    return torch.cat([values, values[:, -1:]], dim=1)


def at_cell(values: Tensor, cell: Tensor) -> Tensor:
    """`[B, ...]`: the `[B, ..., H, W]` values at the `[B, 2]` cells."""
    return values[torch.arange(values.shape[0], device=values.device), ..., cell[:, 0], cell[:, 1]]
