from types import SimpleNamespace

import gymnasium as gym

from wayfox.envs.suites import _Home, _Rooms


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
