"""Observations that are pictures, as the frames that a policy on a grid takes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from wayfox.networks.arguments import rebuildable
from wayfox.networks.frames import as_frames, as_picture, resized
from wayfox.rollouts.making import Env

Planes = NDArray[np.uint8]


def has_frames(observation: Any) -> bool:
    """Whether an observation, or its space, is a dict with the previous and the current picture."""
    return isinstance(observation, Mapping) and "frames" in observation.keys()  # noqa: SIM118


def planes_of(observation: Any, channels: int = 0) -> list[Planes]:
    """Its `[C, height, width]` pictures: the previous one, if it holds that, and the current.

    A picture's channels come last, unless only its first axis has as many as `channels`.

    Raises:
        ValueError: if the observation is no picture, and no dict with `frames`.
    """
    if has_frames(observation):
        return np.split(as_frames(observation["frames"]), 2)
    if not isinstance(observation, np.ndarray) or observation.ndim not in (2, 3):
        raise ValueError("the observation is no picture, and no dict with frames")
    first, last = (observation.shape[axis] in (1, channels) for axis in (0, -1))
    if observation.ndim == 3 and first and not last:
        observation = observation.transpose(1, 2, 0)
    return [as_picture(observation, "the observation").transpose(2, 0, 1)]


def framed(
    observation: Any, last: Planes | None, shape: Sequence[int], given: Sequence[str]
) -> dict[str, Any]:
    """A dict with `frames`, and with those of the names in `given` that the observation has.

    Args:
        observation: as for `planes_of`.
        last: the episode's last `frames`. They stand in for a previous picture that is not given.
        shape: the channels, height and width of each of the two pictures.
        given: see above.
    """
    pictures = [resized(each, (shape[1], shape[2])) for each in planes_of(observation, shape[0])]
    previous = pictures[0] if last is None or len(pictures) == 2 else np.split(last, 2)[1]
    parts = {n: observation[n] for n in given if has_frames(observation) and n in observation}
    return {"frames": np.concatenate([previous, pictures[-1]]), **parts}


class Framed(gym.Wrapper[Any, Any, Any, Any]):
    """An environment whose observations are `framed`."""

    def __init__(self, env: Env, shape: Sequence[int], given: Sequence[str]) -> None:
        super().__init__(env)
        self._shape, self._given = shape, given

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        """Begin an episode."""
        observation, info = self.env.reset(seed=seed, options=options)
        self._last = framed(observation, None, self._shape, self._given)
        return self._last, info

    def step(self, action: Any) -> Any:
        """Take a step."""
        observation, *rest = self.env.step(action)
        self._last = framed(observation, self._last["frames"], self._shape, self._given)
        return self._last, *rest


@rebuildable
class Repeated:
    """Makes environments that hold each action for so many `frames`, and sum their rewards."""

    def __init__(self, make_env: Callable[..., Env], frames: int) -> None:
        self.make_env, self.frames = make_env, frames

    def __call__(self, **further: Any) -> Env:
        """A new environment."""
        env = self.make_env(**further)
        return gym.wrappers.RepeatAction(env, self.frames) if self.frames > 1 else env
