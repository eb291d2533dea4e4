"""The k-shortest-path cost as a wrapper, for trainers other than ours."""

import math
import sys
from typing import Any, Literal, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from numpy.typing import NDArray

from wayfox.envs.errors import EnvError
from wayfox.networks.observations import Layout, States
from wayfox.reachability.online import OnlineRNet
from wayfox.reachability.streaming import StreamingCost
from wayfox.reachability.weighting import AutomaticWeight


class Shaper:
    """What the wrappers share: one step of `N` environments in, rewards and costs out.

    The arguments after `space` are those of `ShortestPathCost`, but `tolerance` does not follow
    `lam`.
    """

    def __init__(
        self,
        space: gym.Space[Any],
        rnet: OnlineRNet | None = None,
        *,
        lam: float | Literal["auto"] = 0.02,
        tolerance: int = 0,
        no_reward: float = 0.0,
        **settings: Any,
    ) -> None:
        if lam != "auto" and (lam is None or isinstance(lam, str) or not 0 <= lam < math.inf):
            raise ValueError(f'lam must be "auto" or a finite number from 0, got {lam!r}')
        if not math.isfinite(no_reward):
            raise ValueError(f"no_reward must be finite, got {no_reward}")
        if not isinstance(tolerance, int) or tolerance < 0:
            raise ValueError(f"tolerance must be a whole number from 0, got {tolerance!r}")
        if rnet is not None and settings:
            raise ValueError(f"give {', '.join(settings)} to the OnlineRNet that you pass")
        self.rnet = rnet or OnlineRNet(**settings)
        self.rnet.attach(space)
        self.lam, self.layout = lam, Layout(space)
        self._weight = AutomaticWeight()
        make = StreamingCost.scale_free if lam == "auto" else StreamingCost
        self._cost = make(self.rnet, tolerance, no_reward)
        self._states: States | None = None
        self._steps = 0

    def reset(self, states: States, which: NDArray[np.bool_] | None = None) -> None:
        """Begin episodes at `[N]` states, in all environments or those that `which` marks."""
        self._states = states
        envs = list(range(len(states))) if which is None else which.nonzero()[0].tolist()
        self._cost.restart(envs)
        self._weight.restart(envs)

    def step(
        self,
        states: States,
        rewards: Any,
        ended: Any,
        finals: dict[int, Any] | None = None,
        terminal: Any = False,
        idle: Any = False,
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """`[N]` charged rewards and `[N]` costs.

        Args:
            states: `[N]`, what the environments returned, as are `rewards` and `ended`.
            finals: the last observation of each environment that has already been reset.
            terminal: which of the episodes that ended did so before their time limit.
            idle: which environments only reset at this step.
        """
        if self._states is None:
            raise gym.error.ResetNeeded("call reset() before step()")
        after = states.copy()
        for env, observation in (finals or {}).items():
            after[env] = self.layout.pack(observation)[0]
        rewards, ended = np.reshape(rewards, (1, -1)), np.reshape(ended, (1, -1))
        self._steps += 1
        parts = {"reward": [rewards], "observation": [after[n] for n in after.dtype.names or ()]}
        for name, arrays in parts.items():
            if not all(np.isfinite(each).all() for each in arrays if each.dtype.kind == "f"):
                raise EnvError(f"the environment's {name} is NaN or infinite at step {self._steps}")
        # A step that only resets is an episode of its own, too short for a window or a triplet.
        costs = self._cost(self._states[None], after[None], rewards, ended | idle)[0]
        self._states = states
        if self.lam != "auto":
            return rewards[0] - self.lam * costs, costs
        none, terminal = self._cost.no_reward, np.broadcast_to(terminal, len(costs))
        earned = np.where(idle, none, rewards[0])
        return rewards[0] - self._weight(costs, earned, ended[0], terminal, none), costs


def _shaper(space: gym.Space[Any], rnet: OnlineRNet | None, options: dict[str, Any]) -> Shaper:
    defaults: dict[str, Any] = {"tolerance": 1} if options.get("lam") == "auto" else {}
    return Shaper(space, rnet, **(defaults | options))


class ShortestPathCost(gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Subtracts `lam` times the k-shortest-path cost from the reward, and trains RNet as it goes.

    `info` gains `cost` and `raw_reward`. Given a Gymnasium `VectorEnv` or a Stable-Baselines3
    `VecEnv`, it returns a wrapper of that kind, with one RNet for all. That is the fastest way.

    Args:
        env: what to wrap. Its reward must be the task's own, neither shaped nor normalised.
        rnet: an `OnlineRNet` to share or to continue; by default a new one.
        options: `lam` (0.02), or `lam="auto"` for a weight that needs no tuning; `tolerance` (0,
            or 1 with `"auto"`); `no_reward` (0), which is the reward that counts as none; and for a
            new RNet the arguments of `OnlineRNet`, such as `k` (3).

    Attributes:
        rnet: the `OnlineRNet`.
    """

    def __new__(cls, env: Any = None, rnet: OnlineRNet | None = None, **options: Any) -> Any:
        """Choose the wrapper that fits `env`."""
        if isinstance(env, VectorEnv):
            return _VectorCost(env, _shaper(env.single_observation_space, rnet, options))
        theirs = sys.modules.get("stable_baselines3.common.vec_env")
        if theirs and isinstance(env, theirs.VecEnv):
            from wayfox.reachability.stable_baselines import VecCost

            return VecCost(env, _shaper(env.observation_space, rnet, options))
        return super().__new__(cls)

    def __init__(self, env: Any, rnet: OnlineRNet | None = None, **options: Any) -> None:
        # Not copied, so that `gymnasium.make(spec)` shares an RNet that was given.
        RecordConstructorArgs.__init__(self, _disable_deepcopy=True, rnet=rnet, **options)
        super().__init__(env)
        self._shaper = _shaper(env.observation_space, rnet, options)
        self.rnet = self._shaper.rnet

    def reset(
        self, *, seed: int | None = None, options: Any = None, **arguments: Any
    ) -> tuple[Any, dict[str, Any]]:
        """Begin an episode."""
        observation, info = self.env.reset(seed=seed, options=options, **arguments)
        self._shaper.reset(self._shaper.layout.pack(observation))
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Take a step, and charge it."""
        observation, raw, terminated, truncated, info = self.env.step(action)
        state = self._shaper.layout.pack(observation)
        ended, terminal = bool(terminated or truncated), bool(terminated and not truncated)
        reward, cost = self._shaper.step(state, raw, ended, None, terminal)
        info = {**info, "cost": cost.item(), "raw_reward": raw}
        return observation, reward.item(), terminated, truncated, info


class _VectorCost(VectorWrapper):
    def __init__(self, env: VectorEnv[Any, Any, Any], shaper: Shaper) -> None:
        super().__init__(env)
        self._shaper, self.rnet = shaper, shaper.rnet
        mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._resets_late = mode is AutoresetMode.NEXT_STEP
        self._resetting = np.zeros(env.num_envs, bool)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        which = (options or {}).get("reset_mask")  # The environment removes it from `options`.
        observations, infos = self.env.reset(seed=seed, options=options)
        self._shaper.reset(self._shaper.layout.pack(observations, self.num_envs), which)
        self._resetting[slice(None) if which is None else which] = False
        return observations, infos

    def step(self, actions: Any) -> Any:
        observations, raw, terminated, truncated, infos = self.env.step(actions)
        states = self._shaper.layout.pack(observations, self.num_envs)
        ended = terminated | truncated
        has_final = np.flatnonzero(infos.get("_final_obs", [])).tolist()
        finals = {i: infos["final_obs"][i] for i in has_final}
        terminal = terminated & ~truncated
        rewards, costs = self._shaper.step(states, raw, ended, finals, terminal, self._resetting)
        self._resetting = ended & self._resets_late
        everywhere = np.ones(self.num_envs, bool)
        infos |= {"cost": costs, "_cost": everywhere, "raw_reward": raw, "_raw_reward": everywhere}
        return observations, rewards, terminated, truncated, infos
