import copy
import pickle
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorWrapper
from gymnasium.wrappers.vector import DictInfoToList
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

from wayfox.networks.observations import ObservationLayout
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
        assert steps[-1][4] == {"cost": 1, "shortest_path_cost": 1, "raw_reward": -1}
    assert env.rnet.gaps == {3}


@pytest.mark.parametrize("kind", [*AutoresetMode, "asynchronous", "stable-baselines3"])
def test_no_window_or_triplet_crosses_an_episodes_end(kind):
    makers, spy = [partial(Clock, 4), partial(Clock, 7)], Spy()
    if kind == "stable-baselines3":
        envs = ShortestPathCost(make_vec_env(lambda: makers.pop()(), n_envs=2), spy, lam=0.02)
        envs.reset()
        costs = [info["cost"] for _ in range(20) for info in envs.step(np.zeros(2, int))[3]]
    else:
        mode = AutoresetMode.NEXT_STEP if kind == "asynchronous" else kind
        vector = AsyncVectorEnv if kind == "asynchronous" else SyncVectorEnv
        envs, costs = ShortestPathCost(vector(makers, autoreset_mode=mode), spy, lam=0.02), []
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
    envs = SyncVectorEnv([lambda: ShortestPathCost(Ring(100), rnet, lam=0.02)] * 4)
    with torch.inference_mode():
        steps = wander(envs, 500)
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
    for _ in range(25):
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
        wander(ShortestPathCost(SyncVectorEnv([partial(Clock, 99, -1.0)] * 50), lam=0.02), 40)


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
        {"episode_memory": -1},
        {"lam": 0.02, "episode_memory": 9},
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
    assert again.rnet.settings.k == 4


def test_nan_from_the_environment_is_named():
    env = ShortestPathCost(gym.wrappers.TransformReward(gym.make("CartPole-v1"), lambda _: np.nan))
    env.reset(seed=0)
    with pytest.raises(ValueError, match="CartPole-v1, at step 1: the reward is NaN"):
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
        env, found = ShortestPathCost(Prize(9, reward), Spy(), episode_memory=0), []
        for _ in range(3):
            found += [(each[4]["raw_reward"], each[1]) for each in wander(env, 9)]
    elif kind == "vector":
        envs = SyncVectorEnv([partial(Prize, 9, reward)], autoreset_mode=AutoresetMode.SAME_STEP)
        steps = wander(ShortestPathCost(envs, Spy(), episode_memory=0), 27)
        found = [(each[4]["raw_reward"][0], each[1][0]) for each in steps]
    else:
        envs = ShortestPathCost(make_vec_env(lambda: Prize(9, reward)), Spy(), episode_memory=0)
        envs.reset()
        steps = [envs.step(np.zeros(1, int)) for _ in range(27)]
        found = [(each[3][0]["raw_reward"], each[1][0]) for each in steps]
    return np.subtract(*np.transpose(found))


@pytest.mark.parametrize("kind", ["single", "vector", "stable-baselines3"])
def test_the_automatic_weight_waits_for_a_reward_follows_its_size_and_charges_for_dying(kind):
    found = charges(kind, 1.0)
    assert not found[:17].any()  # The reward is at step 18.
    # After one win and 22 steps, of which 12 closed a window. The cost is centred.
    assert found[21] == pytest.approx(0.99 * 6 / 22 * (1 - 12 / 22), rel=1e-3)
    assert found[26] - found[25] == pytest.approx(2 * 0.01, abs=0.01)
    assert charges(kind, 50.0) == pytest.approx(50 * found, rel=1e-5)
    assert not charges(kind, -1.0).any()


@pytest.mark.parametrize(
    ("options", "window"), [({"lam": 0.02}, 3), ({}, 4), ({"tolerance": 0}, 3)]
)
def test_only_the_automatic_weight_has_a_tolerance_by_default(options, window):
    spy = Spy()
    wander(ShortestPathCost(Clock(), spy, episode_memory=0, **options), 9)
    assert spy.gaps == {window}


@pytest.mark.filterwarnings("error")
def test_the_automatic_weight_finds_a_constant_negative_reward():
    envs = ShortestPathCost(SyncVectorEnv([partial(Clock, 99, -1.0)] * 50), Spy(), episode_memory=0)
    steps = wander(envs, 45)
    assert not steps[30][4]["cost"].any()
    assert steps[-1][4]["cost"].all()
    assert not any((each[1] + 1).any() for each in steps)


