"""What the actions move: one thing in the picture, or all of it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wayfox.rollouts.boards.walks import Walk

_MOST_SIDE = 64
"""Larger pictures are shrunk to look for a moving camera."""

_LEAST_EXPLAINED, _FEWEST_STEPS, _LARGEST_SHARE = 0.3, 30, 0.3


@dataclass(frozen=True)
class Mover:
    """The thing that the actions move. In pixels: how far one frame takes it, and its side."""

    speed: float
    side: float


def find_mover(walk: Walk) -> Mover | None:
    """Of the colours that lie in one small place, the one whose movement the actions explain best.

    Only pixels that change during an episode count, so the colour may also be in the scenery.
    """
    episodes, _, actions, after = walk.steps.T
    size = walk.pictures[0].shape[:2]
    places = np.zeros((2, len(walk.steps), 5, 512))  # Each colour's moments, before and after.
    for episode in np.unique(episodes):
        steps = np.flatnonzero(episodes == episode)
        shown = after[steps]  # A game's very first picture is often unlike the others.
        is_changed = [walk.colours[each] != walk.colours[shown[0]] for each in shown]
        ys, xs = np.any(is_changed, axis=0).nonzero()
        bins = (_coarse(walk.pictures[each][ys, xs]) for each in shown)
        powers = (None, ys, xs, ys**2, xs**2)
        moments = np.array([[np.bincount(each, n, 512) for n in powers] for each in bins])
        places[:, steps[1:]] = moments[:-1], moments[1:]

    best, found = 0, None
    is_seen = (places[0, :, 0] > 0) & (places[1, :, 0] > 0)
    for colour in np.flatnonzero(is_seen.sum(axis=0) >= _FEWEST_STEPS):
        moments = places[..., colour][:, is_seen[:, colour]]
        centres, squares = np.split(moments[..., 1:] / moments[..., :1], 2, axis=2)
        sides = np.sqrt(12 * np.median(squares - centres**2, axis=(0, 1)).clip(0) + 1)
        moves, taken = centres[1] - centres[0], actions[is_seen[:, colour]]
        lengths = np.abs(moves).max(axis=1)
        if (sides > _LARGEST_SHARE * max(size)).any() or not (lengths > 0.25).any():
            continue
        # A jump, as after a lost life, must not outweigh the usual steps.
        usual = np.quantile(lengths[lengths > 0.25], 0.7)
        moves = moves.clip(-usual, usual)
        means = {each: moves[taken == each].mean(axis=0) for each in set(taken.tolist())}
        expected = np.array([means[each] for each in taken.tolist()])
        explained = expected.var(axis=0).sum() / max(moves.var(axis=0).sum(), 1e-9)
        score = explained * len(taken) * np.median(moments[..., 0]) ** 0.25
        if explained * len(taken) > _LEAST_EXPLAINED * is_seen.any(axis=1).sum() and score > best:
            best, found = score, Mover(max(float(usual), 1), float(np.sqrt(sides.prod())))
    return found


def _coarse(pixels: NDArray[np.uint8]) -> NDArray[np.int64]:
    """One of 512 numbers for each of `[N, C]` pixels. Similar colours share one."""
    weights = np.array([8**each % 509 for each in range(pixels.shape[1])])
    return np.asarray((pixels >> 5) @ weights % 509)


def camera_moves(walk: Walk) -> bool:
    """Whether the whole picture slides one way under one action, and seldom under another."""
    size, channels = walk.pictures[0].shape[:2], walk.pictures[0].shape[2]
    block, weights = -(-max(size) // _MOST_SIDE), np.linspace(1, 2, channels, dtype=np.float32)
    small = np.maximum(np.floor_divide(size, block), 1)

    def grey(number: int) -> NDArray[np.float32]:
        picture = walk.pictures[number][: small[0] * block, : small[1] * block] @ weights
        return np.asarray(
            picture.reshape(small[0], -1, small[1], picture.shape[1] // small[1]).mean(axis=(1, 3))
        )

    slides = {}
    for pair in walk.changes():
        is_changed = walk.colours[pair[0]] != walk.colours[pair[1]]
        lines = [np.flatnonzero(is_changed.any(axis=axis)) for axis in (1, 0)]
        if all(
            len(each) and 2 * np.ptp(each) >= side for each, side in zip(lines, size, strict=True)
        ):
            slides[pair] = _slide(*map(grey, pair))
    ways = np.array([slides.get((one, other), -1) for _, one, _, other in walk.steps.tolist()])
    taken = walk.steps[:, 2]
    actions = [each for each in np.unique(taken) if (taken == each).sum() >= 8]
    shares = np.array(
        [[(ways[taken == each] == way).mean() for way in range(4)] for each in actions]
    )
    return bool(actions) and bool((shares.max(axis=0) > 0.2 + 8 * shares.min(axis=0)).any())


def _slide(before: NDArray[np.float32], after: NDArray[np.float32]) -> int:
    """Which of the four directions explains most of the change; -1 if none does."""
    still = np.square(after - before)
    least, found = 0.5 * still.mean(), -1
    pairs = [(before, after), (after, before), (before.T, after.T), (after.T, before.T)]
    for way, (one, other) in enumerate(pairs):
        for by in range(1, min(len(one) // 3, 12) + 1):
            errors = np.square(one[by:] - other[:-by])
            # One large thing that moves explains much, but only in its own half of the picture.
            if (
                errors.mean() < least
                and (_halves(errors) <= 0.8 * _halves(still.T if way > 1 else still)).all()
            ):
                least, found = errors.mean(), way
    return found


def _halves(errors: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.array([half.sum() for axis in (0, 1) for half in np.array_split(errors, 2, axis)])
