"""The time-dependent shortest path: one sweep over time, then a walk back.

The time-expanded graph has no cycles, so this gives Dijkstra's answer without a heap, and stays
exact for negative costs. `table[t, v]` is the cost of the cheapest path that is at v at step t.

Both kernels solve the samples from `first` to `last`, fill their part of `cells`, `total` and
`length`, and return whether all were solved. `total` is inf where there is no path and NaN where
the input is not valid. An empty `goal` is a free end, and an empty `terminal` is none.

Inner loops index with unsigned integers. numba tests signed ones for wrap-around, and then a loop
does not vectorise.
"""

import numpy as np
from numpy.typing import NDArray

from wayfox.solvers.backends.compiling import Floats, Ints, compiled
from wayfox.solvers.backends.lanes import LANES, relax

_CACHE_LINE = 64


@compiled
def sweep_grid(
    first: int,
    last: int,
    costs: Floats,
    terminal: Floats,
    start: Ints,
    goal: Ints,
    diagonal: bool,
    cells: Ints,
    total: Floats,
    length: Ints,
) -> bool:
    """Solve `[B, T, H, W]` costs with 4 moves, or 8 if `diagonal`, into `[B, T, 2]` cells."""
    samples, horizon, height, width = costs.shape
    # Cells are numbered row by row, between two margins of inf for the rows off the grid.
    size, margin = height * width, (width // LANES + 1) * LANES
    table = _aligned(horizon, size + 2 * margin, costs)
    table[:, :margin] = np.inf
    table[:, margin + size :] = np.inf
    # The fences bar the moves that would wrap round a row's end.
    fences = _aligned(2, size, costs)
    fences[:] = -np.inf
    fences[0, ::width] = np.inf
    fences[1, width - 1 :: width] = np.inf

    flat, solved = costs.reshape(samples, horizon * size), 0
    for b in range(first, last):
        total[b] = np.nan
        origin = _number(start[b, 0], start[b, 1], height, width)
        end = _number(goal[b, 0], goal[b, 1], height, width) if len(goal) else -1
        if origin < 0 or (len(goal) and end < 0):
            continue
        if _fill_grid(table, flat[b], fences, origin, end, width, diagonal):
            ends = table[horizon - 1, margin : margin + size]
            end, total[b] = _choose_end(ends, terminal[b : b + 1].ravel(), end, len(goal) == 0)
            if np.isfinite(total[b]):
                length[b] = _walk_grid(table, margin, end, width, diagonal, cells[b])
                solved += 1
    return solved == last - first


@compiled
def sweep_graph(
    first: int,
    last: int,
    costs: Floats,
    terminal: Floats,
    start: Ints,
    goal: Ints,
    offsets: NDArray[np.uint64],
    sources: NDArray[np.uint32],
    cells: Ints,
    total: Floats,
    length: Ints,
) -> bool:
    """Solve `[B, T, V]` costs into `[B, T]` cells; `offsets` and `sources` list the edges in."""
    _, horizon, size = costs.shape
    table = np.empty((horizon, size), costs.dtype)
    solved = 0
    for b in range(first, last):
        total[b] = np.nan
        end = goal[b] if len(goal) else 0
        if not (0 <= start[b] < size and 0 <= end < size):
            continue
        if _fill_graph(table, costs[b], start[b], offsets, sources):
            ends = table[horizon - 1]
            end, total[b] = _choose_end(ends, terminal[b : b + 1].ravel(), end, len(goal) == 0)
            if np.isfinite(total[b]):
                length[b] = _walk_graph(table, end, offsets, sources, cells[b])
                solved += 1
    return solved == last - first


@compiled
def _aligned(rows: int, columns: int, like: Floats) -> Floats:
    """An empty array that starts on a cache line, so that fewer vectors straddle two."""
    room = np.empty(rows * columns + _CACHE_LINE // like.itemsize, like.dtype)
    skip = -np.int64(room.ctypes.data) % _CACHE_LINE // like.itemsize
    return room[skip : skip + rows * columns].reshape(rows, columns)


@compiled
def _number(row: int, column: int, height: int, width: int) -> int:
    return row * width + column if 0 <= row < height and 0 <= column < width else -1


@compiled
def _least(a: float, b: float) -> float:
    """Unlike `min`, this compiles to one vector instruction."""
    return a if a < b else b


@compiled
def _choose_end(ends: Floats, terminal: Floats, goal: int, free: bool) -> tuple[int, float]:
    """The last cell and the path's total, which is NaN if a terminal cost is not valid."""
    for v in range(len(terminal)):
        if not terminal[v] > -np.inf:
            return goal, np.nan
        ends[v] += terminal[v]
    end = int(np.argmin(ends)) if free else goal
    return end, ends[end]


@compiled
def _fill_grid(
    table: Floats, costs: Floats, fences: Floats, origin: int, end: int, width: int, diagonal: bool
) -> bool:
    """Fill the table from `[T·V]` costs. False if one of them is NaN or -inf.

    A step fills only the rows that the start can have reached, and from which `end`, unless it is
    -1, can still be reached. The costs of the other rows are checked and no more.
    """
    horizon, size = len(table), fences.shape[1]
    margin = (table.shape[1] - size) // 2
    _forbid(table, 0, margin, margin + size)
    _forbid(table, horizon - 1, margin, margin + size)
    table[0, margin + origin] = costs[origin]

    start_row, end_row = origin - origin % width, end - end % width
    checked, valid = 0, True
    for t in range(1, horizon):
        low, high = max(start_row - t * width, 0), min(start_row + (t + 1) * width, size)
        # The next step fills one row more on each side, and reads one beyond that.
        _forbid(table, t, margin + max(low - 2 * width, 0), margin + low)
        _forbid(table, t, margin + high, margin + min(high + 2 * width, size))
        if end >= 0:
            reach = (horizon - t) * width
            low, high = max(low, end_row - reach + width), min(high, end_row + reach)
        if low < high:
            valid &= _all_valid(costs, checked, t * size + low)
            valid &= relax(table, costs, fences, (t, low, high, width), diagonal)
            checked = t * size + high
    return valid & _all_valid(costs, checked, len(costs))


@compiled
def _forbid(table: Floats, t: int, low: int, high: int) -> None:
    for v in range(np.uint64(low), np.uint64(high)):
        table[np.uint64(t), v] = np.inf


@compiled
def _all_valid(costs: Floats, low: int, high: int) -> bool:
    valid = True
    for i in range(np.uint64(low), np.uint64(high)):
        valid &= costs[i] > np.float32(-np.inf)
    return valid


@compiled
def _walk_grid(
    table: Floats, margin: int, end: int, width: int, diagonal: bool, cells: Ints
) -> int:
    """Write the path to `end` into `[T, 2]` cells, and return its length."""
    row, column = divmod(end, width)
    length = 0
    for t in range(len(table) - 1, 0, -1):
        cells[t, 0], cells[t, 1] = row, column
        at = margin + row * width + column
        best, down, across = table[t - 1, at], 0, 0
        for dr in range(-1, 2):
            for dc in range(-1, 2):
                if (diagonal or dr == 0 or dc == 0) and 0 <= column + dc < width:
                    entry = table[t - 1, np.uint64(at + dr * width + dc)]
                    if entry < best:
                        best, down, across = entry, dr, dc
        if length == 0 and (down != 0 or across != 0):
            length = t
        row, column = row + down, column + across
    cells[0, 0], cells[0, 1] = row, column
    return length


@compiled
def _fill_graph(
    table: Floats,
    costs: Floats,
    origin: int,
    offsets: NDArray[np.uint64],
    sources: NDArray[np.uint32],
) -> bool:
    """Fill the whole table from `[T, V]` costs. False if one of them is NaN or -inf."""
    size, one = np.uint64(costs.shape[1]), np.uint64(1)
    valid = _all_valid(costs[0], 0, costs.shape[1])
    table[0] = np.inf
    table[0, origin] = costs[0, origin]

    for t in range(1, len(costs)):
        s, now = np.uint64(t - 1), np.uint64(t)
        for v in range(size):
            best = table[s, v]
            for edge in range(offsets[v], offsets[v + one]):
                best = _least(best, table[s, sources[edge]])
            table[now, v] = best + costs[now, v]
            valid &= costs[now, v] > -np.inf
    return valid


@compiled
def _walk_graph(
    table: Floats, end: int, offsets: NDArray[np.uint64], sources: NDArray[np.uint32], cells: Ints
) -> int:
    """As `_walk_grid`, into `[T]` vertices."""
    length = 0
    cells[-1] = end
    for t in range(len(table) - 1, 0, -1):
        here = best = cells[t]
        for edge in range(offsets[here], offsets[here + 1]):
            if table[t - 1, sources[edge]] < table[t - 1, best]:
                best = np.int64(sources[edge])
        cells[t - 1] = best
        if length == 0 and best != here:
            length = t
    return length
