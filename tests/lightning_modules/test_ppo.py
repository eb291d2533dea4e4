import copy
import csv
from dataclasses import astuple
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces

from tests.agents import trained
from wayfox.conf import ConfigError, load_config
from wayfox.experiments import load_policy, train
from wayfox.lightning_modules import PpoModule, Shaping, SprlModule
from wayfox.lightning_modules.rl.policy_gradient import advantages, clipped_loss
from wayfox.networks.observations import ObservationLayout, as_tensors
from wayfox.networks.rl.actor_critic import ActorCritic
from wayfox.networks.rl.encoder import Encoder
from wayfox.reachability.streaming import ExactReachability, StreamingCost
from wayfox.reachability.transitions import Ended
from wayfox.rollouts.collecting import Collector
from wayfox.rollouts.tally import Tally


class Scripted(gym.Env):
    """Observes its step count. Every third step ends with the given flags and reward."""

    observation_space, action_space = spaces.Discrete(4), spaces.Discrete(2)

    def __init__(self, terminated=False, truncated=True, reward=0.0, always=0.0):
        self.ending, self.always = (reward + always, terminated, truncated), always

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return 0, {}

    def step(self, action):
        self.time += 1
        return self.time, *(self.ending if self.time == 3 else (self.always, False, False)), {}


class Endless(Scripted):
    """Pays 1 at every step, and shows no sign of its end."""

    def step(self, action):
        return 0, *super().step(action)[1:]


class Aim(gym.Env):
    """One step, which succeeds if the action has the sign that a dict observation shows."""

    observation_space = spaces.Dict(sign=spaces.Box(-1, 1, (1,)), note=spaces.Text(5))
    action_space = spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = {"sign": self.np_random.choice(np.float32([-1, 1]), 1), "note": "hello"}
        return dict(self.seen), {}

    def step(self, action):
        assert action in self.action_space
        return (
            copy.deepcopy(self.seen),
            float(action[0] * self.seen["sign"][0] > 0),
            True,
            False,
            {},
        )


class Room(Scripted):
    """Action 0 stays, and action 1 ends the episode with `reward`. The limit is 8 steps."""

    def step(self, action):
        self.time += 1
        return 0, self.ending[0] * action, bool(action), self.time == 8 and not action, {}

    def distance(self, first, second, limit):
        return 0


for task in (Scripted, Endless, Aim, Room):
    gym.register(f"tests/{task.__name__}-v0", task)


SMALL = (
    "experiment=ppo trainer.accelerator=cpu ppo.envs=8 ppo.rollout=16 ppo.epochs=2 env.render=false"
    " ppo.minibatches=2 optimizer.lr=0.01 data.test_levels=50 data.val_levels=1 trainer.max_steps="
)


@pytest.fixture
def fit(tmp_path):
    return lambda keys, steps=25: train(
        load_config(f"{SMALL}{steps} {keys} out={tmp_path}/run".split())
    )


def policy_for(env):
    return ActorCritic(Encoder(env.observation_space), env.observation_space, env.action_space)


def collect(maker, steps):
    return Collector(policy_for(maker()), maker, 1, np.random.default_rng(0)).collect(steps)[0]


def test_advantages_worked_by_hand():
    rewards, values, next_values = np.array([[1.0, 0, 2, 0], [0.5, 1, 1, 3], [1, 4, 9, 2]])[
        ..., None
    ]
    ended, terminal = np.array([[0, 1, 1, 0], [0, 0, 1, 0]], bool)[..., None]
    found = advantages(rewards, values, next_values, ended, terminal, gamma=0.5, gae_lambda=0.8)
    truncated = 0 + 0.5 * 4 - 1
    assert found.ravel() == pytest.approx(
        [1 + 0.5 - 0.5 + 0.4 * truncated, truncated, 2 - 1, 1 - 3]
    )


def test_the_clipped_loss_stops_gaining_past_the_clip():
    log_ratio = torch.tensor([1.5, 1.1, 0.5, 1.5]).log().requires_grad_()
    clipped_loss(log_ratio, torch.tensor([1.0, 1, -1, -1]), clip=0.2).backward()
    assert log_ratio.grad.sign().tolist() == [0, -1, 0, 1]


