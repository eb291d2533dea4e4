"""Distances on a grid with no time axis: A* over square tiles, and Bellman-Ford within each.

A tile is copied out with a ring of its neighbours' cells. All its cells are relaxed, a vector at a
time, until none falls. That is many times the work of Dijkstra's algorithm, but with no branch and
in the CPU's first cache, and it arrives at the same distances, to the last bit. A cell of the ring
that fell puts its own tile in the queue, by its distance plus a bound on what is left to pay.
"""

from typing import NamedTuple

import numpy as np

from wayfox.solvers.backends import lanes
from wayfox.solvers.backends.compiling import Floats, Ints, aligned, allocating, inlined
from wayfox.solvers.backends.dijkstra import (
    ABSENT,
    Costs,
    Ending,
    enter,
    key_of,
    new_queue,
    total_at,
    winner,
)
from wayfox.solvers.backends.ends import FREE, lowest_of
from wayfox.solvers.backends.grid_step import offered
from wayfox.solvers.backends.lanes import LANES, Pointer, address, least, load, plus, shifted, store
from wayfox.solvers.backends.links import ACROSS, DIAGONAL, DOWN, MOVE

_SIDE = 13
"""With its ring and one cell of inf, a row then fills whole vectors."""

_Box = tuple[int, int, int, int]
"""The rows from the first number up to the second, and the columns from the third to the fourth."""


class Tiling(NamedTuple):
    """A grid's tiles, and the memory in which one is relaxed.

    Attributes:
        down: the most rows that a move crosses, and `across` the most columns: the ring's widths.
        planes: the distances before and after a round, the costs, and for each way what it costs
            to enter a cell by it. Their rows are `stride` long, with inf between and around them.
        margin: where a plane's first row begins.
        shifts: what each way adds to a place in a plane.
    """

    height: int
    width: int
    side: int
    down: int
    across: int
    stride: int
    margin: int
    ways: Ints
    shifts: Ints
    planes: Floats
    queue: Ints


