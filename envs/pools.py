"""envpool's games under Gymnasium's interfaces, for ids such as `envpool:CartPole-v1`.

envpool seeds a game when it builds it, so a reset with a seed builds a new one.
"""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from wayfox.envs.outcomes import STANDS_OUT
from wayfox.envs.suites import require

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
        if name not in envpool().list_all_envs():
            raise gym.error.NameNotFound(f"envpool has no {name}; see envpool.list_all_envs()")
        if "tile_size" in kwargs:
            raise TypeError(f"envpool has no tile_size; use env.id={name}, with no prefix")
        spec = envpool().make_spec(name, **{n: v for n, v in kwargs.items() if n != "render_mode"})
        seen = spec.gymnasium_observation_space
        if isinstance(seen, gym.spaces.Dict):
            seen = gym.spaces.Dict({n: part for n, part in seen.items() if n != _TEXT})
        self.single_observation_space, self.single_action_space = seen, spec.gymnasium_action_space
        self.games: Any = None
        self.spec = gym.envs.registration.EnvSpec(name)

    def reset(self, *, seed: Any = None, options: Any = None) -> Any:
        """`seed` has one number for each game. None goes on with those that were built."""
        count, make = self.num_envs, envpool().make_gymnasium
        if seed is not None:
            signed = np.array(seed, np.uint32).view(np.int32).tolist()  # The same bits, as a C int.
            self.games = make(self.name, num_envs=count, seed=signed, **self._kwargs)
            self._largest, self._has_ended = np.zeros(count), np.zeros(count, bool)
        return self._restart(np.arange(count))

    def step(self, actions: Any) -> Any:
        """envpool itself would reset at the next step, and ignore that step's action."""
        seen, rewards, terminated, truncated, info = self.advance(actions)
        infos, ended = {}, np.flatnonzero(terminated | truncated)
        if len(ended):
            infos = {"final_obs": seen, "final_info": info}
            seen = _with_rows(seen, ended, self._restart(ended)[0])
        return seen, rewards, terminated, truncated, infos

    def advance(self, actions: Any) -> Any:
        """Step with no reset. envpool never sets both flags, so only a reward shows a late win."""
        if self.games is None:
            raise gym.error.ResetNeeded("no episode is running: call reset() first")
        seen, rewards, terminated, truncated, info = self.games.step(actions)
        terminated = terminated | truncated & (rewards > STANDS_OUT * self._largest)
        self._largest = np.maximum(self._largest, rewards)
        self._has_ended, self._actions = terminated | truncated, np.asarray(actions)
        return self.observed(seen), rewards, terminated, truncated, info

    def observed(self, seen: Any) -> Any:
        """What the agent gets of a batch of the games' own observations."""
        return seen

    def close_extras(self, **_: Any) -> None:
        """envpool ends a game's threads when nothing refers to it."""
        self.games = None

    def _restart(self, which: Any) -> tuple[Any, Any]:
        """The first observations and the info of the games with these numbers, in that order.

        A step after the end is envpool's own reset. Unlike its `reset`, that keeps an Atari game
        going after a lost life, as `episodic_life` asks.

        In MultiRoom, envpool 1.2.5 lets a door open onto the next room's corner, which `minigrid`
        never does. That leaves two thirds of the levels of MultiRoom-N6 with no way to the goal, so
        such a level is drawn again.
        """
        if self._has_ended[which].all():
            seen, *_, info = self.games.step(self._actions[which], which.astype(np.int32))
        else:
            seen, info = self.games.reset(which)
        self._has_ended[which], self._largest[which] = False, 0
        seen = self.observed(seen)
        if self.name.startswith("MiniGrid-MultiRoom-"):
            rows = np.flatnonzero([*map(_has_blocked_door, self.games.debug_states(which))])
            if len(rows):
                seen = _with_rows(seen, rows, self._restart(which[rows])[0])
        return seen, info


class Single(gym.Env[Any, Any]):
    """One such game, for evaluation."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(self, name: str, /, **kwargs: Any) -> None:
        self._pool = pool = Pool(name, 1, **{**kwargs, "num_threads": 1})
        self.observation_space = pool.single_observation_space
        self.action_space, self.spec = pool.single_action_space, pool.spec
        self.render_mode = kwargs.get("render_mode")

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        """Begin an episode."""
        super().reset(seed=seed)
        if seed is None and self._pool.games is None:
            seed = int(self.np_random.integers(2**32))
        return _first(self._pool.reset(seed=None if seed is None else [seed]))

    def step(self, action: Any) -> Any:
        """Take a step."""
        return _first(self._pool.advance(np.asarray(action)[None]))

    def render(self) -> Any:
        """The game's own picture."""
        return self._pool.games.render()[0]

    def close(self) -> None:
        """End the game's threads."""
        self._pool.close_extras()


def envpool() -> Any:
    """The package, or an error that says how to install it."""
    advice = ". It needs Qt 5 from the system: apt-get install libqt5gui5"
    return require("envpool", "envpool", advice=advice)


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
