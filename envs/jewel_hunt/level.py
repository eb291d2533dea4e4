"""What a Jewel Hunt level is, how its boxes move, and which levels are well formed."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real
from reprlib import repr as shortened
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from wayfox.envs.errors import LevelError
from wayfox.envs.expert import Cell, shortest_win

_QUARTER = 0.25
"""Boxes are placed in quarters of a cell. Floats hold those exactly."""

MAX_SIDE = 64
MAX_BOXES = MAX_SIDE**2


@dataclass(frozen=True, slots=True)
class Box:
    """At step t a box covers `size` rows from `top + speed * t`, wrapping from bottom to top."""

    column: int
    top: float
    size: float
    speed: float


@dataclass(frozen=True, slots=True)
class Level:
    """One Jewel Hunt level. Build it with `from_dict`, which checks the rules."""

    height: int
    width: int
    start: Cell
    goal: Cell
    boxes: tuple[Box, ...]

    @property
    def time_limit(self) -> int:
        """The number of steps after which an episode is truncated."""
        return 4 * max(self.height, self.width)

    def to_dict(self) -> dict[str, Any]:
        """The level as a JSON object."""
        return {
            "height": self.height,
            "width": self.width,
            "start": list(self.start),
            "goal": list(self.goal),
            "boxes": [{name: getattr(box, name) for name in Box.__slots__} for box in self.boxes],
        }

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        """Read a JSON object, ignoring keys that are not a level's.

        Raises:
            LevelError: naming the field that is missing or breaks a rule.
        """
        _require(fields, "a level", ("height", "width", "start", "goal", "boxes"))
        height, width = check_grid(fields["height"], fields["width"])
        start = _cell(fields["start"], "start", height, width)
        goal = _cell(fields["goal"], "goal", height, width)
        if start == goal:
            raise LevelError(f"start and goal are the same cell, {list(start)}")

        listed = fields["boxes"]
        if not isinstance(listed, list | tuple):
            raise LevelError(f"boxes must be a list, got {shortened(listed)}")
        if len(listed) > MAX_BOXES:
            raise LevelError(f"a level holds at most {MAX_BOXES} boxes, got {len(listed)}")
        boxes = tuple(_box(box, f"boxes[{i}]", height, width) for i, box in enumerate(listed))
        for i, box in enumerate(boxes):
            if box.column in (start[1], goal[1]):
                end = "start" if box.column == start[1] else "goal"
                raise LevelError(f"boxes[{i}] is in the {end}'s column, which must be empty")
        return cls(height, width, start, goal, boxes)


def expert_path(level: Level) -> NDArray[np.int16] | None:
    """The fox's cells on a shortest win, `[steps + 1, 2]`, or None if there is no win in time."""
    return shortest_win(blocked_cells(level), level.start, level.goal)


def blocked_cells(level: Level) -> NDArray[np.bool_]:
    """`[time_limit + 1, H, W]`: the cells that a box overlaps by more than zero at each step."""
    steps = level.time_limit + 1
    blocked = np.zeros((level.width, steps, level.height), dtype=bool)
    for box in level.boxes:
        blocked[box.column] |= _covered(box.top, box.size, box.speed, level.height, steps)
    return blocked.transpose(1, 2, 0)


@lru_cache(maxsize=1024)
def _covered(top: float, size: float, speed: float, height: int, steps: int) -> NDArray[np.bool_]:
    """`[steps, H]`: the rows that a box overlaps."""
    below_top = (np.arange(height) - top - speed * np.arange(steps)[:, None]) % height
    return (below_top < size) | (below_top > height - 1)


def check_grid(height: object, width: object) -> tuple[int, int]:
    """The grid's size as integers, or a `LevelError` if it is outside the limits."""
    return _multiple(height, "height", 1, MAX_SIDE), _multiple(width, "width", 2, MAX_SIDE)


def _require(fields: object, name: str, keys: tuple[str, ...]) -> None:
    if not isinstance(fields, Mapping):
        raise LevelError(f"{name} must be a JSON object, got {shortened(fields)}")
    if missing := [key for key in keys if key not in fields]:
        raise LevelError(f"{name} lacks {', '.join(map(repr, missing))}")


def _multiple(value: Any, name: str, low: float, high: float, step: float = 1) -> Any:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high and value % step == 0):
        kind = "a whole number" if step == 1 else f"a multiple of {step}"
        raise LevelError(f"{name} must be {kind} from {low:g} to {high:g}, got {shortened(value)}")
    return int(value) if value % 1 == 0 else float(value)


def _cell(value: object, name: str, height: int, width: int) -> Cell:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise LevelError(f"{name} must be [row, column], got {shortened(value)}")
    row = _multiple(value[0], f"{name}'s row", 0, height - 1)
    return row, _multiple(value[1], f"{name}'s column", 0, width - 1)


def _box(fields: Any, name: str, height: int, width: int) -> Box:
    _require(fields, name, ("column", "top", "size", "speed"))
    box = Box(
        column=_multiple(fields["column"], f"{name}.column", 0, width - 1),
        top=_multiple(fields["top"], f"{name}.top", 0, height - _QUARTER, _QUARTER),
        size=_multiple(fields["size"], f"{name}.size", _QUARTER, height, _QUARTER),
        speed=_multiple(fields["speed"], f"{name}.speed", 0, height, _QUARTER),
    )
    if box.speed >= box.size:
        raise LevelError(
            f"{name}.speed must be less than its size, {box.size}, or it could jump over the fox;"
            f" got {box.speed}"
        )
    return box
