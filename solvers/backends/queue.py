"""The priority queue of Dijkstra's algorithm: a tournament tree with a leaf for each vertex.

Node n holds the lesser key of its children, 2n and 2n + 1. Unlike a heap's, the way through the
tree does not depend on the keys, so the CPU never guesses it wrong.
"""

import numpy as np

from wayfox.solvers.backends.compiling import Floats, Ints, allocating, inlined
from wayfox.solvers.backends.lanes import address

ABSENT = np.iinfo(np.int64).max
"""The key of a vertex that is not in the queue. Fill the tree with it to empty it."""

_SPARE = 2**29 - 1
"""The bits of a float64 that a float32 leaves at zero."""


@allocating
def new_queue(vertices: int) -> Ints:
    """A tree with room for so many vertices, not yet emptied."""
    return np.empty(2 << int(np.ceil(np.log2(vertices))), np.int64)


@inlined
def spare_bits(distance: Floats) -> int:
    """The bits of a key that can hold its vertex. The root then names it with no search."""
    return _SPARE if distance.itemsize == 4 and len(distance) <= _SPARE else 0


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
