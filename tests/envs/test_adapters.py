"""Other packages' games work from their ids, and an episode depends on its seed alone."""

import numpy as np
import pytest

from wayfox.rollouts.making import Checked, EnvMaker, Rendered

GAMEWORLD = [
    pytest.param(f"Gameworld-{name}-v0", marks=pytest.mark.extras)
    for name in ("Fruits", "Explode", "Cross")
]


def pictures(env, seed, action, steps):
    return np.array([env.reset(seed=seed)[0], *(env.step(action)[0] for _ in range(steps))])


@pytest.mark.parametrize("name", ["MinAtar/Breakout-v1", *GAMEWORLD])
def test_an_episode_depends_on_its_seed_alone(name):
    used = Checked(EnvMaker(name))
    for seed in range(40):
        pictures(used, 99, 2, 4)
        np.testing.assert_equal(pictures(used, seed, 0, 4), pictures(EnvMaker(name)(), seed, 0, 4))


@pytest.mark.extras
def test_gameworld_draws_from_the_seed_and_leaves_the_global_generator_alone():
    env, before = EnvMaker("Gameworld-Fruits-v0")(), np.random.get_bit_generator().state
    first, again, other = (pictures(env, seed, 0, 60) for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()
    np.testing.assert_equal(np.random.get_bit_generator().state, before)


@pytest.mark.parametrize("name", ["MinAtar/Asterix-v1", "FrozenLake-v1", "CliffWalking-v1"])
def test_what_is_rendered_is_observed_as_bytes(name):
    seen = pictures(Checked(Rendered(EnvMaker(name))), 0, 1, 1)
    assert (seen.dtype, seen.shape[-1]) == (np.uint8, 3)
    assert seen.max() > 30
