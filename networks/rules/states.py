"""A game's state as a row of bytes, and a step as two such rows with what lies between them.

Rules read a step's bytes by address, whether the step was played or is only predicted.
"""

from typing import NamedTuple

import numpy as np

from wayfox.networks.rules.looks import Bytes, Flags, Ints
from wayfox.solvers.backends.compiling import compiled, inlined

REACH = 2
"""How many cells away a rule looks, and the agent moves in one step, on each axis."""

SIDE = 2 * REACH + 1
STAY, HOME, UNKNOWN = SIDE**2 // 2, SIDE**2, SIDE**2 + 1
"""A move is the number of its offset in the square of `SIDE`, or one back to the episode's first
cell, or one that is neither."""

OLDEST, MANY = 15, 255
"""Ages and counts stop rising here."""

POSE, ROW, COLUMN, HOME_ROW, HOME_COLUMN, LAST_ACTION, LAST_MOVE, WAITED = range(8)
"""The bytes at `Layout.agent`. A pose counts from 1."""


class Legend(NamedTuple):
    """What each of L looks means.

    Attributes:
        values: `[L, P]`, those of the look in each plane of the board, without the agent.
        poses: `[L]`, which of the agent's pictures it shows, or 0 if none.
        grounds: `[L]`, the look without the agent.
        may_hide: `[L, L]`, the other grounds that fit a look as well, since the agent hides them.
        is_trace: `[L]`, whether it is seen only where the agent is not, as after a crash.
    """

    values: Ints
    poses: Ints
    grounds: Ints
    may_hide: Flags
    is_trace: Flags


class Layout(NamedTuple):
    """Where each part lies. A state begins with its board, `[P, H, W]`.

    Attributes:
        values: V, one more than the largest value in any plane.
        is_moving: whether things move by themselves. Only then has a state its last five parts.
        count: `[P, V]`, the cells that hold each value.
        lack: `[P, V]`, how many fewer those are than at their most in the episode.
        held: `[P]`, what was last taken off the floor and has not come back, such as a key.
        change: `[P, V]`: 0 if the last step lowered the count, 1 if it kept it, 2 if it raised it.
        agent: the agent's bytes, from `POSE` to `WAITED`.
        previous: `[P, H, W]`, the board one step earlier.
        age: `[P, H, W]`, the steps since each value changed.
        clock: `[P + 1, 3]`, for each plane and for all: the steps since something in it moved, how
            many those were the time before, and 0, 1 or 2 if they are now fewer, as many or more.
        rested: `[P]`, the steps since a plane last gained a cell that is not 0, such as a shot.
        margin: `[P, 4]`, the distance from each edge to a plane's nearest cell that is not 0.
        size: that of a state. In a step, the state after it begins here.
        standing: `[H, W]`, the agent's pose in its cell before the step, and 0 elsewhere.
        landing: `[H, W]`, 1 in the agent's cell after the step.
        action: the step's action, and then the agent's move.
        numbers: the numbers up to `OLDEST`, so that a distance to an edge has an address too.
        length: that of a step.
    """

    rows: int
    columns: int
    planes: int
    values: int
    is_moving: int
    count: int  # type: ignore[assignment]
    lack: int
    held: int
    change: int
    agent: int
    previous: int
    age: int
    clock: int
    rested: int
    margin: int
    size: int
    standing: int
    landing: int
    action: int
    numbers: int
    length: int


