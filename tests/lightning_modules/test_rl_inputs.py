"""PPO and SPRL under a user's own Trainer: units, types, infos, outcomes and bad settings."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from pytorch_lightning import Trainer

from tests.agents import QUIET
from wayfox.lightning_modules import PpoModule, PpoSettings, ScaleFree, Shaping, SprlModule
from wayfox.networks import ActorCritic, Encoder
from wayfox.reachability import OnlineRNet, StreamingCost
from wayfox.rollouts import EnvMaker
from wayfox.rollouts.collecting import Collector
from wayfox.rollouts.making import WinsOn

SMALL = PpoSettings(envs=4, rollout=16, epochs=2, minibatches=2)

pytestmark = pytest.mark.filterwarnings("ignore:.*(many workers|LeafSpec|val_dataloader)")


class Script(gym.Env):
    """Pays `rewards` in turn and then terminates. `seen` and `info` are functions of the step."""

    observation_space, action_space = spaces.MultiDiscrete([5, 5]), spaces.Discrete(2)

    def __init__(self, rewards=(0, 0, 1), seen=lambda t: [t, 0], info=lambda t: {}):
        self.rewards, self.seen, self.info = rewards, seen, info

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return self.seen(0), self.info(0)

    def step(self, action):
        self.time += 1
        ended = self.time == len(self.rewards)
        return self.seen(self.time), self.rewards[self.time - 1], ended, False, self.info(self.time)


class Aim(gym.Env):
    """Shows a bright or a dark picture, and pays for an action at that end of its range."""

    def __init__(self, pixels=(0, 255, np.uint8), actions=(-1, 1), prize=1.0):
        self.observation_space = spaces.Box(*pixels[:2], (6, 6, 3), pixels[2])
        self.action_space, self.prize = spaces.Box(*actions, (1,)), prize

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bright, self.time = bool(self.np_random.integers(2)), 0
        return self.picture(), {}

    def step(self, action):
        assert action in self.action_space
        low, high = self.action_space.low, self.action_space.high
        won, self.time = (
            abs((action - low) / (high - low) - self.bright).item() < 0.1,
            self.time + 1,
        )
        return self.picture(), self.prize * won, won, self.time == 12, {}

    def picture(self):
        return self.observation_space.high if self.bright else self.observation_space.low


gym.register("tests/Script-v0", Script)


def model_for(make_env, **arguments):
    env, _ = make_env(), torch.manual_seed(0)
    seen = env.observation_space
    return ActorCritic(Encoder(seen, 16, [[4, 3, 3]], **arguments), seen, env.action_space)


def fit(make_env, kind=PpoModule, steps=3, **arguments):
    module = kind(model_for(make_env), make_env, SMALL, **arguments)
    Trainer(max_steps=steps, **QUIET).fit(module)
    return module


def collect(make_env, steps, count=1, no_reward=0.0):
    collector = Collector(model_for(make_env), make_env, count, np.random.default_rng(0), no_reward)
    return collector.collect(steps)[0]


@pytest.mark.parametrize(
    "units",
    [
        {"actions": (-2048, 2048)},
        {"actions": (10, 10.5)},
        {"pixels": (0, 1, np.float32)},
        {"pixels": (-1, 1, np.float64)},
        {"pixels": (0, 1, np.uint8)},
        {"pixels": (0, 1, bool)},
    ],
)
def test_the_units_of_actions_and_pixels_change_nothing(units):
    plain, other = fit(Aim), fit(partial(Aim, **units))
    assert plain.tally.recent_success > 0.1
    torch.testing.assert_close(dict(other.named_parameters()), dict(plain.named_parameters()))


@pytest.mark.parametrize("kind", [PpoModule, SprlModule])
@pytest.mark.parametrize("prize", [1e-3, 1e3])
def test_the_units_of_rewards_change_nothing(kind, prize):
    plain, other = (fit(partial(Aim, prize=each), kind).state_dict() for each in (1.0, prize))
    torch.testing.assert_close(other, plain)


@pytest.mark.parametrize(
    ("rewards", "largest"), [((-10, -1000), 1000), ((-0.01, -0.01), 0), ((-0.5, 0.01), 0.5)]
)
def test_small_losses_alone_say_nothing_of_the_rewards_size(rewards, largest):
    assert fit(partial(Script, rewards), steps=1).shaping.largest_reward == largest


def test_a_critic_that_learned_from_unscaled_rewards_is_rescaled_on_resume(tmp_path):
    make_env, path, values = partial(Script, (-100, -50, -100)), tmp_path / "saved.ckpt", []
    fit(make_env, steps=10).trainer.save_checkpoint(path)
    saved = torch.load(path)
    for _ in ("as it is", "as release 0.1.0 would have left it"):
        module = PpoModule(model_for(make_env), make_env, SMALL)
        Trainer(max_steps=11, **QUIET).fit(module, ckpt_path=path)
        values.append(module.model.critic[-1].weight)
        saved["rl"].pop("largest_reward", None)
        for name in ("weight", "bias"):
            saved["state_dict"][f"model.critic.4.{name}"] *= 100
        torch.save(saved, path)
    torch.testing.assert_close(*values, atol=1e-4, rtol=0)


def test_weights_keep_the_units_that_they_were_trained_in():
    wide, picture = partial(Aim, (0, 1, np.uint8), (-2000, 2000)), torch.ones(1, 6, 6, 3).byte()
    new, older, plain = model_for(wide), model_for(wide), model_for(Aim)
    assert new.for_environment(torch.tensor([[0.5]])) == 1000
    older.load_state_dict({n: w for n, w in plain.state_dict().items() if "units" not in n})
    again = model_for(wide)
    again.load_state_dict(older.state_dict())
    for model in (older, again):
        assert model.for_environment(torch.tensor([[0.5]])) == 0.5
        assert model.encoder([picture]).equal(plain.encoder([picture]))
    again.load_state_dict(new.state_dict())
    assert again.for_environment(torch.tensor([[0.5]])) == 1000


@pytest.mark.parametrize("shape", [(3,), (40, 40, 3)])
def test_inputs_are_standardised_unless_the_weights_were_trained_without_that(shape):
    space, values = gym.spaces.Box(0, 255, shape, np.uint8), torch.randint(256, (64, *shape)).byte()
    new, plain = Encoder(space), Encoder(space, standardise=False)
    for half in values.chunk(2):
        new.observe([half], lambda mine: mine)
    read = new.parts[0].read(values)
    wanted = (read - read.mean(0)) / (read.std(0, correction=0) + 0.1)
    torch.testing.assert_close(new([values]), new.parts[0](wanted), atol=1e-4, rtol=0)

    (taking := Encoder(space, standardise=False)).load_state_dict(new.state_dict())
    assert taking([values]).equal(new([values]))
    new.load_state_dict(plain.state_dict())
    (again := Encoder(space)).load_state_dict(new.state_dict())
    again.observe([values], lambda mine: mine)
    assert again([values]).equal(plain([values]))


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [([5, 0], "outside its categories"), ([0, -1], "outside"), ([1, 1, 1], r"the shape \(3,\)")],
)
def test_an_observation_outside_its_space_is_named(wrong, cause):
    make_env = EnvMaker("tests/Script-v0", seen=lambda t: wrong if t == 2 else [t, 0])
    with pytest.raises(ValueError, match=f"tests/Script-v0, at step 2 of an episode: .*{cause}"):
        collect(make_env, 3)


@pytest.mark.parametrize(
    "info", [lambda t: None, lambda t: {"path": np.zeros(np.random.default_rng().integers(9))}]
)
def test_any_info_trains(info):
    assert fit(EnvMaker("tests/Script-v0", info=info), steps=1).tally.recent_success == 0.2


@pytest.mark.parametrize(
    ("rewards", "said", "outcome", "escapes"),
    [
        ((0, 0, 1), None, "success", False),
        ((1, 1, 1), 0, "crash", True),
        ((-1, -1, -1), 1, "success", False),
        ((0, 0, -1), None, "crash", True),
        ((1, 0, 0), None, "ended", True),
        ((1, 1, 1), None, "ended", False),
        ((-1, -1, -1), None, "ended", False),
    ],
)
def test_an_unknown_outcome_is_neither_won_nor_charged_as_lost(rewards, said, outcome, escapes):
    (episode,) = collect(partial(Script, rewards, info=lambda t: {"success": said}), 3).episodes
    assert (episode.outcome, episode.escapes) == (outcome, escapes)


@pytest.mark.parametrize(
    ("rewards", "info", "outcome"),
    [((1, 0), {}, "success"), ((0, 0), {}, "ended"), ((1, 0), {"success": 0}, "crash")],
)
def test_any_reward_can_be_made_a_win(rewards, info, outcome):
    make_env = WinsOn(partial(Script, rewards, info=lambda t: info), "reward")
    assert [each.outcome for each in collect(make_env, 4).episodes] == [outcome] * 2


def test_a_registered_vector_form_is_used_and_adds_no_false_transition():
    rollout = collect(WinsOn(EnvMaker("CartPole-v1"), "terminated"), 60, count=4)
    assert rollout.idle.any()
    assert (rollout.idle[1:] == (rollout.ended & ~rollout.idle)[:-1]).all()
    assert not rollout.rewards[rollout.idle].any()
    assert {(each.reward - each.length, each.outcome) for each in rollout.episodes} == {
        (0, "success")
    }
    moved = np.abs(rollout.after["part0"] - rollout.before["part0"])[..., 2]
    assert moved[~rollout.idle].max() < 0.1 < moved[rollout.idle].min()


def test_a_vector_form_of_another_task_is_not_used():
    other = "gymnasium.envs.classic_control.cartpole:CartPoleVectorEnv"
    gym.register("tests/Unlike-v0", Script, vector_entry_point=other)
    assert collect(EnvMaker("tests/Unlike-v0"), 3).rewards.ravel().tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (partial(PpoSettings, envs=1, rollout=5), "minibatches"),
        (partial(PpoSettings, epochs=0), "epochs"),
        (partial(PpoSettings, gamma=1.5), "gamma"),
        (partial(PpoSettings, entropy=float("nan")), "entropy"),
        (partial(Shaping, lam=-1), "lam"),
        (partial(Shaping, lam=None), "lam"),
        (partial(ScaleFree, reward_clip=-1), "reward_clip"),
        (partial(StreamingCost, OnlineRNet(), tolerance=-1), "tolerance"),
    ],
)
def test_what_the_config_refuses_the_classes_refuse(make, name):
    with pytest.raises(ValueError, match=f"^{name} must"):
        make()


def test_epochs_and_a_model_for_another_environment_are_refused():
    with pytest.raises(ValueError, match="give the Trainer max_steps"):
        Trainer(max_epochs=3, **QUIET).fit(PpoModule(model_for(Aim), Aim))
    with pytest.raises(ValueError, match="the model was built for"):
        Trainer(max_steps=1, **QUIET).fit(PpoModule(model_for(Aim), Script, SMALL))
