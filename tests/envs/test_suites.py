from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest

from wayfox.envs.suites import _Home, _Rooms, fetch_push, montezuma, my_way_home


class Replay(gym.Env):
    """Pays the listed rewards in turn, and shows the listed rooms in its console's memory."""

    def __init__(self, rewards, rooms=()):
        self.rewards = rewards
        self.ale = SimpleNamespace(getRAM=lambda: [0, 0, 0, rooms[self.time]])

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return 0, {}

    def step(self, action):
        self.time += 1
        return 0, self.rewards[self.time - 1], self.time == len(self.rewards), False, {}


def test_my_way_home_is_won_when_the_goal_pays_before_the_last_step():
    with _Home(Replay([-0.0004, 0.9996, -0.0001])) as env:
        for _ in range(2):
            env.reset()
            assert [env.step(0)[4]["is_success"] for _ in range(3)] == [False, True, True]


def test_each_room_counts_once_in_an_episode():
    env = _Rooms(Replay([0] * 4, rooms=[1, 1, 2, 1, 0]))
    for _ in range(2):
        env.reset()
        assert [env.step(0)[4]["wayfox_metrics"]["rooms"] for _ in range(4)] == [1, 2, 2, 3]


def played(env, steps=60):
    """Each step's observation and reward, under the same random actions."""
    with env:
        env.reset(seed=0)
        env.action_space.seed(0)
        return [env.step(env.action_space.sample())[:2] for _ in range(steps)]


@pytest.mark.extras
def test_fetch_push_is_the_published_task():
    np.testing.assert_equal(played(fetch_push()), played(gym.make("FetchPush-v4")))


@pytest.mark.extras
def test_rescaling_fetch_push_changes_only_the_units():
    for (seen, reward), (plain, paid) in zip(
        played(fetch_push(rescaled=True)), played(fetch_push()), strict=True
    ):
        assert reward == paid + 1
        way = seen["desired_goal"] - seen["achieved_goal"]
        assert way == pytest.approx(10 * (plain["desired_goal"] - plain["achieved_goal"]))
        gripper, block, between = seen["observation"][:9].reshape(3, 3)
        assert block == pytest.approx(seen["achieved_goal"])
        assert between == pytest.approx(block - gripper)
        assert np.abs(seen["observation"]).max() < 20


@pytest.mark.extras
def test_montezuma_shows_the_standard_frames():
    ours = played(montezuma())
    game = gym.wrappers.AtariPreprocessing(gym.make("ALE/MontezumaRevenge-v5", frameskip=1))
    np.testing.assert_equal(ours, played(gym.wrappers.FrameStackObservation(game, 4)))


@pytest.mark.extras
@pytest.mark.parametrize(("make", "shape"), [(montezuma, (4, 42, 42)), (my_way_home, (30, 40, 3))])
def test_half_size_halves_each_side(make, shape):
    assert played(make(half_size=True), 1)[0][0].shape == shape
