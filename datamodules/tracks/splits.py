"""Give each track to one split, with the latest in the test."""

from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import pairwise

import numpy as np

from wayfox.datamodules.tracks.tables import Track

SHARES = {"train": 0.7, "val": 0.1, "test": 0.2}

Period = tuple[float, float]
"""The first frame, and the one after the last."""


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
