"""How a training episode is played: it seeks what is new, and then tries the rules on rewards."""

import numpy as np

from wayfox.networks.rules.planner import Planner

_EXPLORING_SHARE, _MEAN_EXPLORING, _DETOUR = 0.5, 40, 12
"""This share of the episodes explores first, for so many steps. So does one that has no plan."""

_MOST_DETOURS, _STALE, _GIVES_UP = 2, 0.2, 0.05
"""An episode is cut after so many detours, and by this chance in a step with nothing new near."""


class Explorer:
    """Chooses one episode's actions, each after its `planner` has seen the looks."""

    def __init__(self, planner: Planner, rng: np.random.Generator) -> None:
        self.planner, self._rng, self._detours = planner, rng, 0
        self._exploring = rng.geometric(1 / _MEAN_EXPLORING) * (rng.random() < _EXPLORING_SHARE)
        model = planner.model
        gains = (each.effect.kind == "reward" and each.effect.value > 0 for each in model.rules)
        ends = (each.effect.kind == "end" for each in model.rules)
        self._knows_reward = any(gains) or (model.end_cost < 0 and any(ends))

    def choose(self) -> int | None:
        """The action, or None if a new episode would teach more."""
        planner = self.planner
        if self._knows_reward and self._exploring <= 0:
            action = planner.choose()
            if planner.value or planner.model.is_moving:
                return action
            self._detours, self._exploring = self._detours + 1, _DETOUR
            if self._detours > _MOST_DETOURS:
                return None
        self._exploring -= 1
        action = planner.choose(explores=True)
        is_stale = planner.value < _STALE and not (self._knows_reward or planner.model.is_moving)
        return None if is_stale and self._rng.random() < _GIVES_UP else action
