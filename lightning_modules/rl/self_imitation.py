"""The ways that led to the latest rewards, without their loops, for the policy to imitate."""

import math
from collections import deque
from collections.abc import Iterable
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from wayfox.envs.outcomes import gains_of
from wayfox.networks.observations import MEMORY_BYTES, ObservationLayout, as_tensors
from wayfox.reachability.transitions import Steps, contents

_KEPT, _KEPT_IN_HINDSIGHT, _LONGEST = 8192, 32_768, 256
_GOALS = ("achieved_goal", "desired_goal")

_FAR_ENOUGH, _ARRIVED = 0.25, 0.1
"""The share of the way to its goal that a route must cover, and of its own that may be left."""


class Shown(NamedTuple):
    """`B` steps: their states, the hidden states before them, the samples, and their weights."""

    states: list[Tensor]
    hidden: Tensor
    actions: Tensor
    weights: Tensor


class RewardedRoutes:
    """Keeps the latest 8,192 steps of routes from an episode's start, or a reward, to a reward.

    A route holds each of its last 256 different states once, with the action by which it was left
    for the last time. Any earlier action there began a loop. PPO learns from a rare reward in one
    rollout and then forgets it, while a route is imitated until newer ones replace it.

    If the observations hold an `achieved_goal` and a `desired_goal`, as Gymnasium-Robotics' do, the
    route of an episode that ends with no reward is kept too, as one to the goal that it achieved.
    Such routes abound, so four times as many steps are kept.

    Args:
        layout: the states'. Large ones make both numbers smaller, to fit in 1 GB.
        envs: N.
    """

    def __init__(self, layout: ObservationLayout, envs: int) -> None:
        kind, (achieved, desired) = layout.dtype, map(layout.field, _GOALS)
        are_alike = achieved and desired and kind[achieved] == kind[desired]
        self._goals = [str(achieved), str(desired)] if are_alike else []
        kept = _KEPT_IN_HINDSIGHT if are_alike else _KEPT
        share = min(1, MEMORY_BYTES / kind.itemsize / (kept + envs * _LONGEST))
        self._kind, self._longest = kind, math.ceil(share * _LONGEST)
        self._open: list[dict[bytes, tuple[Any, Any]]] = [{} for _ in range(envs)]
        self._kept = deque[tuple[bytes, Any, Any, float | None]](maxlen=math.ceil(share * kept))

    def __len__(self) -> int:
        return len(self._kept)

    def add(self, steps: Steps, hidden: Tensor, actions: Tensor, no_reward: float) -> None:
        """Follow the next `[T, N]` steps, with their `[T·N, ...]` hidden states and samples."""
        gains = gains_of(steps.rewards, no_reward)
        taken = zip(hidden.float().cpu().numpy(), actions.tolist(), strict=True)
        columns = (contents(steps.before.ravel()), taken, gains.ravel().tolist(), steps.ended.flat)
        for route, state, step, gain, has_ended in zip(cycle(self._open), *columns):
            route.pop(state, None)
            route[state] = step
            if len(route) > self._longest:
                del route[next(iter(route))]
            if gain and len(route) > 1:  # Rewards that follow each other need no help.
                self._keep(route, route.values(), gain)
            elif has_ended and self._goals:
                self._keep(self._in_hindsight(route), route.values(), None)
            if gain or has_ended:
                route.clear()

    def sample(self, batch_size: int, rng: np.random.Generator, device: torch.device) -> Shown:
        """An eighth as many steps as PPO's batch has; in hindsight, as many.

        A step weighs less if its route led to a smaller reward than another's.
        """
        count = batch_size if self._goals else 1 + batch_size // 8
        drawn = [self._kept[each] for each in rng.integers(len(self), size=count).tolist()]
        states, hidden, actions, gains = zip(*drawn, strict=True)
        largest = max(filter(None, gains), default=1)
        rest = (np.array(hidden), actions, [(each or largest) / largest for each in gains])
        parts = as_tensors(np.frombuffer(b"".join(states), self._kind), device)
        return Shown(parts, *(torch.tensor(each, device=device) for each in rest))

    def _keep(self, states: Iterable[bytes], taken: Iterable[Any], gain: float | None) -> None:
        steps = zip(states, taken, strict=False)
        self._kept.extend((state, hidden.copy(), action, gain) for state, (hidden, action) in steps)

    def _in_hindsight(self, route: Iterable[bytes]) -> list[bytes]:
        """Its states until it arrived, with their new goal; none if that is close to the start."""
        states = np.frombuffer(b"".join(route), self._kind).copy()
        achieved, desired = (states[name].astype(float) for name in self._goals)
        left = np.linalg.norm((achieved - achieved[-1]).reshape(len(states), -1), axis=1)
        if left[0] <= _FAR_ENOUGH * np.linalg.norm(desired[0] - achieved[0]):
            return []
        states[self._goals[1]] = achieved[-1]
        return contents(states[: np.argmax(left <= _ARRIVED * left[0])])
