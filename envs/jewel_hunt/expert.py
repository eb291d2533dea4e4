"""The expert: breadth-first search over (cell, time) with the boxes' true state."""

import numpy as np
from numpy.typing import NDArray

from wayfox.envs.jewel_hunt.level import Level
from wayfox.envs.jewel_hunt.rules import MOVES, blocked_cells

_ROW_WEIGHT, _COLUMN_WEIGHT = 10, 11


def expert_path(level: Level) -> NDArray[np.int16] | None:
    """The fox's cells on a shortest win, `[steps + 1, 2]`, or None if there is no win in time.

    Of the equally short paths it takes the one that keeps nearest the jewel: the least sum of
    Manhattan distances, with a column counting a tenth more than a row. Vertex costs can express
    that choice, so an imitator can match it.
    """
    rows, columns = np.ogrid[: level.height, : level.width]
    distance = _ROW_WEIGHT * abs(rows - level.goal[0])
    distance = distance + _COLUMN_WEIGHT * abs(columns - level.goal[1])
    entry = np.where(blocked_cells(level), np.inf, distance)

    # The search's frontier at each step: the least summed distance with which the fox can be in a
    # cell, or inf where it cannot be. A border of inf stands for the cells off the grid.
    frontier = np.full((len(entry), level.height + 2, level.width + 2), np.inf)
    inside = frontier[:, 1:-1, 1:-1]
    inside[0][level.start] = 0
    for step in range(1, len(entry)):
        before = frontier[step - 1]
        vertical = np.minimum(before[:-2, 1:-1], before[2:, 1:-1])
        horizontal = np.minimum(before[1:-1, :-2], before[1:-1, 2:])
        inside[step] = np.minimum(np.minimum(vertical, horizontal), inside[step - 1]) + entry[step]
        if inside[step][level.goal] < np.inf:
            return _walk_back(frontier[:step], level)
    return None


def _walk_back(frontier: NDArray[np.float64], level: Level) -> NDArray[np.int16]:
    path = [(level.goal[0] + 1, level.goal[1] + 1)]
    for before in frontier[::-1]:
        row, column = path[-1]
        path.append(min(((row - dr, column - dc) for dr, dc in MOVES), key=before.__getitem__))
    return np.array(path[::-1], dtype=np.int16) - 1
