"""What turns a rollout into PPO's advantages. `Shaping` and `ScaleFree` are its two forms."""

from collections import Counter
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from wayfox.lightning_modules.rl.policy_gradient import Floats, advantages
from wayfox.networks.rl.actor_critic import ActorCritic
from wayfox.reachability.online import OnlineRNet
from wayfox.reachability.settings import check_range
from wayfox.reachability.streaming import StreamingCost
from wayfox.rollouts.collecting import Rollout


@dataclass(frozen=True)
class Context:
    """What PPO knows besides the rollout.

    Attributes:
        values: `[T, N]`, the critic's of the states in which the steps were taken.
        next_values: `[T, N]`, of the states that they led to.
        success: the share of the recent episodes that were won.
        no_reward: the reward that counts as none.
        gathered: turns this process's value into a list of each process's.
    """

    values: Floats
    next_values: Floats
    gamma: float
    gae_lambda: float
    success: float = 0.0
    no_reward: float = 0.0
    gathered: Callable[[Any], list[Any]] = lambda mine: [mine]

    def advantages(self, rewards: Floats, rollout: Rollout, centred: bool = False) -> Floats:
        """`[T, N]` generalised advantage estimates for these `[T, N]` rewards."""
        steps = (self.values, self.next_values, rollout.ended, rollout.terminal)
        return advantages(rewards, *steps, self.gamma, self.gae_lambda, centred)


@dataclass(frozen=True)
class Estimates:
    """All that PPO's update learns from. The arrays are `[T, N]`.

    Attributes:
        policy: the advantages, which each minibatch standardises.
        critic: how far the returns lie above the critic's values.
        penalties: subtracted from the standardised advantages.
        barrier: the weight of `Assessment.barrier` in the loss.
        figures: to log.
    """

    policy: Floats
    critic: Floats
    penalties: Floats
    barrier: float = 0.0
    figures: dict[str, float] = field(default_factory=dict)


@dataclass
class Estimator:
    """What both forms share: the cost, two changes to the task's reward, and that reward's size.

    Attributes:
        cost: the k-shortest-path cost; None for a control without it.
        count_bonus: added to the reward, divided by the root of the visits to the state.
        reward_clip: bounds the task's reward on both sides, if given.
        largest_reward: the largest size of a reward so far. Until one is positive, sizes up to 1
            do not count and it may be 0: a small charge for each step says nothing of the prize.
    """

    cost: StreamingCost | None = None
    _: KW_ONLY
    count_bonus: float = 0.0
    reward_clip: float | None = None
    largest_reward: float = field(default=0.0, init=False, repr=False)
    _any_units: bool = field(default=True, init=False, repr=False)
    _visits: Counter[int] = field(default_factory=Counter, init=False, repr=False)

    def __post_init__(self) -> None:
        check_range(self, "count_bonus", "reward_clip")

    def __call__(self, rollout: Rollout, context: Context) -> Estimates:
        """The estimates for the next rollout of the same environments."""
        raise NotImplementedError

    @property
    def rnet(self) -> OnlineRNet | None:
        """The cost's, unless there is no cost or it is exact."""
        return self.cost.rnet if self.cost else None

    def attach(self, model: ActorCritic) -> None:
        """Get ready to train `model`."""
        if self.rnet:
            self.rnet.attach(model.observation_space)

    def state_dict(self) -> dict[str, Any]:
        """What it has learned, in plain types."""
        sizes = {"largest_reward": self.largest_reward, "any_units": self._any_units}
        return {"rnet": self.rnet and self.rnet.state_dict(), **sizes}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """The inverse of `state_dict`. An older run's critic keeps the units that it learned in."""
        self.largest_reward = state.get("largest_reward", 0.0)
        self._any_units = state.get("any_units", False)
        if self.rnet:
            self.rnet.load_state_dict(state["rnet"])

    def _rewards(self, rollout: Rollout, context: Context) -> Floats:
        """`[T, N]`, with those two changes. It also keeps `largest_reward`."""
        limit = self.reward_clip or np.inf
        rewards: Floats = rollout.rewards.clip(-limit, limit)
        if self.count_bonus:
            visits = [self._visit(state.tobytes()) for state in rollout.after.ravel()]
            rewards += self.count_bonus / np.sqrt(visits).reshape(rewards.shape)
        size = float(np.abs(rewards).max())
        counts = rewards.max() > 0 or (size > 1 and self._any_units)
        self.largest_reward = max(self.largest_reward, *context.gathered(size if counts else 0.0))
        return rewards

    def _visit(self, state: bytes) -> int:
        key = hash(state)  # A picture is too large to keep.
        self._visits[key] += 1
        return self._visits[key]