@pytest.mark.parametrize(
    ("ending", "terminal"),
    [
        ((False, True, 0), False),
        ((True, False, 0), True),
        ((True, True, 0), False),
        ((True, True, 1), True),
    ],
)
def test_a_rollout_keeps_final_states_and_has_no_false_transition(ending, terminal):
    rollout = collect(partial(Scripted, *ending), 7)
    assert rollout.before["part0"].ravel().tolist() == [0, 1, 2, 0, 1, 2, 0]
    assert rollout.after["part0"].ravel().tolist() == [1, 2, 3, 1, 2, 3, 1]
    assert rollout.terminal.ravel().tolist() == [False, False, terminal] * 2 + [False]
    assert [astuple(each)[:4] for each in rollout.episodes] == [
        (t, 0, ending[2], 3) for t in (2, 5)
    ]


@pytest.mark.parametrize(("terminated", "value"), [("false", 2), ("true", 1.42)])
def test_truncation_bootstraps_and_termination_does_not(terminated, value):
    flags = f"env.kwargs.terminated={terminated} env.kwargs.truncated={terminated == 'false'}"
    keys = "env.kwargs.always=1.0 ppo.gamma=0.5 ppo.gae_lambda=1 ppo.standardise=false"
    model = trained(f"{SMALL}25 env.id=tests/Endless-v0 {flags} {keys}").model
    features = model.encoder([torch.tensor([0])])
    assert model.critic(features).item() == pytest.approx(value, abs=0.12)


def test_it_learns_continuous_actions_from_a_dict_observation(fit):
    run = fit("env.id=tests/Aim-v0")
    assert run.results["test"]["success"] >= 0.95
    assert 100 <= run.results["steps_to_90"] < run.results["env_steps"] == 25 * 128
    assert load_policy(run.folder)({"sign": [-1.0]})[0] < 0


def test_a_pure_cost_pays_the_agent_to_die_and_a_bonus_to_linger():
    room = "env.id=tests/Room-v0 method=sprl sprl.exact=true rnet.k=1 sprl.lam=1 sprl.tolerance=0"
    assert trained(f"{SMALL}10 {room}").results["test"]["ended"] == 1
    lingering = trained(f"{SMALL}30 {room} sprl.tolerance=9 sprl.bonus=0.5 env.kwargs.reward=1.0")
    assert lingering.results["test"]["success"] < 0.5


def test_the_default_sprl_learns_four_rooms(tmp_path):
    keys = "experiment=sprl env.id=wayfox/FourRooms-7x7-v0 trainer.max_steps=18 env.render=false"
    keys += f" data.val_levels=1 data.test_levels=64 trainer.accelerator=cpu out={tmp_path}/run"
    run = train(load_config(keys.split()))
    assert run.results["test"]["success"] >= 0.85  # A random policy wins under 0.4.
    assert run.results["rnet"]["auroc"] > 0.85


def test_the_published_form_learns_four_rooms_and_logs_what_it_has(fit):
    task = "method=sprl env.id=wayfox/FourRooms-7x7-v0 ppo.envs=32 ppo.rollout=32 ppo.minibatches=4"
    run = fit(f"{task} sprl.lam=0.04 sprl.budget=1 sprl.dual_lr=0.0001", steps=40)
    rows = list(csv.DictReader((run.folder / "metrics.csv").read_text().splitlines()))
    assert run.results["test"]["success"] >= 0.8
    assert run.results["rnet"]["auroc"] > 0.7
    assert 0.2 < float(rows[20]["train/cost"]) < 0.9
    assert float(rows[30]["train/lam"]) < float(rows[0]["train/lam"])


def test_nothing_is_logged_for_a_rollout_in_which_no_episode_ends(fit):
    run = fit("env.id=tests/Scripted-v0 ppo.rollout=1", steps=6)
    rows = list(csv.DictReader((run.folder / "metrics.csv").read_text().splitlines()))
    assert [row["train/episode_length"] for row in rows if row["env_steps"]] == ["", "", "3.0"] * 2


