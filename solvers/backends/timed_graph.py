"""The sweep over time, vertex by vertex: for graphs, and for batches of small grids.

One sample's neighbours lie anywhere in memory, so they cannot be read as vectors. Samples share
their edges, though, so with a sample in each lane one pass over the edges serves a whole group.
`table[(t·V + v)·lanes + lane]` is the cost of the cheapest path that is at vertex v at step t.
"""

from typing import NamedTuple

import numpy as np

from wayfox.solvers.backends.compiling import Floats, Ints, aligned, compiled, inlined
from wayfox.solvers.backends.ends import all_above, choose_end, endpoints, floor_of, write_cell
from wayfox.solvers.backends.lanes import (
    LANES,
    Pointer,
    address,
    least,
    load,
    plus,
    shifted,
    store,
    transpose,
)
from wayfox.solvers.backends.links import Links


class _Group(NamedTuple):
    """The samples that are solved together, and the memory for that.

    Attributes:
        degree: 4 or 8 if every list of the `links` is that long, and else 0.
        paid: `[E·lanes]`, the edge costs of the present step.
        places: `[3, LANES]`: where each lane's costs begin, where its edge costs do, and its end.
    """

    costs: Floats
    step_costs: Floats
    links: Links
    lanes: int
    degree: int
    table: Floats
    paid: Floats
    places: Ints


@compiled
def sweep_graph(
    first: int,
    last: int,
    costs: Floats,
    terminal: Floats,
    start: Ints,
    goal: Ints,
    links: Links,
    step_costs: Floats,
    lanes: int,
    cells: Ints,
    taken: Ints,
    total: Floats,
    length: Ints,
) -> bool:
    """As `sweep_grid`, but a cost that is not valid makes the total of its whole group NaN.

    Args:
        links: a graph's edges in, or `padded_grid_links`.
        step_costs: `[B or 1, T - 1 or 1, E, 1]`, or empty for none.
        lanes: how many samples to take at once: `LANES` or 1.
    """
    (_, horizon, height, width), (owners, steps, edges, _) = costs.shape, step_costs.shape
    size, floor, solved = height * width, floor_of(costs), 0
    table, places = aligned(horizon * size * lanes, costs), np.zeros((3, LANES), np.int64)
    degree = len(links.others) // size if height > 1 else 0
    paid = aligned(edges * lanes, costs)
    group = _Group(costs, step_costs, links, lanes, degree, table, paid, places)
    for begin in range(first, last, lanes):
        members, valid = slice(begin, min(begin + lanes, last)), True
        table[: size * lanes] = np.inf
        for lane in range(lanes):  # A short group repeats its last sample.
            b = min(begin + lane, last - 1)
            places[0, lane] = b * horizon * size
            places[1, lane] = min(b, owners - 1) * steps * edges
            origin, places[2, lane], exist = endpoints(start, goal, b, height, width)
            at_first = shifted(address(costs), places[0, lane])
            table[origin * lanes + lane] = at_first[origin]
            valid &= exist and all_above(at_first, size, floor)
        valid = valid and _sweep(group, floor)
        total[members] = np.nan
        for lane in range(members.stop - begin if valid else 0):
            b, totals = begin + lane, shifted(address(table), (horizon - 1) * size * lanes + lane)
            end, total[b] = choose_end(
                totals, (width * lanes, lanes), terminal, b, places[2, lane], floor
            )
            places[2, lane], solved = max(end, 0), solved + (total[b] < np.inf)
        results = cells[members], taken[members], length[members]
        # Here and in `_sweep`, a constant argument has the loop over the edges compiled for it.
        if valid and degree == 4:
            _walk(group, 4, False, results)
        elif valid:
            _walk(group, 0, edges > 0, results)
    return solved == last - first


