"""A grid's moves, in the form that the vector kernels read.

Cells are numbered row by row, so a move adds the same number wherever it starts. A fence bars it
where it would wrap round a row's end. Above and below the grid, the kernels keep totals of inf.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from wayfox.solvers.backends.compiling import Floats, Ints, inlined
from wayfox.solvers.backends.lanes import LANES
from wayfox.solvers.moves import Offsets, by_source, is_diagonal, offsets_of

SHIFT, MOVE, DOWN, ACROSS, BESIDE = range(5)
"""The columns of `Stencil.ways`."""
COLUMNS = 5


class Stencil(NamedTuple):
    """The K moves that fit on the grid, in the order in which ties are broken.

    Attributes:
        ways: `[1 + K, COLUMNS]`, with zeros for waiting in the first row. For each move: what it
            adds to a cell's number, its index in `moves`, its change of row and of column, and for
            a diagonal the part of its shift that changes the row.
        fences: `[K, W + LANES]`: inf for each column that the move cannot lead into, and else 0.
            The columns repeat, so that a vector may start at any of them.
    """

    ways: Ints
    fences: Floats


@lru_cache(maxsize=32)
def stencil(
    height: int, width: int, moves: int | Offsets, dtype: type | np.dtype[Any] = float
) -> Stencil:
    """The stencil of a grid."""
    offsets = offsets_of(moves)
    ways = [(0,) * COLUMNS]
    for move in by_source(offsets):
        down, across = offsets[move]
        if abs(down) < height and abs(across) < width:
            beside = down * width * is_diagonal(offsets[move])
            ways.append((down * width + across, move, down, across, beside))

    table = np.array(ways, np.int64)
    sources = np.arange(width + LANES) % width - table[1:, ACROSS, None]
    fences = np.where((sources >= 0) & (sources < width), 0, np.inf)
    return Stencil(table, fences.astype(dtype))


@inlined
def reach_of(ways: Ints) -> int:
    """The most that one of `Stencil.ways` changes a cell's number. They are sorted by it."""
    return max(abs(ways[min(1, len(ways) - 1), SHIFT]), abs(ways[-1, SHIFT]))  # type: ignore[no-any-return]
