"""Make Gymnasium environments, and name the fault when one breaks Gymnasium's contract."""

import math
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from importlib import import_module
from typing import Any

import gymnasium as gym
import numpy as np

from wayfox.envs.errors import EnvError
from wayfox.networks.arguments import rebuildable

Env = gym.Env[Any, Any]

_OLD_GYM = "That is the old Gym interface; port it to Gymnasium, or wrap it with shimmy"


@rebuildable
class EnvMaker:
    """`gymnasium.make(id, **kwargs)` as a callable that a checkpoint can describe."""

    def __init__(self, /, id: str, **kwargs: Any) -> None:
        self.id, self.kwargs = id, kwargs

    def __call__(self, **further: Any) -> Env:
        """A new environment."""
        if self.id.startswith(("MiniGrid-", "BabyAI-")):
            import_module("minigrid")  # That registers them.
        return gym.make(self.id, **{**self.kwargs, **further})


@rebuildable
class WinsOn:
    """Makes environments in which an episode is won if it ends as `ending`.

    Args:
        make_env: makes the environment that is wrapped.
        ending: `terminated`, as in MountainCar, or `truncated`, as in CartPole.
    """

    def __init__(self, make_env: Callable[..., Env], ending: str) -> None:
        self.make_env, self.ending = make_env, ending

    def __call__(self, **further: Any) -> Env:
        """A new environment."""
        return _Success(self.make_env(**further), self.ending == "terminated")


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
        return gym.wrappers.AddRenderObservation(env)


class _Success(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env, by_terminating: bool) -> None:
        super().__init__(env)
        self._by_terminating = by_terminating

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        won = terminated if self._by_terminating else truncated and not terminated
        return observation, reward, terminated, truncated, {**info, "is_success": bool(won)}


class Checked(gym.Wrapper[Any, Any, Any, Any]):
    """Gives copies of the observations and a float as the reward, or raises an `EnvError`."""

    def __init__(self, make_env: Callable[[], Env]) -> None:
        super().__init__(make_env())
        self.metadata = dict(self.env.metadata)  # Vector environments write their mode into it.
        self._step = 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Begin an episode."""
        self._step, result = 0, self.env.reset(seed=seed, options=options)
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)):
            raise self._error(f"reset must return (observation, info). {_OLD_GYM}")
        return self._observation(result[0]), result[1]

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
        return self._observation(observation), reward, bool(terminated), bool(truncated), info

    def _observation(self, given: Any) -> Any:
        """A copy, since an environment may return one array and change it in place."""
        if isinstance(given, np.ndarray) and given.dtype.kind != "f":
            return given.copy()
        if not all(np.isfinite(part).all() for part in _floats(given)):
            raise self._error("the observation holds NaN or infinity")
        return _copy(given)

    def _error(self, cause: str) -> EnvError:
        spec = self.unwrapped.spec
        name = spec.id if spec else type(self.unwrapped).__name__
        return EnvError(f"the environment {name}, at step {self._step} of an episode: {cause}")


def _copy(value: Any) -> Any:
    """`deepcopy`, which is slow for the usual dicts of arrays, numbers and text."""
    if type(value) is dict:
        return {name: _copy(part) for name, part in value.items()}
    return value.copy() if isinstance(value, np.ndarray) else deepcopy(value)


def _floats(value: Any) -> Iterator[Any]:
    if isinstance(value, np.ndarray | float | np.floating):
        yield from [value] * (np.asarray(value).dtype.kind == "f")
    elif isinstance(value, Mapping | tuple | list):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _floats(part)
