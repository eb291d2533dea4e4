"""Costs with no time axis on a grid: relax all cells, a vector at a time, until none changes.

That is Bellman-Ford. It does many times the work of Dijkstra's algorithm, but with no queue and no
branch, and so it is faster unless paths are very long. It arrives at the same distances, to the
last bit. Where each step adds to the distance, Dijkstra's algorithm settles cells in the order of
distance and then number, so the distances also give the path that it would find.
"""

import numpy as np

from wayfox.solvers.backends.compiling import Floats, Ints, aligned, compiled, inlined
from wayfox.solvers.backends.ends import choose_end
from wayfox.solvers.backends.grid_step import next_column, side_fences, usual_offer
from wayfox.solvers.backends.lanes import (
    LANES,
    Pointer,
    address,
    as_bits,
    least,
    less,
    load,
    plus,
    shifted,
    spread,
    store,
)
from wayfox.solvers.backends.static import append_path, survey

GAVE_UP = -1
"""The length of a sample that is left to Dijkstra's algorithm."""

_PATIENCE = 12
"""It gives up after this many vectors for each cell, about as long as a search would take."""


@compiled
def wavefront(
    first: int,
    last: int,
    costs: Floats,
    terminal: Floats,
    start: Ints,
    goal: Ints,
    fences: Floats,
    total: Floats,
    length: Ints,
) -> Ints:
    """As `dijkstra`, on a grid of at least 2x2 with 4 or 8 moves, and endpoints that are on it.

    It gives up on a sample, and writes no path, if its costs are not valid, if zeros may tie, or if
    the distances take too long to settle. `fences` are the `Stencil`'s.
    """
    size, width = costs.shape[1], fences.shape[1] - LANES
    margin = (width // LANES + 2) * LANES
    stride = -(-size // LANES) * LANES + margin
    room, parent = aligned(3 * stride + margin, costs), np.empty(size, np.int64)
    paths, used = np.empty(last - first, np.int64), 0
    for b in range(first, last):
        length[b], end = GAVE_UP, goal[b] if len(goal) else -1
        valid, has_zeros = survey(costs[b], start[b], end)
        if has_zeros or not valid:
            continue
        if not _settle(room, margin, costs[b], start[b], end, fences):
            continue
        # Up to the goal's distance, both steps hold the same. One of them takes the terminal costs.
        distance, ends = room[margin : margin + size], room[margin + stride :][:size]
        end, total[b] = choose_end(ends, terminal, b, end, -np.inf)
        end = end if total[b] < np.inf else start[b]
        if _find_parents(distance, start[b], end, width, len(fences) == 8, parent):
            paths, length[b] = append_path(paths, used, parent, start[b], end)
            used += length[b] + 1
    return paths[:used]


@inlined
def _settle(
    room: Floats,
    margin: int,
    costs: Floats,
    origin: int,
    goal: int,
    fences: Floats,
) -> bool:
    """Find each distance that is not above the goal's. False if it gives up.

    `room` holds the distances of two steps and a copy of the costs, with margins of inf.
    """
    vectors, before = -(-len(costs) // LANES), shifted(address(room), margin)
    now = shifted(before, vectors * LANES + margin)
    padded, width = shifted(now, vectors * LANES + margin), fences.shape[1] - LANES
    room[:] = np.inf
    for v in range(len(costs)):
        padded[v] = address(costs)[v]
    before[origin] = now[origin] = costs[origin]

    low = high = origin // LANES
    reach, budget = width // LANES + 1, _PATIENCE * len(costs)
    while low <= high:
        low, high = max(low - reach, 0), min(high + reach, vectors - 1)
        budget -= high + 1 - low
        if budget < 0:
            return False
        bound = np.inf if goal < 0 else np.nextafter(before[goal], costs.dtype.type(np.inf))
        if len(fences) == 4:
            low, high = _step((before, padded, now), fences, 4, low, high, bound)
        else:
            low, high = _step((before, padded, now), fences, 8, low, high, bound)
        before, now = now, before
    return True


@inlined
def _step(
    layers: tuple[Pointer, Pointer, Pointer],
    fences: Floats,
    count: int,
    low: int,
    high: int,
    bound: float,
) -> tuple[int, int]:
    """Relax vectors `low` to `high`. Return the first and the last that fell to below `bound`."""
    (before, costs, now), width = layers, fences.shape[1] - LANES
    first, last, limit = high + 1, -1, spread(costs, bound)
    column, advance = low * LANES % width, LANES % width
    for vector in range(low, high + 1):
        cell, sides = vector * LANES, side_fences(fences, count, column)
        best = old = load(before, cell)
        for k in range(count):
            best = least(best, usual_offer(shifted(before, cell), sides, width, count, k))
        best = plus(best, load(costs, cell))
        store(now, cell, least(best, old))
        fell = as_bits(less(best, least(old, limit))) != 0
        first, last = min(first, vector if fell else first), vector if fell else last
        column = next_column(column, advance, width)
    return first, last


@inlined
def _find_parents(
    distance: Floats, origin: int, end: int, width: int, diagonal: bool, parent: Ints
) -> bool:
    """Fill `parent` along the path to `end`. False if rounding has swallowed one of its costs."""
    near, vertex = address(distance), end
    while vertex != origin:
        column, source, best = vertex % width, vertex, np.inf
        for down in range(-1, 2):
            for across in range(-1, 2):
                is_move = (down != 0 or across != 0) if diagonal else (down == 0) != (across == 0)
                other = vertex + down * width + across
                if is_move and 0 <= column + across < width and near[other] < best:
                    source, best = other, near[other]
        if best >= near[vertex] and vertex != end:
            return False
        parent[vertex], vertex = source, source
    return True
