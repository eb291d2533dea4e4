"""The sweep over time for a batch of small grids, with a sample in each lane.

A small grid fills too few vectors to pay for setting up each step. Here a step serves `LANES`
samples. The table holds their costs side by side, and the sweep turns those into totals.
"""

from functools import lru_cache

import numpy as np

from wayfox.solvers.backends.compiling import Floats, Ints, aligned, compiled, inlined
from wayfox.solvers.backends.ends import floor_of, number_of
from wayfox.solvers.backends.groups import (
    choose_end_in_lane,
    faulty_lanes,
    find_rows,
    forbid,
    side_by_side,
)
from wayfox.solvers.backends.lanes import (
    LANES,
    Pointer,
    address,
    as_bits,
    checked,
    least,
    less,
    load,
    plus,
    shifted,
    spread,
    store,
)
from wayfox.solvers.moves import EIGHT

_ENTRIES = LANES
"""The length of a row of `neighbourhoods`, so that a cell's row is at its place in the table."""
_ROW, _COLUMN = 8, 9


@lru_cache(maxsize=32)
def neighbourhoods(height: int, width: int, moves: int) -> Ints:
    """`[V, _ENTRIES]`: where each cell's neighbours are in the table, then its row and column.

    The neighbours are in ascending order, and the cell stands in for those off the grid.
    """
    near = np.zeros((height * width, _ENTRIES), np.int64)
    rows, columns = near[:, _ROW], near[:, _COLUMN] = np.divmod(np.arange(len(near)), width)
    for k, (down, across) in enumerate(sorted(EIGHT[:moves])):
        row, column = rows + down, columns + across
        inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
        near[:, k] = LANES * np.where(inside, row * width + column, np.arange(len(near)))
    return near


@compiled
def sweep_grid_groups(
    first: int,
    last: int,
    costs: Floats,
    terminal: Floats,
    start: Ints,
    goal: Ints,
    near: Ints,
    moves: int,
    cells: Ints,
    total: Floats,
    length: Ints,
) -> bool:
    """As `sweep_grid`, for 4 or 8 `moves` at no cost, whose `neighbourhoods` are `near`."""
    _, horizon, height, width = costs.shape
    size, floor, solved = height * width, floor_of(costs), 0
    table = aligned(horizon * size * LANES, costs).reshape(horizon, size * LANES)
    lanes, spare = np.empty((3, LANES), np.int64), np.empty(size, costs.dtype)
    rows, origins, ends = lanes[0], lanes[1], lanes[2]
    for group in range(first, last, LANES):
        members = min(LANES, last - group)
        for lane in range(LANES):
            origins[lane] = number_of(start, min(group + lane, last - 1), height, width)
        faulty = _fill(table, costs, group, last, origins, near, moves, rows)
        for lane in range(members):
            b = group + lane
            end = number_of(goal, b, height, width) if len(goal) else -1
            total[b] = np.nan
            if not faulty >> lane & 1 and origins[lane] >= 0 and (len(goal) == 0 or end >= 0):
                totals = shifted(address(table), (horizon - 1) * size * LANES + lane)
                end, total[b] = choose_end_in_lane(totals, spare, terminal, b, end, floor)
                solved += total[b] < np.inf
            ends[lane] = max(end, 0) * LANES
        # With a constant for the number of moves, the loop over them is unrolled.
        paths, steps = cells[group : group + members], length[group : group + members]
        if moves == 4:
            _walk(table, near, 4, ends, paths, steps)
        else:
            _walk(table, near, 8, ends, paths, steps)
    return solved == last - first


@inlined
def _fill(
    table: Floats,
    costs: Floats,
    first: int,
    last: int,
    origins: Ints,
    near: Ints,
    moves: int,
    rows: Ints,
) -> int:
    """Fill the table for the group from `first` on, and return a bit for each faulty lane."""
    horizon, size, floor, data = len(table), len(near), floor_of(costs), address(costs)
    find_rows(address(rows), first, last, horizon * size)
    faulty = copied = 0
    for t in range(horizon):
        # Costs are copied in whole squares, just before they are needed.
        count = min(((t + 1) * size + LANES - 1) // LANES * LANES, horizon * size) - copied
        target, now = (
            shifted(address(table), copied * LANES),
            shifted(address(table), t * size * LANES),
        )
        side_by_side(shifted(data, copied), address(rows), count, target)
        copied += count
        if t == 0:
            faulty = faulty_lanes(now, size, floor)
            forbid(now, size)
            for lane in range(LANES):
                origin = max(origins[lane], 0)
                now[origin * LANES + lane] = data[rows[lane] + origin]
        elif moves == 4:
            faulty |= _step(now, size, address(near), 4, floor)
        else:
            faulty |= _step(now, size, address(near), 8, floor)
    return faulty


@inlined
def _step(now: Pointer, size: int, near: Pointer, moves: int, floor: float) -> int:
    """Add to each cost the least total that leads to it, and return a bit for each faulty lane."""
    before, marks, lowest = shifted(now, -size * LANES), spread(now, 0), spread(now, floor)
    for v in range(size):
        best, cost = load(before, v * LANES), load(now, v * LANES)
        for k in range(moves):
            best = least(best, load(before, near[v * _ENTRIES + k]))
        store(now, v * LANES, plus(best, cost))
        marks = checked(marks, cost, lowest)
    return as_bits(less(marks, spread(now, 0)))  # type: ignore[no-any-return]


@inlined
def _walk(table: Floats, near: Ints, moves: int, ends: Ints, cells: Ints, length: Ints) -> None:
    """Write the group's paths, back from the places `ends`. They take turns, so none waits."""
    (members, horizon, _), places, steps = cells.shape, address(ends), address(length)
    length[:] = 0
    for t in range(horizon - 1, -1, -1):
        before = shifted(address(table), max(t - 1, 0) * table.shape[1])
        for lane in range(members):
            here = came = places[lane]
            totals, around = shifted(before, lane), shifted(address(near), here)
            cell = shifted(address(cells), 2 * (lane * horizon + t))
            cell[0], cell[1], best = around[_ROW], around[_COLUMN], totals[here]
            for k in range(moves):
                source = around[k]
                offer = totals[source]
                came = source if offer < best else came
                best = best if best < offer else offer
            places[lane], steps[lane] = came, max(steps[lane], t * (came != here))