def test_a_long_loop_is_charged_before_any_reward_and_a_reset_clears_the_memory():
    env = ShortestPathCost(Ring(100))
    env.rnet.training = False  # So it answers 0, and only exact repeats cost.
    for _ in range(2):
        env.reset(seed=0)
        rewards = np.array([env.step(1)[1] for _ in range(40)])
        assert (rewards[:30] >= 0).all()
        assert (rewards[30:] < -0.05).all()
    assert rewards[29] - rewards[30] == pytest.approx(0.07, abs=0.002)  # However old it is.


def test_integer_rewards_are_charged_alike_in_stable_baselines_processes():
    def total(kind):
        keys = {"start_method": "fork"} if kind is SubprocVecEnv else {}
        envs = ShortestPathCost(kind([partial(Clock, 99, 0)], **keys), Spy(), lam=0.25)
        envs.reset()
        rewards = [envs.step(np.zeros(1, int))[1] for _ in range(10)]
        envs.close()
        assert rewards[0].dtype.kind == "f"
        return np.sum(rewards)

    assert total(SubprocVecEnv) == total(DummyVecEnv) == -2


class Unsafe(Clock):
    def step(self, action):
        return *super().step(action)[:4], {"cost": 7.0}


@pytest.mark.parametrize("kind", ["single", "vector", "list", "stable-baselines3"])
def test_an_environments_own_cost_survives(kind):
    made = {
        "single": Unsafe,
        "vector": lambda: SyncVectorEnv([Unsafe]),
        "list": lambda: DictInfoToList(SyncVectorEnv([Unsafe])),
        "stable-baselines3": lambda: DummyVecEnv([Unsafe]),
    }
    env = ShortestPathCost(made[kind](), Spy())
    env.reset()
    info = [env.step(0 if kind == "single" else np.zeros(1, int))[-1] for _ in range(5)][-1]
    info = info[0] if isinstance(info, list) else info
    assert (info["cost"], info["shortest_path_cost"]) == (7, 1)


class Reported(VectorWrapper):
    """Reports the final observations as other vector environments do."""

    def __init__(self, change):
        makers = [partial(Clock, 4), partial(Clock, 7)]
        super().__init__(SyncVectorEnv(makers, autoreset_mode=AutoresetMode.SAME_STEP))
        self.change = change

    def step(self, actions):
        *result, infos = self.env.step(actions)
        return *result, self.change(infos.get("final_obs", [None, None]))


@pytest.mark.parametrize(
    "change",
    [
        lambda finals: {"final_obs": np.array([each or 0 for each in finals])},
        lambda finals: [None if each is None else {"final_obs": each} for each in finals],
    ],
)
def test_final_observations_are_found_in_an_array_or_a_list(change):
    envs = ShortestPathCost(Reported(change), Spy(), lam=1)
    wander(envs, 14)
    assert {tuple(each) for each in envs.rnet.episodes} == {tuple(range(5)), tuple(range(8))}


@pytest.mark.parametrize(
    ("infos", "cause"), [({}, "final_obs"), ({"final_obs": np.zeros(1)}, "1 entries for 2")]
)
def test_a_final_observation_that_cannot_be_found_is_refused(infos, cause):
    with pytest.raises(ValueError, match=f"at step 4: .*{cause}"):
        wander(ShortestPathCost(Reported(lambda _: infos)), 4)


def test_float_pictures_under_a_uint8_space_are_refused():
    space = gym.spaces.Box(0, 255, (4, 4, 3), np.uint8)
    env = gym.wrappers.TransformObservation(Clock(), lambda _: np.full(space.shape, 0.5), space)
    with pytest.raises(ValueError, match="float64 values that uint8 cannot hold"):
        ShortestPathCost(env).reset()


@pytest.mark.parametrize(("said", "charged"), [(0, True), (1, False)])
def test_the_automatic_weight_fades_with_wins_and_not_with_rewards(said, charged):
    class Told(Clock):
        def step(self, action):
            time, _, _, ended, _ = super().step(action)
            return time, float(time == 1), False, ended, {"success": said}

    envs = SyncVectorEnv([partial(Told, 6)] * 100, autoreset_mode=AutoresetMode.SAME_STEP)
    assert (wander(ShortestPathCost(envs, Spy()), 12)[-1][1] < 0).all() == charged


def test_an_rnet_of_format_1_gives_its_answers(root):
    """It read float pictures as vectors. Never regenerate the sample."""
    space = gym.spaces.Box(0, 1, (4, 4))
    rnet = OnlineRNet.load(root / "tests/data/rnet-format-1.pt")
    rnet.attach(space)
    first, second = (ObservationLayout(space).pack(np.full((4, 4), value)) for value in (0.2, 0.9))
    assert rnet(first, second).item() == pytest.approx(0.367498, abs=1e-5)
