"""What the kernels share: the checks of costs and endpoints, and the choice of an end."""

import numpy as np

from wayfox.solvers.backends import lanes
from wayfox.solvers.backends.compiling import Floats, Ints, inlined
from wayfox.solvers.backends.lanes import (
    LANES,
    Pointer,
    Vector,
    address,
    least,
    load,
    most,
    shifted,
    spread,
)

FREE = -1
"""The goal of a path that may end anywhere."""


@inlined
def floor_of(costs: Floats) -> float:
    """`Problem.floor` for `[B, T, ...]` costs."""
    return costs.dtype.type(-np.float64(np.finfo(costs.dtype).max) / 4 / costs.shape[1])  # type: ignore[no-any-return]


@inlined
def endpoints(start: Ints, goal: Ints, b: int, height: int, width: int) -> tuple[int, int, bool]:
    """The numbers of sample b's start and goal, and whether both exist. `goal` may be empty."""
    origin = _number(start, b, height, width)
    end = _number(goal, b, height, width) if len(goal) else FREE
    return max(origin, 0), end, origin >= 0 and (end >= 0 or len(goal) == 0)


@inlined
def _number(cells: Ints, b: int, height: int, width: int) -> int:
    row, column = cells[b, 0] if cells.shape[1] == 2 else 0, cells[b, -1]
    return row * width + column if 0 <= row < height and 0 <= column < width else -1


@inlined
def lowest_of(values: Pointer, count: int) -> float:
    """The least of `count` values, as a float64; inf if there are none. NaN counts as -inf."""
    if count < 2 * LANES:
        lowest = np.inf
        for i in range(count):
            lowest = min(lowest, values[i]) if values[i] > -np.inf else -np.inf
        return lowest
    in_lanes, _ = lowered(spread(values, np.inf), values, count - 2 * LANES, count)
    return np.float64(lanes.least_lane(lowered(in_lanes, values, 0, count)[0]))


@inlined
def lowered(lowest: Vector, values: Pointer, begin: int, end: int) -> tuple[Vector, int]:
    """`lowest` after each whole pair of vectors from `begin` to `end`, and where those end."""
    floor = spread(values, -np.inf)
    while begin + 2 * LANES <= end:
        pair = most(load(values, begin), floor), most(load(values, begin + LANES), floor)
        lowest, begin = least(least(pair[0], pair[1]), lowest), begin + 2 * LANES
    return lowest, begin


@inlined
def choose_end(
    totals: Pointer, strides: tuple[int, int], terminal: Floats, b: int, goal: int, floor: float
) -> tuple[int, float]:
    """Sample b's last cell and its total, which is NaN if a terminal cost is not above `floor`.

    Args:
        strides: how far apart the `totals` of two rows are, and those of two columns.
        terminal: `[B, H, W]`, or `[0, H, W]` for none.
    """
    samples, height, width = terminal.shape
    extra, zero = shifted(address(terminal), b * height * width), terminal.dtype.type(0)
    if samples and lowest_of(extra, height * width) <= floor:
        return goal, np.nan
    if goal != FREE:
        there = totals[goal // width * strides[0] + goal % width * strides[1]]
        return goal, there + (extra[goal] if samples else zero)
    end, best = 0, terminal.dtype.type(np.inf)
    for row in range(height):
        for column in range(width):
            total = totals[row * strides[0] + column * strides[1]]
            total += extra[row * width + column] if samples else zero
            if total < best:
                end, best = row * width + column, total
    return end, best


@inlined
def write_cell(cells: Pointer, axes: int, index: int, vertex: int, width: int) -> None:
    """Write entry `index` of `[N, axes]` cells: a row and a column, or the vertex itself."""
    if axes == 1:
        cells[index] = vertex
    else:
        row = np.uint32(vertex) // np.uint32(width)  # Quicker than a signed division.
        cells[2 * index], cells[2 * index + 1] = row, vertex - np.int64(row) * width
