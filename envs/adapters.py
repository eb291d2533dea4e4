"""Other packages' games, made from their ids alone. An episode depends only on its seed."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

Env = gym.Env[Any, Any]

_GAMEWORLD_FRAMES = 10_000
"""Its games have no time limit, and some never end. This is the length of its whole benchmark."""


def make(id: str, /, **kwargs: Any) -> Env:
    """`gymnasium.make`, with the imports and the repairs that these packages need."""
    if id.startswith(("MiniGrid-", "BabyAI-")):
        import_module("minigrid")  # That registers them.
    if id.startswith("MinAtar/"):
        if id not in gym.registry:
            import_module("minatar.gym").register_envs()
        return MinAtar(gym.make(id, **kwargs))
    if id.startswith("Gameworld-"):
        _gameworld()
        given = gym.spec(id).kwargs
        spec = EnvSpec(id, Gameworld, max_episode_steps=_GAMEWORLD_FRAMES, kwargs=given)
        return gym.make(spec, **kwargs)
    return gym.make(id, **kwargs)


class MinAtar(gym.Wrapper[Any, Any, Any, Any]):
    """Forgets the last action at a reset. MinAtar would let it stick in the next episode."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        """Begin an episode."""
        self.unwrapped.game.last_action = 0  # type: ignore[attr-defined]
        return self.env.reset(seed=seed, options=options)


class Gameworld(Env):
    """One of Gameworld's games, which take no seed and keep parts of their state through a reset.

    So a reset with a seed builds a new game, and NumPy's global generator, from which the games
    draw, is this environment's own while they run.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 30}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **kwargs: Any) -> None:
        self.render_mode, self._kwargs = render_mode, kwargs
        self.reset(seed=0)
        self.observation_space = self._game.observation_space
        self.action_space = self._game.action_space
        self.np_random = np.random.default_rng()

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        """Begin an episode."""
        super().reset(seed=seed)
        with self._drawing():
            if seed is not None:
                self._game = _gameworld().create_gameworld_env(**self._kwargs)
            self._picture, info = self._game.reset()
        return self._picture, info

    def step(self, action: Any) -> Any:
        """Play one frame."""
        with self._drawing():
            self._picture, *rest = self._game.step(action)
        return self._picture, *rest

    def render(self) -> Any:
        """The observation."""
        return None if self.render_mode is None else self._picture.copy()

    @contextmanager
    def _drawing(self) -> Iterator[None]:
        others = np.random.mtrand.get_bit_generator()
        np.random.mtrand.set_bit_generator(self.np_random.bit_generator)
        try:
            yield
        finally:
            np.random.mtrand.set_bit_generator(others)


def _gameworld() -> Any:
    try:
        return import_module("gameworld.envs")
    except ImportError as error:
        raise gym.error.DependencyNotInstalled(
            f"{error}; run: pip install --no-deps gameworld. It pins old releases of NumPy and"
            " Gymnasium that it does not need"
        ) from None
