"""Make Gymnasium environments, and name the fault when one breaks Gymnasium's contract."""

import math
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from wayfox.envs import adapters, pools
from wayfox.envs.errors import EnvError
from wayfox.envs.outcomes import SUCCESS_KEYS, is_gain
from wayfox.networks.arguments import rebuildable
from wayfox.networks.observations import ObservationLayout
from wayfox.reachability.transitions import name_of
from wayfox.rollouts.children import Sheltered

Env = gym.Env[Any, Any]

_OLD_GYM = "That is the old Gym interface; port it to Gymnasium, or wrap it with shimmy"


@rebuildable
class EnvMaker:
    """`gymnasium.make(id, **kwargs)` as a callable that a checkpoint can describe.

    The id `envpool:NAME` makes envpool's game of that name.
    """

    def __init__(self, /, id: str, **kwargs: Any) -> None:
        self.id, self.kwargs = id, kwargs

    def __call__(self, **further: Any) -> Env:
        """A new environment."""
        if self.id.startswith(pools.PREFIX):
            return pools.Single(self.id.removeprefix(pools.PREFIX), **{**self.kwargs, **further})
        # Gymnasium's checker refuses some input that `Checked` reads, and names no step.
        return adapters.make(self.id, **{"disable_env_checker": True, **self.kwargs, **further})

    def vector(self, count: int, asynchronous: bool) -> VectorEnv[Any, Any, Any] | None:
        """envpool's games, or the vector form that is registered, if that is the same task."""
        if self.id.startswith(pools.PREFIX):
            threads = {"num_threads": 0} if asynchronous else {}
            return pools.Pool(self.id.removeprefix(pools.PREFIX), count, **threads | self.kwargs)
        with self() as one:
            spec, spaces = one.spec, (one.observation_space, one.action_space)
        if asynchronous or spec is None or spec.vector_entry_point is None:
            return None
        try:
            envs = gym.make_vec(self.id, count, "vector_entry_point", **self.kwargs)
        except (TypeError, gym.error.Error):  # It may take other arguments than the single one.
            return None
        resets = envs.metadata.get("autoreset_mode") is not AutoresetMode.DISABLED
        if resets and spaces == (envs.single_observation_space, envs.single_action_space):
            return envs
        envs.close()  # Atari's, for one, resizes and stacks the pictures.
        return None


def imports_code(id: str) -> bool:
    """Whether making this id imports a module that it names, as `module:Name-v0` does."""
    return ":" in id and not id.startswith(pools.PREFIX)


def vector_form(make_env: Any, count: int, asynchronous: bool) -> Any:
    """`count` environments that step as one, if their maker knows a faster way than one by one."""
    return make_env.vector(count, asynchronous) if hasattr(make_env, "vector") else None


@rebuildable
class WinsOn:
    """Makes environments in which an episode is won if it ends as `ending`.

    Args:
        make_env: makes the environment that is wrapped.
        ending: `terminated`, as in MountainCar; `truncated`, as in CartPole; or `reward`, for any
            ending of an episode that has gained one, unless its `info` says otherwise.
        no_reward: the reward that counts as none.
    """

    def __init__(self, make_env: Callable[..., Env], ending: str, no_reward: float = 0.0) -> None:
        if ending not in ("terminated", "truncated", "reward"):
            raise ValueError(f"ending must be terminated, truncated or reward, got {ending!r}")
        self.make_env, self.ending, self.no_reward = make_env, ending, no_reward

    def __call__(self, **further: Any) -> Env:
        """A new environment."""
        return _Success(self.make_env(**further), self.final_info)

    def vector(self, count: int, asynchronous: bool) -> Any:
        """That of the environment inside, to whose episodes the caller applies `final_info`."""
        return vector_form(self.make_env, count, asynchronous)

    def final_info(self, rewards: list[float], terminated: bool, truncated: bool, info: Any) -> Any:
        """The last `info` of an episode, with `is_success` where the rule decides it."""
        if self.ending == "reward":
            wins = is_gain(max(rewards), self.no_reward) and not info.keys() & SUCCESS_KEYS
            return {**info, "is_success": True} if wins else info
        won = terminated if self.ending == "terminated" else truncated and not terminated
        return {**info, "is_success": bool(won)}


