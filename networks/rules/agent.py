"""Find the agent among a game's looks, and separate it from the ground that it stands on."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wayfox.envs.errors import EnvError
from wayfox.networks.rules.looks import (
    MAX_VALUES,
    Bytes,
    Flags,
    Ints,
    nearest,
    plane_values,
    too_many_looks,
)
from wayfox.networks.rules.states import Legend

_SAME_SPRITE = 0.9
"""The share of a pose's own entries that a look must have, to show that pose."""

_MOST_STARTS = 24

_LEAST_EVIDENCE = 4.0
"""In nats, by how much the actions must explain a look's moves better than chance would."""


class Moments(NamedTuple):
    """N moments of play, in whole episodes one after another.

    Attributes:
        looks: `[N, H, W]`.
        actions: `[N]`, or -1 at an episode's last moment.
        rewards: `[N]`, what the action paid.
        terminated: `[N]`, whether it ended the episode, other than by a time limit.
    """

    looks: Ints
    actions: Ints
    rewards: NDArray[np.float64]
    terminated: Flags

    def last(self, count: int) -> "Moments":
        """The latest moments."""
        return Moments._make(each[-count:] for each in self)

    def first(self, count: int) -> "Moments":
        """The earliest moments, of which the last has no step."""
        cut = Moments._make(each[:count].copy() for each in self)
        cut.actions[-1], cut.terminated[-1] = -1, False
        return cut


def legend_of(tiles: Bytes, steps: Moments) -> Legend:
    """What each of `[L, height, width, C]` looks means.

    Raises:
        EnvError: if no look moves with the actions, or if the ground has too many.
    """
    flat, looks = tiles.reshape(len(tiles), -1), steps.looks.reshape(len(steps.looks), -1)
    counts = np.zeros((len(looks), len(tiles)), np.int16)
    for cell in looks.T:
        counts[np.arange(len(looks)), cell] += 1
    is_agent = _agent_looks(flat, looks, counts, steps)
    shown = counts[:, is_agent].any(axis=1)
    is_trace = np.asarray(~counts[shown].any(axis=0))

    cells = is_agent[looks].argmax(axis=1)
    rows = np.flatnonzero(shown & np.roll(shown, -1) & (steps.actions >= 0))
    revealed = np.zeros((len(tiles), len(tiles)), np.int64)
    np.add.at(revealed, (looks[rows, cells[rows]], looks[rows + 1, cells[rows]]), 1)
    revealed[:, is_agent] = 0
    if not revealed.any():
        revealed[is_agent, (counts.sum(axis=0) * ~is_agent).argmax()] = 1
    poses, grounds, may_hide = _layers(flat, is_agent, revealed)
    is_opaque = is_agent & (np.bincount(poses)[poses] == 1)  # It looks the same on all ground.
    may_hide[is_opaque] |= _lasting(looks, cells, rows, len(tiles)) & ~is_agent

    is_ground = ~(is_agent | is_trace)
    floor = revealed.sum(axis=0).argmax()
    order = [floor, *(each for each in np.flatnonzero(is_ground) if each != floor)]
    things = order[1:] or order
    for look in np.flatnonzero(is_trace):
        grounds[look] = things[nearest(flat[look], flat[things])]
    own = plane_values(tiles[order])
    values = np.zeros((len(tiles), own.shape[1]), np.int64)
    values[order] = own
    if max(values.max(), poses.max()) > MAX_VALUES:
        raise too_many_looks(MAX_VALUES)
    return Legend(values[grounds], poses, grounds, may_hide, is_trace)


def _lasting(looks: Ints, cells: Ints, rows: Ints, count: int) -> Flags:
    """`[L]`, the grounds that are nearly always still there when the agent leaves them again."""
    moves = rows[cells[rows] != cells[rows + 1]]
    comes, goes = moves[:-1], moves[1:]
    is_stay = cells[comes + 1] == cells[goes]
    before, after = looks[comes, cells[goes]][is_stay], looks[goes + 1, cells[goes]][is_stay]
    kept = np.bincount(before, before == after, count)
    return np.asarray(kept > 0.9 * np.bincount(before, minlength=count))


