"""Breadth-first search over (cell, time), given where it is deadly."""

import numpy as np
from numpy.typing import NDArray

from wayfox.envs.worlds.scene import MOVES, Cell

_ROW_WEIGHT, _COLUMN_WEIGHT = 10, 11


def shortest_win(deadly: NDArray[np.bool_], start: Cell, goal: Cell) -> NDArray[np.int16] | None:
    """The `[L, 2]` cells of a shortest win, or None. `deadly` is `[T, H, W]`, from now on.

    Like Jewel Hunt's expert, it takes the one that keeps nearest the goal.
    """
    steps, height, width = deadly.shape
    rows, columns = np.ogrid[:height, :width]
    distance = _ROW_WEIGHT * abs(rows - goal[0]) + _COLUMN_WEIGHT * abs(columns - goal[1])
    # The least summed distance with which each cell is reached. The border is off the grid.
    reached = np.full((steps, height + 2, width + 2), np.inf)
    reached[0, start[0] + 1, start[1] + 1] = 0
    path = [(goal[0] + 1, goal[1] + 1)]
    for step in range(1, steps):
        before = reached[step - 1]
        nearby = [before[1 + r : height + 1 + r, 1 + c : width + 1 + c] for r, c in MOVES]
        reached[step, 1:-1, 1:-1] = np.where(deadly[step], np.inf, np.min(nearby, 0) + distance)
        if reached[step][path[0]] < np.inf:
            for earlier in reached[step - 1 :: -1]:
                row, column = path[-1]
                path.append(min(((row - r, column - c) for r, c in MOVES), key=earlier.__getitem__))
            return np.array(path[::-1], dtype=np.int16) - 1
    return None
