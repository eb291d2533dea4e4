"""How the task's reward and the costs are weighed. PPO, SPRL and the wrapper all use this."""

from collections import Counter
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from statistics import fmean
from typing import Any, ClassVar, Literal

import numpy as np
from gymnasium import Space
from numpy.typing import NDArray

from wayfox.envs.outcomes import gains_of, is_reward
from wayfox.networks.arguments import rebuildable
from wayfox.reachability.revisits import Revisits
from wayfox.reachability.settings import check_counts, check_range
from wayfox.reachability.streaming import StreamingCost
from wayfox.reachability.transitions import Steps, digests

Floats = NDArray[np.float64]

_REVISIT_WEIGHT = 0.07
"""The charge for a revisit, as a share of the largest reward."""

_AUTO_MULTIPLE = 6
"""An automatic λ as a multiple of a step's mean gain, while no episode is won."""

_RECENT_STEPS = 2048
"""The running means cover about this many steps, or the latest rollout if that is longer."""


def escape_charge(step_charge: float, gamma: float, lowest_value: float) -> float:
    """What a lost episode pays at its end, so that dying is no escape from `step_charge`.

    That end is valued two steps' charges below `lowest_value`, the critic's lowest in the rollout.
    It pays at most the sum of the charges that could have followed. Charging that whole sum before
    the critic has learned them would teach the agent to stand still.
    """
    endless = step_charge / max(1 - gamma, 0.001)
    return gamma * min(endless, max(0.0, -lowest_value) + 2 * step_charge)


