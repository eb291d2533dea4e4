"""The expert of all grid worlds: breadth-first search over (cell, time)."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Cell = tuple[int, int]
"""`(row, column)`, with row 0 on top."""

MOVES: tuple[Cell, ...] = ((0, 0), (-1, 0), (1, 0), (0, -1), (0, 1))
"""The change of `(row, column)` for each action: stay, up, down, left, right."""

_ROW_WEIGHT, _COLUMN_WEIGHT = 10, 11


def shortest_win(deadly: NDArray[np.bool_], start: Cell, goal: Cell) -> NDArray[np.int16] | None:
    """The `[L, 2]` cells of a shortest win, or None. `deadly` is `[T, H, W]`, from now on.

    Of the equally short paths it takes the one that keeps nearest the goal: the least sum of
    Manhattan distances, with a column counting a tenth more than a row. Vertex costs can express
    that choice, so an imitator can match it.
    """
    steps, height, width = deadly.shape
    sources, rows, columns = _grid(height, width)
    distance = _ROW_WEIGHT * abs(rows - goal[0]) + _COLUMN_WEIGHT * abs(columns - goal[1])
    path = [goal[0] * width + goal[1]]

    # The search's frontier at each step: the least summed distance with which the agent can be in
    # a cell, or inf where it cannot be.
    frontier = np.where(deadly.reshape(steps, -1), np.inf, distance)
    frontier[0] = np.inf
    frontier[0, start[0] * width + start[1]] = 0
    for step in range(1, steps):
        frontier[step] += np.minimum.reduce(frontier[step - 1].take(sources))
        if frontier[step, path[0]] < np.inf:
            for before in frontier[step - 1 :: -1]:
                path.append(min(sources[:, path[-1]].tolist(), key=before.item))
            return np.array([divmod(cell, width) for cell in path[::-1]], dtype=np.int16)
    return None


@lru_cache(maxsize=8)
def _grid(height: int, width: int) -> tuple[NDArray[np.int64], ...]:
    """`[5, V]`: the cell from which each action leads into each cell, or at an edge that cell.

    Then each cell's row and column.
    """
    cells = np.indices((height, width)).reshape(2, -1)
    left = cells[:, None] - np.transpose(MOVES)[..., None]
    return np.ravel_multi_index(tuple(left), (height, width), mode="clip"), *cells
