"""The time-dependent shortest path on a grid: one sweep over time, then a walk back.

The time-expanded graph has no cycles, so this gives Dijkstra's answer without a heap, and stays
exact for negative costs. The sweep keeps the cheapest totals of two steps only. For the walk back
it records one bit for each move, cell and step.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wayfox.solvers.backends.compiling import Floats, Ints, aligned, compiled, inlined
from wayfox.solvers.backends.ends import all_above, choose_end, floor_of, number_of
from wayfox.solvers.backends.grid_step import readable, relax, relax_any, scan
from wayfox.solvers.backends.lanes import LANES, address, as_bits, less, shifted, spread, store
from wayfox.solvers.backends.stencils import ACROSS, COLUMNS, DOWN, SHIFT, reach_of

_LOG_LANES = LANES.bit_length() - 1

_PAGE = 1024
"""Floats in 4 KiB. The CPU delays a read that lies a multiple of this from a recent write."""


class _Scratch(NamedTuple):
    """What one thread needs for one sample at a time.

    Attributes:
        totals: `[2, V and margins]`, for even and for odd steps. The margins hold inf.
        choices: `[T, vectors, K]`, as in `relax`.
        spare_costs: for `readable`, as is `spare_prices`.
        reach: the most that a move changes a cell's number.
        margin: how far outside a step's cells a vector may be read.
    """

    totals: Floats
    choices: NDArray[np.uint16]
    spare_costs: Floats
    spare_prices: Floats
    reach: int
    margin: int


@compiled
def sweep_grid(
    first: int,
    last: int,
    costs: Floats,
    terminal: Floats,
    start: Ints,
    goal: Ints,
    ways: Ints,
    fences: Floats,
    prices: Floats | None,
    cut_corners: bool,
    cells: Ints,
    total: Floats,
    length: Ints,
) -> bool:
    """Solve samples `first` to `last`, fill their results, and return whether all were solved.

    Args:
        costs: `[B, T, H, W]`.
        terminal: `[B, H, W]`, or empty for none. Likewise an empty `goal` is a free end.
        ways: as in `Stencil`, as is `fences`.
        prices: `[B or 1, T - 1 or 1, M·H·W]` move costs. None stands for the usual 4 or 8 moves
            at no cost, with corners cut, on a grid of at least 2x2.
        cells: `[B, T, 2]`. They mean nothing for a sample that is not solved.
        total: `[B]`: inf where there is no path, and NaN where the input is not valid.
        length: `[B]`, written only for a sample that is solved.
    """
    _, horizon, height, width = costs.shape
    size, reach, floor, solved = height * width, reach_of(ways), floor_of(costs), 0
    margin = (reach // LANES + 2) * LANES
    stride = ((size + 2 * margin) // _PAGE + 1) * _PAGE + _PAGE // 2
    scratch = _Scratch(
        aligned(2 * stride, costs).reshape(2, stride),
        np.empty((horizon, -(-size // LANES), len(fences)), np.uint16),
        np.zeros(size + 2 * margin, costs.dtype),
        np.zeros(0 if prices is None else prices.shape[2] + 2 * margin, costs.dtype),
        reach,
        margin,
    )
    scratch.totals[:] = np.inf
    for b in range(first, last):
        total[b], origin = np.nan, number_of(start, b, height, width)
        end = number_of(goal, b, height, width) if len(goal) else -1
        if origin < 0 or (len(goal) and end < 0):
            continue
        if _fill(costs, b, origin, end, ways, fences, prices, cut_corners, scratch):
            ends = scratch.totals[(horizon - 1) % 2, margin : margin + size]
            end, total[b] = choose_end(ends, terminal, b, end, floor)
            if total[b] < np.inf:
                if len(fences) == 4:  # With a constant, the loop over the moves is unrolled.
                    length[b] = _walk(scratch.choices, ways, 4, end, width, cells[b])
                else:
                    length[b] = _walk(scratch.choices, ways, len(fences), end, width, cells[b])
                solved += 1
    return solved == last - first


@inlined
def _fill(
    costs: Floats,
    b: int,
    origin: int,
    end: int,
    ways: Ints,
    fences: Floats,
    prices: Floats | None,
    cut_corners: bool,
    scratch: _Scratch,
) -> bool:
    """Sweep sample b. False if one of its costs or prices is not above the floor.

    A step fills only the cells that the start can have reached, and from which `end`, unless it is
    -1, can still be reached. Other totals may be stale, but no path to the end reads them.
    """
    _, horizon, height, width = costs.shape
    size, (_, vectors, count) = height * width, scratch.choices.shape
    reach, margin, floor = scratch.reach, scratch.margin, floor_of(costs)
    data, spare = address(costs), address(scratch.spare_costs)
    before = shifted(address(scratch.totals), margin)
    now, paid = shifted(before, scratch.totals.shape[1]), data
    for cell in range(0, size, LANES):
        store(before, cell, spread(data, np.inf))
        store(now, cell, spread(data, np.inf))
    before[origin] = data[b * horizon * size + origin]

    lowest, marks, valid = spread(data, floor), spread(data, 0), True
    for t in range(horizon):
        layer = readable(data, costs.size, (b * horizon + t) * size, size, margin, spare)
        slack = size if end < 0 else (horizon - 1 - t) * reach
        low = max(origin - t * reach, end - slack, 0) // LANES
        high = max(min(origin + t * reach, end + slack, size - 1) // LANES + 1, low) if t else low
        layers = (before, layer, now, shifted(address(scratch.choices), t * vectors * count))
        marks = scan(layer, 0, low, lowest, marks)
        if prices is not None:
            moves = (address(ways), paid, size, cut_corners)
            marks = relax_any(layers, fences, moves, low, high, lowest, marks)
            if t < prices.shape[1]:  # The prices of the next step.
                each, room = prices.shape[2], address(scratch.spare_prices)
                first = (min(b, len(prices) - 1) * prices.shape[1] + t) * each
                paid = readable(address(prices), prices.size, first, each, margin, room)
                valid &= all_above(paid, each, floor)
        elif count == 4:
            marks = relax(layers, fences, 4, low, high, lowest, marks)
        else:
            marks = relax(layers, fences, 8, low, high, lowest, marks)
        marks = scan(layer, high, vectors, lowest, marks)
        if t:
            store(now, size, spread(data, np.inf))  # The last vector ran into the margin.
            before, now = now, before
    if as_bits(less(marks, spread(data, 0))):
        # The last vector may have met a fault of the next sample's.
        valid &= all_above(shifted(data, b * horizon * size), horizon * size, floor)
    return valid


@inlined
def _walk(
    choices: NDArray[np.uint16], ways: Ints, count: int, end: int, width: int, cells: Ints
) -> int:
    """Write the path to `end` into `[T, 2]` cells, and return its length."""
    (horizon, vectors, _), path = choices.shape, address(cells)
    row, column, length = end // width, end % width, 0
    for t in range(horizon - 1, 0, -1):
        path[2 * t], path[2 * t + 1] = row, column
        words, taken = shifted(address(choices), (t * vectors + (end >> _LOG_LANES)) * count), 0
        for k in range(count):
            taken = (k + 1) * COLUMNS if words[k] >> (end & LANES - 1) & 1 else taken
        way, length = shifted(address(ways), taken), max(length, t if taken else 0)
        end, row, column = end - way[SHIFT], row - way[DOWN], column - way[ACROSS]
    path[0], path[1] = row, column
    return length