@rebuildable
@dataclass
class Shaping:
    """Pays `reward + lam·(bonus - cost)`, less the other charges. By default it is plain PPO.

    Attributes:
        cost: the k-shortest-path cost; None for a control without it.
        lam: its weight in the reward. `"auto"` centres the cost, and follows the recent gains. So
            it is 0 until the first reward, when standardised advantages would follow it alone.
        budget: the mean cost of a step that dual ascent steers `lam` towards; None keeps it fixed.
        dual_lr: the rate of that ascent, which takes one step after each rollout.
        beta: the cost's weight in PPO's advantage, in standard deviations of the reward's.
        barrier: the weight of the mean log-probability of all actions. It keeps the cost from
            ruling out an action that is useless in most states, such as picking up a key.
        imitation: the weight of the log-probability of the actions on routes that led to a reward.
        memory: how many steps back a revisit is charged; 0 for none. That charge is centred and
            goes into the reward, so that the critic carries it back over the whole loop.
        fade: the share of those weights and of an automatic `lam` that is gone once all recent
            episodes are won.
        step_penalty: subtracted at every step, as a share of the largest reward.
        count_bonus: added to the reward, divided by the root of the visits to the state.
        reward_clip: bounds the task's reward on both sides, if given.
        largest_reward: the largest size of a reward so far. Until one is positive, sizes up to 1
            do not count and it may be 0: a small charge for each step says nothing of the prize.
        forfeit: the largest rewards that a crash costs once all recent episodes are won, so that
            saving a few steps is not worth a risk.
    """

    cost: StreamingCost | None = None
    _: KW_ONLY
    lam: float | Literal["auto"] = 0.0
    bonus: float = 0.0
    budget: float | None = None
    dual_lr: float = 0.0
    beta: float = 0.0
    barrier: float = 0.0
    imitation: float = 0.0
    memory: int = 0
    fade: float = 1.0
    step_penalty: float = 0.0
    count_bonus: float = 0.0
    reward_clip: float | None = None
    largest_reward: float = field(default=0.0, init=False, repr=False)
    forfeit: ClassVar[float] = 0

    def __post_init__(self) -> None:
        if self.lam != "auto" or self.budget is not None:
            check_range(self, "lam")
        check_range(self, "dual_lr", "beta", "barrier", "step_penalty", "count_bonus")
        check_range(self, "imitation", "reward_clip")
        check_range(self, "bonus", "budget", "fade", high=1)
        check_counts(self, "memory", low=0)
        self.rnet = self.cost.rnet if self.cost else None
        self._visits, self._means, self._steps = Counter[int](), dict[str, float](), 0

    def attach(self, space: Space[Any], no_reward: float = 0.0, decays: bool = True) -> None:
        """Get ready for observations of `space`. `decays` is as for `Revisits`."""
        if self.rnet:
            self.rnet.attach(space)
        self._no_reward = no_reward
        self.revisits = Revisits(space, self.cost, self.memory, decays)

    @property
    def no_reward(self) -> float:
        """The reward that counts as none. A cost may find its own as it goes."""
        return self.cost.no_reward if self.cost else self._no_reward

    def __call__(
        self,
        steps: Steps,
        success: float = 0.0,
        gamma: float = 0.99,
        lowest_value: float = 0.0,
        gathered: Callable[[Any], list[Any]] = lambda mine: [mine],
    ) -> tuple[Floats, Floats, dict[str, float]]:
        """The charged rewards and the costs of the next `[T, N]` steps, and figures to log.

        Args:
            steps: they continue the previous call's episodes.
            success: the share of the recent episodes that were won.
            gamma: the trainer's discount.
            lowest_value: its critic's lowest, in largest rewards.
            gathered: turns this process's value into a list of each process's.
        """
        self._steps += steps.rewards.size
        limit, left, figures = self.reward_clip or np.inf, 1 - self.fade * success, {}
        rewards, costs = steps.rewards.clip(-limit, limit), np.zeros(steps.rewards.shape)
        size = float(np.abs(rewards).max())
        size *= bool(rewards.max() > 0 or size > 1)
        self.largest_reward = max(self.largest_reward, *gathered(size))
        unit, none = self.largest_reward or 1, self.no_reward

        charges = np.full(rewards.shape, self.step_penalty, np.float64)
        weight = left * _REVISIT_WEIGHT * bool(self.memory)
        if self.memory:
            revisits = self.revisits(steps.after, is_reward(steps.rewards, none), steps.ended)
            charges += weight * (revisits - self._running_mean("revisits", revisits))
            figures["revisits"] = float(revisits.mean())
        escape = escape_charge(self.step_penalty + weight, gamma, lowest_value)
        for each in steps.episodes:
            charges[each.step, each.env] += each.escapes * (escape + self.forfeit * success)
        rewards -= unit * charges

        if self.count_bonus:
            visits = [self._visit(each) for each in digests(steps.after.ravel())]
            rewards += self.count_bonus / np.sqrt(visits).reshape(rewards.shape)
        if self.cost:
            costs = self.cost(steps.before, steps.after, steps.rewards, steps.ended)
            figures["cost"] = mean = fmean(gathered(costs.mean()))
            if (lam := self.lam) == "auto":
                gains = gains_of(steps.rewards, none)
                lam = left * _AUTO_MULTIPLE * self._running_mean("gain", gains)
                self.bonus = self._running_mean("cost", costs)
            rewards += lam * (self.bonus - costs)
            figures |= {"beta": left * self.beta} if self.beta else {"lam": lam}
            if self.budget is not None:
                self.lam = max(0.0, lam + self.dual_lr * (mean - self.budget))
        return rewards, costs, figures

    def state_dict(self) -> dict[str, Any]:
        """What it has learned, in plain types."""
        rnet = self.rnet and self.rnet.state_dict()
        return {"rnet": rnet, "lam": self.lam, "largest_reward": self.largest_reward}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """The inverse of `state_dict`. Earlier releases stored only one of the two numbers."""
        self.lam, self.largest_reward = state.get("lam", self.lam), state.get("largest_reward", 0.0)
        if state.get("any_units") is False and "lam" in state:  # Its critic never used the size.
            self.largest_reward = 0.0
        if self.rnet:
            self.rnet.load_state_dict(state["rnet"])

    def _running_mean(self, name: str, values: Floats) -> float:
        rate = min(1.0, values.size / min(self._steps, _RECENT_STEPS))
        self._means[name] = (1 - rate) * self._means.get(name, 0) + rate * float(values.mean())
        return self._means[name]

    def _visit(self, digest: int) -> int:
        self._visits[digest] += 1
        return self._visits[digest]


@rebuildable
@dataclass(kw_only=True)
class ScaleFree(Shaping):
    """SPRL's default weights, none of which is in the units of the task's reward."""

    beta: float = 0.7
    barrier: float = 0.06
    imitation: float = 1.0
    memory: int = 256
    step_penalty: float = 0.01
    forfeit: ClassVar[float] = 2
