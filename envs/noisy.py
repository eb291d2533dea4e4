"""MiniGrid's tasks with a noisy view, so that no observation is seen twice."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from wayfox.envs.pools import Pool

_SYMBOLS = (11, 6, 3)
"""How many kinds, colours and states a cell of MiniGrid can have."""


@dataclass(frozen=True)
class _Noise:
    """`screen` rows of random symbols beside the view, and normal noise of spread `sensor`."""

    sensor: float = 0.0
    screen: int = 0

    def __call__(self, views: Any, rng: np.random.Generator) -> Any:
        """`[..., 7, 7, 3]` views to `[..., 7 + screen, 7, 3]` floats."""
        symbols = rng.integers(_SYMBOLS, size=(*views.shape[:-3], self.screen, 7, 3))
        views = np.concatenate([views, symbols], axis=-3, dtype=np.float32)
        return views + self.sensor * rng.standard_normal(views.shape, np.float32)

    @property
    def space(self) -> gym.spaces.Box:
        if not (self.sensor >= 0 and type(self.screen) is int and self.screen >= 0):
            raise ValueError("sensor must be a number from 0, and screen a whole number from 0")
        return gym.spaces.Box(-np.inf, np.inf, (7 + self.screen, 7, 3))


def noisy_view(task: str, render_mode: str | None = None, **noise: Any) -> gym.Env[Any, Any]:
    """The `task` with that id, whose view has the `sensor` and `screen` of `noise`."""
    env, added = gym.make(f"minigrid:{task}", render_mode=render_mode), _Noise(**noise)
    return gym.wrappers.TransformObservation(
        env, lambda seen: added(seen["image"], env.np_random), added.space
    )


class NoisyViews(Pool):
    """The same in envpool, in which it is trained if that is installed."""

    def __init__(self, num_envs: int, task: str, **noise: Any) -> None:
        self._noise = _Noise(**noise)
        super().__init__(task, num_envs)
        self.single_observation_space = self._noise.space

    def reset(self, *, seed: Any = None, options: Any = None) -> Any:
        """`seed` has one number for each game."""
        self.np_random = np.random.default_rng(seed)
        return super().reset(seed=seed)

    def observed(self, seen: Any) -> Any:
        """The noisy views."""
        return self._noise(seen["image"], self.np_random)
