"""Rules as arrays, and the compiled prediction of one step."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wayfox.networks.rules import states
from wayfox.networks.rules.language import Condition, Effect, Feature, Features, Rule, as_table
from wayfox.networks.rules.looks import Bytes, Ints
from wayfox.networks.rules.states import HOME, POSE, REACH, SIDE, STAY, UNKNOWN, Layout, cell_in
from wayfox.solvers.backends.compiling import compiled, inlined

Table = NDArray[np.int32]
Floats = NDArray[np.float64]

_STAGES = {"move": 0, "pose": 1, "cell": 2, "thing": 2, "end": 3, "home": 4, "reward": 5}
_ON_BOARD = ("cell", "thing")
_FIRST, _LOCAL, _LAST, _EFFECT, _PLANE, _VALUE, _IS_THING = range(7)
_ANCHOR, _BACK = 5, 6
_NO_ANCHOR, _STANDING, _LANDING = -1, -2, -3

_ODD = 0x9E3779B97F4A7C15

_RARE = 0.03
"""A move with a lower chance is not planned for."""


class Machine(NamedTuple):
    """R rules with T conditions in all, for one board.

    Attributes:
        addresses: `[F, H * W]`, those of the features.
        neighbours: `[SIDE * SIDE, H * W]`, the cell at each offset.
        tests: `[T, 7]`, the columns of `as_table`. The last two are for finding a rule's cells
            without a scan: what the condition asks for, and the offset from there to the cell.
        rules: `[R, 7]`: its first condition, its first about its own cell, the end of them, its
            effect's number, that effect's plane and value, and whether it moves a thing.
        amounts: `[R]`, a rule's chance, times the reward if that is its effect.
        starts: `[A, 7]`, where each action's rules of each of `_STAGES` begin, and where they end.
        conserved: the places in `Layout.change` of the counts of single things, which never change.
        mask: `[size / 8]`, the bits of a state that can affect what happens.
    """

    at: Layout
    addresses: Table
    neighbours: Table
    tests: Table
    rules: Table
    amounts: Floats
    starts: Ints
    conserved: Ints
    mask: NDArray[np.uint64]


def machine_of(at: Layout, features: Features, rules: Sequence[Rule], actions: int) -> Machine:
    """A cell changes as the likeliest of its rules says, if that is more likely than not."""
    kept = [each for each in rules if each.effect.kind not in _ON_BOARD or _is_likely(each)]
    for wanderer in _wanderers(rules):
        kept = [_sparing(each, *wanderer) for each in kept]
    # A thing that no rule moves vanishes, which tells the search that the rules are at a loss.
    planes = {each.effect.plane for each in rules if each.effect.kind == "thing"}
    lost = [Rule(Effect("thing", UNKNOWN, plane), (), 0, 1) for plane in planes]
    kept = sorted([*kept, *lost, *_hazards(rules)], key=_order)
    effects = list(dict.fromkeys(each.effect for each in kept))
    conditions: list[Condition] = []
    table: list[tuple[float, ...]] = []
    amounts, starts = [], []
    for action in range(actions):
        own = [each for each in kept if all(_allows(test, action) for test in each.conditions)]
        kinds = [_STAGES[each.effect.kind] for each in own]
        starts.append(len(table) + np.searchsorted(kinds, np.arange(_STAGES["reward"] + 2)))
        for effect, given, held, applied, *_ in own:
            is_thing = effect.kind == "thing"
            tests = [each for each in given if each.feature.source != "action"]
            tests += [Condition(Feature("board", effect.plane, 0, (0, 0)), 1, 1)] * is_thing
            tests.sort(key=_urgency)
            first, local = len(conditions), sum(_urgency(each) < 2 for each in tests)
            conditions += tests
            value, size = (0, effect.value) if effect.kind == "reward" else (effect.value, 1)
            bounds = first, first + local, len(conditions)
            table.append((*bounds, effects.index(effect), effect.plane, value, is_thing))
            amounts.append(size * held / applied)
    anchors = np.array([_anchor(at, each) for each in conditions], np.int32).reshape(-1, 2)
    rows, columns = np.divmod(np.arange(at.rows * at.columns), at.columns)
    down, right = (each[:, None] - REACH for each in np.divmod(np.arange(SIDE**2), SIDE))
    neighbours = (rows + down) % at.rows * at.columns + (columns + right) % at.columns
    return Machine(
        at,
        features.addresses,
        neighbours.astype(np.int32),
        np.concatenate([as_table(features, conditions), anchors], axis=1),
        np.array(table, np.int32).reshape(-1, 7),
        np.array(amounts, np.float64),
        np.array(starts),
        np.array([plane * at.values + 1 for plane in planes], np.int64),
        _mask(at, features, kept),
    )


def _is_likely(rule: Rule) -> bool:
    return 2 * rule.held > rule.applied


def _wanderers(rules: Sequence[Rule]) -> list[tuple[int, int]]:
    """The planes and values of the things that mostly come up where no rule finds it likely."""
    foreseen = Counter[tuple[int, int]]()
    for rule in rules:
        if rule.effect.kind == "cell" and (value := int(rule.effect.value)):
            foreseen[rule.effect.plane, value] += rule.held if _is_likely(rule) else -rule.held
    return [thing for thing, count in foreseen.items() if count < 0]


def _sparing(rule: Rule, plane: int, value: int) -> Rule:
    """The rule, but it leaves a wanderer where it is, unless something else is the cause.

    A wanderer would otherwise vanish from the prediction, and waiting for that would seem best.
    """
    near = (e.feature for e in rule.conditions if e.feature.offset and _is_presence(e))
    has_cause = any(e.source in ("standing", "landing") or e.index != plane for e in near)
    if (rule.effect.kind, rule.effect.plane) != ("cell", plane) or has_cause:
        return rule
    spared = Condition(Feature("board", plane, 0, (0, 0)), value, value, is_negated=True)
    return rule._replace(conditions=(*rule.conditions, spared))


def _hazards(rules: Sequence[Rule]) -> Iterator[Rule]:
    """The ends that follow if a cell under the agent takes an unlikely value that is deadly.

    So a place where enemies appear is avoided, though few have ever appeared on the agent.
    """
    ends = [each for each in rules if each.effect.kind == "end" and _is_likely(each)]
    deadly = [each.conditions[0] for each in ends if len(each.conditions) == 1]
    for rule in rules:
        kind, value, plane = rule.effect
        here = [Feature(source, plane, 0, (0, 0)) for source in ("board", "next")]
        is_deadly = any(each.feature in here and each.holds(value) for each in deadly)
        if kind == "cell" and is_deadly and not _is_likely(rule):
            yield rule._replace(effect=Effect("end", value, 1 + plane))


def _order(rule: Rule) -> tuple[float, ...]:
    effect = rule.effect
    rank = rule.held / (rule.applied + 1) if effect.kind in _ON_BOARD else effect.value
    return _STAGES[effect.kind], effect.plane, rank


def _allows(condition: Condition, action: int) -> bool:
    return condition.feature.source != "action" or condition.holds(action)


def _urgency(condition: Condition) -> int:
    """Conditions that are the same for all cells are tested first, and then where the agent is."""
    feature = condition.feature
    if feature.offset is None or feature.from_agent:
        return int(feature.source != "move")
    return 2 if feature.source in ("standing", "landing") and _is_presence(condition) else 3


def _is_presence(condition: Condition) -> bool:
    return (condition.low == 0) == condition.is_negated


def _anchor(at: Layout, condition: Condition) -> tuple[int, int]:
    feature = condition.feature
    if feature.offset is None or feature.from_agent:
        return _NO_ANCHOR, 0
    back = STAY - feature.offset[0] * SIDE - feature.offset[1]
    if _urgency(condition) == 2:
        return _STANDING if feature.source == "standing" else _LANDING, back
    is_value = feature.source == "board" and not condition.is_negated
    return feature.index * at.values + condition.low if is_value else _NO_ANCHOR, back


def _mask(at: Layout, features: Features, rules: Sequence[Rule]) -> NDArray[np.uint64]:
    """States that differ only in what no rule reads are one state to the search."""
    mask = np.zeros(at.length, np.uint8)
    mask[: at.count] = mask[at.agent + states.ROW : at.agent + states.LAST_ACTION] = 255
    mask[at.clock : at.rested] = 255
    for rule in (each for each in rules if each.effect.kind != "pose"):
        for feature, low, *_ in rule.conditions:
            mask[features.addresses[features.names[feature]]] = 255
            mask[at.agent + POSE] |= 255 * (feature.source == "standing" and low > 0)
    return mask[: at.size].view(np.uint64)


@compiled
def key_of(machine: Machine, step: Bytes) -> int:
    """A hash of the step's first state, which is never 0."""
    return key_at(machine, step.view(np.uint64), 0)


