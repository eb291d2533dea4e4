"""One step of the sweep over a grid, `LANES` cells at a time.

A sweep is as fast as memory can deliver the costs, so it reads them once, in order, and checks
them as it goes. A vector may reach past the end of a step's costs; no path uses those lanes.
"""

import numpy as np

from wayfox.solvers.backends.compiling import Floats, inlined
from wayfox.solvers.backends.lanes import (
    AHEAD,
    LANES,
    Pointer,
    Vector,
    address,
    as_bits,
    checked,
    least,
    less,
    load,
    plus,
    prefetch,
    shifted,
    spread,
    store,
    where,
)
from wayfox.solvers.backends.stencils import BESIDE, COLUMNS, MOVE, SHIFT

Layers = tuple[Pointer, Pointer, Pointer, Pointer]
"""The totals of the step before, and this step's costs, totals and `[vectors, K]` choices.

A choice has a bit for each cell where the move beats waiting and all the moves before it.
"""


@inlined
def scan(costs: Pointer, low: int, high: int, floor: Vector, marks: Vector) -> Vector:
    """`marks`, `checked` against vectors `low` to `high` of the costs."""
    for vector in range(low, high):
        prefetch(costs, vector * LANES + AHEAD)
        marks = checked(marks, load(costs, vector * LANES), floor)
    return marks


@inlined
def relax(
    layers: Layers, fences: Floats, count: int, low: int, high: int, floor: Vector, marks: Vector
) -> Vector:
    """Fill vectors `low` to `high` of a step, for the usual moves at no cost; and `scan` them.

    Args:
        fences: as in `Stencil`.
        count: 4 or 8. Pass a constant, so that the loop over the moves is unrolled.
    """
    before, costs, now, choices = layers
    width = fences.shape[1] - LANES
    column, advance = low * LANES % width, LANES % width
    for vector in range(low, high):
        cell, sides = vector * LANES, side_fences(fences, count, column)
        prefetch(costs, cell + AHEAD)
        best, cost = load(before, cell), load(costs, cell)
        for k in range(count):
            offer = usual_offer(shifted(before, cell), sides, width, count, k)
            best, choices[vector * count + k] = least(offer, best), as_bits(less(offer, best))
        store(now, cell, plus(best, cost))
        marks, column = checked(marks, cost, floor), next_column(column, advance, width)
    return marks


@inlined
def relax_any(
    layers: Layers,
    fences: Floats,
    moves: tuple[Pointer, Pointer, int, bool],
    low: int,
    high: int,
    floor: Vector,
    marks: Vector,
) -> Vector:
    """As `relax`, for any moves at any price.

    Args:
        moves: `Stencil.ways`, this step's `[M, V]` move costs, V, and `cut_corners`.
    """
    before, costs, now, choices = layers
    ways, prices, size, cut_corners = moves
    count, width, barred = len(fences), fences.shape[1] - LANES, spread(costs, np.inf)
    column, advance = low * LANES % width, LANES % width
    for vector in range(low, high):
        cell = vector * LANES
        prefetch(costs, cell + AHEAD)
        best, cost = load(before, cell), load(costs, cell)
        for k in range(count):
            way = shifted(ways, (k + 1) * COLUMNS)
            source, fence = cell - way[SHIFT], load(address(fences), k * (width + LANES) + column)
            offer = plus(plus(load(before, source), load(prices, way[MOVE] * size + source)), fence)
            if not cut_corners and way[BESIDE]:
                offer = where(less(load(costs, source + way[BESIDE]), barred), offer, barred)
                offer = where(less(load(costs, cell - way[BESIDE]), barred), offer, barred)
            best, choices[vector * count + k] = least(offer, best), as_bits(less(offer, best))
        store(now, cell, plus(best, cost))
        marks, column = checked(marks, cost, floor), next_column(column, advance, width)
    return marks


@inlined
def next_column(column: int, advance: int, width: int) -> int:
    """`(column + advance) % width`, with no division."""
    return column + advance - (width if column + advance >= width else 0)


@inlined
def side_fences(fences: Floats, count: int, column: int) -> tuple[Vector, Vector]:
    """The fences of the moves right and left, out of those of the usual `count` moves."""
    left = shifted(address(fences), count // 2 * fences.shape[1] + column)
    return load(left, -fences.shape[1]), load(left, 0)


@inlined
def usual_offer(
    totals: Pointer, sides: tuple[Vector, Vector], width: int, count: int, k: int
) -> Vector:
    """For the vector at `totals`, the totals of its k-th neighbours, in ascending order."""
    place = 2 * k + 1 if count == 4 else k + (k >= 4)  # In the 3x3 cells around it.
    down, across = place // 3 - 1, place % 3 - 1
    offer = load(totals, down * width + across)
    if across == 0:
        return offer
    return plus(offer, sides[0] if across < 0 else sides[1])


@inlined
def readable(
    data: Pointer, total: int, first: int, size: int, margin: int, spare: Pointer
) -> Pointer:
    """A pointer to `size` of an array's `total` entries, with `margin` readable on each side.

    Entries too near an end of the array are copied to `spare`, which has such margins.
    """
    if margin <= first <= total - size - margin:
        return shifted(data, first)
    for i in range(size):
        spare[margin + i] = data[first + i]
    return shifted(spare, margin)
