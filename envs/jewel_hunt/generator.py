"""Random levels, and the disjoint training, validation and test sets made of them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from operator import attrgetter
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from wayfox.envs.errors import LevelError
from wayfox.envs.frames import stack_frames
from wayfox.envs.jewel_hunt.drawing import CELL_PIXELS, draw
from wayfox.envs.jewel_hunt.expert import expert_path
from wayfox.envs.jewel_hunt.level import Box, Level, check_grid

_SPEEDS = (0, 0.25, 0.5, 0.75, 1)
_PATIENCE = 5_000
"""After this many draws in a row that are repeats or cannot be won, a grid counts as used up."""

_BOX_FIELDS = attrgetter("column", "top", "size", "speed")
_TEST, _VALIDATION, _TRAINING = range(3)


@dataclass(frozen=True, slots=True)
class Trajectory:
    """A level and the expert's `[steps + 1, 2]` cells on it, from the start to the jewel."""

    level: Level
    path: NDArray[np.int16]
    has_previous: ClassVar[bool] = True

    def __len__(self) -> int:
        return len(self.path)

    @property
    def shape(self) -> tuple[int, int, int]:
        """A picture's height, width and channels."""
        return CELL_PIXELS * self.level.height, CELL_PIXELS * self.level.width, 3

    @property
    def steps(self) -> int:
        """The fewest steps in which the level can be won."""
        return len(self.path) - 1

    @property
    def grid(self) -> tuple[int, int]:
        """The level's rows and columns."""
        return self.level.height, self.level.width

    def make_env(self, render_mode: str | None = None) -> gym.Env[Any, Any]:
        """An environment that plays the level when it is reset with `options={"level": level}`."""
        from wayfox.envs.jewel_hunt.game import JewelHunt  # That module imports this one.

        return JewelHunt(*self.grid, render_mode)

    def picture(self, step: int) -> NDArray[np.uint8]:
        """`[8H, 8W, 3]`: the game at `step`. At -1 the fox is on its start."""
        return draw(self.level, self.path[max(step, 0)].tolist(), step)

    def pictures(self, first: int, last: int) -> NDArray[np.uint8]:
        """`[last - first, 3, 8H, 8W]`: the game at those steps."""
        return np.stack([self.picture(step).transpose(2, 0, 1) for step in range(first, last)])

    def frames(self, step: int) -> NDArray[np.uint8]:
        """The observation's frames at `step`."""
        return stack_frames(self.picture(step - 1), self.picture(step))


@dataclass(frozen=True)
class Splits:
    """Three sets of trajectories with no level in common."""

    train: list[Trajectory]
    val: list[Trajectory]
    test: list[Trajectory]


def generate_splits(
    height: int, width: int, *, train: int, val: int, test: int, seed: int
) -> Splits:
    """Draw that many distinct levels for each set.

    The test levels depend on the grid alone and the validation levels on the grid and the test
    set. `seed` picks the training levels; a smaller set is the beginning of a larger one.

    Raises:
        LevelError: if the grid does not hold that many levels that can be won.
    """
    check_generated_grid(height, width)
    wanted = train + val + test
    if wanted > (capacity := _capacity(height, width)):
        raise LevelError(
            f"a {height}x{width} grid has at most {capacity:,} different levels,"
            f" fewer than the {wanted:,} asked for"
        )
    seen: set[object] = set()

    def sample(count: int, *stream: int) -> list[Trajectory]:
        rng = np.random.default_rng([*stream, height, width])
        return [random_trajectory(rng, height, width, seen) for _ in range(count)]

    test_set = sample(test, _TEST)
    val_set = sample(val, _VALIDATION)
    return Splits(train=sample(train, _TRAINING, seed), val=val_set, test=test_set)


@lru_cache(maxsize=2)
def held_out_levels(height: int, width: int, val: int, test: int) -> frozenset[object]:
    """The validation and test levels, in the form that `random_trajectory` takes as `seen`."""
    splits = generate_splits(height, width, train=0, val=val, test=test, seed=0)
    return frozenset(_content(each.level) for each in splits.val + splits.test)


def check_generated_grid(height: int, width: int) -> None:
    """Raise a `LevelError` unless levels can be drawn for this grid."""
    if check_grid(height, width)[0] < 2:
        raise LevelError("generated levels need a height of at least 2, the size of a large box")


def random_trajectory(
    rng: np.random.Generator, height: int, width: int, seen: set[object]
) -> Trajectory:
    """Draw levels until one is new and can be won. Every draw is added to `seen`."""
    for _ in range(_PATIENCE):
        level = _random_level(rng, height, width)
        if (content := _content(level)) not in seen:
            seen.add(content)
            if (path := expert_path(level)) is not None:
                return Trajectory(level, path)
    raise LevelError(
        f"a {height}x{width} grid has too few levels that can be won:"
        f" {_PATIENCE:,} draws in a row gave no new one"
    )


def _content(level: Level) -> object:
    return level.start, level.goal, *sorted(level.boxes, key=_BOX_FIELDS)


def _boxes_per_column(height: int) -> int:
    return max(1, height // 5)


def _speed_count(smallest_size: int) -> int:
    return sum(speed < smallest_size for speed in _SPEEDS)


@cache
def _shared_box(column: int, top: int, size: int, speed: float) -> Box:
    """Equal boxes are one object, so that a level costs a pointer per box."""
    return Box(column, top, size, speed)


def _random_level(rng: np.random.Generator, height: int, width: int) -> Level:
    start, goal = rng.integers(height, size=2).tolist()
    shape = (width - 2, _boxes_per_column(height))
    tops, sizes = rng.integers(height, size=shape), rng.integers(1, 3, size=shape)
    speeds = rng.integers(np.where(sizes.min(axis=1) == 1, _speed_count(1), _speed_count(2)))
    columns: Iterable[tuple[list[int], list[int], int]] = zip(
        tops.tolist(), sizes.tolist(), speeds.tolist(), strict=True
    )
    boxes = tuple(
        _shared_box(column, top, size, _SPEEDS[speed])
        for column, (its_tops, its_sizes, speed) in enumerate(columns, start=1)
        for top, size in zip(its_tops, its_sizes, strict=True)
    )
    return Level(height, width, (start, 0), (goal, width - 1), boxes)


def _capacity(height: int, width: int) -> int:
    """How many different levels can be drawn, winnable or not."""
    count = _boxes_per_column(height)
    any_size = math.comb(2 * height + count - 1, count)
    all_large = math.comb(height + count - 1, count)
    per_column = (any_size - all_large) * _speed_count(1) + all_large * _speed_count(2)
    return int(height**2 * per_column ** (width - 2))
