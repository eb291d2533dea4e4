"""Each vertex's edges, in one form for graphs and grids, for kernels that go vertex by vertex."""

from functools import lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from wayfox.solvers.backends.compiling import Ints
from wayfox.solvers.backends.stencils import ACROSS, BESIDE, DOWN, MOVE, SHIFT, stencil
from wayfox.solvers.graph import Graph
from wayfox.solvers.moves import Offsets

_BLOCK = 1024
"""A graph's lists are sorted by length within blocks of this many, which stay in the cache."""


class Links(NamedTuple):
    """Vertex v has the list `lists[v]`, and list i is the entries `first[i]` to `first[i + 1]`.

    An entry gives numbers relative to v, so a grid's inner cells all share one list. A list is in
    ascending order of the vertex at the other end.

    Attributes:
        others: `v + others[k]` is at the other end of entry k.
        places: `v + places[k]` is where its cost is, among `[E]` or `[M·H·W]` step costs.
        beside: a diagonal passes `v + beside[k]` and `v + others[k] - beside[k]`. It is 0 for
            other moves, and empty for a graph.
        owners: the vertex of each list of a graph. A loop over lists of one length in a row ends
            where the CPU expects it to, so the lists are sorted. It is empty for a grid.
    """

    lists: NDArray[np.int32]
    first: Ints
    others: NDArray[np.int32]
    places: Ints
    beside: NDArray[np.int32]
    owners: NDArray[np.int32]


_OF_GRAPHS: WeakKeyDictionary[Graph, dict[bool, Links]] = WeakKeyDictionary()


def graph_links(graph: Graph, incoming: bool) -> Links:
    """The edges into each vertex, or those out of it, without the loops."""
    known = _OF_GRAPHS.setdefault(graph, {})
    if incoming not in known:
        here, there = graph.edges.numpy().T[:: -1 if incoming else 1]
        edges = np.flatnonzero(here != there)
        degrees = np.bincount(here[edges], minlength=graph.vertices)
        owners = np.lexsort((degrees, np.arange(graph.vertices) // _BLOCK))
        lists = np.argsort(owners)
        edges = edges[np.argsort(lists[here[edges]] * graph.vertices + there[edges], kind="stable")]
        others, places = there[edges] - here[edges], edges - here[edges]
        known[incoming] = _links(lists, degrees[owners], others, places, edges[:0], owners)
    return known[incoming]


@lru_cache(maxsize=16)
def grid_links(height: int, width: int, moves: int | Offsets, incoming: bool) -> Links:
    """The moves into each cell, or those out of it."""
    ways, sign = stencil(height, width, moves).ways[1:], -1 if incoming else 1
    ways = ways[::-sign]

    def kinds(side: int, column: int) -> tuple[NDArray[np.bool_], Ints]:
        """The distinct sets of moves that stay on the grid along one axis, and each line's set."""
        reached = np.arange(side)[:, None] + sign * ways[:, column]
        return np.unique((reached >= 0) & (reached < side), axis=0, return_inverse=True)

    (by_row, rows), (by_column, columns) = kinds(height, DOWN), kinds(width, ACROSS)
    fits = (by_row[:, None] & by_column).reshape(len(by_row) * len(by_column), len(ways))
    lists = (rows.reshape(-1, 1) * len(by_column) + columns.ravel()).ravel()
    shift, move, beside = ways[fits.nonzero()[1]].T[[SHIFT, MOVE, BESIDE]]
    places = move * height * width - shift * incoming
    return _links(lists, fits.sum(axis=1), sign * shift, places, sign * beside, lists[:0])


def _links(
    lists: Ints, lengths: Ints, others: Ints, places: Ints, beside: Ints, owners: Ints
) -> Links:
    first, small = np.append(0, lengths.cumsum()), np.int32
    return Links(
        *(lists.astype(small), first, others.astype(small), places),
        *(beside.astype(small), owners.astype(small)),
    )
