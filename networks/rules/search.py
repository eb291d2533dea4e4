"""Search the states that the rules predict, and find the best policy among them.

A beam grows a graph, one layer for each step, in which equal states are one node and an action with
several outcomes has several edges. Value iteration then gives each node's best action.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wayfox.networks.rules.looks import Bytes, Ints
from wayfox.networks.rules.machine import (
    Floats,
    Machine,
    Table,
    begin,
    key_at,
    likely_moves,
    predict,
)
from wayfox.networks.rules.novelty import SITUATIONS, Novelty, bonus_of, mixed
from wayfox.networks.rules.states import POSE, UNKNOWN, cell_in, gap_to, send_home
from wayfox.solvers.backends.compiling import compiled, inlined

DISCOUNT = 0.99

_NEARER = 0.95
"""The discount of a bonus for novelty. The search can stop once nothing can beat what it has."""

_UNEXAMINED = 0.02
"""The chance of an end that is assumed after an unlikely outcome which the beam left out."""

_GAP_COST = 0.01
"""The share of an end's cost that each cell between the agent and a ball adds to it."""

_NODES, _EDGES = 3, 2
"""The room for states that were reached, for each one expanded; and for an action's outcomes."""

_OUTCOMES = 2 * UNKNOWN
"""The most that an action has: each move, after which the agent is sent home or is not."""

_SWEPT_EDGES, _MOST_SWEEPS, _MOST_STATES, _GROUPS = 10**7, 1000, 4096, 2**14


class Aim(NamedTuple):
    """What a search seeks.

    Attributes:
        actions: A, how many there are.
        end_cost: what an episode's end costs, in the units of the rewards.
        win: an end that pays this much, after that cost, is as good as any.
        patience: the states that are expanded before a sure win stops the search.
        greedy: how many places in each layer go to the best paid states, however alike.
        explores: seek novelty in place of rewards.
        avoided: the keys of states, each XOR an action that is not to be taken there.
        salt: decides between equally good actions.
        costs: `[H * W]`, that of a step from each cell.
    """

    actions: int
    end_cost: float
    win: float
    patience: int
    greedy: int
    explores: bool
    avoided: Ints
    salt: int
    costs: Floats


class Graph(NamedTuple):
    """N expanded states, in the order of their depth, and E edges.

    Attributes:
        keys: `[N]`, as is `depths`.
        rewards: `[N, A]`, expected.
        bonuses: `[N, A]` for novelty, or empty. A plan may end on one.
        firsts: `[N * A + 1]`, where each action's edges begin.
        children: `[E]`: the node, -1 for a state in the last layer, or -2 for one left out.
        weights: `[E]`, the discounted chance of getting there.
        is_won: whether a sure win is in the graph.
        is_complete: whether all that can be reached within the depth is in it.
        predictions: how many states were predicted.
    """

    keys: Ints
    depths: NDArray[np.int32]
    rewards: NDArray[np.float32]
    bonuses: NDArray[np.float32]
    firsts: NDArray[np.int32]
    children: NDArray[np.int32]
    weights: NDArray[np.float32]
    is_won: bool
    is_complete: bool
    predictions: int


