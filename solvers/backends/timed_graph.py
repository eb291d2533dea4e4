"""The time-dependent shortest path on a graph: one sweep over time, then a walk back.

`table[t·V + v]` is the cost of the cheapest path that is at vertex v at step t.
"""

import numpy as np

from wayfox.solvers.backends.compiling import Floats, Ints, compiled, inlined
from wayfox.solvers.backends.ends import all_above, choose_end, floor_of
from wayfox.solvers.backends.lanes import Pointer, address, prefetch, shifted
from wayfox.solvers.backends.links import Links


@compiled
def sweep_graph(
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
    """As `sweep_grid`, from `[B, T, V]` costs to `[B, T]` cells.

    Args:
        links: the edges in.
        prices: `[B or 1, T - 1 or 1, E]` edge costs, or empty for none.
    """
    _, horizon, size = costs.shape
    table, floor, solved = np.empty(horizon * size, costs.dtype), floor_of(costs), 0
    for b in range(first, last):
        total[b], end = np.nan, goal[b] if len(goal) else -1
        if not (0 <= start[b] < size and (len(goal) == 0 or 0 <= end < size)):
            continue
        paid = prices[min(b, len(prices) - 1)]
        if _fill(table, costs[b], paid, start[b], links, floor):
            end, total[b] = choose_end(table[-size:], terminal, b, end, floor)
            if total[b] < np.inf:
                length[b] = _walk(table, paid, end, links, cells[b])
                solved += 1
    return solved == last - first


@inlined
def _fill(
    table: Floats, costs: Floats, prices: Floats, origin: int, links: Links, floor: float
) -> bool:
    """Fill the table from `[T, V]` costs. False if a cost or a price is not above `floor`."""
    (horizon, size), edges = costs.shape, prices.shape[1]
    owners, first = address(links.owners), address(links.first)
    others, places = address(links.others), address(links.places)
    table[:size] = np.inf
    table[origin] = costs[0, origin]
    valid = all_above(address(costs), size, floor)
    if len(prices):
        valid &= all_above(address(prices), edges, floor)

    for t in range(1, horizon):
        before, now = shifted(address(table), (t - 1) * size), shifted(address(table), t * size)
        cost, paid = shifted(address(costs), t * size), _at_step(prices, t)
        valid &= all_above(cost, size, floor)
        if 1 < t <= len(prices):
            valid &= all_above(paid, edges, floor)
        for i in range(size):
            v = owners[i]
            here, price, best = shifted(before, v), shifted(paid, v), before[v]
            if edges:
                prefetch(paid, edges + first[i])
                for k in range(first[i], first[i + 1]):
                    offer = here[others[k]] + price[places[k]]
                    best = best if best < offer else offer
            else:
                for k in range(first[i], first[i + 1]):
                    offer = here[others[k]]
                    best = best if best < offer else offer
            now[v] = best + cost[v]
    return valid


@inlined
def _walk(table: Floats, prices: Floats, end: int, links: Links, cells: Ints) -> int:
    """Write the path to `end` into `[T]` vertices, and return its length."""
    length, size = 0, len(links.lists)
    cells[-1] = end
    for t in range(len(cells) - 1, 0, -1):
        here, before, paid = cells[t], shifted(address(table), (t - 1) * size), _at_step(prices, t)
        best, cells[t - 1], i = before[here], here, links.lists[here]
        for k in range(links.first[i], links.first[i + 1]):
            offer = before[here + links.others[k]]
            if prices.size:
                offer += paid[here + links.places[k]]
            if offer < best:
                best, cells[t - 1], length = offer, here + links.others[k], max(length, t)
    return length


@inlined
def _at_step(prices: Floats, t: int) -> Pointer:
    """Of `[T - 1 or 1, E]` prices, those of the moves that arrive at step t."""
    return shifted(address(prices), (min(t, len(prices)) - 1) * prices.shape[1])
