"""The published SPRL suites, each behind an extra."""

from contextlib import chdir
from importlib import import_module
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import wrappers

Env = gym.Env[Any, Any]

_FRAME_SKIP, _SIDE, _STACK = 4, 84, 4

_ROOM_BYTE = 3
"""Where Montezuma's Revenge keeps the room's number in the console's memory."""

_DECIMETRE, _FETCH_STEP = 0.1, 0.02
"""In metres. The second is about as far as Fetch's gripper moves in a step."""

_FETCH_GOALS = ("achieved_goal", "desired_goal")


def montezuma(render_mode: str | None = None, half_size: bool = False) -> Env:
    """Montezuma's Revenge with sticky actions, as four stacked grey frames.

    They have 84x84 pixels, or 42x42 with `half_size`.
    """
    require("atari", "ale_py", "cv2")
    game = gym.make(
        "ALE/MontezumaRevenge-v5", frameskip=1, obs_type="grayscale", render_mode=render_mode
    )
    side = _SIDE // 2 if half_size else _SIDE
    game = wrappers.AtariPreprocessing(game, frame_skip=_FRAME_SKIP, screen_size=side)
    return _Rooms(wrappers.FrameStackObservation(game, _STACK))


def fetch_push(render_mode: str | None = None, rescaled: bool = False) -> Env:
    """FetchPush, which pays -1 for each step at which the block is not on its target.

    With `rescaled`, it pays 1 more at every step, and the observations are of about unit size:
    positions are in decimetres from the gripper's start. The best policy is the same.
    """
    require("fetch", "gymnasium_robotics")
    game = gym.make("FetchPush-v4", render_mode=render_mode)
    robot: Any = game.unwrapped
    return _Rescaled(game, robot.initial_gripper_xpos) if rescaled else game


def my_way_home(
    render_mode: str | None = None, small_screen: bool = False, half_size: bool = False
) -> Env:
    """ViZDoom's first-person maze, as one colour picture of 60x80, or 30x40 with `half_size`.

    With `small_screen`, the engine draws 120x160 pixels in place of 240x320, which is faster.
    """
    require("doom", "vizdoom.gymnasium_wrapper", "cv2")
    sizes = import_module("vizdoom").ScreenResolution
    size = sizes.RES_160X120 if small_screen else sizes.RES_320X240
    game = gym.make(
        "VizdoomMyWayHome-v1",
        frame_skip=_FRAME_SKIP,
        render_mode=render_mode,
        screen_resolution=size,
    )
    screen = game.observation_space["screen"]  # type: ignore[index]
    game = wrappers.TransformObservation(game, lambda seen: seen["screen"], screen)
    return _Home(wrappers.ResizeObservation(game, (30, 40) if half_size else (60, 80)))


class _Rescaled(gym.ObservationWrapper[Any, Any, Any]):
    """FetchPush's observations in other units, and its rewards as 0 and 1."""

    def __init__(self, env: Env, start: Any) -> None:
        super().__init__(env)
        # 9 positions, of which the last 3 are relative; 5 of fingers and angles; 11 velocities.
        self._start, self._origin = start, np.concatenate([start, start, np.zeros(19)])
        self._units = np.repeat([_DECIMETRE, 1, _FETCH_STEP], [9, 5, 11])

    def observation(self, observation: Any) -> Any:
        goals = {n: (observation[n] - self._start) / _DECIMETRE for n in _FETCH_GOALS}
        return {"observation": (observation["observation"] - self._origin) / self._units, **goals}

    def step(self, action: Any) -> Any:
        observation, reward, *rest = super().step(action)
        return observation, float(reward) + 1, *rest


class _Rooms(gym.Wrapper[Any, Any, Any, Any]):
    """Counts the rooms that an episode of Montezuma's Revenge has visited."""

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        result = self.env.reset(seed=seed, options=options)
        self._rooms = {self._room()}
        return result

    def step(self, action: Any) -> Any:
        *result, info = self.env.step(action)
        self._rooms.add(self._room())
        return *result, info | {"wayfox_metrics": {"rooms": len(self._rooms)}}

    def _room(self) -> int:
        return int(self.unwrapped.ale.getRAM()[_ROOM_BYTE])  # type: ignore[attr-defined]


class _Home(gym.Wrapper[Any, Any, Any, Any]):
    """Says whether the goal was reached, since a last step with fewer tics also pays less.

    The goal may pay a step before the episode ends.
    """

    _folder: TemporaryDirectory[str] | None = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        """The first reset starts the engine, which keeps files in the folder where it starts."""
        self._is_home = False
        if self._folder is not None:
            return self.env.reset(seed=seed, options=options)
        self._folder = TemporaryDirectory()
        with chdir(self._folder.name):
            return self.env.reset(seed=seed, options=options)

    def close(self) -> None:
        self.env.close()
        if self._folder is not None:
            self._folder.cleanup()

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._is_home |= float(reward) > 0
        return observation, reward, terminated, truncated, info | {"is_success": self._is_home}


def require(extra: str, *modules: str, advice: str = "") -> Any:
    """The last of the `modules`, or an error that says how to install the `extra`."""
    try:
        return [*map(import_module, modules)][-1]
    except ImportError as error:
        raise gym.error.DependencyNotInstalled(
            f'{error}; in a clone of Wayfox, run: pip install ".[{extra}]"{advice}'
        ) from None
