import copy
import pickle
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from stable_baselines3.common.env_util import make_vec_env

from wayfox.reachability import OnlineRNet, ShortestPathCost
from wayfox.reachability.scoring import score_against_distances

QUICK = {"every": 64, "batches": 4, "batch_size": 64, "lr": 0.01, "seed": 0}


class Clock(gym.Env):
    """Observes its own step count, and is truncated after `length` steps."""

    observation_space, action_space = gym.spaces.Discrete(100), gym.spaces.Discrete(2)

    def __init__(self, length=9, reward=0.0):
        self.length, self.reward = length, reward

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return 0, {}

    def step(self, action):
        self.time += 1
        return self.time, self.reward, False, self.time == self.length, {}


class Ring(Clock):
    """Steps left or right on a ring of 30 cells."""

    def reset(self, *, seed=None, options=None):
        gym.Env.reset(self, seed=seed)
        self.time, self.cell = 0, int(self.np_random.integers(30))
        return self.cell, {}

    def step(self, action):
        self.cell = (self.cell + 2 * int(action) - 1) % 30
        return self.cell, *super().step(action)[1:]

    def distance(self, first, second, limit):
        return min((first - second) % 30, (second - first) % 30)


class Spy(OnlineRNet):
    """Says 1 for every pair, and keeps what it is asked and taught."""

    def __init__(self):
        super().__init__(k=3, negative_bias=1)
        self.gaps, self.episodes = set(), []

    def __call__(self, first, second):
        self.gaps |= set(second["part0"] - first["part0"])
        return np.ones(len(first))

    def remember(self, episode):
        self.episodes.append(episode["part0"].tolist())


def wander(envs, steps):
    envs.reset(seed=0)
    envs.action_space.seed(0)
    return [envs.step(envs.action_space.sample()) for _ in range(steps)]


def test_one_environment_is_charged_and_a_reset_clears_its_window():
    env = ShortestPathCost(Clock(reward=-1.0), Spy(), lam=0.5, no_reward=-1)
    for _ in range(2):
        steps = wander(env, 5)
        assert [each[1] for each in steps] == [-1, -1, -1.5, -1.5, -1.5]
        assert steps[-1][4] == {"cost": 1, "raw_reward": -1}
    assert env.rnet.gaps == {3}


@pytest.mark.parametrize("kind", [*AutoresetMode, "asynchronous", "stable-baselines3"])
def test_no_window_or_triplet_crosses_an_episodes_end(kind):
    makers, spy = [partial(Clock, 4), partial(Clock, 7)], Spy()
    if kind == "stable-baselines3":
        envs = ShortestPathCost(make_vec_env(lambda: makers.pop()(), n_envs=2), spy)
        envs.reset()
        costs = [info["cost"] for _ in range(20) for info in envs.step(np.zeros(2, int))[3]]
    else:
        mode = AutoresetMode.NEXT_STEP if kind == "asynchronous" else kind
        vector = AsyncVectorEnv if kind == "asynchronous" else SyncVectorEnv
        envs, costs = ShortestPathCost(vector(makers, autoreset_mode=mode), spy), []
        envs.reset()
        for _ in range(20):
            _, rewards, _, ended, infos = envs.step(np.zeros(2, int))
            np.testing.assert_allclose(rewards, infos["raw_reward"] - 0.02 * infos["cost"])
            costs += infos["cost"].tolist()
            if mode is AutoresetMode.DISABLED and ended.any():
                envs.reset(options={"reset_mask": ended})
    envs.close()
    late = kind in (AutoresetMode.NEXT_STEP, "asynchronous")
    assert sum(costs) == (4 * 2 + 2 * 5 + 2 if late else 5 * 2 + 2 * 5 + 4)
    assert spy.gaps == {3}
    whole = {tuple(each) for each in spy.episodes if len(each) > 2}
    assert whole == {tuple(range(5)), tuple(range(8))}


def test_a_shared_rnet_learns_true_distances_and_saves_and_loads(tmp_path):
    rnet = OnlineRNet(k=4, **QUICK)
    envs = SyncVectorEnv([lambda: ShortestPathCost(Ring(100), rnet)] * 4)
    with torch.inference_mode():
        steps = wander(envs, 700)
    assert 0.3 < np.mean([step[4]["cost"] for step in steps[-90:-10]]) < 0.8
    scores = score_against_distances(rnet, Ring(100), Ring().distance, 5)
    assert scores["auroc"] > 0.8  # A constant scores 0.5, and seeds scatter around 0.9.

    rnet.save(tmp_path / "rnet.pt")
    loaded = ShortestPathCost(Ring(100), OnlineRNet.load(tmp_path / "rnet.pt")).rnet
    assert score_against_distances(loaded, Ring(100), Ring().distance, 5) == scores
    with pytest.raises(ValueError, match="is for other observations"):
        ShortestPathCost(gym.make("CartPole-v1"), OnlineRNet.load(tmp_path / "rnet.pt"))
    (tmp_path / "rnet.pt").write_bytes((tmp_path / "rnet.pt").read_bytes()[:500])
    with pytest.raises(ValueError, match="cut off"):
        OnlineRNet.load(tmp_path / "rnet.pt")