@inlined
def key_at(machine: Machine, words: NDArray[np.uint64], first: int) -> int:
    """The same for the state that begins at that word."""
    key, mask = np.uint64(0), machine.mask
    for index in range(len(mask)):
        if mask[index]:
            key = (key ^ (words[np.uint64(first + index)] & mask[index])) * np.uint64(_ODD)
            key ^= key >> np.uint64(29)
    return np.int64(key | np.uint64(1))  # type: ignore[return-value]


@inlined
def hold(
    tests: Table, addresses: Table, step: Bytes, first: int, last: int, cell: int, agent: int
) -> bool:
    """Whether the conditions from `first` to `last` do, in a table that `as_table` begins."""
    # Unsigned indices spare numba's test for one that counts from the end.
    for test in range(np.uint32(first), np.uint32(last)):
        place = addresses[np.uint32(tests[test, 0]), np.uint32(agent if tests[test, 4] else cell)]
        value = step[np.uint32(place)]
        if ((tests[test, 1] <= value) & (value <= tests[test, 2])) == tests[test, 3]:
            return False
    return True


@inlined
def begin(machine: Machine, step: Bytes, cells: Table) -> None:
    """Prepare a step whose first state is set. `cells` is room for `[P, V + H * W]` numbers."""
    step[machine.at.standing + cell_in(machine.at, step, 0)] = step[machine.at.agent + POSE]
    cells[0, 0] = -2


