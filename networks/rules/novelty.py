"""Count the situations in which each action was tried, so that play seeks those that were not."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wayfox.networks.rules.looks import Bytes, Ints
from wayfox.networks.rules.machine import Floats, Machine
from wayfox.networks.rules.states import POSE, SIDE, STAY, cell_in, cells_of
from wayfox.solvers.backends.compiling import compiled, inlined

_SLOTS = 2**20
_DIRECTIONS = (-SIDE, SIDE, -1, 1)

_WEIGHTS = (1.0, 0.8, 0.5, 0.3)
"""For an action and the shape beside the agent: alone; with what the agent holds; with the shape
behind it and the one under the agent; and with its other planes."""

_GROUND, _PLACE = 0.8, 0.2
"""The weights of an action with what is under the agent, and with the agent's cell."""

SITUATIONS = 2 + len(_DIRECTIONS) * len(_WEIGHTS)


class Novelty(NamedTuple):
    """What has been tried.

    Attributes:
        counts: twice the tries, for each hashed situation.
        relevance: `[poses + 1, A, 4]`, how likely the neighbour in a direction is to matter.
    """

    counts: NDArray[np.int32]
    relevance: Floats


def novelty_of(machine: Machine, steps: Bytes, real: int, poses: int, actions: int) -> Novelty:
    """After `[N, length]` steps. A direction matters if the action has had an effect there.

    Only the first `real` steps were played. Their mirror images count for half a try in all, so
    that a false symmetry is put to the test.
    """
    at, matters = machine.at, np.zeros((poses + 1, actions, len(_DIRECTIONS)), bool)
    before, after = cells_of(at, steps), cells_of(at, steps[:, at.size :])
    for index, direction in enumerate(_DIRECTIONS):
        cells = machine.neighbours[STAY + direction, before]
        shapes = (steps[np.arange(len(steps)), first + cells] for first in (0, at.size))
        acted = steps[(after == cells) | (np.not_equal(*shapes) & (not at.is_moving))]
        matters[acted[:, at.agent + POSE], acted[:, at.action], index] = True
    may_matter = ~matters.any(axis=2, keepdims=True) & matters.any(axis=1, keepdims=True)
    novelty = Novelty(np.zeros(_SLOTS, np.int32), np.maximum(matters, 0.05 + 0.65 * may_matter))
    count(machine, novelty, steps[real:])
    np.minimum(novelty.counts, 1, out=novelty.counts)
    count(machine, novelty, steps[:real])
    return novelty


@compiled
def count(machine: Machine, novelty: Novelty, steps: Bytes) -> None:
    """Add the situations of `[N, length]` steps."""
    slots, weights = np.empty(SITUATIONS, np.int64), np.empty(SITUATIONS)
    for step in steps:
        _situations(machine, novelty, step, slots, weights)
        for slot in slots:
            novelty.counts[slot] += 2


@inlined
def bonus_of(
    machine: Machine, novelty: Novelty, step: Bytes, goes_on: float, slots: Ints, weights: Floats
) -> float:
    """From 0 to 1, for the step's action. `slots` and `weights` are room for `SITUATIONS`.

    The rules may be wrong that it ends the episode. So only a look that was never met is worth as
    much as if it `goes_on` for sure.
    """
    _situations(machine, novelty, step, slots, weights)
    bonus = 0.0
    for index in range(SITUATIONS):
        tries = novelty.counts[slots[index]]
        share = 1.0 if tries == 0 and weights[index] == 1 else 0.1 + 0.9 * goes_on
        bonus = max(bonus, share * weights[index] / (1 + 1.5 * tries))
    return bonus


@inlined
def mixed(key: int, value: int) -> int:
    """A hash of both."""
    key = (key + np.int64(value) + 1) * 0x2545F4914F6CDD1D  # type: ignore[assignment]
    return key ^ (key >> 31)


@inlined
def _situations(
    machine: Machine, novelty: Novelty, step: Bytes, slots: Ints, weights: Floats
) -> None:
    at, action, held = machine.at, step[machine.at.action], step[machine.at.held]
    agent, pose = cell_in(at, step, 0), step[at.agent + POSE]
    slots[0], weights[0] = mixed(_all_planes(machine, step, agent, held + 0), action), _GROUND
    slots[1], weights[1] = mixed(mixed(-1, agent), action), _PLACE
    for index in range(len(_DIRECTIONS)):
        near = machine.neighbours[STAY + _DIRECTIONS[index], agent]
        far = machine.neighbours[STAY + 2 * _DIRECTIONS[index], agent]
        key, first = mixed(mixed(mixed(index, pose), action), step[near]), 2 + index * len(_WEIGHTS)
        slots[first], slots[first + 1] = _all_planes(machine, step, near, key), mixed(key, held)
        slots[first + 2] = mixed(mixed(key, step[far]), step[agent])
        slots[first + 3] = _all_planes(machine, step, near, mixed(key, held))
        for kind in range(len(_WEIGHTS)):
            weights[first + kind] = _WEIGHTS[kind] * novelty.relevance[pose, action, index]
    for index in range(SITUATIONS):
        slots[index] &= len(novelty.counts) - 1


@inlined
def _all_planes(machine: Machine, step: Bytes, cell: int, key: int) -> int:
    for plane in range(machine.at.planes):
        key = mixed(key, step[plane * machine.at.rows * machine.at.columns + cell])
    return key
