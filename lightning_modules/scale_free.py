"""SPRL's default form, in which no setting is in the units of the task's reward."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from wayfox.lightning_modules.policy_gradient import advantages
from wayfox.networks.arguments import rebuildable
from wayfox.reachability.streaming import StreamingCost
from wayfox.rollouts.collecting import Rollout

Floats = NDArray[np.float64]

_COST_DISCOUNT = 0.5
"""A detour is charged a few steps after the actions that caused it, and reaches back to those."""

_LONGEST_HORIZON = 1000
"""The steps that a discount of 1 is taken to look ahead."""

_LOSS_MARGIN = 2
"""The step penalties by which a lost episode's end is worse than the worst state."""


@dataclass(frozen=True)
class Charged:
    """What PPO's update needs from a rollout's rewards and costs.

    Attributes:
        rewards: `[T, N]`, to estimate the advantages from.
        penalties: `[T, N]`, subtracted from those advantages once they are standardised.
        barrier: the weight of `ActorCritic.with_barrier`'s last result in the loss.
        figures: to log.
        centred: whether the policy's advantages are summed from centred errors.
    """

    rewards: Floats
    penalties: Floats
    barrier: float
    figures: dict[str, float]
    centred: bool = False


def cost_advantages(costs: Floats, ended: NDArray[np.bool_]) -> Floats:
    """How much more cost than usual follows each of `[T, N]` steps. The mean is 0.

    The costs are centred before they are summed, so that ending an episode saves nothing.
    """
    nothing = np.zeros_like(costs)
    ahead = advantages(costs, nothing, nothing, ended, ended, _COST_DISCOUNT, 1.0, centred=True)
    return ahead - ahead.mean()  # type: ignore[no-any-return]


def step_penalties(rollout: Rollout, penalty: float, gamma: float, lowest_value: float) -> Floats:
    """`[T, N]` charges: `penalty` for each step, and more for a lost episode's last.

    That end is priced just below `lowest_value`, the critic's lowest in the rollout, so that dying
    is no escape. Its true price, the penalties of all the steps that could have followed, is only
    the limit: beside a critic that has yet to learn them, it would teach the agent to stand still.
    """
    endless = penalty / max(1 - gamma, 1 / _LONGEST_HORIZON)
    rest = min(endless, max(0.0, -lowest_value) + _LOSS_MARGIN * penalty)
    penalties = np.full(rollout.rewards.shape, penalty, np.float64)
    for each in rollout.episodes:
        if rollout.terminal[each.step, each.env] and not each.success:
            penalties[each.step, each.env] += gamma * rest
    return penalties


@rebuildable
@dataclass
class ScaleFree:
    """Subtracts the cost's advantage from the reward's, after the latter has been standardised.

    Attributes:
        cost: gives the k-shortest-path cost; None for a control that has all the rest.
        beta: the cost's weight, in standard deviations of the reward's advantage.
        barrier: the weight of the mean log-probability of all discrete actions. It keeps the cost
            from ruling out an action that is useless in most states, such as picking up a key.
        fade: the share of both weights that is gone once all recent episodes succeed.
        step_penalty: subtracted at every step, as a share of the largest reward.
        largest_reward: the largest size of a reward so far, or 0 until a positive one is seen.
    """

    cost: StreamingCost | None = None
    beta: float = 0.7
    barrier: float = 0.03
    fade: float = 1.0
    step_penalty: float = 0.04
    largest_reward: float = field(default=0.0, init=False, repr=False)

    def __post_init__(self) -> None:
        for name in ("beta", "barrier", "step_penalty"):
            if not 0 <= getattr(self, name) < math.inf:
                raise ValueError(f"{name} must be finite and at least 0, got {getattr(self, name)}")
        if not 0 <= self.fade <= 1:
            raise ValueError(f"fade must be from 0 to 1, got {self.fade}")

    def __call__(
        self,
        rewards: Floats,
        rollout: Rollout,
        gamma: float,
        success: float,
        lowest_value: float = -math.inf,
    ) -> Charged:
        """Charge a rollout with `[T, N]` `rewards`, after this share of recent `success`.

        `gamma` and `lowest_value` are those of `step_penalties`.
        """
        if rewards.max() > 0:
            self.largest_reward = max(self.largest_reward, float(np.abs(rewards).max()))
        scaled = rewards / (self.largest_reward or 1)
        paid = scaled - step_penalties(rollout, self.step_penalty, gamma, lowest_value)
        # Until the critic has learned the step penalty, it is an error that all steps share.
        left, centred = 1 - self.fade * success, self.step_penalty > 0
        if self.cost is None:
            return Charged(paid, np.zeros_like(paid), left * self.barrier, {}, centred)
        costs = self.cost(rollout.before, rollout.after, rollout.rewards, rollout.ended)
        penalties = left * self.beta * cost_advantages(costs, rollout.ended)
        figures = {"cost": float(costs.mean()), "beta": left * self.beta}
        return Charged(paid, penalties, left * self.barrier, figures, centred)
