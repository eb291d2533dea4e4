"""Moves and edges, in the forms that the kernels read."""

from functools import lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from wayfox.solvers.backends.compiling import Ints
from wayfox.solvers.graph import Graph
from wayfox.solvers.moves import Offsets, by_source, is_diagonal, offsets_of

MOVE, DOWN, ACROSS, DIAGONAL = range(4)
"""The columns of `ways_of`: a move's index, its offset, and 1 if it passes between two corners."""

_BLOCK = 1024
"""A graph's vertices are sorted by degree within blocks of this many, which stay in the cache."""


@lru_cache(maxsize=32)
def ways_of(height: int, width: int, moves: int | Offsets) -> Ints:
    """`[K, 4]`: the moves that fit on the grid, in the order in which ties are broken."""
    offsets = offsets_of(moves)
    ways = np.array([(m, *offsets[m], is_diagonal(offsets[m])) for m in by_source(offsets)])
    return ways[(abs(ways[:, DOWN]) < height) & (abs(ways[:, ACROSS]) < width)].astype(np.int64)


class Links(NamedTuple):
    """Vertex v has the list `lists[v]`, and list i is the entries `first[i]` to `first[i + 1]`.

    An entry gives vertices relative to v, so a grid's inner cells all share one list. A list is in
    ascending order of the vertex at the other end. All lists of a grid are equally long: a loop
    stands for a move that would leave it.

    Attributes:
        others: `v + others[k]` is at the other end of entry k.
        steps: the index of its edge or move.
        beside: a diagonal passes `v + beside[k]` and `v + others[k] - beside[k]`; 0 for any other.
        order: the vertices, sorted so that lists of one length come in a row. A loop over such a
            list then ends where the CPU expects it to.
    """

    lists: NDArray[np.int32]
    first: Ints
    others: NDArray[np.int32]
    steps: NDArray[np.int32]
    beside: NDArray[np.int32]
    order: NDArray[np.int32]


_OF_GRAPHS: WeakKeyDictionary[Graph, dict[bool, Links]] = WeakKeyDictionary()


def links_into(graph: Graph | None, space: tuple[int, ...], moves: int | Offsets) -> Links:
    """The edges or moves into each vertex."""
    return _grid_links(*space, moves) if graph is None else graph_links(graph, incoming=True)


def graph_links(graph: Graph, incoming: bool) -> Links:
    """The edges into each vertex, or those out of it, without the loops."""
    known = _OF_GRAPHS.setdefault(graph, {})
    if incoming not in known:
        here, there = graph.edges.numpy().T[:: -1 if incoming else 1]
        edges, vertices = np.flatnonzero(here != there), np.arange(graph.vertices)
        edges = edges[np.argsort(here[edges] * graph.vertices + there[edges], kind="stable")]
        degrees = np.bincount(here[edges], minlength=graph.vertices)
        order = np.lexsort((degrees, vertices // _BLOCK))
        others = there[edges] - here[edges]
        known[incoming] = _links(vertices, degrees, others, edges, 0 * edges, order)
    return known[incoming]


@lru_cache(maxsize=16)
def _grid_links(height: int, width: int, moves: int | Offsets) -> Links:
    ways = ways_of(height, width, moves)

    def kinds(side: int, column: int) -> tuple[NDArray[np.bool_], Ints]:
        """The distinct sets of moves that stay on the grid along one axis, and each line's set."""
        left = np.arange(side)[:, None] - ways[:, column]
        return np.unique((left >= 0) & (left < side), axis=0, return_inverse=True)

    (by_row, rows), (by_column, columns) = kinds(height, DOWN), kinds(width, ACROSS)
    fits = by_row[:, None] & by_column
    lists = (rows.reshape(-1, 1) * len(by_column) + columns.ravel()).ravel()
    move, down, across, diagonal = ways.T[:, None, None] * fits
    entries = (each.ravel() for each in (-down * width - across, move, -down * width * diagonal))
    return _links(lists, np.full(lists.max() + 1, len(ways)), *entries, np.arange(height * width))


def _links(lists: Ints, lengths: Ints, *rest: Ints) -> Links:
    first = np.append(0, lengths.cumsum())
    return Links(lists.astype(np.int32), first, *(part.astype(np.int32) for part in rest))
