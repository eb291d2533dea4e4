"""What the kernels share: the checks of costs and endpoints, and the choice of an end."""

import numpy as np

from wayfox.solvers.backends.compiling import Floats, Ints, inlined
from wayfox.solvers.backends.lanes import (
    AHEAD,
    LANES,
    Pointer,
    address,
    as_bits,
    checked,
    less,
    load,
    prefetch,
    shifted,
    spread,
)


@inlined
def floor_of(costs: Floats) -> float:
    """`Problem.floor` for `[B, T, ...]` costs."""
    return costs.dtype.type(-np.float64(np.finfo(costs.dtype).max) / 4 / costs.shape[1])  # type: ignore[no-any-return]


@inlined
def number_of(cells: Ints, sample: int, height: int, width: int) -> int:
    """The number of one of `[B, 2]` cells, or -1 if it is off the grid."""
    row, column = cells[sample, 0], cells[sample, 1]
    return row * width + column if 0 <= row < height and 0 <= column < width else -1


@inlined
def all_above(values: Pointer, count: int, floor: float) -> bool:
    """Whether `count` values are all above `floor`, which is negative. NaN is not."""
    whole, lowest, marks = count - count % LANES, spread(values, floor), spread(values, 0)
    for i in range(0, whole, LANES):
        prefetch(values, i + AHEAD)
        marks = checked(marks, load(values, i), lowest)
    valid = as_bits(less(marks, spread(values, 0))) == 0
    for i in range(whole, count):
        valid &= values[i] > floor
    return valid  # type: ignore[no-any-return]


@inlined
def choose_end(
    ends: Floats, terminal: Floats, sample: int, goal: int, floor: float
) -> tuple[int, float]:
    """A sample's last cell and its total, which is NaN if a terminal cost is not above `floor`.

    A `goal` of -1 is a free end, and an empty `terminal` is none.
    """
    totals, size = address(ends), len(ends)
    if len(terminal):
        extra = shifted(address(terminal), sample * size)
        if not all_above(extra, size, floor):
            return goal, np.nan
        for v in range(size):
            totals[v] += extra[v]
    if goal < 0:
        goal, least = 0, totals[0]
        for v in range(1, size):
            if totals[v] < least:
                goal, least = v, totals[v]
    return goal, totals[goal]
