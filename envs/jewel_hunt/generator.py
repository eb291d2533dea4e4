"""Random levels, and the disjoint training, validation and test sets made of them."""

import math
from collections.abc import Iterable
from functools import cache, lru_cache
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from wayfox.envs.errors import LevelError
from wayfox.envs.jewel_hunt.level import Box, Level, check_grid, expert_path

Solved = tuple[Level, NDArray[np.int16]]
"""A level, and the expert's `[steps + 1, 2]` cells on it."""

_SPEEDS = (0, 0.25, 0.5, 0.75, 1)
_PATIENCE = 5_000
"""After this many draws in a row that are repeats or cannot be won, a grid counts as used up."""

_BOX_FIELDS = attrgetter("column", "top", "size", "speed")
_TEST, _VALIDATION, _TRAINING = range(3)


def level_sets(
    height: int, width: int, train: int, val: int, test: int, seed: int
) -> tuple[list[Solved], list[Solved], list[Solved]]:
    """The training, validation and test levels of `generate_splits`."""
    check_generated_grid(height, width)
    wanted = train + val + test
    if wanted > (capacity := _capacity(height, width)):
        raise LevelError(
            f"a {height}x{width} grid has at most {capacity:,} different levels,"
            f" fewer than the {wanted:,} asked for"
        )
    seen: set[object] = set()

    def sample(count: int, *stream: int) -> list[Solved]:
        rng = np.random.default_rng([*stream, height, width])
        return [random_level(rng, height, width, seen) for _ in range(count)]

    test_set = sample(test, _TEST)
    val_set = sample(val, _VALIDATION)
    return sample(train, _TRAINING, seed), val_set, test_set


@lru_cache(maxsize=2)
def held_out_levels(height: int, width: int, val: int, test: int) -> frozenset[object]:
    """The validation and test levels, in the form that `random_level` takes as `seen`."""
    sets = level_sets(height, width, 0, val, test, seed=0)
    return frozenset(_content(level) for each in sets for level, _ in each)


def check_generated_grid(height: int, width: int) -> None:
    """Raise a `LevelError` unless levels can be drawn for this grid."""
    if check_grid(height, width)[0] < 2:
        raise LevelError("generated levels need a height of at least 2, the size of a large box")


def random_level(rng: np.random.Generator, height: int, width: int, seen: set[object]) -> Solved:
    """Draw levels until one is new and can be won. Every draw is added to `seen`."""
    for _ in range(_PATIENCE):
        level = _drawn(rng, height, width)
        if (content := _content(level)) not in seen:
            seen.add(content)
            if (path := expert_path(level)) is not None:
                return level, path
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


def _drawn(rng: np.random.Generator, height: int, width: int) -> Level:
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