def layout_of(grid: tuple[int, ...], legend: Legend, is_moving: bool) -> Layout:
    """States and steps are whole multiples of 8 bytes, so that they are copied and hashed fast."""
    cells, planes, values = grid[0] * grid[1], legend.values.shape[1], int(legend.values.max()) + 1
    board, tally = planes * cells, planes * values
    parts = [board, tally, tally, planes, tally, WAITED + 1, is_moving * board, is_moving * board]
    parts += [is_moving * 3 * (planes + 1), is_moving * planes]
    state: list[int] = np.cumsum(parts).tolist()
    size = -(-(state[-1] + is_moving * 4 * planes) // 8) * 8
    step = np.cumsum([2 * size, cells, cells, 2]).tolist()
    length = -(-(step[-1] + OLDEST + 1) // 8) * 8
    return Layout._make([*grid, planes, values, int(is_moving), *state, size, *step, length])


def blank_steps(at: Layout, count: int) -> Bytes:
    """`[count, length]`."""
    steps = np.zeros((count, at.length), np.uint8)
    steps[:, at.numbers : at.numbers + OLDEST + 1] = np.arange(OLDEST + 1)
    return steps


def cells_of(at: Layout, states: Bytes) -> Ints:
    """`[N]`, the agent's cell in each state, counted row by row."""
    return (
        states[..., at.agent + ROW].astype(np.int64) * at.columns + states[..., at.agent + COLUMN]
    )


def boards_of(at: Layout, state: Bytes) -> Bytes:
    """`[P + 1, H, W]`: the state's board, and a plane with the agent's pose in its cell."""
    agent = np.zeros(at.rows * at.columns, np.uint8)
    agent[cells_of(at, state)] = state[at.agent + POSE]
    return np.concatenate([state[: at.count], agent]).reshape(-1, at.rows, at.columns)


@inlined
def cell_in(at: Layout, step: Bytes, state: int) -> int:
    """The agent's cell in the state that begins at that address."""
    agent = state + at.agent
    return np.int64(step[agent + ROW]) * at.columns + step[agent + COLUMN]  # type: ignore[no-any-return]


@inlined
def gap_to(at: Layout, step: Bytes, plane: int) -> int:
    """The rows and columns between the agent and the plane's first thing, after the step."""
    cells, agent, thing = at.rows * at.columns, cell_in(at, step, at.size), 0
    while thing < cells - 1 and not step[at.size + plane * cells + thing]:
        thing += 1
    rows, columns = thing // at.columns - agent // at.columns, thing % at.columns
    return abs(rows) + abs(columns - agent % at.columns)


@inlined
def put(at: Layout, step: Bytes, plane: int, cell: int, value: int) -> None:
    """Set a value on the board after the step, and keep the counts."""
    place = at.size + plane * at.rows * at.columns + cell
    counts = at.size + at.count + plane * at.values
    step[counts + step[place]] -= step[counts + step[place]] < MANY
    step[counts + value] += step[counts + value] < MANY
    step[place] = value


@inlined
def land(at: Layout, step: Bytes, cell: int) -> None:
    """Put the agent in its cell after the step."""
    step[at.size + at.agent + ROW], step[at.size + at.agent + COLUMN] = divmod(cell, at.columns)
    step[at.landing + cell] = 1


@inlined
def send_home(at: Layout, step: Bytes) -> None:
    """Take the agent from where it has landed to the episode's first cell."""
    step[at.landing + cell_in(at, step, at.size)] = step[at.size + at.agent + WAITED] = 0
    land(at, step, landing_of(at, step, HOME))


@inlined
def remember(at: Layout, step: Bytes) -> None:
    """Work out the rest of the state after the step, once its board and its agent are set."""
    after, cells = at.size, at.rows * at.columns
    for each in range(at.planes * at.values):
        fewer = np.int64(step[at.count + each]) - np.int64(step[after + at.count + each])
        step[after + at.lack + each] = np.maximum(np.int64(step[at.lack + each]) + fewer, 0)
        step[after + at.change + each] = 1 + (fewer < 0) - (fewer > 0)
    if not at.is_moving:
        floor = step[after + at.change]
        for plane in range(at.planes * (floor != 1)):
            step[after + at.held + plane] = 0
            for value in range(1, at.values * (floor == 2)):
                if step[after + at.change + plane * at.values + value] == 0:
                    step[after + at.held + plane] = value
        return
    step[after + at.agent + LAST_ACTION] = step[at.action]
    step[after + at.agent + LAST_MOVE] = step[at.action + 1]
    waited = min(step[at.agent + WAITED] + 1, OLDEST)
    step[after + at.agent + WAITED] = waited * (step[at.action + 1] == STAY)
    any_moved = False
    for plane in range(at.planes):
        first, came, went = plane * cells, False, False
        old, new, ages = step[first:], step[after + first :], step[at.age + first :]
        previous, next_ages = step[after + at.previous + first :], step[after + at.age + first :]
        for cell in range(cells):
            came, went = came | (new[cell] > old[cell]), went | (new[cell] < old[cell])
        for cell in range(cells):
            previous[cell] = old[cell]
        for cell in range(cells):
            next_ages[cell] = (ages[cell] + (ages[cell] < OLDEST)) * (old[cell] == new[cell])
        _tick(step[after + at.clock + 3 * plane :], came and went)
        any_moved |= came and went
        rested = min(step[at.rested + plane] + 1, OLDEST)
        step[after + at.rested + plane] = rested * (step[after + at.change + plane * at.values] > 0)
        if came or went or step[at.action + 1] == HOME:
            _measure(at, new, step[after + at.margin + 4 * plane :])
    _tick(step[after + at.clock + 3 * at.planes :], any_moved)


@inlined
def _tick(clock: Bytes, has_moved: bool) -> None:
    if has_moved:
        clock[1] = clock[0]
    clock[0] = 0 if has_moved else min(clock[0] + 1, OLDEST)
    clock[2] = 1 + (clock[0] > clock[1]) - (clock[0] < clock[1])


@inlined
def _measure(at: Layout, plane: Bytes, margins: Bytes) -> None:
    top = bottom = left = right = OLDEST
    for row in range(at.rows):
        for column in range(at.columns):
            if plane[row * at.columns + column]:
                top, bottom = min(top, row), min(bottom, at.rows - 1 - row)
                left, right = min(left, column), min(right, at.columns - 1 - column)
    margins[0], margins[1], margins[2], margins[3] = top, bottom, left, right


@inlined
def landing_of(at: Layout, step: Bytes, move: int) -> int:
    """The cell that a move leads to. The board wraps around, as some games do."""
    row, column = np.int64(step[at.agent + ROW]), np.int64(step[at.agent + COLUMN])
    if move == HOME:
        row, column = np.int64(step[at.agent + HOME_ROW]), np.int64(step[at.agent + HOME_COLUMN])
    elif move < HOME:
        row, column = row + move // SIDE - REACH, column + move % SIDE - REACH
    if not (0 <= row < at.rows and 0 <= column < at.columns):
        row, column = row % at.rows, column % at.columns
    return row * at.columns + column  # type: ignore[return-value]


@compiled
def observe(
    at: Layout, legend: Legend, habits: Ints, looks: Ints, actions: Ints, steps: Bytes, under: int
) -> int:
    """Fill `steps` from what was seen, and give the last look under the agent.

    A ground that the agent hides is taken to be the one that was there before it came.

    Args:
        at: the layout.
        legend: the meaning of the looks.
        habits: `[A, UNKNOWN + 1]`, how often each action led to each move. A hidden agent is taken
            to be where it left a trace, or else on ground where it is never seen, such as a hole.
        looks: `[N, H * W]`, the picture after each step.
        actions: `[N]`, the action that led to it, or -1 if it is an episode's first.
        steps: `[N + 1, length]`. The first is the step before them, and the rest are written.
        under: the look under the agent after that first step.
    """
    cells, after = at.rows * at.columns, at.size
    for number in range(len(looks)):
        seen, step, action = looks[number], steps[number + 1], actions[number]
        step[: at.numbers] = 0
        if action >= 0:
            step[:after] = step[after : 2 * after] = steps[number, after : 2 * after]
        start = cell_in(at, step, 0)
        cell, move = _locate(at, legend, habits[max(action, 0)], seen, step)
        look = seen[cell]
        earlier = under if cell == start else _look_at(at, legend, step, cell)
        is_hidden = action >= 0 and legend.may_hide[look, earlier]
        under = earlier if is_hidden else legend.grounds[look]
        for plane in range(at.planes):
            counts = step[after + at.count + plane * at.values :][: at.values]
            counts[:] = 0
            for each in range(cells):
                value = legend.values[under if each == cell else seen[each], plane]
                step[after + plane * cells + each] = value
                counts[value] += counts[value] < MANY
        land(at, step, cell)
        agent = step[after + at.agent :]
        agent[POSE] = legend.poses[look] or max(agent[POSE], 1)
        if action < 0:
            agent[HOME_ROW], agent[HOME_COLUMN] = agent[ROW], agent[COLUMN]
            step[:after], start, move = step[after : 2 * after], cell, HOME
        step[at.standing + start] = step[at.agent + POSE]
        step[at.action], step[at.action + 1] = max(action, 0), move
        remember(at, step)
        if action < 0:
            step[after + at.age : after + at.margin] = 0
    return under


@inlined
def _locate(at: Layout, legend: Legend, habits: Ints, seen: Ints, step: Bytes) -> tuple[int, int]:
    """The agent's cell in the picture, and the move that took it there."""
    found = -1
    for cell in range(len(seen)):
        found = cell if legend.poses[seen[cell]] else found
    best, best_move = -1.0, UNKNOWN
    for move in range(UNKNOWN):
        cell = landing_of(at, step, move)
        if cell == found or (found < 0 and (habits[move] or move == STAY)):
            length = abs(move // SIDE - REACH) + abs(move % SIDE - REACH)
            if found < 0:
                score = 2 * legend.is_trace[seen[cell]] + (not _is_trodden(legend, seen[cell]))
                score += habits[move] / (1 + habits[move])
            else:  # A usual move explains it better than a return to the first cell.
                score = 0.9 if move == HOME else (habits[move] > 0) + 1 / (1 + length)
            if score > best:
                best, best_move = score, move
    return found if found >= 0 else landing_of(at, step, best_move), best_move


@inlined
def _is_trodden(legend: Legend, ground: int) -> bool:
    """Whether the agent has been seen on it."""
    is_found = False
    for look in range(len(legend.poses)):
        is_found |= legend.poses[look] > 0 and legend.may_hide[look, ground]
    return is_found


@inlined
def _look_at(at: Layout, legend: Legend, step: Bytes, cell: int) -> int:
    """The look whose values the cell held before the step."""
    for look in range(len(legend.poses)):
        is_equal = legend.poses[look] == 0
        for plane in range(at.planes):
            is_equal &= legend.values[look, plane] == step[plane * at.rows * at.columns + cell]
        if is_equal:
            return look
    return 0
