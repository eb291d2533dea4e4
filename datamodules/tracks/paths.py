"""From a track in pixels to a path of single moves. `cell` is a cell's width and height."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wayfox.datamodules.tracks.tables import Track

_LONG_GAP, _FAR_CELLS, _DETOUR = 5, 3, 2
_FAST, _MOST_LAG = 0.9, 2


def pieces(track: Track, size: tuple[int, int], cell: NDArray[Any]) -> list[Track]:
    """The track, cut where it is outside the picture, and at long gaps in which it went far."""
    inside = np.flatnonzero(is_inside(track, size))
    if not len(inside):
        return []
    gaps, moved = np.diff(track[inside, 0]), np.abs(np.diff(track[inside, 1:3], axis=0)) / cell
    usual = np.median(gaps) if len(gaps) else 1
    is_lost = (gaps > _LONG_GAP * usual) & (moved.max(axis=1) > _FAR_CELLS)
    return np.split(track[inside], np.flatnonzero(is_lost | (np.diff(inside) > 1)) + 1)


def legs(piece: Track, cell: NDArray[Any]) -> list[Track]:
    """The piece, cut where it turns back: no cheapest route would make such a detour."""
    done, left = [], [piece]
    while left:
        places = (piece := left.pop())[:, 1:3] / cell
        detours = np.linalg.norm(places - places[[0, -1], None], axis=2).sum(axis=0)
        if detours[turn := np.argmax(detours)] > _DETOUR * detours[0] + _FAR_CELLS:
            left += [piece[turn:], piece[: turn + 1]]
        else:
            done.append(piece)
    return done


def is_inside(track: Track, size: tuple[int, int]) -> NDArray[np.bool_]:
    """`[N]`, for a picture of this height and width."""
    return np.asarray(((track[:, 1:3] >= 0) & (track[:, 1:3] < size[::-1])).all(axis=1))


def at_frames(piece: Track, frames: NDArray[Any]) -> Track:
    """The rows at these frames, interpolated."""
    return np.stack([np.interp(frames, piece[:, 0], column) for column in piece.T], axis=1)


def time_step(moving: Iterable[Track], cell: NDArray[Any]) -> int:
    """The most frames in which nine of ten movements go no further than one cell.

    Each speed is taken over a whole cell's way, so neither jitter nor standing still counts.
    """
    durations = []
    for piece in moving:
        frame, place = piece[0, 0], piece[0, 1:3] / cell
        for now, here in zip(piece[:, 0].tolist(), (piece[:, 1:3] / cell).tolist(), strict=True):
            if (way := max(abs(here[0] - place[0]), abs(here[1] - place[1]))) >= 1:
                durations.append((now - frame) / way)
                frame, place = now, here
    return max(1, int(np.quantile(durations, 1 - _FAST) + 1e-6)) if durations else 1


def cells_of(points: NDArray[Any], cell: NDArray[Any]) -> NDArray[np.int64]:
    """`[L, 2]` rows and columns, for `[L, 2]` x and y."""
    return np.asarray(points / cell, np.int64)[:, ::-1]


def timed_path(cells: NDArray[np.int64]) -> NDArray[np.int64] | None:
    """A path that follows `[L, 2]` cells by one move a step; None if it falls far behind."""
    path = cells.copy()
    for step in range(1, len(path)):
        path[step] = path[step - 1] + np.sign(cells[step] - path[step - 1])
    return path if np.abs(path - cells).max() <= _MOST_LAG else None


def still_path(points: NDArray[Any], cell: NDArray[Any]) -> NDArray[np.int64]:
    """The cells along `[N, 2]` x and y, without waits and loops, and with their corners cut."""
    way = np.cumsum([0, *np.abs(np.diff(points / cell, axis=0)).max(axis=1)])
    spots = np.linspace(0, way[-1], int(2 * way[-1]) + 2)
    cells = cells_of(np.stack([np.interp(spots, way, each) for each in points.T], axis=1), cell)
    path = [0]
    while path[-1] < len(cells) - 1:  # On to the last cell that one move reaches.
        path.append(np.flatnonzero(np.abs(cells - cells[path[-1]]).max(axis=1) <= 1)[-1])
    return cells[path]
