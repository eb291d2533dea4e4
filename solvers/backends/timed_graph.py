"""The sweep over time, vertex by vertex: for graphs, and for batches of small grids.

One sample's neighbours lie anywhere in memory, so they cannot be read as vectors. Samples share
their edges, though, so with a sample in each lane one pass over the edges serves a whole group.
`table[(t·V + v)·LANES + lane]` is the cost of the cheapest path that is at vertex v at step t.
"""

import numpy as np

from wayfox.solvers.backends import lanes
from wayfox.solvers.backends.compiling import (
    Floats,
    Given,
    Ints,
    Results,
    aligned,
    compiled,
    inlined,
)
from wayfox.solvers.backends.ends import choose_end, endpoints, floor_of, lowest_of, write_cell
from wayfox.solvers.backends.grid_step import offered
from wayfox.solvers.backends.lanes import LANES, Pointer, address, least, load, plus, shifted, store
from wayfox.solvers.backends.links import Links

_IN_CACHE = 400
"""The costs of several steps are put side by side at once, up to so many of each sample."""

_Group = tuple[Floats, Floats, Links, Floats, Ints]
"""The costs, the edge costs, the links, the table, and `[4, LANES]` places: where each lane's
costs begin, where its edge costs do, its start, and its end."""


@compiled
def sweep_graph(
    first: int, last: int, given: Given, links: Links, step_costs: Floats, results: Results
) -> bool:
    """As `sweep_grid`, but a cost that is not valid makes the total of its whole group NaN.

    `links` lead into each vertex. `step_costs` are `[B or 1, T - 1 or 1, E, 1]`, or empty. A grid
    has at least two rows, and the usual 4 or 8 moves at no cost.
    """
    (costs, terminal, start, goal), (cells, taken, total, length) = given, results
    (_, horizon, height, width), (owners, steps, edges, _) = costs.shape, step_costs.shape
    size, floor, degree = height * width, floor_of(costs), links.first[1] if height > 1 else 0
    table, places = aligned((horizon * size + edges) * LANES, costs), np.empty((4, LANES), np.int64)
    group, solved = (costs, step_costs, links, table, places), 0
    for begin in range(first, last, LANES):
        members, valid = slice(begin, min(begin + LANES, last)), True
        for lane in range(LANES):  # A short group repeats its last sample.
            b = min(begin + lane, last - 1)
            places[0, lane] = b * horizon * size
            places[1, lane] = min(b, owners - 1) * steps * edges
            places[2, lane], places[3, lane], exist = endpoints(start, goal, b, height, width)
            valid &= exist
        if not (valid and _sweep(group, degree) > floor):
            total[members] = np.nan
            continue
        for lane, b in enumerate(range(begin, members.stop)):
            totals = shifted(address(table), (horizon - 1) * size * LANES + lane)
            strides = width * LANES, LANES
            end, total[b] = choose_end(totals, strides, terminal, b, places[3, lane], floor)
            places[3, lane], solved = max(end, 0), solved + (total[b] < np.inf)
        # Here and in `_sweep`, a constant argument has the loop over the edges compiled for it.
        if degree == 4:
            _walk(group, 4, False, cells[members], taken[members], length[members])
        else:
            _walk(group, 0, edges > 0, cells[members], taken[members], length[members])
    return solved == last - first


