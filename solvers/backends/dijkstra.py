"""Dijkstra's algorithm, for graphs with no time axis and for the cost to go.

Its queue is a tournament tree with a leaf for each vertex. Node n holds the lesser key of its
children, 2n and 2n + 1. Unlike a heap's, the way through the tree does not depend on the keys, so
the CPU never guesses it wrong.
"""

from typing import NamedTuple

import numpy as np

from wayfox.solvers.backends.compiling import Floats, Ints, allocating, compiled, inlined
from wayfox.solvers.backends.ends import FREE
from wayfox.solvers.backends.lanes import Pointer, address, shifted
from wayfox.solvers.backends.links import Links

ABSENT = np.iinfo(np.int64).max
"""The key of a vertex that is not in the queue. Fill the tree with it to empty it."""

_SPARE = 2**29 - 1
"""The bits of a float64 that a float32 leaves at zero. A key holds its vertex there if it can, and
the root then names the vertex with no search."""


class Costs(NamedTuple):
    """One sample's `[V]` costs, and its `[E or M, 1 or V]` step costs, if it has any."""

    cells: Pointer
    steps: Pointer
    kinds: int
    places: int
    cut_corners: bool


class Ending(NamedTuple):
    """Where a search may stop.

    Attributes:
        goal: a vertex, or `FREE`.
        terminal: `[V]` for a free end. It is empty for none, and for a goal.
        lowest: the least of `terminal`, or 0.
    """

    goal: int
    terminal: Floats
    lowest: float


@inlined
def costs_of(costs: Floats, step_costs: Floats, b: int, cut_corners: bool) -> Costs:
    """Sample b of `[B, H, W]` costs and `[B or 1, 1, E or M, 1 or V]` step costs."""
    samples, _, kinds, places = step_costs.shape
    steps = shifted(address(step_costs), min(b, samples - 1) * kinds * places)
    cells = shifted(address(costs), b * costs.shape[1] * costs.shape[2])
    return Costs(cells, steps, kinds, places, cut_corners)


@inlined
def with_step(total: float, costs: Costs, links: Links, vertex: int, entry: int) -> float:
    """`total`, plus what the edge or move of one of a vertex's links costs."""
    if not costs.kinds:
        return total
    other, step = vertex + address(links.others)[entry], address(links.steps)[entry]
    beside = 0 if costs.cut_corners else address(links.beside)[entry]
    if beside:
        corner = max(costs.cells[vertex + beside], costs.cells[other - beside])
        if corner == np.inf:
            return corner  # type: ignore[no-any-return]
    return total + costs.steps[step * costs.places + (other if costs.places > 1 else 0)]  # type: ignore[no-any-return]


@inlined
def total_at(ending: Ending, vertex: int, distance: float) -> float:
    """What a path costs in all if it ends on a vertex."""
    return distance + ending.terminal[vertex] if len(ending.terminal) else distance


@inlined
def search(
    costs: Costs, ending: Ending, links: Links, distance: Floats, queue: Ints, backwards: bool
) -> None:
    """Lower `distance`, from the vertices at which it is finite, until the cheapest ends are final.

    Forwards, `links` are a graph's edges out. Backwards they are the edges or moves in, a vertex's
    own cost is left out of its distance, and the search goes on to the last vertex.
    """
    lists, first, others = address(links.lists), address(links.first), address(links.others)
    best, cheapest = address(distance), np.inf
    spare = _SPARE if distance.itemsize == 4 and len(distance) <= _SPARE else 0
    queue[:] = ABSENT
    for vertex in range(len(distance)):
        if best[vertex] < np.inf:
            enter(queue, vertex, key_of(best[vertex], vertex, spare))
    while queue[1] != ABSENT:
        vertex = winner(queue, spare)
        so_far = best[vertex]
        if backwards:
            so_far += costs.cells[vertex]
        elif so_far + ending.lowest > cheapest:
            break
        elif ending.goal in (FREE, vertex):
            cheapest = min(cheapest, total_at(ending, vertex, so_far))
        enter(queue, vertex, ABSENT)
        for entry in range(first[lists[vertex]], first[lists[vertex] + 1]):
            other, offer = vertex + others[entry], with_step(so_far, costs, links, vertex, entry)
            offer = offer if backwards else offer + costs.cells[other]
            if offer < best[other]:
                best[other] = offer
                enter(queue, other, key_of(offer, other, spare))


@compiled
def search_back(
    first: int, last: int, costs: Floats, links: Links, steps: Floats, cuts: bool, values: Floats
) -> None:
    """Lower `[B, V]` values, which are 0 on the goals and else inf, to the cost to go.

    The costs must be valid. `steps` are the step costs, and `cuts` is `cut_corners`.
    """
    queue = new_queue(values.shape[1])
    for b in range(first, last):
        endless = Ending(FREE, values[b, :0], 0.0)
        search(costs_of(costs, steps, b, cuts), endless, links, values[b], queue, True)


@allocating
def new_queue(vertices: int) -> Ints:
    """A tree with room for so many vertices, not yet emptied."""
    return np.empty(2 << int(np.ceil(np.log2(vertices))), np.int64)


@inlined
def key_of(distance: float, vertex: int, spare: int) -> int:
    """Floats from +0 up sort as their bits do, and integers are quicker to compare."""
    return np.float64(abs(distance)).view(np.int64) | vertex & spare  # type: ignore[return-value]


@inlined
def enter(queue: Ints, vertex: int, key: int) -> None:
    """Set a vertex's key."""
    tree, node = address(queue), (len(queue) >> 1) + vertex
    while node > 1:
        tree[node] = key
        key, node = min(key, tree[node ^ 1]), node >> 1
    tree[1] = key


@inlined
def winner(queue: Ints, spare: int) -> int:
    """The lowest vertex with the least distance."""
    tree, node, leaves = address(queue), 1, len(queue) >> 1
    if spare:
        return tree[1] & spare  # type: ignore[no-any-return]
    while node < leaves:
        node = 2 * node + (tree[2 * node] != tree[1])
    return node - leaves
