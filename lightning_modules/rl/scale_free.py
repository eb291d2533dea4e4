"""SPRL's default form, in which no setting is in the units of the task's reward."""

from dataclasses import dataclass
from statistics import fmean
from typing import cast

import numpy as np
from numpy.typing import NDArray
from torch import nn

from wayfox.envs.outcomes import is_reward
from wayfox.lightning_modules.rl.estimator import Context, Estimates, Estimator
from wayfox.lightning_modules.rl.policy_gradient import Floats, advantages
from wayfox.networks.arguments import rebuildable
from wayfox.networks.rl.actor_critic import ActorCritic
from wayfox.reachability.revisits import MEMORY, REVISIT_WEIGHT, Revisits
from wayfox.reachability.settings import check_counts, check_range
from wayfox.rollouts.collecting import Rollout

_COST_DISCOUNT = 0.5
"""A detour is charged a few steps after the actions that caused it, and reaches back to those."""

_LONGEST_HORIZON = 1000
"""The steps that a discount of 1 is taken to look ahead."""

_LOSS_MARGIN = 2
"""A lost episode's end is worse than the worst state by the charges of this many steps."""

_FORFEIT = 2
"""It also costs this many times the largest reward, once all recent episodes succeed."""


def cost_advantages(costs: Floats, ended: NDArray[np.bool_]) -> Floats:
    """How much more cost than usual follows each of `[T, N]` steps. The mean is 0.

    The costs are centred before they are summed, so that ending an episode saves nothing.
    """
    nothing = np.zeros_like(costs)
    ahead = advantages(costs, nothing, nothing, ended, ended, _COST_DISCOUNT, 1.0, centred=True)
    return ahead - ahead.mean()  # type: ignore[no-any-return]


def step_penalties(
    rollout: Rollout,
    penalty: float,
    gamma: float,
    lowest_value: float,
    further: float = 0.0,
    forfeit: float = 0.0,
) -> Floats:
    """`[T, N]` charges: `penalty` for each step, and more for the last of one that `escapes`.

    That end is valued just below `lowest_value`, the critic's lowest in the rollout, so that dying
    is no escape. The charge is at most the sum of those that could have followed, where a step may
    cost `further` besides its penalty. Charging that sum before the critic has learned the penalty
    would teach the agent to stand still. `forfeit` is added to it, so that saving a few steps is
    not worth a risk.
    """
    endless = (penalty + further) / max(1 - gamma, 1 / _LONGEST_HORIZON)
    rest = min(endless, max(0.0, -lowest_value) + _LOSS_MARGIN * (penalty + further))
    penalties = np.full(rollout.rewards.shape, penalty, np.float64)
    for each in rollout.episodes:
        if each.escapes:
            penalties[each.step, each.env] += gamma * rest + forfeit
    return penalties


@rebuildable
@dataclass
class ScaleFree(Estimator):
    """Subtracts the cost's advantage from the reward's, after the latter has been standardised.

    Attributes:
        beta: the cost's weight, in standard deviations of the reward's advantage.
        barrier: the weight of the mean log-probability of all discrete actions. It keeps the cost
            from ruling out an action that is useless in most states, such as picking up a key.
        fade: the share of both weights that is gone once all recent episodes succeed.
        step_penalty: subtracted at every step, as a share of the largest reward. None, which
            stored runs may hold, is 0.04, or 0 under a convolutional encoder.
        memory: how many steps back a revisit is charged; 0 for none. That charge goes into the
            reward, so that the critic carries it back over the whole loop.
    """

    beta: float = 0.7
    barrier: float = 0.06
    fade: float = 1.0
    step_penalty: float | None = 0.01
    memory: int = MEMORY

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range(self, "beta", "barrier")
        if self.step_penalty is not None:
            check_range(self, "step_penalty")
        check_range(self, "fade", high=1)
        check_counts(self, "memory", low=0)

    def __call__(self, rollout: Rollout, context: Context) -> Estimates:
        """See the class."""
        rewards = self._rewards(rollout, context)
        left, figures = 1 - self.fade * context.success, {}
        weight, lowest = left * REVISIT_WEIGHT * bool(self.memory), float(context.values.min())
        penalty = cast(float, self.step_penalty)
        forfeit = _FORFEIT * context.success * bool(self.memory)
        charges = step_penalties(rollout, penalty, context.gamma, lowest, weight, forfeit)
        paid = rewards / (self.largest_reward or 1) - charges
        if self.memory:
            none = self.cost.no_reward if self.cost else context.no_reward
            revisits = self._revisits(
                rollout.after, is_reward(rollout.rewards, none), rollout.ended
            )
            paid -= weight * (revisits - revisits.mean())
            figures["revisits"] = float(revisits.mean())
        # Until the critic has learned the step penalty, it is an error that all steps share.
        policy = context.advantages(paid, rollout, centred=penalty > 0)
        critic = context.advantages(paid, rollout)

        penalties = np.zeros_like(paid)
        if self.cost:
            costs = self.cost(rollout.before, rollout.after, rollout.rewards, rollout.ended)
            penalties = left * self.beta * cost_advantages(costs, rollout.ended)
            figures |= {"cost": fmean(context.gathered(costs.mean())), "beta": left * self.beta}
        return Estimates(policy, critic, penalties, left * self.barrier, figures)

    def attach(self, model: ActorCritic) -> None:
        """Also settle a step penalty of None, and build the memory."""
        super().attach(model)
        if self.step_penalty is None:
            reads_pictures = any(isinstance(each, nn.Conv2d) for each in model.encoder.modules())
            self.step_penalty = 0.0 if reads_pictures else 0.04
        if self.memory:
            self._revisits = Revisits(model.observation_space, self.cost, self.memory)
