"""Observations that are pictures, in any layout, as the frames that a policy on a grid takes."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from wayfox.networks.arguments import rebuildable
from wayfox.networks.frames import MAX_CHANNELS, as_frames, as_picture, resized
from wayfox.networks.play.policy import GIVEN
from wayfox.rollouts.making import Env

Planes = NDArray[np.uint8]


def planes_of(observation: Any, grid: Sequence[int] | None) -> tuple[Planes | None, Planes]:
    """The previous picture, if the observation holds it, and the current: `[C, height, width]`.

    A picture's channels are taken to come first if the grid then fits it better.

    Raises:
        ValueError: if the observation is no picture, and no dict with `frames`.
    """
    if isinstance(observation, Mapping) and "frames" in observation:
        previous, current = np.split(as_frames(observation["frames"]), 2)
        return previous, current
    if not isinstance(observation, np.ndarray) or observation.ndim not in (2, 3):
        raise ValueError("the observation is no picture, and no dict with frames")

    def distortion(shape: Sequence[int]) -> float:
        (height, width, channels), (rows, columns) = shape, grid or (1, 1)
        fits = channels <= MAX_CHANNELS and height >= rows and width >= columns
        return abs(math.log(height * columns / width / rows)) if fits else math.inf

    shape = observation.shape
    is_first = len(shape) == 3 and distortion((*shape[1:], shape[0])) < distortion(shape)
    picture = observation.transpose(1, 2, 0) if is_first else observation
    return None, as_picture(picture, "the observation").transpose(2, 0, 1)


class Viewer:
    """Turns one episode's observations into dicts with `frames` at one size.

    Args:
        grid: rows and columns.
        cell_pixels: the side of a cell in the frames.
        told: what is kept of an observation besides its pictures.
    """

    def __init__(self, grid: Sequence[int], cell_pixels: int, told: Sequence[str] = GIVEN) -> None:
        self.grid, self.size = grid, (grid[0] * cell_pixels, grid[1] * cell_pixels)
        self.told = told
        self.picture: Planes | None = None

    def __call__(self, observation: Any) -> dict[str, Any]:
        """If the observation has no previous picture, that is the last one seen, or its own."""
        previous, current = planes_of(observation, self.grid)
        current = resized(current, self.size)
        previous = self.picture if previous is None else resized(previous, self.size)
        self.picture = current.copy()
        frames = np.concatenate([current if previous is None else previous, current])
        has = observation.keys() if isinstance(observation, Mapping) else ()
        return {"frames": frames} | {name: observation[name] for name in self.told if name in has}


class Viewed(gym.ObservationWrapper[Any, Any, Any]):
    """An environment seen through a `Viewer`."""

    def __init__(self, env: Env, viewer: Viewer) -> None:
        super().__init__(env)
        self._viewer = viewer

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        """Forget the last picture."""
        self._viewer.picture = None
        return super().reset(seed=seed, options=options)

    def observation(self, observation: Any) -> Any:
        """A dict with `frames`."""
        return self._viewer(observation)


@rebuildable
class Repeated:
    """Makes environments that hold each action for so many `frames`, and sum their rewards."""

    def __init__(self, make_env: Callable[..., Env], frames: int) -> None:
        self.make_env, self.frames = make_env, frames

    def __call__(self, **further: Any) -> Env:
        """A new environment."""
        env = self.make_env(**further)
        return _Repeating(env, self.frames) if self.frames > 1 else env


class _Repeating(gym.Wrapper[Any, Any, Any, Any]):
    def __init__(self, env: Env, frames: int) -> None:
        super().__init__(env)
        self._frames = frames

    def step(self, action: Any) -> Any:
        total: Any = 0
        for _ in range(self._frames):
            observation, reward, terminated, truncated, info = self.env.step(action)
            total = total + reward
            if terminated or truncated:
                break
        return observation, total, terminated, truncated, info
