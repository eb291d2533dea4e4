"""A few hundred random steps, which show how a game's pictures are laid out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wayfox.rollouts.episodes import TRAINING_SEEDS
from wayfox.rollouts.making import Env

_STEPS, _LONGEST_HOLD = 320, 4
_FIRST_EPISODE, _LATER_EPISODES = 120, 25
"""Their most steps. Many short ones show many levels, but some games take a while to begin."""

_MOST_VALUES, _FEWEST_STEPS = 2**28, 80
"""Very large pictures get fewer steps."""


@dataclass(frozen=True)
class Walk:
    """Each picture is kept once, and the steps refer to it by its number.

    Attributes:
        pictures: uint8 `[height, width, C]` each.
        steps: `[N, 4]`, the episode, the picture before, the action and the picture after.
    """

    pictures: list[NDArray[np.uint8]]
    steps: NDArray[np.int64]

    @cached_property
    def colours(self) -> list[NDArray[np.uint32]]:
        """`[height, width]` for each picture: a number that is the same for equal pixels."""
        weights = np.random.default_rng(0).integers(2**32, size=32, dtype=np.uint32) | 1
        found = [np.zeros(each.shape[:2], np.uint32) for each in self.pictures]
        for numbers, picture in zip(found, self.pictures, strict=True):
            for channel in range(picture.shape[2]):
                numbers += picture[..., channel].astype(np.uint32) * weights[channel]
        return found

    def changes(self) -> list[tuple[int, int]]:
        """Each pair of different pictures that a step led between, once."""
        pairs = map(tuple, self.steps[:, 1::2].tolist())
        return [(one, other) for one, other in dict.fromkeys(pairs) if one != other]

    def mapped(self, change: Callable[[NDArray[np.uint8]], NDArray[np.uint8]]) -> "Walk":
        """The same steps, with each picture changed."""
        return Walk([change(each) for each in self.pictures], self.steps)


def random_walk(env: Env, picture_of: Callable[[Any], NDArray[np.uint8]]) -> Walk:
    """Always the same steps, on seeds of training. Actions are held a little, to get further."""
    rng, actions = np.random.default_rng(0), int(env.action_space.n)  # type: ignore[attr-defined]
    numbers: dict[bytes, int] = {}

    def number(observation: Any) -> int:
        return numbers.setdefault(picture_of(observation).tobytes(), len(numbers))

    shape = picture_of(env.reset(seed=TRAINING_SEEDS[0])[0]).shape
    count = min(max(_MOST_VALUES // int(np.prod(shape)), _FEWEST_STEPS), _STEPS)
    steps: list[tuple[int, int, int, int]] = []
    episode = 0
    while len(steps) < count:
        before = number(env.reset(seed=TRAINING_SEEDS[0] + episode)[0])
        most = min(_LATER_EPISODES if episode else _FIRST_EPISODE, count - len(steps))
        holds = rng.integers(1, _LONGEST_HOLD + 1, most)
        for action in rng.integers(actions, size=most).repeat(holds)[:most].tolist():
            observation, _, terminated, truncated, _ = env.step(action)
            steps.append((episode, before, action, before := number(observation)))
            if terminated or truncated:
                break
        episode += 1
    return Walk([np.frombuffer(each, np.uint8).reshape(shape) for each in numbers], np.array(steps))
