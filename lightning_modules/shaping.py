"""What PPO is paid: the task's reward, less the k-shortest-path cost or one of its controls."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from wayfox.networks.arguments import rebuildable
from wayfox.reachability.streaming import StreamingCost
from wayfox.rollouts.collecting import Rollout


@rebuildable
@dataclass
class Shaping:
    """`reward + lam·(bonus - cost) - step_penalty + count_bonus / √visits`.

    Attributes:
        charger: gives the cost; None for plain PPO, where `lam` and `bonus` do nothing.
        budget: the mean cost per step that `ascend` steers `lam` towards; None keeps it fixed.
        dual_lr: the rate of that ascent.
        reward_clip: bounds the task's reward on both sides, if given.
    """

    charger: StreamingCost | None = None
    lam: float = 0.0
    bonus: float = 0.0
    budget: float | None = None
    dual_lr: float = 0.0
    step_penalty: float = 0.0
    count_bonus: float = 0.0
    reward_clip: float | None = None
    _visits: Counter[int] = field(default_factory=Counter, repr=False)

    def __call__(self, rollout: Rollout) -> tuple[NDArray[np.float64], float | None]:
        """`[T, N]` rewards to train on, and the mean cost if there is one."""
        limit = self.reward_clip or np.inf
        rewards = rollout.rewards.clip(-limit, limit) - self.step_penalty
        if self.count_bonus:
            visits = [self._visit(state.tobytes()) for state in rollout.after.ravel()]
            rewards += self.count_bonus / np.sqrt(visits).reshape(rewards.shape)
        if self.charger is None:
            return rewards, None
        costs = self.charger(rollout.before, rollout.after, rollout.rewards, rollout.ended)
        return rewards + self.lam * (self.bonus - costs), float(costs.mean())

    def ascend(self, mean_cost: float) -> None:
        """One step of dual ascent, if there is a budget."""
        if self.budget is not None:
            self.lam = max(0.0, self.lam + self.dual_lr * (mean_cost - self.budget))

    def _visit(self, state: bytes) -> int:
        key = hash(state)  # A picture is too large to keep.
        self._visits[key] += 1
        return self._visits[key]
