from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from benchmarks.references import as_act, ignoring_time, with_true_motion
from wayfox.envs import WORLDS
from wayfox.envs.episode import Start
from wayfox.envs.expert import MOVES, shortest_win
from wayfox.envs.worlds.scene import Thing, covered_cells, sprite
from wayfox.rollouts import play


def wins(world, planner, seed):
    starts = [Start(seed, {"split": "test"})]
    return play(as_act(planner, world), [world], starts)[0].outcome == "success"


def make(name, **kwargs):
    return gym.make(f"wayfox/{name}-v0", **kwargs).unwrapped


def actions_of(path):
    return [MOVES.index(tuple(move)) for move in np.diff(path, axis=0).tolist()]


@pytest.mark.parametrize("name", WORLDS)
def test_it_is_a_gymnasium_environment(name):
    check_env(make(name, height=6, width=9), skip_render_check=True)


@pytest.mark.parametrize("name", WORLDS)
@pytest.mark.parametrize("size", [(4, 4), (8, 8), (6, 11)])
def test_the_expert_wins_from_every_step_of_its_path(name, size):
    world = make(name, height=size[0], width=size[1])
    for seed in range(3):
        seen, _ = world.reset(seed=seed)
        path = world.expert_path()
        for step, action in enumerate(actions_of(path)):
            assert len(world.expert_path()) == len(path) - step
            assert world.expert_path()[0].tolist() == seen["position"].tolist()
            previous = seen["frames"][3:]
            seen, reward, terminated, _, _ = world.step(action)
            assert (seen["frames"][:3] == previous).all()
        assert (reward, terminated) == (1, True)


@pytest.mark.parametrize("name", WORLDS)
def test_time_matters(name):
    won = partial(wins, make(name))
    assert sum(won(ignoring_time, seed) for seed in range(20)) < 10
    assert sum(won(with_true_motion, seed) for seed in range(10)) >= 7


def test_splits_draw_other_scenes_from_one_seed():
    world = make("Bounce")
    splits = ("train", "val", "test", "test")
    first = [world.reset(seed=1, options={"split": s})[0]["frames"].tobytes() for s in splits]
    assert len(set(first)) == 3


def test_the_search_is_as_short_as_a_flood_fill():
    rng = np.random.default_rng(0)
    for _ in range(100):
        deadly, reached, steps = rng.random((9, 3, 4)) < 0.4, {(0, 0)}, None
        for step in range(1, len(deadly)):
            nearby = {(r + down, c + right) for r, c in reached for down, right in MOVES}
            reached = {
                cell for cell in np.ndindex(3, 4) if cell in nearby and not deadly[step][cell]
            }
            steps = steps or ((2, 3) in reached and step) or None
        path = shortest_win(deadly, (0, 0), (2, 3))
        assert (None if path is None else len(path) - 1) == steps
        assert path is None or not deadly[np.arange(1, len(path)), *path[1:].T].any()


def test_half_a_cell_of_overlap_is_deadly():
    wide = sprite(" ".join(["x" * 16] * 8), x=(1, 1, 1))
    covered = covered_cells([Thing([wide], np.array([[0, -2], [0, -1.5], [0, 0.5]]))], 1, 4)
    assert covered[0, :, 0].tolist() == [[0, 0, 0, 0], [1, 0, 0, 0], [1, 1, 1, 0]]


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="height must be a whole number from 4 to 64"):
        make("Traffic", height=3)
    with pytest.raises(ValueError, match="split must be one of"):
        make("Traffic").reset(options={"split": "dev"})
    with pytest.raises(gym.error.ResetNeeded):
        make("Traffic").step(0)
