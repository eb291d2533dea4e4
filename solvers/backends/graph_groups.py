"""The sweep over time on a graph, with a sample in each lane.

One sample's neighbours lie anywhere in memory, so they cannot be read as vectors. Samples share
their edges, though, and so one pass over the edges serves `LANES` of them. For the walk back the
sweep records one bit for each edge, sample and step.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wayfox.solvers.backends.compiling import Floats, Ints, aligned, compiled, inlined
from wayfox.solvers.backends.ends import floor_of
from wayfox.solvers.backends.groups import (
    choose_end_in_lane,
    faulty_lanes,
    find_rows,
    forbid,
    side_by_side,
)
from wayfox.solvers.backends.lanes import (
    LANES,
    address,
    as_bits,
    least,
    less,
    load,
    plus,
    shifted,
    store,
)
from wayfox.solvers.backends.links import Links


class _Scratch(NamedTuple):
    """What one thread needs for one group at a time.

    Attributes:
        totals: `[2, V·LANES]`, for even and for odd steps.
        prices: `[E·LANES]`, those of the present step.
        choices: `[T, entries of the links]`, with a bit for each lane in which the edge beats
            waiting and all edges before it.
        rows: `[2, LANES]`, for `find_rows` on the costs and on the prices.
    """

    totals: Floats
    prices: Floats
    choices: NDArray[np.uint16]
    rows: Ints


@compiled
def sweep_graph_groups(
    first: int,
    last: int,
    costs: Floats,
    terminal: Floats,
    start: Ints,
    goal: Ints,
    links: Links,
    prices: Floats,
    cells: Ints,
    total: Floats,
    length: Ints,
) -> bool:
    """As `sweep_graph`."""
    _, horizon, size = costs.shape
    scratch = _Scratch(
        aligned(2 * size * LANES, costs).reshape(2, size * LANES),
        aligned(prices.shape[2] * LANES, costs),
        np.empty((horizon, len(links.others)), np.uint16),
        np.empty((2, LANES), np.int64),
    )
    spare, floor, solved = np.empty(size, costs.dtype), floor_of(costs), 0
    for group in range(first, last, LANES):
        faulty = _fill(scratch, costs, prices, group, last, start, links)
        for b in range(group, min(group + LANES, last)):
            total[b], lane, end = np.nan, b - group, goal[b] if len(goal) else -1
            if (
                not faulty >> lane & 1
                and 0 <= start[b] < size
                and (len(goal) == 0 or 0 <= end < size)
            ):
                totals = shifted(address(scratch.totals[(horizon - 1) % 2]), lane)
                end, total[b] = choose_end_in_lane(totals, spare, terminal, b, end, floor)
                if total[b] < np.inf:
                    length[b] = _walk(scratch.choices, lane, end, links, cells[b])
                    solved += 1
    return solved == last - first


@inlined
def _fill(
    scratch: _Scratch,
    costs: Floats,
    prices: Floats,
    first: int,
    last: int,
    start: Ints,
    links: Links,
) -> int:
    """Sweep the group from `first` on, and return a bit for each faulty lane."""
    (_, horizon, size), (_, steps, edges), floor = costs.shape, prices.shape, floor_of(costs)
    owners, begins = address(links.owners), address(links.first)
    others, places = address(links.others), address(links.places)
    data, paid, rows = address(costs), address(scratch.prices), address(scratch.rows)
    find_rows(rows, first, last, horizon * size)
    find_rows(shifted(rows, LANES), first, last, steps * edges if len(prices) > 1 else 0)

    faulty, before = 0, address(scratch.totals)
    now, before = before, shifted(before, size * LANES)
    for t in range(horizon):
        side_by_side(shifted(data, t * size), rows, size, now)
        faulty |= faulty_lanes(now, size, floor)
        chosen = shifted(address(scratch.choices), t * len(links.others))
        if t == 0:
            forbid(now, size)
            for lane in range(min(LANES, last - first)):
                origin = min(max(start[first + lane], 0), size - 1)
                now[origin * LANES + lane] = data[rows[lane] + origin]
        for i in range(size if t else 0):
            v = np.int64(owners[i]) * LANES
            best = load(before, v)
            for k in range(begins[i], begins[i + 1]):
                offer = load(before, v + others[k] * LANES)
                if edges:
                    offer = plus(offer, load(paid, v + places[k] * LANES))
                best, chosen[k] = least(offer, best), as_bits(less(offer, best))
            store(now, v, plus(best, load(now, v)))
        if t < steps:  # The prices of the next step.
            side_by_side(shifted(address(prices), t * edges), shifted(rows, LANES), edges, paid)
            faulty |= faulty_lanes(paid, edges, floor)
        before, now = now, before
    return faulty


@inlined
def _walk(choices: NDArray[np.uint16], lane: int, end: int, links: Links, cells: Ints) -> int:
    """Write one lane's path to `end` into `[T]` vertices, and return its length."""
    length, cells[-1] = 0, end
    for t in range(len(cells) - 1, 0, -1):
        i, cells[t - 1] = links.lists[cells[t]], cells[t]
        for k in range(links.first[i], links.first[i + 1]):
            if choices[t, k] >> lane & 1:
                cells[t - 1], length = cells[t] + links.others[k], max(length, t)
    return length
