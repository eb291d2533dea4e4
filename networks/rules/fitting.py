"""List the effects that steps have had, and learn the rules of each in the order of a step."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from wayfox.networks.rules.induction import Examples, Induction
from wayfox.networks.rules.language import AFTER, BEFORE, MOVED, Condition, Effect, Feature, Rule
from wayfox.networks.rules.looks import Bytes, Flags, Ints
from wayfox.networks.rules.machine import Floats, Machine
from wayfox.networks.rules.model import Model
from wayfox.networks.rules.novelty import mixed
from wayfox.networks.rules.states import (
    HOME,
    MANY,
    POSE,
    REACH,
    SIDE,
    STAY,
    UNKNOWN,
    Layout,
    boards_of,
    cells_of,
)
from wayfox.networks.rules.transitions import Transitions
from wayfox.solvers.backends.compiling import compiled

_MOST_CELLS, _FAR_CELLS, _MOST_LEVELS = 150_000, 4, 3

_INTENTS = ("action", "last action", "last move", "waited", "standing")
"""What a thing's rules do not read. Under a policy that always catches it, these predict a ball."""


def fitted(model: Model, data: Transitions, new: int = 0) -> Model:
    """An effect's rules are learned if it has none, and mended if the last `new` steps need it."""
    at, features = data.at, model.features(data.grid)
    is_exact, agents = not model.is_moving and data.is_exact(), cells_of(at, data.steps)
    rules: list[Rule] = []

    is_aside = np.array([each.from_agent or each.source in _INTENTS for each in features.names])

    def cover(
        steps: Bytes,
        effect: Effect,
        known: int,
        examples: Examples,
        labels: Flags,
        *given: Condition,
    ) -> None:
        allowed = np.flatnonzero((features.known <= known) & ~(is_aside & (effect.kind == "thing")))
        is_sure = is_exact or effect.kind == "thing"  # A ball's rare bounces count from the first.
        induction = Induction(
            steps, data.age < new, features, allowed, is_sure, 1 + bool(model.symmetries)
        )
        earlier = [each.conditions for each in model.rules if _is_same(each.effect, effect)]
        yes, no = (examples.compress(each, axis=0) for each in (labels, ~labels))
        for conditions, held, failed in induction.cover(yes, no, earlier):
            shown = _windows(at, steps[held[0, 0]], held[0, 1])
            conditions = tuple(dict.fromkeys([*conditions, *given]))
            rules.append(Rule(effect, conditions, len(held), len(held) + len(failed), *shown))

    own = np.stack([np.arange(len(agents)), agents, agents], axis=1).astype(np.int32)
    moves = data.steps[:, at.action + 1]
    is_home = moves == HOME
    for move in np.setdiff1d(moves, [STAY, HOME, UNKNOWN]).tolist():
        bounds, may = _room_for(at, move, agents)
        if (moves[~may] == move).any():  # The board wraps around.
            bounds, may = [], np.ones_like(may)
        may &= ~is_home
        cover(data.steps, Effect("move", move), BEFORE, own[may], moves[may] == move, *bounds)
    old, poses = data.steps[:, at.agent + POSE], data.after[:, at.agent + POSE]
    for pose in np.unique(poses[poses != old]).tolist():
        may = data.is_seen & (old != pose)
        cover(data.steps, Effect("pose", pose), MOVED, own[may], poses[may] == pose)
    for effect, examples, labels in _cell_changes(model, data, agents):
        cover(data.steps, effect, MOVED + effect.plane, examples, labels)

    # Ends and rewards are learned on predicted boards, so their chances allow for mistakes.
    predicted = data.predicted(replace(model, rules=tuple(rules)))[0]
    own[:, 1] = cells_of(at, predicted[:, at.size :])
    events = (Effect("end"), data.ends), (Effect("home"), is_home)
    for effect, labels in (*events, *_levels(data.rewards - model.usual_reward)):
        cover(predicted, effect, AFTER, own, labels)
    return replace(model, rules=tuple(rules), is_exact=is_exact)


def _is_same(one: Effect, other: Effect) -> bool:
    """A reward's size is measured anew each time, so it is known by its level."""
    return one == other or (one.kind == other.kind == "reward" and one.plane == other.plane)


def _room_for(at: Layout, move: int, agents: Ints) -> tuple[list[Condition], Flags]:
    """The conditions under which a move stays on the board, and the steps in which they hold."""
    rows, columns = np.divmod(agents, at.columns)
    down, right = move // SIDE - REACH, move % SIDE - REACH
    needed = np.array([-down, down, -right, right])
    room = np.stack([rows, at.rows - 1 - rows, columns, at.columns - 1 - columns], axis=1)
    edges = [(Feature("edge", 0, edge, (0, 0)), each) for edge, each in enumerate(needed.tolist())]
    bounds = [Condition(feature, least, MANY) for feature, least in edges if least > 0]
    return bounds, np.asarray((room >= needed).all(axis=1))


