"""The time-dependent shortest path on a grid: one sweep over time, then a walk back.

The time-expanded graph has no cycles, so this gives Dijkstra's answer without a heap, and stays
exact for negative costs. The sweep keeps the totals of every `_SPAN`-th step only, so that it works
within the CPU's first cache. The walk back sweeps the steps between again, close to the path.
"""

from typing import NamedTuple

import numpy as np

from wayfox.solvers.backends.compiling import (
    Floats,
    Given,
    Ints,
    Results,
    aligned,
    compiled,
    inlined,
)
from wayfox.solvers.backends.ends import FREE, choose_end, endpoints, floor_of, lowered, lowest_of
from wayfox.solvers.backends.grid_step import (
    COLUMNS,
    Grid,
    Layers,
    Strips,
    at_cell,
    step,
    step_back,
)
from wayfox.solvers.backends.lanes import (
    LANES,
    Pointer,
    address,
    least_lane,
    shifted,
    spread,
    store,
)
from wayfox.solvers.backends.links import ACROSS, DOWN, MOVE

_SPAN = 4


class _Sample(NamedTuple):
    """Sample `b` of a batch, and the memory in which it is solved.

    Attributes:
        tables: `_SPAN` tables for the steps between, and then one for each step that is kept.
        spare_costs: for `_layer`, as is `spare_steps`.
        first_paid: the move costs of the first step.
    """

    b: int
    costs: Floats
    step_costs: Floats
    grid: Grid
    tables: Floats
    spare_costs: Floats
    spare_steps: Floats
    first_paid: Pointer


@compiled
def sweep_grid(
    first: int, last: int, given: Given, strips: Strips, step_costs: Floats, results: Results
) -> bool:
    """Solve samples `first` to `last` of `[B, T, H, W]` costs, and return whether all were solved.

    `step_costs` are `[B or 1, T - 1 or 1, M, H·W]`. They are empty if the moves are `Usual`.
    """
    (costs, terminal, start, goal), (cells, taken, total, length) = given, results
    (_, horizon, height, width), (ways, stride, down, across, usual) = costs.shape, strips
    tables = _SPAN + horizon // _SPAN + 1
    room = aligned((down + 3 + tables * (height + down)) * stride, costs)
    room[:width], room[width:] = -np.inf, np.inf  # The fences come first.
    margins = 2 * (down * width + across + LANES)
    spare_costs = np.empty(height * width + margins, costs.dtype)
    spare_steps = np.empty(step_costs.shape[2] * height * width + margins, costs.dtype)
    moves = shifted(address(ways), COLUMNS), len(ways) - 1, usual
    grid = Grid(height, width, stride, down, across, *moves, address(room))

    solved = 0
    for b in range(first, last):
        scratch = (room[(down + 2) * stride :], spare_costs, spare_steps)
        sample = _Sample(
            b, costs, step_costs, grid, *scratch, _layer(step_costs, b, 0, spare_steps)
        )
        origin, end, valid = endpoints(start, goal, b, height, width)
        total[b] = np.nan
        if valid and _sweep(sample, origin, end) > floor_of(costs):
            ends = _table(sample, horizon - 1, (horizon - 1) & 1)
            end, total[b] = choose_end(ends, (stride, 1), terminal, b, end, floor_of(costs))
        if total[b] < np.inf:
            length[b] = _walk(sample, end, shifted(address(cells), 2 * b * horizon), taken[b])
            solved += 1
    return solved == last - first


@inlined
def _sweep(sample: _Sample, origin: int, end: int) -> float:
    """Fill the tables, and return the `lowest_of` the sample's costs.

    A step fills only the cells that the start can have reached, and from which `end` can still be
    reached. The first kind of cell left out stays inf, and no path to the end reads the second.
    """
    (_, horizon, height, width), grid = sample.costs.shape, sample.grid
    (row, column), (end_row, end_column) = divmod(origin, width), divmod(max(end, 0), width)
    size = height * width
    whole = shifted(address(sample.costs), sample.b * horizon * size)
    lowest, in_lanes, read = np.inf, spread(whole, np.inf), 0
    for t in range(3):
        _clear(_table(sample, t, t & 1), grid)
    _table(sample, 0, 0)[row * grid.stride + column] = whole[origin]
    for t in range(1, horizon):
        layers = _layers(sample, t, (t - 1) & 1, t & 1)
        _, _, paid, now = layers
        if t % _SPAN == 0 and t < height + width:
            _clear(now, grid)
        if not len(grid.usual) and t <= sample.step_costs.shape[1]:
            lowest = min(lowest, lowest_of(paid, sample.step_costs.shape[2] * size))
        to_end = end_row, end_column, height + width if end == FREE else horizon - 1 - t
        in_lanes, read = lowered(in_lanes, whole, read, (t + 1) * size)
        step(layers, grid, (row, column, t), to_end)
    rest = lowest_of(shifted(whole, read), horizon * size - read)
    return min(lowest, least_lane(in_lanes), rest)


@inlined
def _walk(sample: _Sample, end: int, cells: Pointer, taken: Ints) -> int:
    """Write the path to `end` into `[T, 2]` cells and `[T - 1]` moves, and return its length."""
    grid, last, length = sample.grid, len(taken), 0
    row, column = divmod(end, grid.width)
    for t in range(last, 0, -1):
        if t % _SPAN == 0 or t == last:
            for again in range((t - 1) // _SPAN * _SPAN + 1, t):
                layers = _layers(sample, again, (again - 1) % _SPAN, again % _SPAN)
                near = row, column, t - again
                step(layers, grid, near, near)
        way = step_back(at_cell(_layers(sample, t, (t - 1) % _SPAN, 0), grid, row, column), grid)
        cells[2 * t], cells[2 * t + 1], taken[t - 1] = row, column, way[MOVE]
        row, column = row - way[DOWN], column - way[ACROSS]
        length = max(length, t * (way[MOVE] >= 0))
    cells[0], cells[1] = row, column
    return length


@inlined
def _layers(sample: _Sample, t: int, before: int, now: int) -> Layers:
    """Those of step t. Totals that are not kept are in the tables `before` and `now`."""
    costs, paid = _layer(sample.costs, sample.b, t, sample.spare_costs), sample.first_paid
    if sample.step_costs.shape[1] > 1:
        paid = _layer(sample.step_costs, sample.b, t - 1, sample.spare_steps)
    return _table(sample, t - 1, before), costs, paid, _table(sample, t, now)


@inlined
def _table(sample: _Sample, t: int, unless_kept: int) -> Pointer:
    grid, index = sample.grid, unless_kept if t % _SPAN else _SPAN + t // _SPAN
    return shifted(address(sample.tables), index * (grid.height + grid.down) * grid.stride)


@inlined
def _clear(table: Pointer, grid: Grid) -> None:
    for place in range(0, grid.height * grid.stride, LANES):
        store(table, place, spread(table, np.inf))


@inlined
def _layer(values: Floats, b: int, t: int, spare: Floats) -> Pointer:
    """A pointer to `values[b, t]`, with as much to read on each side as `spare` has to spare.

    A layer too near an end of the array is copied there. All samples may share one `values[0]`.
    """
    size = values.shape[2] * values.shape[3]
    first, margin = (min(b, len(values) - 1) * values.shape[1] + t) * size, (len(spare) - size) >> 1
    layer, copy = shifted(address(values), first), shifted(address(spare), margin)
    if margin <= first <= values.size - size - margin:
        return layer
    for i in range(size):
        copy[i] = layer[i]
    return copy
