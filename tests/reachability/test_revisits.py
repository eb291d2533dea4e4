import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

from wayfox.networks.observations import ObservationLayout
from wayfox.reachability import OnlineRNet, StreamingCost
from wayfox.reachability.revisits import Revisits


def records(space, values):
    return ObservationLayout(space).pack_each(list(values.ravel())).reshape(values.shape)


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.integers(1, 100), st.sets(st.integers(1, 149), max_size=5))
def test_it_equals_a_plain_loop_however_the_rollouts_are_cut(seed, memory, cuts):
    rng, space = np.random.default_rng(seed), spaces.Discrete(30)
    cells, (rewarded, ended) = rng.integers(30, size=(150, 3)), rng.random((2, 150, 3)) < 0.02
    wanted = np.zeros((150, 3))
    for env in range(3):
        seen = []
        for t in range(150):
            seen = [] if rewarded[t, env] else seen
            ages = np.flatnonzero(np.equal(seen[::-1][:memory], cells[t, env]))
            wanted[t, env] = 1 - ages[0] / memory if len(ages) else 0
            seen = [] if ended[t, env] else [*seen, cells[t, env]]

    revisits = Revisits(space, None, memory)
    parts = (np.split(each, sorted(cuts)) for each in (records(space, cells), rewarded, ended))
    found = np.concatenate([revisits(*each) for each in zip(*parts, strict=True)])
    np.testing.assert_array_equal(found, wanted)


def test_rnet_is_asked_about_the_most_similar_state_that_lies_a_window_back():
    class Near(OnlineRNet):
        def __call__(self, first, second):
            return 1 - abs(first["part0"] - second["part0"])

    space, never = spaces.Box(0, 1, ()), np.zeros((7, 1), bool)
    path = records(space, np.array([[0.1, 0.5, 0.9, 0.8, 0.15, 0.15, 0.85]]).T)
    (rnet := Near(k=2)).rounds = 1
    costs = Revisits(space, StreamingCost(rnet, tolerance=1), 9)(path, never, never)
    assert costs.ravel() == pytest.approx([0, 0, 0, -0.2, 0.45, 1, 0.45])


def test_a_restart_empties_the_memory_of_those_environments_alone():
    space, never = spaces.Discrete(3), np.zeros((1, 2), bool)
    revisits, states = Revisits(space, None, 9), records(space, np.ones((1, 2), int))
    revisits(states, never, never)
    revisits.restart([1])
    assert revisits(states, never, never).tolist() == [[1, 0]]
