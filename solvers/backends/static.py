"""Shortest paths for costs with no time axis: find the distances, and read the path off them."""

import numpy as np
from numpy.typing import NDArray

from wayfox.solvers.backends.compiling import Floats, Given, Ints, allocating, compiled, inlined
from wayfox.solvers.backends.dijkstra import (
    Costs,
    Ending,
    costs_of,
    new_queue,
    search,
    total_at,
    with_step,
)
from wayfox.solvers.backends.ends import FREE, choose_end, endpoints, lowest_of, write_cell
from wayfox.solvers.backends.lanes import address, shifted
from wayfox.solvers.backends.links import Links
from wayfox.solvers.backends.tiles import new_tiling, search_tiles

_Onward = NDArray[np.int32]
"""`[V, 2]`: for a vertex on the path, the next one, and the edge or move that leads there."""


@compiled
def solve_static(
    first: int,
    last: int,
    given: Given,
    incoming: Links,
    outgoing: Links | None,
    ways: Ints | None,
    step_costs: Floats,
    cut_corners: bool,
    results: tuple[_Onward, Floats, Ints],
) -> bool:
    """Solve samples `first` to `last` of `[B, H, W]` costs, and return whether all were solved.

    Args:
        outgoing: a graph's edges out, and None for a grid.
        ways: `ways_of` a grid's moves, and None for a graph.
        step_costs: `[B or 1, 1, E or M, 1 or H·W]`, or empty for none.
        results: each sample's `_Onward`, total and length.
    """
    (costs, terminal, start, goal), (onward, total, length) = given, results
    (_, height, width), size = costs.shape, len(incoming.lists)
    distance, solved = np.empty(size, costs.dtype), 0
    if ways is not None:
        tiles = new_tiling(costs, ways)
    if outgoing is not None:
        queue = new_queue(size)
    for b in range(first, last):
        total[b], length[b] = np.nan, 0
        origin, end, valid = endpoints(start, goal, b, height, width)
        paid = costs_of(costs, step_costs, b, cut_corners)
        least_cost, least_step = _survey(paid, size, origin, end) if valid else (np.nan, np.nan)
        if not (least_cost >= 0 and least_step >= 0):
            continue
        extra = terminal.reshape(-1)[b * size : (b + 1) * size * (end == FREE)]
        lowest = lowest_of(address(extra), size) if len(extra) else 0
        ending = Ending(end, extra, costs.dtype.type(lowest))
        distance[:] = np.inf
        distance[origin] = paid.cells[origin]
        if ways is not None:
            search_tiles(paid, origin, ending, least_cost, tiles, distance)
        if outgoing is not None:
            search(paid, ending, outgoing, distance, queue, False)
        end, total[b] = choose_end(address(distance), (width, 1), terminal, b, end, -np.inf)
        if not total[b] < np.inf:
            continue
        path = paid, incoming, distance, onward[b]
        if least_cost + least_step == 0 or not _trace(*path, origin, end):
            _trace_fewest_steps(*path, origin, end, ending)
        while onward[b, origin, 0] != origin:
            origin, length[b] = onward[b, origin, 0], length[b] + 1
        solved += 1
    return solved == last - first


@inlined
def _survey(costs: Costs, size: int, origin: int, goal: int) -> tuple[float, float]:
    """The least cost of a cell, and that of a step. One is negative if a cost is that or NaN.

    Every path pays for the endpoints, so they are left out: a zero there breaks no tie.
    """
    low, high = (origin, origin) if goal == FREE else (min(origin, goal), max(origin, goal))
    least_cost, steps = np.inf, costs.kinds * costs.places
    for begin, end in ((0, low), (low + 1, high), (high + 1, size)):
        least_cost = min(least_cost, lowest_of(shifted(costs.cells, begin), end - begin))
    if not (costs.cells[low] >= 0 and costs.cells[high] >= 0):
        least_cost = -np.inf
    return least_cost, lowest_of(costs.steps, steps) if steps else 0.0


@inlined
def _is_tight(costs: Costs, links: Links, distance: Floats, vertex: int, entry: int) -> bool:
    """Whether one of the links into a vertex is the last step of a cheapest path to it."""
    best, other = address(distance), address(links.others)[entry]
    so_far = with_step(best[vertex + other], costs, links, vertex, entry)
    return other != 0 and so_far + costs.cells[vertex] == best[vertex]  # type: ignore[no-any-return]


@inlined
def _trace(
    costs: Costs, links: Links, distance: Floats, onward: _Onward, origin: int, end: int
) -> bool:
    """Go back from `end`, always to the nearest source. False if a step added nothing."""
    vertex = onward[end, 0] = end
    while vertex != origin:
        i, nearest, chosen = links.lists[vertex], np.inf, 0
        for entry in range(links.first[i], links.first[i + 1]):
            so_far = distance[vertex + links.others[entry]]
            if so_far < nearest and _is_tight(costs, links, distance, vertex, entry):
                nearest, chosen = so_far, entry
        if nearest >= distance[vertex] and vertex != end:
            return False
        source = vertex + links.others[chosen]
        onward[source, 0], onward[source, 1], vertex = vertex, links.steps[chosen], source
    return True


@allocating
def _trace_fewest_steps(
    costs: Costs,
    links: Links,
    distance: Floats,
    onward: _Onward,
    origin: int,
    end: int,
    ending: Ending,
) -> None:
    """Search breadth first, back from all ends as cheap as `end`, along the cheapest paths."""
    waiting, count, done = np.empty(len(distance), np.int64), 0, 0
    onward[:, 0], cheapest = -1, total_at(ending, end, distance[end])
    for v in range(len(distance)) if ending.goal == FREE else range(end, end + 1):
        if total_at(ending, v, distance[v]) == cheapest:
            waiting[count], onward[v, 0], count = v, v, count + 1
    while onward[origin, 0] < 0:
        vertex, done = waiting[done], done + 1
        i = links.lists[vertex]
        for entry in range(links.first[i], links.first[i + 1]):
            source = vertex + links.others[entry]
            if onward[source, 0] < 0 and _is_tight(costs, links, distance, vertex, entry):
                onward[source, 0], onward[source, 1] = vertex, links.steps[entry]
                waiting[count], count = source, count + 1


@compiled
def unpack(
    onward: _Onward, start: Ints, length: Ints, width: int, cells: Ints, taken: Ints
) -> None:
    """Write `solve_static`'s paths as `[B, T, 2 or 1]` cells and `[B, T - 1]` edges or moves."""
    (samples, axes), steps = start.shape, taken.shape[1]
    taken[:] = -1
    for b in range(samples):
        vertex = start[b, 0] * width * (axes - 1) + start[b, -1]
        for t in range(steps + 1):
            write_cell(address(cells), axes, b * (steps + 1) + t, vertex, width)
            if t < length[b]:
                vertex, taken[b, t] = onward[b, vertex, 0], onward[b, vertex, 1]