def _cell_changes(
    model: Model, data: Transitions, agents: Ints
) -> Iterator[tuple[Effect, Examples, Flags]]:
    """Each value that cells have taken, the cells that could have, and which of them did.

    An agent that is seen has never met an enemy, so it seems to clear its cell and to keep enemies
    out. Its crashes refute the first. For the second, the cell that it lands on is left out.
    """
    at, crashes = data.at, np.flatnonzero(data.ends & ~data.is_seen & model.is_moving)
    crashed = np.stack([crashes, cells_of(at, data.after)[crashes], agents[crashes]], axis=1)
    cells = np.concatenate([_cells(model, data, agents), crashed], dtype=np.int32)
    is_seen = data.is_seen[cells[:, 0]]
    is_landing = data.steps[cells[:, 0], at.landing + cells[:, 1]] > 0
    for plane in range(at.planes):
        if moves := _thing_moves(model, data, agents, plane):
            yield from moves
            continue
        places = plane * at.rows * at.columns + cells[:, 1]
        old, now = data.steps[cells[:, 0], places], data.after[cells[:, 0], places]
        for value in np.unique(now[is_seen & (now != old)]).tolist():
            may = (old != value) & (is_seen | (value == 0) & (now != 0))
            if value and value in now[~is_seen]:
                may &= ~is_landing | (now == value)
            yield Effect("cell", value, plane), cells.compress(may, axis=0), now[may] == value


def _thing_moves(
    model: Model, data: Transitions, agents: Ints, plane: int
) -> list[tuple[Effect, Examples, Flags]]:
    """The same for each move of a plane's only thing, such as a ball; or none if it has no such.

    Rules about where it goes are fewer than rules about each cell, and they never double it.
    """
    at, rows, one = data.at, np.flatnonzero(data.is_seen), plane * data.at.values + 1
    counts = data.steps[rows, at.count + one]
    if not (model.is_moving and at.values == 2 and (counts == 1).all()):
        return []
    board = slice(plane * at.rows * at.columns, (plane + 1) * at.rows * at.columns)
    old, now = (each[rows, board].argmax(axis=1) for each in (data.steps, data.after))
    is_move = model.machine(data.grid).neighbours[:, old] == now
    if not is_move.any(axis=0).all():
        return []
    examples, moves = np.stack([rows, old, agents[rows]], axis=1, dtype=np.int32), is_move.argmax(0)
    return [
        (Effect("thing", each, plane), examples, moves == each)
        for each in np.unique(moves).tolist()
    ]


def _cells(model: Model, data: Transitions, agents: Ints) -> Examples:
    """The cells to learn from.

    In a moving world, common surroundings are thinned out. In a still one, they are the cells that
    changed or were mispredicted, those near the agent, and a few others.
    """
    machine, rng, rows = model.machine(data.grid), np.random.default_rng(0), np.arange(len(agents))
    if model.is_moving:
        contexts = _contexts(machine, data.steps)
        counts = np.bincount(contexts.ravel())
        sizes = np.sort(counts[counts > 0])
        most = np.interp(_MOST_CELLS, sizes.cumsum() + sizes * np.arange(len(sizes))[::-1], sizes)
        is_taken = rng.random(contexts.shape, np.float32) * counts[contexts] < most
    else:
        is_taken = data.differing(data.steps)
        is_taken |= data.differing(data.predicted(model)[0][:, data.at.size :])
        down, right = np.divmod(np.arange(SIDE**2), SIDE)
        near = machine.neighbours[abs(down - REACH) + abs(right - REACH) <= REACH]
        is_taken[rows, near[:, agents]] = True
        is_taken[rows, rng.integers(is_taken.shape[1], size=(_FAR_CELLS, len(rows)))] = True
    numbers, cells = np.nonzero(is_taken & data.is_seen[:, None])
    return np.stack([numbers, cells, agents[numbers]], axis=1)


@compiled
def _contexts(machine: Machine, steps: Bytes) -> NDArray[np.int32]:
    """`[N, H * W]`, a hash of the nine cells around each, and of where the agent lands in them."""
    at, cells = machine.at, machine.at.rows * machine.at.columns
    contexts, own = np.empty((len(steps), cells), np.int32), np.empty(cells, np.int64)
    for number, step in enumerate(steps):
        for cell in range(cells):
            own[cell] = step[at.landing + cell]
            for plane in range(at.planes):
                own[cell] = own[cell] * 257 + step[plane * cells + cell]
        for cell in range(cells):
            key = 0
            for offset in (-SIDE - 1, -SIDE, 1 - SIDE, -1, 0, 1, SIDE - 1, SIDE, SIDE + 1):
                key = mixed(key, own[machine.neighbours[STAY + offset, cell]])
            contexts[number, cell] = key & 0xFFFFF
    return contexts


def _windows(at: Layout, step: Bytes, cell: int) -> list[bytes]:
    """The boards around a cell, before and after the step."""
    boards = np.stack([boards_of(at, step), boards_of(at, step[at.size :])])
    rows, columns = (each + np.arange(-REACH, REACH + 1) for each in divmod(cell, at.columns))
    return [each.tobytes() for each in boards[..., rows[:, None] % at.rows, columns % at.columns]]


def _levels(gains: Floats) -> Iterator[tuple[Effect, Flags]]:
    """Gains as sums of the steps of a staircase, upwards and downwards, and which reach each step.

    Gains of about one size share a step, whose height brings them to their mean.
    """
    for number, sign in enumerate((1, -1)):
        signed = sign * gains
        sizes = np.unique(signed[signed > 1e-6 * abs(gains).max()])
        ratios = sizes[1:] / sizes[:-1]
        gaps = np.argsort(-ratios)[: _MOST_LEVELS - 1]
        bounds, below = [*sizes[:1], *sizes[np.sort(gaps[ratios[gaps] >= 1.5]) + 1], np.inf], 0.0
        for level, (low, high) in enumerate(pairwise(bounds)):
            mean = float(signed[(signed >= low) & (signed < high)].mean())
            yield Effect("reward", sign * (mean - below), 2 * level + number), signed >= low
            below = mean
