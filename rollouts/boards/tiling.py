"""Find the tiles of a game from what changes in its pictures.

On the right grid a step changes few cells, and changes them in few different ways. A finer grid
cuts each change into pieces, and a coarser one sees each change in several places of a cell. So the
grid is the one with the least product of the changed cells and the number of ways.
"""

import math
from collections.abc import Sequence
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wayfox.networks.frames import tiles_of
from wayfox.rollouts.boards.walks import Walk

_MOST_CORNERS = 30_000
_LEAST_REPEATED = 0.5
"""The share of all changes to a cell that must also be seen in another cell."""

_MOST_OBLONG = 2.5
_MOST_CUT = 0.85
"""Things that glide lie on all lines alike. Those between tiles cut at most this share as much."""

_FOR_LARGE, _AGAINST_OBLONG, _AGAINST_GAPS = 0.05, 1.4, 2
"""These settle near-ties, as where tiles are of one colour, or things move along one axis only.

A grid has gaps if only every second of its rows or columns changes, or fewer.
"""


class Lines(NamedTuple):
    """The grid along one axis, in pixels: a cell's side, and the first line."""

    side: int
    first: int


class Changes:
    """What the steps of a walk changed, reduced to the corners of its areas of one colour."""

    def __init__(self, walk: Walk) -> None:
        self._walk, self._size = walk, walk.pictures[0].shape[:2]
        self._cuts = [np.zeros(side) for side in self._size]
        corners, count = [np.zeros((4, 0), np.int64)], 0
        for step, pair in enumerate(walk.changes()):
            if count < _MOST_CORNERS:
                corners.append(self._read(step, *pair, weight=1))
                count += corners[-1].shape[1]
        # Where the steps leave a choice of lines, the things that differ between episodes decide.
        firsts = walk.steps[np.unique(walk.steps[:, 0], return_index=True)[1], 1]
        for pair in pairwise(list(dict.fromkeys(firsts.tolist()))[:16]):
            self._read(0, *pair, weight=1e-6)
        self._steps, self._rows, self._columns, self._values = np.concatenate(corners, axis=1)
        self._salts = np.random.default_rng(0).integers(2**62, size=(2, max(self._size))) | 1

    def best_lines(self) -> tuple[Lines, Lines] | None:
        """The rows' and the columns' lines; None if changes repeat on no grid."""
        options = [self._options(axis) for axis in (0, 1)]
        costs: dict[tuple[Lines, Lines], float] = {}

        def best(pairs: Any) -> Any:
            costs.update((each, self.cost(*each)) for each in pairs if each not in costs)
            return min(costs, key=costs.__getitem__)

        found = best(pair for pair in product(*options) if pair[0].side == pair[1].side)
        # With one line of cells, the other axis shows its lines even if cells are far from square.
        wholes = [Lines(side, 0) for side in self._size]
        down = min(options[0], key=lambda lines: self.cost(lines, wholes[1], is_strict=False))
        across = min(options[1], key=lambda lines: self.cost(wholes[0], lines, is_strict=False))
        found = best(product([found[0], down], options[1]))
        found = best(product(options[0], [found[1], across]))
        return found if costs[found] < math.inf else None

    def fits(self, tile: Sequence[float]) -> bool:
        """Whether cells of this size, with no margin, are tiles."""
        down, across = (Lines(int(side), 0) for side in tile)
        cost, finest = self.cost(down, across), self.cost(Lines(1, 0), Lines(1, 0))
        return (down.side, across.side) == tuple(tile) and cost <= finest and cost < math.inf

    def cost(self, down: Lines, across: Lines, is_strict: bool = True) -> float:
        """The changed cells times their ways of changing; `inf` if those do not repeat."""
        if is_strict and max(down.side, across.side) > _MOST_OBLONG * min(down.side, across.side):
            return math.inf
        rows, ys = np.divmod(self._rows + down.side - down.first, down.side)
        columns, xs = np.divmod(self._columns + across.side - across.first, across.side)
        most = (self._size[0] + 2) * (self._size[1] + 2)
        keys = self._steps * most + rows * (self._size[1] + 2) + columns
        cells, within = np.unique(keys, return_inverse=True)
        if not len(cells):
            return math.inf
        salted = (self._values * self._salts[0, ys] * self._salts[1, xs]) >> 32
        _, one, ways, counts = np.unique(np.bincount(within, salted), True, True, True)
        places = cells % most
        is_repeated = np.bincount(ways, places != places[one][ways]) > 0
        repeated, shares = counts[is_repeated].sum() / len(cells), counts / len(cells)
        cost = len(cells) * math.exp(-(shares * np.log(shares)).sum())
        cost /= (down.side * across.side) ** _FOR_LARGE
        if not is_strict:
            return float(cost)
        if repeated < _LEAST_REPEATED:
            return math.inf
        cost *= 1 if down.side == across.side else _AGAINST_OBLONG
        if max(np.gcd.reduce(each - each[0]) for each in (rows, columns)) > 1:
            cost *= _AGAINST_GAPS
        return float(cost / repeated)  # Where few ways repeat, more steps would show many more.

    def _read(self, step: int, one: int, other: int, weight: float) -> NDArray[np.int64]:
        """Count what each line would cut. Gives `[4, N]`: the step, row, column and value."""
        before, after = self._walk.colours[one], self._walk.colours[other]
        is_changed = before != after
        rows, columns = (np.flatnonzero(is_changed.any(axis=axis)) for axis in (1, 0))
        if not len(rows):
            return np.zeros((4, 0), np.int64)
        part = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        values = ((before[part].astype(np.int64) << 31) + after[part] + 1) * is_changed[part]
        is_corner = values != 0
        for axis, first in enumerate((rows[0], columns[0])):
            lines, corners = values.swapaxes(0, axis), is_corner.swapaxes(0, axis)
            is_joined = (lines[1:] != 0) & (lines[:-1] != 0)
            is_same = is_joined & (lines[1:] == lines[:-1])
            cuts = is_joined.sum(axis=1) + is_same.sum(axis=1)
            self._cuts[axis][first + 1 : first + len(lines)] += weight * cuts
            corners[1:] &= ~is_same
        ys, xs = is_corner.nonzero()
        return np.stack([np.full_like(ys, step), ys + rows[0], xs + columns[0], values[ys, xs]])

    def _options(self, axis: int) -> list[Lines]:
        """For each side, the lines that cut the fewest changes, if they cut fewer than most do."""
        cuts, size, found = self._cuts[axis], self._size[axis], [Lines(1, 0)]
        for side in range(2, min(size, max(self._size) // 2) + 1):
            folded = np.bincount(np.arange(size) % side, cuts)
            free = np.roll(folded == folded.min(), -(fullest := int(folded.argmax())))
            gap = np.flatnonzero(free)
            gap = gap[gap - gap[0] == np.arange(len(gap))]
            firsts = [(fullest + int(gap[len(gap) // 2])) % side]
            if size % side == 0:  # Where they are as good, the lines that leave no margin win.
                firsts = [0] if folded[0] < folded.min() + 1 else [*firsts, 0]
            usual = _MOST_CUT * folded.mean() + 1
            found += [Lines(side, n) for n in firsts if n + side <= size and folded[n] < usual]
        return found


def board_within(walk: Walk, down: Lines, across: Lines) -> tuple[int, int, int, int]:
    """The top, left, height and width of the whole cells, less those that belong to a margin.

    An outer line of cells is margin if none of them ever looks like a cell that changes. Lines that
    fill the picture leave no margin.
    """
    size, tile = walk.pictures[0].shape[:2], (down.side, across.side)
    counts = [(side - each.first) // each.side for side, each in zip(size, (down, across))]  # noqa: B905
    window = (down.first, across.first, counts[0] * tile[0], counts[1] * tile[1])
    if window[2:] == size:
        return window
    looks = looks_in(walk, window, tile)
    is_board = np.isin(looks, looks[:, (looks != looks[0]).any(axis=0)]).any(axis=0)
    starts, lengths = list(window[:2]), list(window[2:])
    for axis in (0, 1):
        kept = np.flatnonzero(is_board.reshape(counts).any(axis=1 - axis))
        if len(kept):
            starts[axis] += int(kept[0]) * tile[axis]
            lengths[axis] = int(kept[-1] - kept[0] + 1) * tile[axis]
    return starts[0], starts[1], lengths[0], lengths[1]


def looks_in(
    walk: Walk, window: Sequence[int], tile: Sequence[int], stride: int = 1
) -> NDArray[np.uint32]:
    """`[pictures, cells]`, a number that is the same for tiles that are equal at this `stride`."""
    top, left, height, width = window
    part = np.s_[
        top + stride // 2 : top + height : stride, left + stride // 2 : left + width : stride
    ]
    small = (tile[0] // stride, tile[1] // stride)
    salts = np.random.default_rng(0).integers(2**32, size=math.prod(small), dtype=np.uint32) | 1
    tiles = (tiles_of(each[part], small).reshape(-1, len(salts)) for each in walk.colours)
    return np.stack([each @ salts for each in tiles])
