"""How the fox and the boxes move."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from wayfox.envs.jewel_hunt.level import Box, Cell, Level

MOVES: tuple[Cell, ...] = ((0, 0), (-1, 0), (1, 0), (0, -1), (0, 1))
"""The change of `(row, column)` for each action: stay, up, down, left, right."""


def moved(level: Level, cell: Cell, action: int) -> Cell:
    """Where `action` takes the fox. A move off the grid stays."""
    row, column = cell[0] + MOVES[action][0], cell[1] + MOVES[action][1]
    return (row, column) if 0 <= row < level.height and 0 <= column < level.width else cell


def box_top(level: Level, box: Box, step: int) -> float:
    """The row of the box's upper edge at `step`, in `[0, height)`."""
    return (box.top + box.speed * step) % level.height


def is_blocked(level: Level, cell: Cell, step: int) -> bool:
    """Whether a box overlaps `cell` by more than zero at `step`."""
    for box in level.boxes:
        if box.column == cell[1]:
            top = box_top(level, box, step)
            rows = range(math.floor(top), math.ceil(top + box.size))
            if cell[0] in rows or cell[0] + level.height in rows:
                return True
    return False


def blocked_cells(level: Level) -> NDArray[np.bool_]:
    """`[time_limit + 1, H, W]`: `is_blocked` for every step of an episode and every cell."""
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