def test_a_shortest_path_is_not_taught_as_a_detour():
    """With the published positives, a gap of k would be labelled reachable."""
    env = ShortestPathCost(Clock(40), k=3, negative_bias=1, tolerance=0, smoothing=0.0, **QUICK)
    for _ in range(60):
        steps = wander(env, 40)
    memory = env.rnet._memory["part0"][: env.rnet._added]
    assert set(memory[:, 1] - memory[:, 0]) == {1, 2}
    assert np.mean([each[4]["cost"] for each in steps]) < 0.7


def test_it_warns_of_short_episodes_and_of_a_reward_at_every_step():
    with pytest.warns(UserWarning, match="k = 3: no episode .* need 7 steps, .* have 3 to 4"):
        wander(
            ShortestPathCost(
                SyncVectorEnv(
                    [partial(Clock, 3), partial(Clock, 4)], autoreset_mode=AutoresetMode.SAME_STEP
                ),
                every=64,
            ),
            40,
        )
    with pytest.warns(UserWarning, match="commonest reward, -1, means none"):
        wander(ShortestPathCost(SyncVectorEnv([partial(Clock, 99, -1.0)] * 50)), 40)


def test_an_rnet_is_not_silently_copied_into_other_processes():
    rnet = pickle.loads(pickle.dumps(OnlineRNet()))
    rnet._process += 1
    with pytest.raises(ValueError, match="wrap the vector environment"):
        ShortestPathCost(Clock(), rnet)
    assert isinstance(copy.deepcopy(ShortestPathCost(Clock())), ShortestPathCost)


@pytest.mark.parametrize(
    "options",
    [
        {"k": 1},
        {"lam": float("nan")},
        {"lam": "Auto"},
        {"convolutions": [8, 4, 2]},
        {"tolerance": -1},
        {"rnet": OnlineRNet(), "k": 3},
    ],
)
def test_bad_options_are_refused_by_name(options):
    with pytest.raises(ValueError, match=list(options)[-1]):
        ShortestPathCost(Clock(), **options)


@pytest.mark.filterwarnings("ignore")
def test_gymnasium_can_check_the_wrapper_and_make_it_again():
    env = ShortestPathCost(gym.make("CartPole-v1"), lam=0.5, k=4)
    check_env(env, skip_render_check=True)
    again = gym.make(env.spec)
    assert (again._shaper.lam, again.rnet.settings.k) == (0.5, 4)


def test_nan_from_the_environment_is_named():
    env = ShortestPathCost(gym.wrappers.TransformReward(gym.make("CartPole-v1"), lambda _: np.nan))
    env.reset(seed=0)
    with pytest.raises(ValueError, match="environment's reward is NaN or infinite at step 1"):
        env.step(0)


class Prize(Clock):
    """Terminates after `length` steps, and pays `reward` then in every other episode."""

    episodes = 0

    def step(self, action):
        time, _, _, ended, info = super().step(action)
        self.episodes += ended
        return time, self.reward * ended * (self.episodes % 2 == 0), ended, False, info


def charges(kind, reward):
    if kind == "single":
        env, found = ShortestPathCost(Prize(9, reward), Spy(), lam="auto"), []
        for _ in range(3):
            found += [(each[4]["raw_reward"], each[1]) for each in wander(env, 9)]
    elif kind == "vector":
        envs = SyncVectorEnv([partial(Prize, 9, reward)], autoreset_mode=AutoresetMode.SAME_STEP)
        steps = wander(ShortestPathCost(envs, Spy(), lam="auto"), 27)
        found = [(each[4]["raw_reward"][0], each[1][0]) for each in steps]
    else:
        envs = ShortestPathCost(make_vec_env(lambda: Prize(9, reward)), Spy(), lam="auto")
        envs.reset()
        steps = [envs.step(np.zeros(1, int)) for _ in range(27)]
        found = [(each[3][0]["raw_reward"], each[1][0]) for each in steps]
    return np.subtract(*np.transpose(found))


@pytest.mark.parametrize("kind", ["single", "vector", "stable-baselines3"])
def test_the_automatic_weight_waits_for_a_reward_follows_its_size_and_charges_for_dying(kind):
    found = charges(kind, 1.0)
    assert not found[:21].any()  # The reward is at step 18, and a window has 4 steps.
    assert found[21] == pytest.approx(6 * 0.99 / 10_000, rel=1e-3)
    assert found[26] == pytest.approx(found[25] * (1 + 100 * 17 / 10_000), rel=1e-3)
    assert charges(kind, 50.0) == pytest.approx(50 * found, rel=1e-5)
    assert not charges(kind, -1.0).any()


@pytest.mark.parametrize(
    ("options", "window"), [({}, 3), ({"lam": "auto"}, 4), ({"lam": "auto", "tolerance": 0}, 3)]
)
def test_only_the_automatic_weight_has_a_tolerance_by_default(options, window):
    spy = Spy()
    wander(ShortestPathCost(Clock(), spy, **options), 9)
    assert spy.gaps == {window}


@pytest.mark.filterwarnings("error")
def test_the_automatic_weight_finds_a_constant_negative_reward():
    envs = ShortestPathCost(SyncVectorEnv([partial(Clock, 99, -1.0)] * 50), Spy(), lam="auto")
    steps = wander(envs, 45)
    assert not steps[30][4]["cost"].any()
    assert steps[-1][4]["cost"].all()
    assert not any((each[1] + 1).any() for each in steps)
