"""Dijkstra's algorithm, for costs with no time axis."""

import numpy as np
from numpy.typing import NDArray

from wayfox.solvers.backends.compiling import Floats, Ints, compiled

_ABSENT = np.iinfo(np.int64).max

_SPARE = 2**29 - 1
"""The bits of a float64 that a float32 leaves at zero."""


@compiled
def dijkstra(
    first: int,
    last: int,
    costs: Floats,
    terminal: Floats,
    start: Ints,
    goal: Ints,
    offsets: NDArray[np.uint64],
    targets: NDArray[np.uint32],
    total: Floats,
    length: Ints,
) -> Ints:
    """Solve `[B, V]` costs from sample `first` to `last`, and return their paths end to end.

    `offsets` and `targets` list the edges out. `total`, `goal` and `terminal` are as in `sweep`.
    A path has `length + 1` vertices; a sample that was not solved gets its start alone.
    """
    size = costs.shape[1]
    distance, parent = np.empty(size, costs.dtype), np.empty(size, np.int64)
    leaves = 1
    while leaves < size:
        leaves *= 2
    queue = np.empty(2 * leaves, np.int64)
    paths, used = np.empty(last - first, np.int64), 0
    for b in range(first, last):
        total[b], length[b] = np.nan, 0
        end = goal[b] if len(goal) else -1
        valid = 0 <= start[b] < size and (len(goal) == 0 or 0 <= end < size)
        if valid and np.all(costs[b] >= 0) and np.all(terminal[b : b + 1] > -np.inf):
            _search(costs[b], start[b], end, offsets, targets, distance, parent, queue)
            if len(terminal):
                distance += terminal[b]
            if end < 0:
                end = np.argmin(distance)
            total[b] = distance[end]
        if not np.isfinite(total[b]):
            end = start[b]

        vertex = end
        while vertex != start[b]:
            vertex = parent[vertex]
            length[b] += 1
        used += length[b] + 1
        if used > len(paths):
            paths = np.concatenate((paths, np.empty(used, np.int64)))
        paths[used - 1] = end
        for i in range(used - 1, used - 1 - length[b], -1):
            paths[i - 1] = parent[paths[i]]
    return paths[:used]


@compiled
def _search(
    costs: Floats,
    origin: int,
    end: int,
    offsets: NDArray[np.uint64],
    targets: NDArray[np.uint32],
    distance: Floats,
    parent: Ints,
    queue: Ints,
) -> None:
    """Fill `distance` and `parent`, stopping once `end` is reached.

    Every edge into a vertex costs the same, so its first distance is final: it enters the queue
    once, and no key is ever lowered. Equal distances leave by the lowest vertex first.
    """
    distance[:] = np.inf
    parent[:] = -1
    queue[:] = _ABSENT
    # Where a key has room for its vertex, the root names the next one with no search.
    spare = _SPARE if costs.itemsize == 4 and len(costs) <= _SPARE else 0
    distance[origin], parent[origin] = costs[origin], origin
    _enter(queue, origin, _key(costs[origin]) | origin & spare)
    while queue[1] != _ABSENT and (end < 0 or parent[end] < 0):
        # Unsigned indices spare numba its test for wrap-around.
        vertex = np.uint64(queue[1] & spare) if spare else _winner(queue)
        _enter(queue, vertex, _ABSENT)
        for edge in range(offsets[vertex], offsets[vertex + np.uint64(1)]):
            target = targets[edge]
            if parent[target] < 0 and costs[target] < np.inf:
                distance[target], parent[target] = distance[vertex] + costs[target], vertex
                _enter(queue, target, _key(distance[target]) | target & spare)


@compiled
def _enter(queue: Ints, vertex: int | np.uint64, key: int) -> None:
    """Set a vertex's key in the queue, a tournament tree with a leaf for each vertex.

    Node n holds the lesser key of its children, 2n and 2n + 1. Unlike a heap's, the way through
    the tree does not depend on the keys, so the CPU never guesses it wrong.
    """
    one = np.uint64(1)
    node = np.uint64(len(queue) // 2) + np.uint64(vertex)
    while node > one:
        queue[node] = key
        key, node = min(key, queue[node ^ one]), node >> one
    queue[1] = key


@compiled
def _winner(queue: Ints) -> np.uint64:
    """The lowest vertex with the least key."""
    node, leaves = np.uint64(1), np.uint64(len(queue) // 2)
    while node < leaves:
        node += node
        node += np.uint64(queue[node] != queue[1])
    return node - leaves


@compiled
def _key(distance: float) -> int:
    """Floats from +0 up sort as their bits do, and integers are quicker to compare."""
    return np.float64(abs(distance)).view(np.int64)  # type: ignore[return-value]