@inlined
def likely_moves(machine: Machine, step: Bytes, moves: Ints, chances: Floats) -> int:
    """Write the moves that the step's action may lead to, with their chances, and count them."""
    rules, agent, count, total, done = machine.rules, cell_in(machine.at, step, 0), 0, 0.0, -1
    for rule in range(
        machine.starts[step[machine.at.action], 0], machine.starts[step[machine.at.action], 1]
    ):
        first, last = rules[rule, _FIRST], rules[rule, _LAST]
        if rules[rule, _EFFECT] != done and hold(
            machine.tests, machine.addresses, step, first, last, agent, agent
        ):
            done = rules[rule, _EFFECT]
            if machine.amounts[rule] >= _RARE:
                moves[count], chances[count] = rules[rule, _VALUE], machine.amounts[rule]
                total, count = total + chances[count], count + 1
    if total <= 1 - _RARE:
        moves[count], chances[count], total, count = STAY, 1 - total, 1.0, count + 1
    for each in range(count):
        chances[each] /= total
    return count


@inlined
def predict(
    machine: Machine, step: Bytes, words: NDArray[np.uint64], move: int, cells: Table
) -> tuple[float, float, float]:
    """Write the state after a step that has begun. `words` is the step, eight bytes at a time.

    Returns:
        The expected reward above the usual one, the chance that the episode ends, and the chance
        that the agent is sent home. The state is the one in which it is not.
    """
    at, rules, tests, addresses = machine.at, machine.rules, machine.tests, machine.addresses
    step[at.landing + cell_in(at, step, at.size)] = 0
    for index in range(at.size // 8):
        words[np.uint64(at.size // 8 + index)] = words[index]
    agent, landing, best = cell_in(at, step, 0), states.landing_of(at, step, move), 0.5
    step[at.action + 1], starts = move, machine.starts[step[at.action]]
    states.land(at, step, landing)
    for rule in range(starts[1], starts[2]):
        first, last = rules[rule, _FIRST], rules[rule, _LAST]
        is_new = rules[rule, _VALUE] != step[at.agent + POSE] and machine.amounts[rule] > best
        if is_new and hold(tests, addresses, step, first, last, agent, agent):
            step[at.size + at.agent + POSE], best = rules[rule, _VALUE], machine.amounts[rule]
    for rule in range(starts[2], starts[3]):
        if hold(tests, addresses, step, rules[rule, _FIRST], rules[rule, _LOCAL], agent, agent):
            _change_cells(machine, step, rule, agent, landing, cells)
    states.remember(at, step)
    reward, end, home, done = 0.0, 0.0, 0.0, -1
    for rule in range(starts[3], starts[6]):
        first, last = rules[rule, _FIRST], rules[rule, _LAST]
        if rules[rule, _EFFECT] != done and hold(
            tests, addresses, step, first, last, landing, agent
        ):
            done = rules[rule, _EFFECT]
            if rule < starts[4]:
                end = max(end, machine.amounts[rule])
            elif rule >= starts[5]:
                reward += machine.amounts[rule]
            elif machine.amounts[rule] >= _RARE:
                home = machine.amounts[rule]
    return reward, end, home


@inlined
def _change_cells(
    machine: Machine, step: Bytes, rule: int, agent: int, landing: int, cells: Table
) -> None:
    """Try the rule only beside the agent, or beside the rarest thing that it asks for."""
    at, tests = machine.at, machine.tests
    first, last = machine.rules[rule, _LOCAL], machine.rules[rule, _LAST]
    if first < last and tests[first, _ANCHOR] < _NO_ANCHOR:
        origin = agent if tests[first, _ANCHOR] == _STANDING else landing
        _try(machine, step, rule, machine.neighbours[tests[first, _BACK], origin], agent)
        return
    rarest, fewest = -1, states.MANY
    for test in range(first, last):
        if tests[test, _ANCHOR] >= 0 and step[at.count + tests[test, _ANCHOR]] < fewest:
            rarest, fewest = test, step[at.count + tests[test, _ANCHOR]]
    if rarest < 0:
        for cell in range(at.rows * at.columns):
            _try(machine, step, rule, cell, agent)
    elif fewest:
        if cells[0, 0] == -2:
            _list_cells(at, step, cells)
        plane, value = divmod(tests[rarest, _ANCHOR], at.values)
        origin = cells[plane, value]
        while origin >= 0:
            _try(machine, step, rule, machine.neighbours[tests[rarest, _BACK], origin], agent)
            origin = cells[plane, at.values + origin]


@inlined
def _try(machine: Machine, step: Bytes, rule: int, cell: int, agent: int) -> None:
    at, row = machine.at, machine.rules[rule]
    plane, value = row[_PLANE], row[_VALUE]
    if not row[_IS_THING] and step[plane * at.rows * at.columns + cell] == value:
        return
    if not hold(machine.tests, machine.addresses, step, row[_LOCAL], row[_LAST], cell, agent):
        return
    if row[_IS_THING]:
        for offset in range(SIDE**2):
            states.put(at, step, plane, machine.neighbours[offset, cell], 0)
        if value != UNKNOWN:
            states.put(at, step, plane, machine.neighbours[value, cell], 1)
    else:
        states.put(at, step, plane, cell, value)


@inlined
def _list_cells(at: Layout, step: Bytes, cells: Table) -> None:
    """Link the cells of each value: a plane's row has each value's first, then each cell's next."""
    for plane in range(at.planes):
        cells[plane, : at.values] = -1
        for cell in range(at.rows * at.columns):
            value = step[plane * at.rows * at.columns + cell]
            cells[plane, at.values + cell], cells[plane, value] = cells[plane, value], cell


@compiled
def replay(machine: Machine, steps: Bytes, chooses: bool) -> Floats:
    """Overwrite the state after each of `[N, length]` steps with its prediction.

    The agent makes its likeliest move if the machine `chooses`, and otherwise the step's own.
    Where it was sent home, that move was not seen, so it stays where the likeliest one leads.

    Returns:
        `[N, 3]`: the reward above the usual one, and the chances of an end and of the move.
    """
    at, found = machine.at, np.zeros((len(steps), 3))
    cells = np.empty((at.planes, at.values + at.rows * at.columns), np.int32)
    moves, chances = np.empty(UNKNOWN + 1, np.int64), np.empty(UNKNOWN + 1)
    for number in range(len(steps)):
        step = steps[number]
        step[at.standing : at.action] = 0
        begin(machine, step, cells)
        move = step[at.action + 1] + 0
        is_home = move == HOME
        for each in range(likely_moves(machine, step, moves, chances)):
            if chances[each] > found[number, 2] and (chooses or is_home or moves[each] == move):
                move, found[number, 2] = moves[each], chances[each]
        reward, end, home = predict(machine, step, step.view(np.uint64), move, cells)
        found[number, 0], found[number, 1] = reward, end
        found[number, 2] *= home if is_home else 1 - home
        if chooses and home > 0.5:
            states.send_home(at, step)
    return found
