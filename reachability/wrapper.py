"""The k-shortest-path cost as a wrapper, for trainers other than ours."""

import sys
from collections import deque
from typing import Any, Literal, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from numpy.typing import NDArray

from wayfox.reachability.online import OnlineRNet
from wayfox.reachability.settings import check_counts
from wayfox.reachability.streaming import StreamingCost
from wayfox.reachability.transitions import TransitionReader, name_of
from wayfox.reachability.weighting import ScaleFree, Shaping


class Shaper:
    """What the wrappers share: one step of `N` environments in, rewards and costs out.

    Args:
        env: what is wrapped, with `count` environments that observe `space` and reset as in `mode`.
        rnet: as for `ShortestPathCost`, as are the rest.
    """

    def __init__(
        self,
        env: Any,
        space: gym.Space[Any],
        count: int,
        mode: AutoresetMode,
        rnet: OnlineRNet | None,
        *,
        lam: float | Literal["auto"] = "auto",
        tolerance: int | None = None,
        no_reward: float = 0.0,
        episode_memory: int | None = None,
        **settings: Any,
    ) -> None:
        is_auto = lam == "auto"
        if episode_memory and not is_auto:
            raise ValueError("a fixed lam is the published form, which has no episode_memory")
        self.episode_memory = ScaleFree.memory if episode_memory is None else episode_memory
        check_counts(self, "episode_memory", low=0)
        if rnet is not None and settings:
            raise ValueError(f"give {', '.join(settings)} to the OnlineRNet that you pass")
        self.rnet, self._won = rnet or OnlineRNet(**settings), deque[bool](maxlen=100)
        make = StreamingCost.scale_free if is_auto else StreamingCost
        self._cost = make(self.rnet, int(is_auto) if tolerance is None else tolerance, no_reward)
        self._shaping = (
            ScaleFree(self._cost, lam=lam, step_penalty=0, memory=self.episode_memory)
            if is_auto
            else Shaping(self._cost, lam=lam)
        )
        # If long loops are cheaper, Stable-Baselines3 learns DoorKey later, or not at all.
        self._shaping.attach(space, decays=False)
        self._transitions = TransitionReader(space, count, mode, name_of(env), no_reward)

    def reset(self, observations: Any, which: NDArray[np.bool_] | None = None) -> None:
        """Begin episodes in all environments, or in those that `which` marks."""
        self._cost.restart(envs := self._transitions.reset(observations, which))
        self._shaping.revisits.restart(envs)

    def step(self, *result: Any) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """`[N]` charged rewards and `[N]` costs, for what a vector environment's `step` gave."""
        step = self._transitions.step(result)
        self._won.extend(each.outcome == "success" for each in step.episodes)
        rewards, costs, _ = self._shaping(step, sum(self._won) / 100)
        self._transitions.no_reward = self._cost.no_reward  # It may have just been found.
        return np.where(step.idle, 0, rewards)[0], costs[0]

    def with_costs(self, infos: Any, costs: Any, rewards: Any) -> list[dict[str, Any]]:
        """A list of infos, each with its cost and raw reward."""
        steps = zip(infos, costs.tolist(), rewards, strict=True)
        return [_joined(info, {"cost": cost, "raw_reward": raw}) for info, cost, raw in steps]


def _joined(theirs: Any, ours: dict[str, Any]) -> dict[str, Any]:
    """Safe-RL environments have a `cost` of their own. It stays, and ours has a second name."""
    longer = {n.replace("cost", "shortest_path_cost"): value for n, value in ours.items()}
    return {**ours, **longer, **(theirs or {})}


class ShortestPathCost(gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Subtracts `lam` times the k-shortest-path cost from the reward, and trains RNet as it goes.

    `info` gains `raw_reward` and `shortest_path_cost`, which is also `cost` unless the environment
    has its own. Given a Gymnasium `VectorEnv` or a Stable-Baselines3 `VecEnv`,
    it returns a wrapper of that kind, with one RNet for all. That is the fastest way.

    Args:
        env: what to wrap. Its reward must be the task's own, neither shaped nor normalised.
        rnet: an `OnlineRNet` to share or to continue; by default a new one.
        options: `lam`, a fixed weight in place of `"auto"`, which needs no tuning; `tolerance` (1,
            or 0 with a fixed weight); `no_reward` (0), which is the reward that counts as none;
            `episode_memory` (256, or 0 with a fixed weight), how many steps back a revisit is
            charged; and for a new RNet the arguments of `OnlineRNet`, such as `k` (3).

    Attributes:
        rnet: the `OnlineRNet`.
    """

    def __new__(cls, env: Any = None, rnet: OnlineRNet | None = None, **options: Any) -> Any:
        """Choose the wrapper that fits `env`."""
        if isinstance(env, VectorEnv):
            mode = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
            each = (env.single_observation_space, env.num_envs, mode)
            return _VectorCost(env, Shaper(env, *each, rnet, **options))
        theirs = sys.modules.get("stable_baselines3.common.vec_env")
        if theirs and isinstance(env, theirs.VecEnv):
            from wayfox.reachability.stable_baselines import VecCost

            each = (env.observation_space, env.num_envs, AutoresetMode.SAME_STEP)
            return VecCost(env, Shaper(env, *each, rnet, **options))
        return super().__new__(cls)

    def __init__(self, env: Any, rnet: OnlineRNet | None = None, **options: Any) -> None:
        # Not copied, so that `gymnasium.make(spec)` shares an RNet that was given.
        RecordConstructorArgs.__init__(self, _disable_deepcopy=True, rnet=rnet, **options)
        super().__init__(env)
        self._shaper = Shaper(
            env, env.observation_space, 1, AutoresetMode.DISABLED, rnet, **options
        )
        self.rnet = self._shaper.rnet

    def reset(
        self, *, seed: int | None = None, options: Any = None, **arguments: Any
    ) -> tuple[Any, dict[str, Any]]:
        """Begin an episode."""
        observation, info = self.env.reset(seed=seed, options=options, **arguments)
        self._shaper.reset(observation)
        return observation, info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Take a step, and charge it."""
        observation, raw, terminated, truncated, info = self.env.step(action)
        reward, cost = self._shaper.step(observation, raw, [terminated], [truncated], [info])
        (info,) = self._shaper.with_costs([info], cost, [raw])
        return observation, reward.item(), terminated, truncated, info


class _VectorCost(VectorWrapper):
    def __init__(self, env: VectorEnv[Any, Any, Any], shaper: Shaper) -> None:
        super().__init__(env)
        self._shaper, self.rnet = shaper, shaper.rnet

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        which = (options or {}).get("reset_mask")  # The environment removes it from `options`.
        observations, infos = self.env.reset(seed=seed, options=options)
        self._shaper.reset(observations, which)
        return observations, infos

    def step(self, actions: Any) -> Any:
        observations, raw, terminated, truncated, infos = result = self.env.step(actions)
        rewards, costs = self._shaper.step(*result)
        if isinstance(infos, list | tuple):
            infos = self._shaper.with_costs(infos, costs, raw)
        else:
            ours, everywhere = {"cost": costs, "raw_reward": raw}, np.ones(self.num_envs, bool)
            infos = _joined(infos, ours | {f"_{name}": everywhere for name in ours})
        return observations, rewards, terminated, truncated, infos
