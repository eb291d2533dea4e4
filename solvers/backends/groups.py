"""Lay `LANES` samples side by side, so that one vector holds the same entry of each.

Entry i of the sample in a lane is then at `i·LANES + lane`. A short group repeats its last sample.
"""

import numpy as np

from wayfox.solvers.backends.compiling import Floats, inlined
from wayfox.solvers.backends.ends import choose_end
from wayfox.solvers.backends.lanes import (
    LANES,
    Pointer,
    as_bits,
    checked,
    less,
    load,
    shifted,
    spread,
    store,
    transpose,
)


@inlined
def find_rows(rows: Pointer, first: int, last: int, each: int) -> None:
    """Write where each lane's sample begins, for samples from `first` on of `each` entries."""
    for lane in range(LANES):
        rows[lane] = min(first + lane, last - 1) * each


@inlined
def side_by_side(source: Pointer, rows: Pointer, count: int, target: Pointer) -> None:
    """Copy `count` entries of each lane's sample, from `source[rows[lane]]` on."""
    if count < LANES:
        for i in range(count * LANES):
            target[i] = source[rows[i % LANES] + i // LANES]
    else:
        for block in range(0, count, LANES):
            i = min(block, count - LANES)
            transpose(shifted(source, i), rows, shifted(target, i * LANES))


@inlined
def faulty_lanes(values: Pointer, count: int, floor: float) -> int:
    """A bit for each lane in which one of `count` entries is not above `floor`."""
    marks, lowest = spread(values, 0), spread(values, floor)
    for i in range(count):
        marks = checked(marks, load(values, i * LANES), lowest)
    return as_bits(less(marks, spread(values, 0)))  # type: ignore[no-any-return]


@inlined
def forbid(totals: Pointer, count: int) -> None:
    """Set `count` entries of each lane to inf."""
    for i in range(count):
        store(totals, i * LANES, spread(totals, np.inf))


@inlined
def choose_end_in_lane(
    totals: Pointer, spare: Floats, terminal: Floats, sample: int, goal: int, floor: float
) -> tuple[int, float]:
    """`choose_end`, where `totals` points to the lane's first entry. `spare` is `[V]` scratch."""
    if goal >= 0 and len(terminal) == 0:
        return goal, totals[goal * LANES]
    for v in range(len(spare)):
        spare[v] = totals[v * LANES]
    return choose_end(spare, terminal, sample, goal, floor)
