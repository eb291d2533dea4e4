"""One step of the sweep over a grid, in strips that are one vector wide.

A table of totals has rows of `Grid.stride`, and inf all round the grid, so no move needs a test
for the edge. Costs are read where they are. A vector may reach past them, but only in lanes whose
totals are inf.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from wayfox.solvers.backends.compiling import Ints, inlined
from wayfox.solvers.backends.lanes import (
    LANES,
    Pointer,
    Vector,
    least,
    load,
    minus,
    most,
    plus,
    shifted,
    store,
)
from wayfox.solvers.backends.links import ACROSS, ways_of
from wayfox.solvers.moves import Offsets

Cone = tuple[int, int, int]
"""A row, a column and a number of steps. It stands for the cells within so many steps of there."""

Layers = tuple[Pointer, Pointer, Pointer, Pointer]
"""The totals of the step before; and this step's costs, `[M, H, W]` move costs and totals."""

Usual = tuple[None, ...]
"""One entry for each of the usual 4 or 8 moves, if they cost nothing, cut corners and all fit on
the grid; and else none. numba compiles a kernel for each length, without the others' branches."""

Strips = tuple[Ints, int, int, int, Usual]
"""`Grid`'s ways, after a row for waiting, and its `stride`, `down`, `across` and `usual`."""

COLUMNS = 6
_TOTAL, _PAID, _CORNER = 3, 4, 5


@lru_cache(maxsize=32)
def ways_in_strips(
    height: int, width: int, moves: int | Offsets, cut_corners: bool, is_usual: bool
) -> Strips:
    """Those of a grid and its moves."""
    move, down, across, diagonal = ways_of(height, width, moves).T
    reach = int(abs(down).max(initial=1)), int(abs(across).max(initial=1))
    stride = -(-(width + reach[1]) // LANES) * LANES
    total, paid = -down * stride - across, (move * height - down) * width - across
    corner = -down * width * diagonal * (not cut_corners)
    ways = np.stack([move, down, across, total, paid, corner], axis=1)
    return np.vstack([[-1, 0, 0, 0, 0, 0], ways]), stride, *reach, (None,) * len(ways) * is_usual


class Grid(NamedTuple):
    """A grid and its moves.

    Attributes:
        down: the most rows that a move crosses, and `across` the most columns.
        ways: a row for each of so many `moves`: its index and offset, as in `ways_of`. Then, from
            the cell that it leads into: where its source's total is, where its own cost is, and
            where the cost of a corner is that it may not cut, or 0.
        fences: for each column of a table, -inf on the grid and inf beyond it.
    """

    height: int
    width: int
    stride: int
    down: int
    across: int
    ways: Pointer
    moves: int
    usual: Usual
    fences: Pointer


@inlined
def step(layers: Layers, grid: Grid, one: Cone, other: Cone) -> None:
    """Fill the cells of a step that are in both cones, and perhaps some beside them."""
    (row, column, steps), (other_row, other_column, other_steps) = one, other
    down, across = (1, 1) if len(grid.usual) else (grid.down, grid.across)
    left = max(column - steps * across, other_column - other_steps * across, 0)
    right = min(column + steps * across, other_column + other_steps * across, grid.width - 1)
    strip = min(left, grid.stride - LANES) if right - left < LANES else left & -LANES
    while strip <= right:
        reach, other_reach = steps * down, other_steps * down
        if len(grid.usual) == 4:  # A step to the side is then none up or down.
            reach -= max(strip - column, column - strip - LANES + 1, 0)
            other_reach -= max(strip - other_column, other_column - strip - LANES + 1, 0)
        top = max(row - reach, other_row - other_reach, 0)
        count = min(row + reach + 1, other_row + other_reach + 1, grid.height) - top
        if count > 0:
            here, fence = at_cell(layers, grid, top, strip), load(grid.fences, strip)
            if len(grid.usual):
                _usual_moves(here, grid, count, fence)
            else:
                _any_moves(here, grid, count, fence)
        strip += LANES


@inlined
def at_cell(layers: Layers, grid: Grid, row: int, column: int) -> Layers:
    """The layers' entries for one cell."""
    before, costs, paid, now = layers
    place, cell = row * grid.stride + column, row * grid.width + column
    return shifted(before, place), shifted(costs, cell), shifted(paid, cell), shifted(now, place)


@inlined
def _usual_moves(layers: Layers, grid: Grid, rows: int, fence: Vector) -> None:
    """Go down a strip. What a row offers to those above and below it stays in registers."""
    (before, costs, _, now), place, diagonal = layers, 0, len(grid.usual) == 8
    above = offered(shifted(before, -grid.stride), -1, 1, diagonal)
    level = offered(before, -1, 1, diagonal)
    while place < rows * grid.stride:  # LLVM would unroll a range, which slows a short loop.
        below = offered(shifted(before, place + grid.stride), -1, 1, diagonal)
        best = least(least(above, level), below)
        if not diagonal:
            best = least(least(load(before, place - 1), load(before, place + 1)), best)
        store(now, place, most(plus(best, load(costs, 0)), fence))
        above, level, costs, place = level, below, shifted(costs, grid.width), place + grid.stride


@inlined
def offered(totals: Pointer, one: int, other: int, diagonal: bool) -> Vector:
    """What a line offers to the next: `totals`, or by a diagonal those at two offsets from it."""
    if diagonal:
        return least(least(load(totals, one), load(totals, other)), load(totals, 0))
    return load(totals, 0)


@inlined
def _any_moves(layers: Layers, grid: Grid, rows: int, fence: Vector) -> None:
    """Go down a strip, and look up each move."""
    for row in range(rows):
        before, costs, paid, now = at_cell(layers, grid, row, 0)
        best = load(before, 0)
        for k in range(grid.moves):
            way = shifted(grid.ways, k * COLUMNS)
            offer = plus(load(before, way[_TOTAL]), load(paid, way[_PAID]))
            if way[_CORNER]:  # A forbidden corner makes the offer NaN, which `least` passes over.
                beside = most(load(costs, way[_CORNER]), load(costs, -way[ACROSS]))
                offer = plus(offer, minus(beside, beside))
            best = least(offer, best)
        store(now, 0, most(plus(best, load(costs, 0)), fence))


@inlined
def step_back(layers: Layers, grid: Grid) -> Pointer:
    """The way that leads most cheaply into the cell that `layers` are at, which may be waiting."""
    before, costs, paid, _ = layers
    best, chosen = before[0], -1
    for k in range(len(grid.usual) or grid.moves):
        way = shifted(grid.ways, k * COLUMNS)
        offer = before[way[_TOTAL]]
        if not len(grid.usual):
            offer += paid[way[_PAID]]
            if way[_CORNER] and max(costs[way[_CORNER]], costs[-way[ACROSS]]) == np.inf:
                offer = best
        chosen, best = (k, offer) if offer < best else (chosen, best)
    return shifted(grid.ways, chosen * COLUMNS)
