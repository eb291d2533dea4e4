"""Know a track again once its table has been rounded, converted, trimmed or resized."""

from collections.abc import Mapping

import numpy as np

from wayfox.datamodules.tracks.paths import at_frames
from wayfox.datamodules.tracks.tables import Track

_ROWS, _LEAST_ROWS, _PIXELS = 8, 2, 2.0
_SHIFTS = (0, -1, 1)
"""One table may count its frames from 0, and the other from 1."""


def sketch(track: Track, size: tuple[int, int]) -> str:
    """A few rows as text: the frame, and x and y as shares of this height and width."""
    rows = track[np.isfinite(track[:, 1]), :3] / [1, *size[::-1]]
    chosen = rows[np.linspace(0, len(rows) - 1, _ROWS, dtype=int)] if len(rows) else rows
    return " ".join(f"{frame:.0f} {x:.5f} {y:.5f}" for frame, x, y in chosen)


def recognised(
    tracks: Mapping[str, Track], size: tuple[int, int], sketches: Mapping[str, str]
) -> dict[str, str]:
    """For each track that is where a sketch is at the frames that both have, that sketch's key."""
    keys, found = [key for key, text in sketches.items() if text], {}
    known = np.array([sketches[key].split() for key in keys], float).reshape(-1, _ROWS, 3)
    for name, track in tracks.items():
        rows = track[np.isfinite(track[:, 1]), :3]
        for shift in _SHIFTS if len(rows) else ():
            first, last = rows[[0, -1], 0] - shift
            near = np.flatnonzero((known[:, 0, 0] <= last) & (known[:, -1, 0] >= first))
            frames, places = known[near, :, 0], known[near, :, 1:] * size[::-1]
            here = at_frames(rows, frames.ravel() + shift)[:, 1:].reshape(places.shape)
            is_shared = (first <= frames) & (frames <= last)
            is_apart = (is_shared & (np.abs(here - places).max(axis=2) > _PIXELS)).any(axis=1)
            if len(same := near[~is_apart & (is_shared.sum(axis=1) >= _LEAST_ROWS)]):
                found[name] = keys[same[0]]
                break
    return found
