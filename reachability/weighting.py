"""A weight for the cost that needs no tuning, for trainers in which only the reward can change."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from wayfox.envs.outcomes import is_gain
from wayfox.reachability.revisits import REVISIT_WEIGHT
from wayfox.reachability.transitions import Steps

_MULTIPLE = 6
"""The weight as a multiple of a step's mean reward, while no episode succeeds."""

_RECENT_STEPS, _RECENT_EPISODES = 10_000, 100

_STEPS_LOST = 100
"""How far ahead the usual discount, 0.99, looks."""

_REVISITS_LOST = 10
"""Fewer, since their cost is centred: only the worst part of an episode is worth escaping."""


class AutomaticWeight:
    """λ in proportion to the recent mean of the positive rewards and to the share of lost episodes.

    So it is 0 until the first reward, when a trainer that standardises its advantages would follow
    the cost alone, however small. It stays small while rewards are rare, when the cost could rule
    out an action that they need. It is 0 again once all episodes are won.

    Revisits are charged from the start, since they are what leads to the first reward. Their cost
    is centred, and weighed as in the scale-free form, against a reward of 1 until there is one.

    Attributes:
        lam: the current weight.
    """

    def __init__(self) -> None:
        self.lam, self._gain, self._cost = 0.0, 0.0, 0.0
        self._won: deque[bool] = deque(maxlen=_RECENT_EPISODES)
        self._no_reward, self._largest, self._revisits, self._steps = 0.0, 0.0, 0.0, 0

    def __call__(
        self,
        costs: NDArray[np.float64],
        revisits: NDArray[np.float64],
        step: Steps,
        no_reward: float,
    ) -> NDArray[np.float64]:
        """`[N]` charges for one step of `N` environments.

        An episode that `escapes` also pays the usual cost of the steps that could
        have followed, so that dying is no escape.
        """
        rewards = step.rewards
        if no_reward != self._no_reward:  # It has just been found, so the rewards so far were none.
            self._no_reward, self._gain, self._largest = no_reward, 0.0, 0.0
        gains = np.where(is_gain(rewards, no_reward), rewards - no_reward, 0)
        rate = min(1.0, len(gains) / _RECENT_STEPS)
        self._gain += rate * (float(gains.mean()) - self._gain)
        self._cost += rate * (float(costs.mean()) - self._cost)
        escapes = np.zeros_like(costs)
        for each in step.episodes:
            self._won.append(each.outcome == "success")
            escapes[each.env] = each.escapes
        left = 1 - sum(self._won) / _RECENT_EPISODES
        self.lam = _MULTIPLE * self._gain * left

        self._largest, self._steps = max(self._largest, gains.max()), self._steps + len(gains)
        self._revisits += max(rate, len(gains) / self._steps) * (revisits.mean() - self._revisits)
        weight = left * REVISIT_WEIGHT * (self._largest or 1)
        charges = weight * (revisits + (_REVISITS_LOST * escapes - 1) * self._revisits)
        return np.asarray(charges + self.lam * (costs + _STEPS_LOST * self._cost * escapes))
