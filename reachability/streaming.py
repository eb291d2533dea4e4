"""Charge parallel environments for their detours, and teach RNet from their episodes."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from wayfox.envs.outcomes import is_reward
from wayfox.networks.arguments import rebuildable
from wayfox.networks.observations import States
from wayfox.reachability.cost import Past, shortest_path_cost
from wayfox.reachability.online import OnlineRNet
from wayfox.reachability.settings import check_counts, check_range

Distance = Callable[[Any, Any, int], int]
"""The fewest steps from one observation to another, or more than the limit that it is given."""

_STRETCH = 512

_FIRST_STEPS = 2000
"""The steps after which the rewards are checked for a constant one."""


@rebuildable
@dataclass(frozen=True)
class ExactReachability:
    """Whether a state is fewer than `k` steps from another, for observations that are one array."""

    distance: Distance
    k: int

    def __call__(self, first: States, second: States) -> NDArray[np.bool_]:
        """`[M]` answers for `[M]` pairs of records."""
        pairs = zip(first["part0"].tolist(), second["part0"].tolist(), strict=True)
        return np.array([self.distance(a, b, self.k - 1) < self.k for a, b in pairs])


@rebuildable
class StreamingCost:
    """The k-shortest-path cost as a stream: each call continues the previous one's episodes.

    Args:
        reachability: learned or exact. Several costs may share one.
        tolerance: Δt, the steps that a window may waste.
        no_reward: the reward that counts as none. Steps near any other are not charged.
        stretch: a longer episode goes to RNet in stretches of about this many steps, so that it
            need neither be held nor be waited for.
        finds_no_reward: if most of the first steps have one negative reward, which would leave
            almost no step charged, take that as `no_reward`.
    """

    def __init__(
        self,
        reachability: OnlineRNet | ExactReachability,
        tolerance: int = 0,
        no_reward: float = 0.0,
        stretch: int = _STRETCH,
        finds_no_reward: bool = False,
    ) -> None:
        self.stretch, self.finds_no_reward = stretch, finds_no_reward
        self.reachability, self.tolerance, self.no_reward = reachability, tolerance, no_reward
        self.rnet = reachability if isinstance(reachability, OnlineRNet) else None
        self.k = reachability.settings.k if isinstance(reachability, OnlineRNet) else reachability.k
        check_counts(self, "tolerance", low=0)
        check_range(self, "no_reward", low=-math.inf)
        self._past: Past | None = None
        self._open: dict[int, list[States]] = {}
        self._first_rewards: list[float] | None = []

    @classmethod
    def scale_free(
        cls, reachability: OnlineRNet | ExactReachability, tolerance: int, no_reward: float = 0.0
    ) -> Self:
        """The cost for the forms that need no tuning.

        Its stretches are a few times as long as a triplet, so RNet learns from the first rollouts,
        and from negatives that are not far beyond the cost's window.
        """
        stretch = _STRETCH
        if isinstance(reachability, OnlineRNet):
            stretch = 4 * (reachability.settings.k + reachability.settings.negative_bias)
        return cls(reachability, tolerance, no_reward, stretch, finds_no_reward=not no_reward)

    def __call__(
        self, before: States, after: States, rewards: NDArray[Any], ended: NDArray[np.bool_]
    ) -> NDArray[np.float64]:
        """`[T, N]` costs for `[T, N]` steps, as `shortest_path_cost`. RNet then learns."""
        rewarded = is_reward(rewards, self.no_reward)
        costs, self._past = shortest_path_cost(
            self.reachability, before, after, rewarded, ended, self.k, self.tolerance, self._past
        )
        self._check_first_rewards(rewards)
        if self.rnet is not None:
            self._hand_over(self.rnet, before, after, ended)
            self.rnet.advance(rewards.size)
        return costs

    def restart(self, envs: list[int]) -> None:
        """Forget the running episodes of `envs`, which were reset from outside."""
        for env in envs:
            self._open.pop(env, None)
        if self._past is not None:
            self._past.uncut[envs] = 0

    def _hand_over(
        self, rnet: OnlineRNet, before: States, after: States, ended: NDArray[np.bool_]
    ) -> None:
        begun = [0] * ended.shape[1]
        for step, env in np.argwhere(ended).tolist():
            last = [before[begun[env] : step + 1, env], after[step : step + 1, env]]
            rnet.remember(np.concatenate(self._open.pop(env, []) + last, dtype=after.dtype))
            begun[env] = step + 1
        for env, first in enumerate(begun):
            if first < len(ended):
                pieces = self._open.setdefault(env, [])
                pieces.append(before[first:, env].copy())
                if len(pieces) * len(ended) >= self.stretch + len(ended):
                    whole = [*self._open.pop(env), after[-1:, env]]
                    rnet.remember(np.concatenate(whole, dtype=after.dtype))

    def _check_first_rewards(self, rewards: NDArray[Any]) -> None:
        if self._first_rewards is None:
            return
        self._first_rewards += rewards.ravel().tolist()
        if len(self._first_rewards) < _FIRST_STEPS:
            return
        seen, self._first_rewards = np.array(self._first_rewards), None
        values, counts = np.unique(seen, return_counts=True)
        commonest, share = float(values[counts.argmax()]), is_reward(seen, self.no_reward).mean()
        if self.finds_no_reward and commonest < 0 and 2 * counts.max() > len(seen):
            self.no_reward = commonest
        elif (1 - share) ** (self.k + self.tolerance) < 0.05:
            warnings.warn(
                f"{share:.0%} of the steps are rewarded. SPRL ignores steps near a reward, so"
                f" almost no step is charged. If the commonest reward, {commonest:g}, means none,"
                " set no_reward to it",
                stacklevel=1,
            )
