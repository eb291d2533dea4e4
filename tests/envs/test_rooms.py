import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from minigrid.envs import DoorKeyEnv, FourRoomsEnv

import wayfox.envs  # noqa: F401

TASKS = [f"wayfox/{name}-{n}x{n}-v0" for name in ("FourRooms", "KeyDoor") for n in (7, 11)]


@pytest.mark.parametrize("task", TASKS)
def test_the_rules_behind_exact_distances_are_those_that_minigrid_plays(task):
    env, rng, wins = gym.make(task, max_steps=3000).unwrapped, np.random.default_rng(0), 0
    assert isinstance(env, FourRoomsEnv | DoorKeyEnv)
    check_env(env, skip_render_check=True)
    state = tuple(env.reset(seed=0)[0].tolist())
    for action in rng.integers(env.action_space.n, size=20_000):
        observation, reward, terminated, truncated, _ = env.step(action)
        assert env.successors(state)[action] == (state := tuple(observation.tolist()))
        assert terminated == (reward > 0) == (env.successors(state) == [])
        if terminated or truncated:
            state, wins = tuple(env.reset()[0].tolist()), wins + terminated
    assert wins > 0


def test_four_rooms_has_68_free_cells_and_distances_count_turns():
    env = gym.make("wayfox/FourRooms-11x11-v0").unwrapped
    env.reset(seed=0)
    assert sum(cell is None or cell.type == "goal" for cell in env.grid.grid) == 68
    assert env.max_steps == 100
    # From (x 4, y 1) facing right, round the wall by the doorway at y 3, to (x 6, y 1) facing up.
    assert env.distance([3, 0, 80], [5, 3, 80], limit=20) == 9
    assert env.distance([3, 0, 80], [5, 3, 80], limit=4) == 5


def test_without_reward_the_goal_is_an_ordinary_cell():
    places = {"agent_pos": [1, 1], "goal_pos": [2, 1]}
    env = gym.make("wayfox/FourRooms-7x7-v0", rewarding=False, **places).unwrapped
    env.reset(seed=0)
    env.agent_dir = 0
    observation, reward, terminated, *_ = env.step(2)
    assert (observation.tolist(), reward, terminated) == ([1, 0, 1], 0, False)


@pytest.mark.parametrize(
    ("task", "module", "extra"),
    [
        ("MontezumaRevenge", "ale_py", "atari"),
        ("FetchPush", "gymnasium_robotics", "fetch"),
        ("MyWayHome", "vizdoom.gymnasium_wrapper", "doom"),
    ],
)
def test_a_missing_extra_gets_the_command_that_installs_it(monkeypatch, root, task, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(gym.error.DependencyNotInstalled, match=rf'pip install "\.\[{extra}\]"'):
        gym.make(f"wayfox/{task}-v0")
    assert f"\n{extra} = [" in (root / "pyproject.toml").read_text()


@pytest.mark.parametrize("name", ["FourRooms", "KeyDoor"])
def test_the_picture_is_minigrids_own(name):
    env = gym.make(f"wayfox/{name}-7x7-v0", render_mode="rgb_array", tile_size=8).unwrapped
    env.reset(seed=0)
    for action in np.random.default_rng(0).integers(env.action_space.n, size=600):
        assert (env.render() == env.grid.render(8, env.agent_pos, env.agent_dir)).all()
        if any(env.step(action)[2:4]):
            env.reset()