def test_the_controls_and_dual_ascent():
    rollout = collect(partial(Scripted, reward=5.0), 6)
    controls = Shaping(step_penalty=0.25, count_bonus=2, reward_clip=2)
    controls.attach(spaces.Discrete(4))
    rewards, _, figures = controls(rollout)
    assert rewards.ravel() == pytest.approx(
        np.add([-0.5, -0.5, 1.5] * 2, np.repeat([2, 2**0.5], 3))
    )
    assert (controls.largest_reward, figures) == (2, {})
    cost = StreamingCost(ExactReachability(lambda *_: 0, k=1))
    for budget, lam in ((1 / 6, 0.6), (1, 0)):
        (shaping := Shaping(cost, lam=0.1, budget=budget, dual_lr=1.0)).attach(spaces.Discrete(4))
        assert shaping(rollout)[0].ravel() == pytest.approx([-0.1, -0.1, 5] * 2)
        assert shaping.lam == pytest.approx(lam)


def test_steps_to_90_needs_90_of_the_last_100():
    tally = Tally()
    tally.add(
        [Ended(i, 0, 0, 1, "success" if i >= 20 else "ended") for i in range(120)],
        steps=120,
        envs=2,
    )
    assert (tally.steps_to_90, tally.env_steps, tally.mean_success) == (2 * 110, 240, 1)


@pytest.mark.parametrize(
    ("space", "features"),
    [
        (spaces.Box(0, 255, (40, 50, 3), np.uint8), 256),
        (spaces.Box(0, 255, (4, 36, 36), np.uint8), 256),
        (spaces.Box(0, 255, (2, 36, 40, 3), np.uint8), 256),
        (spaces.Box(0, 255, (7, 7, 3), np.uint8), 147),
        (spaces.Box(-1, 1, (), np.float64), 1),
        (spaces.Tuple([spaces.Discrete(3, start=-1), spaces.MultiBinary(2)]), 5),
        (spaces.Dict(a=spaces.Dict(b=spaces.MultiDiscrete([2, 5], start=[1, 3]))), 7),
    ],
)
def test_any_observation_is_encoded(space, features):
    space.seed(0)
    states = ObservationLayout(space).pack_each([space.sample() for _ in range(20)])
    encoded = Encoder(space)(as_tensors(states, torch.device("cpu")))
    assert encoded.shape == (20, features)
    assert (encoded.std(dim=0) > 0).float().mean() > 0.3


def test_the_policy_and_rnet_learn_from_rendered_pictures(fit):
    run = fit("experiment=sprl_pixels data.test_levels=2 rnet.batches=1 env.render=true", steps=3)
    module = SprlModule.load_from_checkpoint(run.folder / "checkpoints/last.ckpt")
    assert module.model.observation_space.shape == (56, 56, 3)
    assert module.rnet.rounds > 0
    for network in (module.model, module.rnet.network):
        assert next(network.encoder.parameters()).shape == (8, 3, 8, 8)
    assert "rnet" not in run.results  # The exact distances are between symbolic states.
    assert "data:image/gif" in (run.folder / "report.html").read_text()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("env.id=tests/Scripted-v0 env.pixels=true", "render_mode"),
        ("experiment=sprl_pixels sprl.exact=true", "has a distance method"),
        ("experiment=sprl_pixels rnet.convolutions=[8,8,8]", r"rnet.convolutions must list"),
        ("network.kwargs.convolutions=[[8,0,1]]", r"\[channels, kernel, stride\]"),
    ],
)
def test_pictures_that_cannot_be_read_are_refused(fit, keys, message):
    with pytest.raises(ConfigError, match=message):
        fit(keys)


@pytest.mark.parametrize(("kind", "preset"), [(PpoModule, "ppo"), (SprlModule, "sprl")])
def test_a_modules_defaults_are_those_of_its_preset(kind, preset):
    env, config = gym.make(name := "CartPole-v1"), load_config([f"experiment={preset}"])
    model = ActorCritic(Encoder(env.observation_space), env.observation_space, env.action_space)
    module = kind(model, name)
    assert vars(module.settings).items() <= vars(config.ppo).items()
    assert module.optimization.lr == config.optimizer.lr
