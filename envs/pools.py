"""envpool's games under Gymnasium's interfaces, for ids such as `envpool:CartPole-v1`.

envpool seeds a game when it builds it, so a reset with a seed builds a new one.
"""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from wayfox.envs.outcomes import STANDS_OUT

PREFIX = "envpool:"

_TEXT = "mission"
"""MiniGrid's text, which envpool gives as an array of bytes. It is left out, as all text is."""

_WALL, _DOOR = 2, 4
"""MiniGrid's numbers for them."""


class Pool(VectorEnv[Any, Any, Any]):
    """`count` games, each of which is reset within the step that ends its episode.

    Args:
        name: envpool's.
        kwargs: for `envpool.make`. With `num_threads=0`, the games use all cores.
    """

    metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}  # noqa: RUF012

    def __init__(self, name: str, count: int, /, **kwargs: Any) -> None:
        self.name, self.num_envs, self._kwargs = name, count, {"num_threads": 1, **kwargs}
        self.single_observation_space, self.single_action_space = _spaces(name, kwargs)
        self._games: Any = None
        self.spec = gym.envs.registration.EnvSpec(name)

    def reset(self, *, seed: Any = None, options: Any = None) -> Any:
        """`seed` has one number for each game."""
        self._games = _Games(self.name, seed, self._kwargs)
        return self._games.reset(np.arange(self.num_envs))[0], {}

    def step(self, actions: Any) -> Any:
        """envpool itself would reset at the next step, and ignore that step's action."""
        seen, rewards, terminated, truncated, info = self._games.step(actions)
        infos, ended = {}, np.flatnonzero(terminated | truncated)
        if len(ended):
            infos = {"final_obs": seen, "final_info": info}
            seen = _with_rows(seen, ended, self._games.reset(ended)[0])
        return seen, rewards, terminated, truncated, infos

    def close_extras(self, **_: Any) -> None:
        """envpool ends a game's threads when nothing refers to it."""
        self._games = None


class Single(gym.Env[Any, Any]):
    """One such game, for evaluation."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, name: str, /, **kwargs: Any) -> None:
        self.name, self._kwargs = name, {**kwargs, "num_threads": 1}
        self.observation_space, self.action_space = _spaces(name, kwargs)
        self.render_mode = kwargs.get("render_mode")
        self._game: _Games | None = None
        self.spec = gym.envs.registration.EnvSpec(name)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        """Begin an episode."""
        super().reset(seed=seed)
        if seed is not None or self._game is None:
            drawn = self.np_random.integers(2**32) if seed is None else seed
            self._game = _Games(self.name, [int(drawn)], self._kwargs)
        return _first(self._games().reset(np.arange(1)))

    def step(self, action: Any) -> Any:
        """Take a step."""
        return _first(self._games().step(np.asarray(action)[None]))

    def render(self) -> Any:
        """The game's own picture."""
        return self._games().pool.render()[0]

    def close(self) -> None:
        """End the game's threads."""
        self._game = None

    def _games(self) -> Any:
        if self._game is None:
            raise gym.error.ResetNeeded("no episode is running: call reset() first")
        return self._game


class _Games:
    """envpool's own pool, with the resets and the flags that Gymnasium's games have."""

    def __init__(self, name: str, seeds: Sequence[int], kwargs: Mapping[str, Any]) -> None:
        signed = np.array(seeds, np.uint32).view(np.int32).tolist()  # The same bits, as a C int.
        self.pool = envpool().make_gymnasium(name, num_envs=len(seeds), seed=signed, **kwargs)
        self._name, self._largest = name, np.zeros(len(seeds))
        self._has_ended, self._actions = np.zeros(len(seeds), bool), np.empty(0)

    def step(self, actions: Any) -> Any:
        """envpool never sets both flags, so only its reward shows a win on the last step."""
        seen, rewards, terminated, truncated, info = self.pool.step(actions)
        terminated = terminated | truncated & (rewards > STANDS_OUT * self._largest)
        self._largest = np.maximum(self._largest, rewards)
        self._has_ended, self._actions = terminated | truncated, np.asarray(actions)
        return seen, rewards, terminated, truncated, info

    def reset(self, which: Any) -> tuple[Any, Any]:
        """The first observations and the info of the games with these numbers, in that order.

        A step after the end is envpool's own reset. Unlike its `reset`, that keeps an Atari game
        going after a lost life, as `episodic_life` asks.

        In MultiRoom, envpool 1.2.5 lets a door open onto the next room's corner, which `minigrid`
        never does. That leaves two thirds of the levels of MultiRoom-N6 with no way to the goal, so
        such a level is drawn again.
        """
        if self._has_ended[which].all():
            seen, *_, info = self.pool.step(self._actions[which], which.astype(np.int32))
        else:
            seen, info = self.pool.reset(which)
        self._has_ended[which], self._largest[which] = False, 0
        if self._name.startswith("MiniGrid-MultiRoom-"):
            rows = np.flatnonzero([*map(_has_blocked_door, self.pool.debug_states(which))])
            if len(rows):
                seen = _with_rows(seen, rows, self.reset(which[rows])[0])
        return seen, info


def envpool() -> Any:
    """The package, or an error that says how to install it."""
    try:
        return import_module("envpool")
    except ImportError as error:
        raise gym.error.DependencyNotInstalled(
            f'{error}; in a clone of Wayfox, run: pip install ".[envpool]". It needs Qt 5 from'
            " the system: apt-get install libqt5gui5"
        ) from None


def _spaces(name: str, kwargs: Mapping[str, Any]) -> tuple[Any, Any]:
    if name not in envpool().list_all_envs():
        raise gym.error.NameNotFound(f"envpool has no {name}; envpool.list_all_envs() names all")
    if "tile_size" in kwargs:
        raise TypeError(f"envpool cannot draw with a tile_size; use env.id={name}, with no prefix")
    spec = envpool().make_spec(name, **{n: v for n, v in kwargs.items() if n != "render_mode"})
    seen = spec.gymnasium_observation_space
    if isinstance(seen, gym.spaces.Dict):
        seen = gym.spaces.Dict({n: part for n, part in seen.items() if n != _TEXT})
    return seen, spec.gymnasium_action_space


def _has_blocked_door(state: Any) -> bool:
    kinds = np.reshape(state.grid[::3], (state.width, state.height))
    free, (x, y) = kinds != _WALL, np.nonzero(kinds == _DOOR)
    return not (free[x - 1, y] & free[x + 1, y] | free[x, y - 1] & free[x, y + 1]).all()


def _with_rows(batch: Any, rows: Any, new: Any) -> Any:
    if isinstance(batch, dict):
        return {name: _with_rows(part, rows, new[name]) for name, part in batch.items()}
    batch = batch.copy()
    batch[rows] = new
    return batch


def _first(batch: Any) -> Any:
    if isinstance(batch, dict):
        return {name: _first(part) for name, part in batch.items() if name != _TEXT}
    return tuple(map(_first, batch)) if isinstance(batch, tuple) else batch[0]