@allocating
def new_tiling(costs: Floats, ways: Ints) -> Tiling:
    """The tiling for `[B, H, W]` costs."""
    (_, height, width), down, across = costs.shape, 1, 1
    for way in ways:
        down, across = max(down, abs(way[DOWN])), max(across, abs(way[ACROSS]))
    side = max(_SIDE, down, across)
    stride = -(-(min(side + 2 * across, width) + across) // LANES) * LANES
    shifts = np.empty(len(ways), np.int64)
    for k in range(len(ways)):
        shifts[k] = ways[k, DOWN] * stride + ways[k, ACROSS]
    margin = (down + 1) * stride
    size = min(side + 2 * down, height) * stride + 2 * margin
    planes = aligned((3 + len(ways)) * size, costs).reshape(3 + len(ways), size)
    queue = new_queue(-(-height // side) * -(-width // side))
    return Tiling(height, width, side, down, across, stride, margin, ways, shifts, planes, queue)


@inlined
def search_tiles(
    costs: Costs, origin: int, ending: Ending, least_cost: float, tiles: Tiling, distance: Floats
) -> None:
    """Lower `distance`, from `origin` on, until it is final on every cheapest path to an end.

    `least_cost` is that of the cells other than `origin` and the goal.
    """
    height, width, side, queue = tiles.height, tiles.width, tiles.side, tiles.queue
    columns, bound, cheapest = -(-width // side), _bound(costs, ending, least_cost, tiles), np.inf
    # Each step's sums may round down, and so a path may cost a little less than its bound.
    slack = 1 + 2 * (height + width) * np.float64(np.finfo(distance.dtype).eps) * (bound[0] > 0)
    queue[:] = ABSENT
    enter(queue, origin // width // side * columns + origin % width // side, key_of(0, 0, 0))
    while queue[1] != ABSENT:
        at_least = np.int64(queue[1]).view(np.float64) / slack
        if distance.dtype.type(at_least) + ending.lowest > cheapest:
            break
        tile = winner(queue, 0)
        enter(queue, tile, ABSENT)
        top, left = tile // columns * side, tile % columns * side
        rows = max(top - tiles.down, 0), min(top + side + tiles.down, height)
        box = (*rows, max(left - tiles.across, 0), min(left + side + tiles.across, width))
        _copy_out(costs, address(distance), box, tiles)
        count = rows[1] - rows[0]
        if costs.kinds:  # A constant argument has the loop compiled for it.
            found = _settled(tiles, count, 0)
        else:
            found = _settled(tiles, count, 4) if len(tiles.ways) == 4 else _settled(tiles, count, 8)
        for row in range(*rows):
            new = shifted(found, (row - rows[0]) * tiles.stride - box[2])
            old, inner = shifted(address(distance), row * width), top <= row < top + side
            in_row = tile + columns * ((row >= top + side) - (row < top))
            for begin, end in ((box[2], left), (left + side * inner, box[3])):
                for column in range(begin, end):
                    if new[column] < old[column]:
                        other = in_row + (column >= left + side) - (column < left)
                        key = key_of(new[column] + _left_to_pay(bound, row, column), 0, 0)
                        if key < queue[len(queue) // 2 + other]:
                            enter(queue, other, key)
            _copy(shifted(new, box[2]), shifted(old, box[2]), box[3] - box[2])
            for vertex in range(row * width + box[2], row * width + box[3] * (ending.goal == FREE)):
                cheapest = min(cheapest, total_at(ending, vertex, distance[vertex]))
        if ending.goal != FREE:
            cheapest = distance[ending.goal]


_Bound = tuple[float, float, float, int, int]
"""a, b and c, and the goal's row and column. A path to the goal pays at least a for each line of
the longer side of the way, and b for each of the shorter, less c for a cheaper goal."""


@inlined
def _bound(costs: Costs, ending: Ending, least_cost: float, tiles: Tiling) -> _Bound:
    """The highest bound that no move undercuts: Manhattan, Chebyshev, octile, or one between."""
    if ending.goal == FREE or len(tiles.queue) == 2:
        return 0.0, 0.0, 0.0, 0, 0
    longer = shorter = np.inf
    for settles_longer in (True, False):
        for way in tiles.ways:
            paid, down, across = np.float64(least_cost), abs(way[DOWN]), abs(way[ACROSS])
            if costs.kinds:
                paid += lowest_of(shifted(costs.steps, way[MOVE] * costs.places), costs.places)
            if settles_longer:
                longer = shorter = min(longer, paid / max(down, across))
            elif down and across:
                shorter = min(shorter, (paid - longer * max(down, across)) / min(down, across))
    if longer == np.inf:
        return 0.0, 0.0, 0.0, 0, 0
    rebate = max(np.float64(least_cost) - costs.cells[ending.goal], 0.0)
    return longer, shorter, rebate, *divmod(ending.goal, tiles.width)


@inlined
def _left_to_pay(bound: _Bound, row: int, column: int) -> float:
    down, across = abs(row - bound[3]), abs(column - bound[4])
    return max(bound[0] * max(down, across) + bound[1] * min(down, across) - bound[2], 0)


@inlined
def _copy_out(costs: Costs, distance: Pointer, box: _Box, tiles: Tiling) -> None:
    """Fill the planes from a box of the grid."""
    (top, bottom, left, right), width, size = box, tiles.width, tiles.planes.shape[1]
    planes = address(tiles.planes)
    for place in range(0, size * (len(tiles.planes) if costs.kinds else 3), LANES):
        store(planes, place, lanes.spread(planes, np.inf))
    for row in range(top, bottom):
        line, cell = shifted(planes, tiles.margin + (row - top) * tiles.stride), row * width + left
        _copy(shifted(distance, cell), line, right - left)
        _copy(shifted(distance, cell), shifted(line, size), right - left)
        _copy(shifted(costs.cells, cell), shifted(line, 2 * size), right - left)
    for k in range(len(tiles.ways) if costs.kinds else 0):
        down, across = tiles.ways[k, DOWN], tiles.ways[k, ACROSS]
        guarded = tiles.ways[k, DIAGONAL] and not costs.cut_corners
        paid = shifted(costs.steps, tiles.ways[k, MOVE] * costs.places)
        for row in range(top + max(down, 0), bottom + min(down, 0)):
            line = shifted(planes, (3 + k) * size + tiles.margin + (row - top) * tiles.stride)
            for column in range(left + max(across, 0), right + min(across, 0)):
                source = (row - down) * width + column - across
                corners = costs.cells[source + across], costs.cells[source + down * width]
                if not (guarded and max(corners) == np.inf):
                    line[column - left] = paid[source if costs.places > 1 else 0]


@inlined
def _copy(source: Pointer, target: Pointer, count: int) -> None:
    if count < LANES:
        for i in range(count):
            target[i] = source[i]
    else:
        for block in range(0, count, LANES):
            store(target, min(block, count - LANES), load(source, min(block, count - LANES)))


@inlined
def _settled(tiles: Tiling, rows: int, usual: int) -> Pointer:
    """Relax the planes' first so many `rows` until no cell falls, and point to the distances.

    `usual` is 4 or 8 for the usual moves at no cost, and else 0. Then what a row offers to those
    above and below it stays in registers.
    """
    before, size = shifted(address(tiles.planes), tiles.margin), tiles.planes.shape[1]
    now, costs, shifts = shifted(before, size), shifted(before, 2 * size), address(tiles.shifts)
    stride, low, high = tiles.stride, 0, rows * tiles.stride
    while low <= high:  # These are the first and the last row that fell in the round before.
        first = max(low - tiles.down * stride, 0)
        last = min(high + tiles.down * stride, (rows - 1) * stride)
        low, high = size, -1
        for strip in range(0, stride, LANES):
            place, here = first, shifted(before, first + strip)
            above = offered(shifted(here, -stride), -1, 1, usual == 8)
            level = offered(here, -1, 1, usual == 8)
            while place <= last:
                here, paid = shifted(before, place + strip), shifted(costs, place + strip)
                best = old = load(here, 0)
                below = offered(shifted(here, stride), -1, 1, usual == 8)
                if usual:
                    beside = level if usual == 8 else least(load(here, -1), load(here, 1))
                    best = least(least(above, beside), below)
                for k in range(0 if usual else len(tiles.ways)):
                    best = least(best, plus(load(here, -shifts[k]), load(paid, (k + 1) * size)))
                best = plus(best, load(paid, 0))
                store(now, place + strip, least(best, old))
                fell = lanes.any_less(best, old)
                low, high = min(low, place if fell else size), max(high, place if fell else -1)
                above, level, place = level, below, place + stride
        before, now = now, before
    return before
