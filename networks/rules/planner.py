"""Follow one episode, and choose its actions by searching the model."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from wayfox.networks.rules.looks import Bytes, Ints
from wayfox.networks.rules.machine import key_of, replay
from wayfox.networks.rules.model import Model
from wayfox.networks.rules.novelty import Novelty, count
from wayfox.networks.rules.search import Aim, grow, solve
from wayfox.networks.rules.states import blank_steps, observe

_FIRST_WIDTH, _WIDER, _LAYERS = 32, 8, 96
"""In a still world the beam starts narrow, and widens until it wins or the budget is spent."""

_RESTING_WIDTH, _GREEDY = 8, 8

_PATIENCE = 2000
"""How many states are expanded before a win is taken, if a later one might collect more."""

_HORIZON, _FOLLOWED = 32, 6
"""In a moving world: the steps that are searched, and those that are taken before a new search.

A search that a win would stop is twice as deep, and an exploring one a third as deep. The beam's
width is half the cube root of the budget, which is 63 by default.
"""

_OFF_CENTRE = 1e-4
"""In a moving world, a step costs this share of an end for each cell from the board's centre.

The agent then waits where it can soonest answer what the rules did not foresee.
"""

_EXPLORING_END_COST = 0.05
_NO_NOVELTY = Novelty(np.zeros(1, np.int32), np.zeros((1, 1, 1)))


class Planner:
    """One episode's memory and plan.

    Args:
        model: the game's rules.
        grid: the board's rows and columns.
        budget: the most states that one search may expand.
        depth: the most steps that it looks ahead, if that is limited.
        novelty: what has been tried. Each step is added to it.

    Attributes:
        value: that of the last search, in rewards, or in novelty if it explored.
        predictions: how many states all searches have predicted.
    """

    def __init__(
        self, model: Model, grid: tuple[int, ...], budget: int, depth: int | None = None,
        novelty: Novelty | None = None,
    ) -> None:  # fmt: skip
        self.model, self.machine = model, model.machine(grid)
        self.budget, self.depth = budget, depth
        self.novelty, self.value, self.predictions = novelty, 0.0, 0
        self._steps, self._under = blank_steps(self.machine.at, 2), 0
        self._action, self._taken, self._resting_until = -1, 0, 0
        self._policy: dict[int, tuple[int, int]] = {}
        self._explores = False
        self._surprises: Counter[tuple[int, int]] = Counter()

    def see(self, looks: Ints) -> None:
        """Take in the `[H, W]` looks that the last action led to, or the episode's first."""
        at, model, steps = self.machine.at, self.model, self._steps
        before = self.following()
        steps[0], seen, action = steps[1], looks.reshape(1, -1), np.array([self._action])
        self._under = observe(at, model.legend, model.habits, seen, action, steps, self._under)
        if self._action < 0:
            return
        if self.novelty:
            count(self.machine, self.novelty, steps[1:])
        if model.is_exact:
            after, (_, end, _) = self.predicted(before, self._action)
            if end > 0.5 or self.key(after) != self.key(self.following()):
                tried = (self.key(before), self._action)
                self._surprises[tried] += 1
                self._policy = {}

    def choose(self, explores: bool = False) -> int:
        """The best action. It is taken only by `take`."""
        key = self.key(self.following())
        if explores != self._explores or key not in self._policy:
            self._explores, self._policy = explores, self._search(explores)
        return self._policy[key][0]

    def take(self, action: int) -> int:
        """Say which action the next looks follow. Gives it back."""
        planned, ends = self._policy.get(self.key(self.following()), (-1, 0))
        if ends or planned != action or not (self.value or self.model.is_moving):
            self._policy = {}
        self._action, self._taken = action, self._taken + 1
        return action

    def route(self) -> Iterator[tuple[int, Bytes]]:
        """The plan's actions, each with the state after it, as far as the likeliest outcomes go."""
        self.choose()
        step, policy = self.following(), dict(self._policy)
        while (entry := policy.pop(self.key(step), None)) is not None:
            step, (_, end, _) = self.predicted(step, entry[0])
            yield entry[0], step
            if end > 0.5:
                return

    def following(self, step: Bytes | None = None) -> Bytes:
        """The step that begins where this one ends; by default, where the episode is now."""
        step, size = (self._steps[1] if step is None else step).copy(), self.machine.at.size
        step[:size] = step[size : 2 * size]
        return step

    def predicted(self, step: Bytes, action: int) -> tuple[Bytes, list[float]]:
        """The step that follows the action's likeliest outcome, and what `replay` tells of it."""
        steps = step[None].copy()
        steps[0, self.machine.at.action] = action
        found = replay(self.machine, steps, True)[0].tolist()
        return self.following(steps[0]), found

    def key(self, step: Bytes) -> int:
        """That of the step's first state."""
        return key_of(self.machine, step)

    def _search(self, explores: bool) -> dict[int, tuple[int, int]]:
        is_moving, aim = self.model.is_moving, self._aim(explores)
        horizon = _HORIZON // 3 if explores else _HORIZON * (1 + (aim.win < np.inf))
        depth = min(self.depth or self.budget, horizon if is_moving else self.budget)
        is_resting = self._taken < self._resting_until and not explores
        width = min(_RESTING_WIDTH if is_resting else _FIRST_WIDTH, self.budget)
        if is_moving:
            width = math.ceil(self.budget ** (1 / 3) / 2)
        left, novelty = self.budget, self.novelty or _NO_NOVELTY
        while True:
            most = min(width * min(depth, _LAYERS), left)
            graph = grow(self.machine, novelty, aim, self.following(), width, depth, most)
            left, self.predictions = left - len(graph.keys), self.predictions + graph.predictions
            wider = min(width * _WIDER, left // _LAYERS)
            if graph.is_won or explores or is_moving or is_resting:
                break
            if graph.is_complete or wider <= width:
                break
            width = wider
            del graph
        followed = _FOLLOWED if is_moving and not graph.is_won else depth
        least = -np.inf if is_moving else 1e-3 * abs(aim.end_cost)
        value, policy = solve(graph, aim, least, followed)
        self.value = value if value > least else 0.0
        # A long search that found no win is not soon repeated.
        if not (graph.is_won or is_resting or explores or is_moving) and (
            width > _FIRST_WIDTH or not self.value
        ):
            self._resting_until = 2 * self._taken + _LAYERS // 2
        return {key: (action, ends) for key, action, ends in policy.tolist()}

    def _aim(self, explores: bool) -> Aim:
        model = self.model
        end_cost = _EXPLORING_END_COST if explores else model.end_cost
        has_win = not explores and model.win > end_cost
        grid = self.machine.at[:2]
        distances = abs(np.indices(grid).reshape(2, -1).T - (np.array(grid) - 1) / 2).sum(axis=1)
        is_sure = model.is_exact or model.is_moving
        # An action that has twice surprised in one state would otherwise be tried for ever.
        avoided = [key ^ action for (key, action), times in self._surprises.items() if times > 1]
        return Aim(
            len(model.habits),
            end_cost,
            model.win / 2 - end_cost - 1e-6 * abs(end_cost) if has_win else np.inf,
            _PATIENCE * (model.pays_on_the_way or not is_sure),
            _GREEDY * (model.is_moving and not explores),
            explores,
            np.array(avoided, np.int64),
            self._taken,
            _OFF_CENTRE * abs(end_cost) * distances * (model.is_moving and not explores),
        )
