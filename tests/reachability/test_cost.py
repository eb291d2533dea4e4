import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import shortest_path

from benchmarks.trajectories import count_trajectories
from wayfox.envs.outcomes import is_reward
from wayfox.reachability import shortest_path_cost


@st.composite
def worlds(draw):
    """`[S, A]` next states of a deterministic task, and scipy's `[S, S]` distances in it."""
    size = draw(st.integers(2, 8))
    table = np.random.default_rng(draw(st.integers(0, 10**6))).integers(size, size=(size, 3))
    return table, distances_in(table)


def distances_in(table):
    edges = np.zeros((len(table), len(table)))
    edges[np.arange(len(table))[:, None], table] = 1
    return shortest_path(edges, unweighted=True)


def walk(table, actions, start=0):
    return list(itertools.accumulate(actions, lambda s, a: table[s, a], initial=start))


def costs_of(path, distances, k, tolerance=0, rewarded=None):
    states, nothing = np.array(path)[:, None], np.zeros((len(path) - 1, 1), bool)
    rewarded = nothing if rewarded is None else np.array(rewarded)[:, None]
    exact = lambda a, b: distances[a, b] < k  # noqa: E731
    return shortest_path_cost(exact, states[:-1], states[1:], rewarded, nothing, k, tolerance)[0][
        :, 0
    ]


ACTIONS = st.lists(st.integers(0, 2), min_size=1, max_size=12)
K, TOLERANCE = st.integers(1, 5), st.integers(0, 3)


@given(worlds(), ACTIONS, K, TOLERANCE)
def test_a_window_costs_exactly_when_it_wastes_more_than_the_tolerance(world, actions, k, slack):
    table, distances = world
    path, window = walk(table, actions), k + slack
    for t, cost in enumerate(costs_of(path, distances, k, slack), start=1):
        wasted = window - distances[path[t - window], path[t]] if t >= window else 0
        assert cost == (wasted > slack)


@pytest.mark.parametrize(("k", "tolerance"), list(itertools.product(range(1, 7), range(4))))
def test_a_shortest_path_is_free_and_standing_still_is_not(k, tolerance):
    line = np.abs(np.subtract.outer(range(12), range(12)))
    assert not costs_of(range(12), line, k, tolerance).any()
    assert costs_of([0] * 12, line, k, tolerance).sum() == 12 - k - tolerance


@given(worlds(), K)
def test_the_constraint_for_k_implies_it_for_every_smaller_k(world, k):
    table, distances = world
    for actions in itertools.product(range(2), repeat=k + 1):
        path = walk(table, actions)
        if not costs_of(path, distances, k).any():
            assert not any(costs_of(path, distances, smaller).any() for smaller in range(1, k))


@given(st.integers(0, 10**6), K, TOLERANCE, st.sets(st.integers(1, 29), max_size=8))
def test_it_equals_a_plain_loop_however_the_rollouts_are_cut(seed, k, tolerance, cuts):
    rng, window = np.random.default_rng(seed), k + tolerance
    before, after = rng.integers(9, size=(2, 30, 3))
    rewarded, ended = rng.random((2, 30, 3)) < 0.08
    chance = rng.random((9, 9))

    wanted = np.zeros((30, 3))
    for env in range(3):
        episode = []
        for t in range(30):
            episode.append(t)
            last = episode[-window:]
            if len(last) == window and not rewarded[last, env].any():
                wanted[t, env] = chance[before[last[0], env], after[t, env]]
            if ended[t, env]:
                episode = []

    past, found = None, []
    for parts in zip(
        *(np.split(a, sorted(cuts)) for a in (before, after, rewarded, ended)), strict=True
    ):
        costs, past = shortest_path_cost(lambda a, b: chance[a, b], *parts, k, tolerance, past)
        found.append(costs)
    np.testing.assert_array_equal(np.concatenate(found), wanted)


@given(worlds(), st.integers(0, 10**6), K, TOLERANCE)
def test_an_optimal_policy_pays_nothing_while_a_reward_can_be_reached(world, seed, k, tolerance):
    table, distances = world
    rng = np.random.default_rng(seed)
    rewards = rng.random(table.shape) * (rng.random(table.shape) < 0.1)
    values = np.zeros(len(table))
    for _ in range(300):
        values = (rewards + 0.9 * values[table]).max(axis=1)
    policy, path = (rewards + 0.9 * values[table]).argmax(axis=1), [0]
    while values[path[-1]] > 0 and len(path) < 20:
        path.append(table[path[-1], policy[path[-1]]])
    if len(path) > 1:
        rewarded = [rewards[state, policy[state]] > 0 for state in path[:-1]]
        assert not costs_of(path, distances, k, tolerance, rewarded).any()


@given(worlds(), st.integers(1, 3), st.integers(0, 2))
def test_the_trajectory_count_equals_enumeration(world, k, tolerance):
    table, goal = world[0].copy(), 1
    table[goal] = goal
    distances, kept = distances_in(table), 0
    for actions in itertools.product(range(3), repeat=4):
        path = walk(table, actions)
        path = path[: path.index(goal) + 1] if goal in path else path
        kept += not costs_of(path, distances, k, tolerance, np.equal(path[1:], goal)).any()
    assert count_trajectories(table.tolist(), 0, goal, 4, k, tolerance) == kept


def test_only_the_named_reward_counts_as_none():
    assert is_reward(np.float32([-0.0004, 0, 0.9996]), -0.0004).tolist() == [False, True, True]
    assert is_reward([0, 1e-9, -1], 0).tolist() == [False, True, True]