@inlined
def _sweep(group: _Group, degree: int) -> float:
    """Fill the table, and return the `lowest_of` the group's costs."""
    costs, step_costs, links, table, places = group
    horizon, size, (_, steps, edges, _) = costs.shape[1], len(links.order), step_costs.shape
    paid, span = shifted(address(table), horizon * size * LANES), max(_IN_CACHE // size, 1)
    lowest = np.inf
    for t in range(horizon):
        now, layer = shifted(address(table), t * size * LANES), shifted(address(costs), t * size)
        if t % span == 0:
            count = min(span, horizon - t) * size
            lowest = min(lowest, _side_by_side(layer, address(places), count, now))
        if 0 < t <= steps:
            by_edge = shifted(address(step_costs), (t - 1) * edges)
            lowest = min(lowest, _side_by_side(by_edge, address(places[1]), edges, paid))
        if t == 0:
            table[: size * LANES] = np.inf
            for lane, origin in enumerate(places[2]):
                now[origin * LANES + lane] = layer[places[0, lane] + origin]
        elif degree == 4:
            _step_on_grid(now, costs.shape[2], costs.shape[3], False)
        elif degree == 8:
            _step_on_grid(now, costs.shape[2], costs.shape[3], True)
        elif edges:
            _step(now, paid, links, True)
        else:
            _step(now, paid, links, False)
    return lowest


@inlined
def _step(now: Pointer, paid: Pointer, links: Links, has_edge_costs: bool) -> None:
    """Add to each cost in `now` the least total that leads to it."""
    others, steps = address(links.others), address(links.steps)
    for v in links.order:
        here = shifted(now, (v - len(links.order)) * LANES)
        best = load(here, 0)
        for k in range(*_entries(links, v, 0)):
            offer = load(here, others[k] * LANES)
            offer = plus(offer, load(paid, steps[k] * LANES)) if has_edge_costs else offer
            best = least(best, offer)
        store(now, v * LANES, plus(best, load(now, v * LANES)))


@inlined
def _step_on_grid(now: Pointer, height: int, width: int, diagonal: bool) -> None:
    """The same for the usual moves. What a column offers to the next stays in registers."""
    for row in range(height):
        cells = shifted(now, row * width * LANES)
        before = shifted(cells, -height * width * LANES)
        up, down = -width * LANES * (row > 0), width * LANES * (row < height - 1)
        left = middle = offered(before, up, down, diagonal)
        for i in range(0, width * LANES, LANES):
            beside = shifted(before, min(i + LANES, (width - 1) * LANES))
            right = offered(beside, up, down, diagonal)
            best = least(least(left, middle), right)
            if not diagonal:
                best = least(least(load(before, i + up), load(before, i + down)), best)
            store(cells, i, plus(best, load(cells, i)))
            left, middle = middle, right


@inlined
def _walk(
    group: _Group, degree: int, has_edge_costs: bool, cells: Ints, taken: Ints, length: Ints
) -> None:
    """Write the group's cells, edges and lengths. The samples take turns, so that none waits."""
    costs, step_costs, links, table, places = group
    (members, horizon, axes), (_, times, edges, _) = cells.shape, step_costs.shape
    others, steps, ends = address(links.others), address(links.steps), address(places[3])
    length[:] = 0
    for t in range(horizon - 1, -1, -1):
        before = shifted(address(table), (t - 1) * len(links.order) * LANES)
        paid = shifted(address(step_costs), (min(t, times) - 1) * edges)
        for lane in range(members):
            write_cell(address(cells), axes, lane * horizon + t, ends[lane], costs.shape[3])
        for lane in range(members if t else 0):
            here = shifted(before, ends[lane] * LANES + lane)
            best, chosen = here[0], -1
            for k in range(*_entries(links, ends[lane], degree)):
                offer = here[others[k] * LANES]
                offer = offer + paid[places[1, lane] + steps[k]] if has_edge_costs else offer
                chosen, best = (k, offer) if offer < best else (chosen, best)
            address(taken)[lane * (horizon - 1) + t - 1] = steps[chosen] if chosen >= 0 else -1
            if chosen >= 0:
                ends[lane], length[lane] = ends[lane] + others[chosen], max(length[lane], t)


@inlined
def _entries(links: Links, v: int, degree: int) -> tuple[int, int]:
    """Where a vertex's list begins and ends. `degree` is every list's length, or 0."""
    i = address(links.lists)[v]
    if degree:
        return i * degree, i * degree + degree
    return address(links.first)[i], address(links.first)[i + 1]


@inlined
def _side_by_side(source: Pointer, rows: Pointer, count: int, target: Pointer) -> float:
    """Copy `count` entries of each lane, from `source[rows[lane]]` on. Returns their lowest."""
    if count < LANES:
        for i in range(count * LANES):
            target[i] = source[rows[i % LANES] + i // LANES]
    else:
        for block in range(0, count, LANES):
            i = min(block, count - LANES)
            lanes.transpose(shifted(source, i), rows, shifted(target, i * LANES))
    return lowest_of(target, count * LANES)