def grow(
    machine: Machine, novelty: Novelty, aim: Aim, root: Bytes, width: int, depth: int, most: int
) -> Graph:
    """Expand at most `width` states in each of `depth` layers, and `most` in all.

    `root` is a step whose first state is where the search starts.
    """
    # A row has a state's key, and its node or else -2 less its last place in all the layers.
    # NumPy, unlike numba, asks for huge pages, which makes the lookups much faster.
    rows = 1 << (_NODES * most + aim.actions * _OUTCOMES).bit_length()
    table, room = np.zeros((rows, 2), np.int64), aim.actions * (_EDGES * width + _OUTCOMES)
    layers = np.empty((2, room, machine.at.size // 8), np.uint64)
    return _grown(machine, novelty, aim, root, width, depth, most, table, layers)


@compiled
def _grown(
    machine: Machine, novelty: Novelty, aim: Aim, root: Bytes, width: int, depth: int, most: int,
    table: Ints, layers: NDArray[np.uint64],
) -> Graph:  # fmt: skip
    at, actions, size = machine.at, aim.actions, machine.at.size // 8
    step = root.copy()
    step[at.standing : at.action] = 0
    words, cells = (
        step.view(np.uint64),
        np.empty((at.planes, at.values + at.rows * at.columns), np.int32),
    )
    moves, chances = np.empty(UNKNOWN + 1, np.int64), np.empty(UNKNOWN + 1)
    slots, slot_weights = np.empty(SITUATIONS, np.int64), np.empty(SITUATIONS)
    places, shares, unlikely = (
        np.empty(_OUTCOMES, np.int64),
        np.empty(_OUTCOMES),
        np.empty(_OUTCOMES),
    )
    spare = actions * _OUTCOMES
    keys, depths = np.empty(most, np.int64), np.empty(most, np.int32)
    rewards = np.zeros((most, actions), np.float32)
    bonuses = np.zeros((most * aim.explores, actions), np.float32)
    firsts = np.zeros(most * actions + 1, np.int32)
    children = np.empty(_EDGES * most * actions + spare, np.int32)
    weights = np.empty(len(children), np.float32)
    room = layers.shape[1]
    layer_slots = np.empty((2, room), np.int64)
    returns, reach, groups = np.zeros((2, room)), np.ones((2, room)), np.zeros((2, room), np.int64)
    seen = np.zeros(_GROUPS, np.int32)

    layers[0, 0], layer_slots[0, 0] = words[:size], _slot(table, key_at(machine, words, 0))
    nodes = edges = predictions = level = reached = 0
    reward = end = home = 0.0
    count, best_bonus, is_won, is_complete = 1, 0.0, False, True
    while count and level < depth and nodes + min(count, width) <= most:
        now, later, following = level % 2, 1 - level % 2, 0
        order = _chosen(returns[now, :count], groups[now, :count], seen, width, aim.greedy)
        is_complete &= len(order) == count
        for number, index in enumerate(order):
            table[layer_slots[now, index], 1] = nodes + number
        for index in order:
            for each in range(size):
                words[each] = layers[now, index, each]
            begin(machine, step, cells)
            cost = aim.costs[cell_in(at, step, 0)]
            keys[nodes], depths[nodes] = table[layer_slots[now, index], 0], level
            for action in range(actions):
                step[at.action], expected, goes_on, found = action, -cost, 0.0, 0
                is_barred = _is_avoided(aim, keys[nodes] ^ action)
                if is_barred or min(room - following, len(children) - edges) <= _OUTCOMES:
                    outcomes, expected, is_complete = 0, -1e30, is_complete and is_barred
                else:
                    outcomes = likely_moves(machine, step, moves, chances)
                for outcome in range(2 * outcomes):
                    move, chance = moves[outcome // 2], chances[outcome // 2]
                    if outcome % 2 == 0:
                        reward, end, home = _outcome(machine, aim, step, words, move, cells)
                        chance, predictions = chance * (1 - home), predictions + 1
                    else:
                        chance *= home
                    if chance == 0:
                        continue
                    if outcome % 2:
                        send_home(at, step)
                    expected, goes_on = expected + chance * reward, goes_on + chance * (1 - end)
                    is_won |= reward >= aim.win and chance * end * reach[now, index] > 0.9
                    if end > 0.99:
                        continue
                    slot = _slot(table, key_at(machine, words, size))
                    children[edges], weights[edges] = slot, DISCOUNT * chance * (1 - end)
                    edges, reached = edges + 1, reached + (table[slot, 1] == -1)
                    if table[slot, 1] >= 0:
                        continue
                    place = -2 - table[slot, 1] - level * room
                    if place < 0:
                        place, following = following, following + 1
                        table[slot, 1], layer_slots[later, place] = -2 - level * room - place, slot
                        for each in range(size):
                            layers[later, place, each] = words[size + each]
                        groups[later, place], returns[later, place] = _group(machine, step), -np.inf
                    places[found], shares[found], unlikely[found] = (
                        place,
                        chance * (1 - end),
                        1 - chance,
                    )
                    found += 1
                # A state is ranked by all of its action's outcomes, so a late dodge is risky.
                for each in range(found):
                    paid = returns[now, index] + expected - abs(aim.end_cost) * unlikely[each]
                    if paid > returns[later, places[each]]:
                        returns[later, places[each]] = paid
                        reach[later, places[each]] = reach[now, index] * shares[each]
                if aim.explores and outcomes:
                    bonus = bonus_of(machine, novelty, step, goes_on, slots, slot_weights)
                    bonuses[nodes, action] = bonus * _NEARER**level
                    best_bonus = max(best_bonus, bonuses[nodes, action] * reach[now, index])
                rewards[nodes, action], firsts[nodes * actions + action + 1] = expected, edges
            step[at.standing + cell_in(at, step, 0)] = 0
            nodes += 1
        count, level = following, level + 1
        is_full = reached + _EDGES * actions * min(count, width) + spare > 0.9 * len(table)
        if is_full or (is_won and nodes > aim.patience) or best_bonus > 0.7 * _NEARER**level:
            break
    for edge in range(edges):
        node = table[children[edge], 1]
        children[edge] = node if node >= 0 else -1 - (node > -2 - (level - 1) * room)
    return Graph(
        keys[:nodes], depths, rewards, bonuses, firsts, children[:edges], weights,
        is_won, is_complete and (not count or level == depth), predictions,
    )  # fmt: skip


@compiled
def solve(graph: Graph, aim: Aim, least: float, depth: int) -> tuple[float, Ints]:
    """The root's value, and a policy from there.

    The policy has the states that it may lead to, to that `depth`, while they are worth more than
    `least`.

    Returns:
        The value, and `[M, 3]`: a state's key, its action, and whether the plan ends with that.
    """
    nodes = len(graph.keys)
    values = np.zeros(nodes + 2, np.float32)
    values[-2] = -max(aim.end_cost, 0.0)
    for _ in range(min(max(_SWEPT_EDGES // (len(graph.children) + 1), 2), _MOST_SWEEPS)):
        change = 0.0
        for node in range(nodes - 1, -1, -1):
            best = -np.inf
            for action in range(aim.actions):
                best = max(best, _worth(graph, values, node, action))
            change, values[node] = max(change, abs(best - values[node])), best
        if change <= 1e-4 * abs(aim.end_cost):
            break
    policy, queue = np.empty((_MOST_STATES, 3), np.int64), np.zeros(_MOST_STATES, np.int64)
    is_queued, count, done = np.zeros(nodes, np.bool_), 1, 0
    is_queued[0] = True
    while done < count:
        node, best, choice = queue[done], -np.inf, 0
        for action in range(aim.actions):
            draw = mixed(mixed(graph.keys[node], aim.salt), action) & 1023
            worth = _worth(graph, values, node, action) + 1e-9 * abs(aim.end_cost) * draw
            if worth > best:
                best, choice = worth, action
        ends = aim.explores and graph.bonuses[node, choice] >= _worth(graph, values, node, choice)
        policy[done, 0], policy[done, 1], policy[done, 2] = graph.keys[node], choice, ends
        first, done = node * aim.actions + choice, done + 1
        for child in graph.children[graph.firsts[first] : graph.firsts[first + 1]]:
            is_wanted = child >= 0 and values[child] > least and graph.depths[child] <= depth
            if is_wanted and not (ends or is_queued[child]) and count < _MOST_STATES:
                queue[count], is_queued[child], count = child, True, count + 1
    return values[0], policy[:count]


@inlined
def _worth(graph: Graph, values: NDArray[np.float32], node: int, action: int) -> float:
    """A state that the beam left out is as bad as an end, unless the likelier ones were kept."""
    first, later, kept, lost = node * graph.rewards.shape[1] + action, 0.0, 0.0, 0.0
    for edge in range(graph.firsts[first], graph.firsts[first + 1]):
        if graph.children[edge] == -2:
            lost += graph.weights[edge]
        else:
            later += graph.weights[edge] * values[graph.children[edge]]
            kept += graph.weights[edge]
    guess = later / kept + _UNEXAMINED * values[-2] if kept > lost > 0 else values[-2]
    worth = float(graph.rewards[node, action] + later + lost * guess)
    return max(worth, graph.bonuses[node, action]) if len(graph.bonuses) else worth


@compiled
def _chosen(
    returns: NDArray[np.float64], groups: Ints, seen: NDArray[np.int32], width: int, greedy: int
) -> Ints:
    """The states of a layer to expand: the `greedy` best paid, then those of groups least seen."""
    order = np.arange(len(returns))
    if len(order) > width:
        order, ranks = np.argsort(-returns, kind="mergesort"), np.empty(len(returns), np.int32)
        taken = np.empty(_GROUPS, np.int32)
        for group in groups:
            taken[group] = seen[group] // 8
        for number, index in enumerate(order):
            ranks[number] = -1 if number < greedy else taken[groups[index]]
            taken[groups[index]] += 1
        order = order[np.argsort(ranks, kind="mergesort")[:width]]
    for index in order:
        seen[groups[index]] += 1
    return order


@inlined
def _group(machine: Machine, step: Bytes) -> int:
    """States are alike if the agent's cell and pose are, and the counts on the board too."""
    at = machine.at
    group = cell_in(at, step, at.size) * 256 + step[at.size + at.agent + POSE]
    for index in range(at.values * (at.planes if at.is_moving else 1)):
        group = 31 * group + step[at.size + at.count + index]
    return mixed(0, group) & (_GROUPS - 1)


@inlined
def _slot(table: Ints, key: int) -> int:
    """The key's row, which is added if it is new."""
    slot = (key >> 8) & (len(table) - 1)
    while table[slot, 0] != key:
        if table[slot, 0] == 0:
            table[slot, 0], table[slot, 1] = key, -1
        else:
            slot = (slot + 1) & (len(table) - 1)
    return slot


@inlined
def _is_avoided(aim: Aim, key: int) -> bool:
    is_found = False
    for each in aim.avoided:
        is_found |= each == key
    return is_found


@inlined
def _outcome(
    machine: Machine, aim: Aim, step: Bytes, words: NDArray[np.uint64], move: int, cells: Table
) -> tuple[float, float, float]:
    """As `predict`, with the reward that the search seeks, less the cost of an end."""
    reward, end, home = predict(machine, step, words, move, cells)
    for place in machine.conserved:
        # A ball that vanishes is a mistake, though better than a sure end.
        if step[machine.at.size + machine.at.change + place] != 1:
            reward, end = aim.end_cost / 2, 1.0
        elif end > 0.5:
            # If all seems lost, the agent goes for the ball: that is where a rule may be missing.
            gap = gap_to(machine.at, step, place // machine.at.values)
            reward -= _GAP_COST * abs(aim.end_cost) * gap
    return reward * (not aim.explores) - end * aim.end_cost, end, home
