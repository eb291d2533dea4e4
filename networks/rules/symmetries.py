"""Mirror what was played, so that a push that was seen in one direction is known in all."""

from collections.abc import Callable
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from wayfox.networks.rules.agent import Moments
from wayfox.networks.rules.looks import Bytes, Ints
from wayfox.networks.rules.states import HOME, POSE, SIDE, STAY, Layout, cells_of

_MIRRORS: dict[str, Callable[[Any], Any]] = {
    "flip rows": lambda boards: boards[..., ::-1, :],
    "flip columns": lambda boards: boards[..., ::-1],
    "transpose": lambda boards: boards.swapaxes(-1, -2),
}

_LEAST_OVERLAP = 0.7
"""The share of the agent's mirrored behaviour that it must really have shown."""

_MOST_POSES = 5
"""An agent with more poses is taken to keep each in the mirror."""


class Symmetry(NamedTuple):
    """A mirror, and what each action and each pose becomes in it. Pose 0 is no agent."""

    name: str
    actions: tuple[int, ...]
    poses: tuple[int, ...]


def candidates(at: Layout, steps: Bytes, actions: int, poses: int) -> list[Symmetry]:
    """The mirrors in which the agent moves and turns as it did in `[N, length]` steps."""
    steps = steps[steps[:, at.action + 1] < HOME]
    before, after = (steps[:, first + at.agent + POSE] - 1 for first in (0, at.size))
    counts = np.zeros((actions, poses, poses, HOME))
    np.add.at(counts, (steps[:, at.action], before, after, steps[:, at.action + 1]), 1)
    tries = np.maximum(counts.sum(axis=(1, 2, 3)), 1)
    counts[:, range(poses), range(poses), STAY] = 0
    rates = counts.sum(axis=(1, 2, 3)) / tries
    # An action that seldom moves or turns the agent is its own counterpart.
    moving = np.flatnonzero(rates > 0.25 * rates.max())
    shares = counts[moving] / np.maximum(counts[moving].sum(axis=(2, 3), keepdims=True), 1)
    visits = np.bincount(cells_of(at, steps), minlength=at.rows * at.columns).reshape(at[:2])
    found = []
    for name, mirror in _MIRRORS.items():
        if name == "transpose" and at.rows != at.columns:
            continue
        # Where the agent never goes, such as to the top in Breakout, no step could refute it.
        if at.is_moving and np.minimum(visits, mirror(visits)).sum() < len(steps) / 2:
            continue
        mirrored = mirror(shares.reshape(-1, SIDE, SIDE)).reshape(shares.shape)
        scored: list[tuple[float, Symmetry | None]] = [(0.0, None)] * 2
        for order in permutations(range(poses)) if poses <= _MOST_POSES else [range(poses)]:
            turned = shares[:, list(order)][:, :, list(order)]
            overlaps = np.minimum(mirrored[:, None], turned).sum(axis=(2, 3, 4))
            matches, counterparts = overlaps.argmax(axis=1), np.arange(actions)
            counterparts[moving] = moving[matches]
            if len(set(matches)) == len(matches):
                images = tuple(counterparts.tolist()), (0, *(each + 1 for each in order))
                scored.append((overlaps.max(axis=1).sum(), Symmetry(name, *images)))
        *_, (second, _), (best, symmetry) = sorted(scored, key=lambda each: each[0])
        is_clear = best > max(_LEAST_OVERLAP * shares.sum(), 1.01 * second)
        if symmetry and is_clear:
            found.append(symmetry)
    return found


def with_images(
    steps: Moments, poses: Ints, symmetries: tuple[Symmetry, ...]
) -> list[tuple[Moments, Ints]]:
    """The steps and their images in each combination of mirrors, each with its looks' `poses`."""
    images = [(steps, poses)]
    for name, actions, turned in symmetries:
        counterparts = np.array([*actions, -1])
        images += [
            (
                each._replace(looks=_MIRRORS[name](each.looks), actions=counterparts[each.actions]),
                np.array(turned)[shown],
            )
            for each, shown in images
        ]
    return images
