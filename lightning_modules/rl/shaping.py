"""Plain PPO, its controls, and SPRL's published form: all change only the reward."""

from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from wayfox.lightning_modules.rl.estimator import Context, Estimates, Estimator
from wayfox.networks.arguments import rebuildable
from wayfox.reachability.settings import check_range
from wayfox.rollouts.collecting import Rollout

_USUAL_SIZES = (0.1, 1.0)
"""Those of MiniGrid's rewards, on which the settings were chosen."""


@rebuildable
@dataclass
class Shaping(Estimator):
    """Trains on `reward + lam·(bonus - cost) - step_penalty`. With no arguments it is plain PPO.

    That sum is divided by the largest reward, unless it has the size that PPO's settings suit.

    Attributes:
        budget: the mean cost of a step that dual ascent steers `lam` towards; None keeps it fixed.
        dual_lr: the rate of that ascent, which takes one step after each rollout.
    """

    lam: float = 0.0
    bonus: float = 0.0
    budget: float | None = None
    dual_lr: float = 0.0
    step_penalty: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range(self, "lam", "dual_lr", "step_penalty")
        check_range(self, "bonus", "budget", high=1)

    def __call__(self, rollout: Rollout, context: Context) -> Estimates:
        """See the class."""
        rewards, figures = self._rewards(rollout, context) - self.step_penalty, {}
        if self.cost:
            costs = self.cost(rollout.before, rollout.after, rollout.rewards, rollout.ended)
            rewards += self.lam * (self.bonus - costs)
            figures = {"cost": fmean(context.gathered(costs.mean())), "lam": self.lam}
            if self.budget is not None:
                self.lam = max(0.0, self.lam + self.dual_lr * (figures["cost"] - self.budget))
        if self._any_units and not _USUAL_SIZES[0] <= self.largest_reward <= _USUAL_SIZES[1]:
            rewards /= self.largest_reward or 1
        advantage = context.advantages(rewards, rollout)
        return Estimates(advantage, advantage, np.zeros_like(rewards), figures=figures)

    def state_dict(self) -> dict[str, Any]:
        """Also λ."""
        return super().state_dict() | {"lam": self.lam}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """The inverse of `state_dict`."""
        super().load_state_dict(state)
        self.lam = state["lam"]