def _layers(flat: Bytes, is_agent: Flags, revealed: Ints) -> tuple[Ints, Ints, Flags]:
    """The legend's `poses`, `grounds` and `may_hide`.

    Looks with the same sprite are one pose. A look's ground is the one most like it outside that
    sprite. `revealed` is `[L, L]`: how often the agent has left each look, and shown each other.
    """
    grounds, poses = np.arange(len(flat)), np.zeros(len(flat), np.int64)
    may_hide, totals = np.eye(len(flat), dtype=bool), revealed.sum(axis=0)
    options, firsts = np.flatnonzero(totals), list[int]()
    own = {}
    for look in np.flatnonzero(is_agent).tolist():
        own[look] = flat[look] != flat[options[nearest(flat[look], flat[options])]]
        shares = [float(np.mean((flat[look] == flat[each])[own[each]])) for each in firsts]
        if max(shares, default=0) < _SAME_SPRITE:
            firsts.append(look)
            shares.append(1.0)
        poses[look] = 1 + np.argmax(shares)
    for pose, first in enumerate(firsts, start=1):
        members = np.flatnonzero(poses == pose)
        is_sprite = (flat[members] == flat[first]).all(axis=0)
        is_sprite &= np.any([own[each] for each in members.tolist()], axis=0)
        for look in members.tolist():
            equal = np.count_nonzero((flat[options] == flat[look]) & ~is_sprite, axis=1)
            tied = options[equal == equal.max()]
            tied = tied[revealed[look, tied] > 0] if revealed[look, tied].any() else tied
            may_hide[look, tied], grounds[look] = True, tied[totals[tied].argmax()]
    return poses, grounds, may_hide


def _agent_looks(flat: Bytes, looks: Ints, counts: Ints, steps: Moments) -> Flags:
    """`[L]` booleans. A picture has one of these looks, and the actions tell where it goes next.

    Each of the most mobile looks starts a set, which takes in every further look that never shares
    a picture with those in it. The set whose moves the actions explain best is the agent. The last
    pictures of terminated episodes are left out, since they often show it hidden or changed.
    """
    is_alive, rows = ~np.roll(steps.terminated, 1), np.flatnonzero(steps.actions >= 0)
    singles = np.flatnonzero(counts[is_alive].max(axis=0) == 1)
    is_in = np.ascontiguousarray((counts[:, singles] > 0).T) & is_alive
    # Of a sprite that overlaps two cells, the larger part counts for more.
    common = flat[counts.max(axis=0) > 1]
    contrast = np.zeros(len(flat))
    contrast[singles] = [np.mean(common != flat[each], axis=1).min(initial=1) for each in singles]
    left = np.bincount(looks[rows][looks[rows] != looks[rows + 1]], minlength=len(flat))
    order = np.argsort(-(contrast * (left + 0.5))[singles], kind="stable")
    best, found, tried = 0.0, None, np.zeros(len(flat), bool)
    for first in order[:_MOST_STARTS]:
        if tried[singles[first]]:
            continue
        is_agent, is_shown = np.zeros(len(flat), bool), np.zeros(len(looks), bool)
        for index in (first, *order):
            if not (is_in[index] & is_shown).any():
                is_agent[singles[index]] = True
                is_shown |= is_in[index]
        tried |= is_agent
        cells = is_agent[looks].argmax(axis=1)
        shown, both = looks[np.arange(len(looks)), cells], rows[is_shown[rows] & is_shown[rows + 1]]
        moves = 2 * (cells[both + 1] - cells[both]) + (shown[both + 1] != shown[both]) * (
            cells[both + 1] == cells[both]
        )
        evidence = _evidence(steps.actions[both], moves) - _LEAST_EVIDENCE
        if (score := evidence * contrast[shown[is_shown]].mean() ** 0.5) > best:
            best, found = score, is_agent
    if found is None:
        raise EnvError(
            f"the first {len(rows):,} steps show no single tile that the actions move."
            " Use experiment=nap_play, or experiment=sprl if there is no agent"
        )
    return found


def _evidence(causes: Ints, effects: Ints) -> float:
    """The gain in log-likelihood from knowing the causes, less one for each free parameter."""
    if not len(causes):
        return 0.0
    rows, columns = (np.unique(each, return_inverse=True)[1] for each in (causes, effects))
    joint = np.zeros((rows.max() + 1, columns.max() + 1))
    np.add.at(joint, (rows, columns), 1)
    expected = np.outer(joint.sum(axis=1), joint.sum(axis=0)) / len(causes)
    gain = np.sum(joint * np.log(np.maximum(joint, 1) / expected))
    return float(gain - (np.count_nonzero(joint) - max(joint.shape)))
