"""Give each track to one split, with the latest in the test, and know it again later.

Its table may have been rounded, converted, trimmed or resized by then.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import pairwise

import numpy as np

from wayfox.datamodules.tracks.paths import at_frames
from wayfox.datamodules.tracks.tables import Track

SHARES = {"train": 0.7, "val": 0.1, "test": 0.2}

Period = tuple[float, float]
"""The first frame, and the one after the last."""

_ROWS, _LEAST_ROWS, _PIXELS = 8, 2, 2.0
_SHIFTS = (0, -1, 1)
"""One table may count its frames from 0, and the other from 1."""


def in_turn(tracks: Mapping[str, Track], shares: Mapping[str, float]) -> dict[str, str]:
    """The split of each track, by the middle of its time."""
    names = sorted(tracks, key=lambda name: tracks[name][0, 0] + tracks[name][-1, 0])
    first, *later = shares
    held = [split for split in later for _ in range(_quota(shares[split], len(names)))]
    return dict(zip(names, [first] * (len(names) - len(held)) + held, strict=True))


def periods_of(tracks: Iterable[Track], shares: Mapping[str, float]) -> dict[str, Period]:
    """Each split's own stretch of a video, which holds its share of the tracks' rows."""
    frames = np.concatenate([track[:, 0] for track in tracks])
    cuts = np.ceil(np.quantile(frames, np.cumsum([*shares.values()])[:-1]))
    return dict(zip(shares, pairwise([0, *cuts.tolist(), np.inf]), strict=True))


def by_steps(steps: Mapping[str, Mapping[str, int]], shares: Mapping[str, float]) -> dict[str, str]:
    """The split of each track, given the `steps` that it has in each split's stretch.

    A track goes where it has the most. A later split with too few then takes the tracks that lose
    the least by it, from the first split or from one that has more than its share.
    """
    owners = {name: max(own, key=own.__getitem__) for name, own in steps.items()}
    first, *later = shares
    quotas = {split: _quota(shares[split], len(steps)) for split in later} | {first: 1}
    counts = Counter(owners.values())
    for split in reversed(later):
        for name in sorted(steps, key=lambda n: steps[n][owners[n]] - steps[n][split]):
            has_spare = counts[owners[name]] > quotas[owners[name]]
            if steps[name][split] and has_spare and counts[split] < quotas[split]:
                counts.update({owners[name]: -1, split: 1})
                owners[name] = split
    return owners


def _quota(share: float, count: int) -> int:
    return max(round(share * count), count >= len(SHARES))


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