@inlined
def _sweep(group: _Group, floor: float) -> bool:
    """Fill the table after step 0. False if a cost is not above `floor`."""
    links, size, (_, steps, edges, _) = group.links, len(group.links.order), group.step_costs.shape
    rows, paid, valid = address(group.places), address(group.paid), True
    for t in range(1, group.costs.shape[1]):
        now = shifted(address(group.table), t * size * group.lanes)
        costs = shifted(address(group.costs), t * size)
        by_edge = shifted(address(group.step_costs), (min(t, steps) - 1) * edges)
        if group.lanes == 1:
            costs, paid = shifted(costs, rows[0]), shifted(by_edge, rows[LANES])
        else:
            costs = _side_by_side(costs, rows, size, now)
            if t <= steps:
                _side_by_side(by_edge, shifted(rows, LANES), edges, paid)
        valid &= all_above(costs, size * group.lanes, floor)
        valid &= t > steps or all_above(paid, edges * group.lanes, floor)
        if group.lanes == 1 and edges:
            _step_alone(now, costs, paid, links, True)
        elif group.lanes == 1:
            _step_alone(now, costs, paid, links, False)
        elif edges:
            _step_together(now, paid, links, 0, True)
        elif group.degree == 4:
            _step_together(now, paid, links, 4, False)
        elif group.degree == 8:
            _step_together(now, paid, links, 8, False)
        else:
            _step_together(now, paid, links, 0, False)
    return valid


@inlined
def _step_alone(
    now: Pointer, costs: Pointer, paid: Pointer, links: Links, has_edge_costs: bool
) -> None:
    others, steps = address(links.others), address(links.steps)
    for v in links.order:
        here = shifted(now, v - len(links.order))
        best = here[0]
        for k in range(*_entries(links, v, 0)):
            offer = here[others[k]] + paid[steps[k]] if has_edge_costs else here[others[k]]
            best = best if best < offer else offer
        now[v] = best + costs[v]


@inlined
def _step_together(
    now: Pointer, paid: Pointer, links: Links, degree: int, has_edge_costs: bool
) -> None:
    """Add to each cost in `now` the least total that leads to it."""
    others, steps = address(links.others), address(links.steps)
    for i in range(len(links.order)):
        v = i if degree else address(links.order)[i]
        here = shifted(now, (v - len(links.order)) * LANES)
        best = load(here, 0)
        for k in range(*_entries(links, v, degree)):
            offer = load(here, others[k] * LANES)
            offer = plus(offer, load(paid, steps[k] * LANES)) if has_edge_costs else offer
            best = least(best, offer)
        store(now, v * LANES, plus(best, load(now, v * LANES)))


@inlined
def _walk(
    group: _Group, degree: int, has_edge_costs: bool, results: tuple[Ints, Ints, Ints]
) -> None:
    """Write the group's cells, edges and lengths. The samples take turns, so that none waits."""
    (members, horizon, axes), (_, times, edges, _) = results[0].shape, group.step_costs.shape
    cells, taken, length = address(results[0]), address(results[1]), address(results[2])
    links, lanes, width = group.links, group.lanes, group.costs.shape[3]
    others, steps = address(links.others), address(links.steps)
    begins, ends = address(group.places[1]), address(group.places[2])
    results[2][:] = 0
    for t in range(horizon - 1, 0, -1):
        before = shifted(address(group.table), (t - 1) * len(links.order) * lanes)
        paid = shifted(address(group.step_costs), (min(t, times) - 1) * edges)
        for lane in range(members):
            v = ends[lane]
            here = shifted(before, v * lanes + lane)
            best, chosen = here[0], -1
            for k in range(*_entries(links, v, degree)):
                offer = here[others[k] * lanes]
                offer = offer + paid[begins[lane] + steps[k]] if has_edge_costs else offer
                chosen, best = (k, offer) if offer < best else (chosen, best)
            write_cell(cells, axes, lane * horizon + t, v, width)
            taken[lane * (horizon - 1) + t - 1] = -1
            if chosen >= 0:
                taken[lane * (horizon - 1) + t - 1] = steps[chosen]
                ends[lane], length[lane] = v + others[chosen], max(length[lane], t)
    for lane in range(members):
        write_cell(cells, axes, lane * horizon, ends[lane], width)


@inlined
def _entries(links: Links, v: int, degree: int) -> tuple[int, int]:
    """Where a vertex's list begins and ends."""
    if degree:
        return v * degree, v * degree + degree
    return address(links.first)[v], address(links.first)[v + 1]


@inlined
def _side_by_side(source: Pointer, rows: Pointer, count: int, target: Pointer) -> Pointer:
    """Copy `count` entries of each lane's sample, from `source[rows[lane]]` on, to `target`."""
    if count < LANES:
        for i in range(count * LANES):
            target[i] = source[rows[i % LANES] + i // LANES]
    else:
        for block in range(0, count, LANES):
            i = min(block, count - LANES)
            transpose(shifted(source, i), rows, shifted(target, i * LANES))
    return target