@rebuildable
class Rendered:
    """Makes environments whose observation is the picture that they render."""

    def __init__(self, make_env: Callable[..., Env]) -> None:
        self.make_env = make_env

    def __call__(self, **further: Any) -> Env:
        """A new environment."""
        env = self.make_env(**{**further, "render_mode": "rgb_array"})
        if "rgb_array" not in env.metadata.get("render_modes", ()):
            raise EnvError("it has no render mode rgb_array, so it has no pictures to observe")
        return gym.wrappers.AddRenderObservation(_RendersBytes(env))


def rendered(env: Env) -> Any:
    """Its picture as uint8. Floats, which MinAtar renders, run from 0 to 1 as in Matplotlib."""
    picture = np.asarray(env.render())
    if picture.dtype.kind != "f":
        return picture
    if not ((picture >= 0) & (picture <= 1)).all():
        raise EnvError("it renders floats outside 0 to 1; render uint8 for values up to 255")
    return np.rint(255 * picture).astype(np.uint8)


class _RendersBytes(gym.Wrapper[Any, Any, Any, Any]):
    def render(self) -> Any:
        return rendered(self.env)


class _Success(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env, final_info: Callable[..., Any]) -> None:
        super().__init__(env)
        self._final_info, self._rewards = final_info, list[Any]()

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        self._rewards = []
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._rewards.append(reward)
        if terminated or truncated:
            info = self._final_info(self._rewards, terminated, truncated, info or {})
        return observation, reward, terminated, truncated, info


class Checked(gym.Wrapper[Any, Any, Any, Any]):
    """Gives copies of the observations, a float and a dict of info, or raises an `EnvError`."""

    def __init__(self, make_env: Callable[[], Env]) -> None:
        super().__init__(Sheltered(make_env))
        self.metadata = dict(self.env.metadata)  # Vector environments write their mode into it.
        self._step, self._layout = 0, ObservationLayout(self.observation_space)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Begin an episode."""
        self._step, result = 0, self.env.reset(seed=seed, options=options)
        is_pair = isinstance(result, tuple) and len(result) == 2
        if not (is_pair and isinstance(result[1], Mapping | None)):
            raise self._error(f"reset must return (observation, info). {_OLD_GYM}")
        return self._observation(result[0]), result[1] or {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Take a step."""
        self._step += 1
        try:
            result: Any = self.env.step(action)
            observation, given, terminated, truncated, info = result
        except (ValueError, gym.error.Error) as error:
            if "expected 5, got 4" not in str(error):  # Gymnasium's wrappers unpack it too.
                raise
            raise self._error(f"step returned four values, not five. {_OLD_GYM}") from None
        try:
            reward = float(given if type(given) in (int, float) else np.reshape(given, ()))
        except (TypeError, ValueError):
            reward = math.nan
        if not math.isfinite(reward):
            raise self._error(f"the reward must be one finite number, got {given!r}")
        seen = self._observation(observation)
        return seen, reward, bool(terminated), bool(truncated), info or {}

    def _observation(self, given: Any) -> Any:
        """A copy, since an environment may return one array and change it in place."""
        try:
            self._layout.checked(given)
        except EnvError as fault:
            raise self._error(str(fault)) from None
        return _copy(given)

    def _error(self, cause: str) -> EnvError:
        name = name_of(self)
        return EnvError(f"the environment {name}, at step {self._step} of an episode: {cause}")


def _copy(value: Any) -> Any:
    """`deepcopy`, which is slow for the usual dicts of arrays, numbers and text."""
    if type(value) is dict:
        return {name: _copy(part) for name, part in value.items()}
    return value.copy() if isinstance(value, np.ndarray) else deepcopy(value)
