"""Environments as people write them, within Gymnasium's contract and outside it."""

import json
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.plugins import MixedPrecision

from tests.agents import trained
from wayfox.conf import load_config
from wayfox.envs import generate_splits
from wayfox.experiments import load_policy, train
from wayfox.experiments.cli import train_command
from wayfox.experiments.recipes import recipe_of
from wayfox.experiments.runs.results import write_results
from wayfox.experiments.tasks import task_of
from wayfox.lightning_modules import PpoModule, PpoSettings
from wayfox.lightning_modules.rl.policy_gradient import diagnostics
from wayfox.networks import ActorCritic, Encoder

LARGEST = np.finfo(np.float64).max
ACTIONS = {
    "discrete": (spaces.Discrete(2), 1),
    "multi": (spaces.MultiDiscrete([[3, 2]], start=[[1, -1]]), [[3, -1]]),
    "binary": (spaces.MultiBinary(3), [1, 0, 1]),
    "integers": (spaces.Box(0, 2, (1,), np.int64), [2]),
    "huge": (spaces.Box(-LARGEST, LARGEST, (1,), np.float64), [0]),
}


class Guess(gym.Env):
    """Four steps, each paid if its action is the right one. `fault` begins at the third."""

    def __init__(self, actions="discrete", fault=None, loud: bool = False):
        self.observation_space = spaces.Box(-LARGEST, LARGEST, (1,), np.float64)
        (self.action_space, self.right), self.fault, self.loud = ACTIONS[actions], fault, loud
        self.seen = np.zeros(1)

    def reset(self, *, seed=None, options=None):
        self.seen[0] = 0
        return self.seen if self.fault == "old reset" else (self.observe(), {})

    def step(self, action):
        assert self.action_space.contains(action)
        self.seen += 1
        seen, reward, ended = (
            self.observe(),
            float(np.array_equal(action, self.right)),
            self.seen[0] == 4,
        )
        if self.fault == "old step":
            return seen, reward, ended, {}
        if self.seen[0] == 3:
            reward = np.nan if self.fault == "reward" else reward
            seen = seen * np.nan if self.fault == "observation" else seen
        return seen, np.array([reward]) if self.fault == "array" else reward, False, ended, {}

    def observe(self):
        return self.seen if self.fault == "in_place" else self.seen.copy()


class Walk(Guess):
    """Each step costs 1, and the episode terminates at its goal."""

    def step(self, action):
        seen, _, _, ended, info = super().step(action)
        return seen, -1.0, bool(ended), False, info


class Told(gym.Wrapper):
    def __init__(self, **arguments):
        super().__init__(Guess(**arguments))


gym.register("Guess-v0", Guess, disable_env_checker=True)
gym.register("LimitedGuess-v0", Guess, max_episode_steps=9)
gym.register("Walk-v0", Walk, disable_env_checker=True)
gym.register("Told-v0", Told)
RL = [
    *("experiment=ppo", "env.id=Guess-v0", "ppo.envs=4", "ppo.rollout=32", "ppo.minibatches=2"),
    *("data.val_levels=2", "data.test_levels=20", "trainer.max_steps=2", "env.render=false"),
    "trainer.accelerator=cpu",
]


def weights(*keys):
    return trained(" ".join([*RL, *keys])).state_dict()


def test_arrays_changed_in_place_and_rewards_in_an_array_give_the_same_weights():
    plain = weights()
    for fault in ("in_place", "array"):
        torch.testing.assert_close(weights(f"env.kwargs.fault={fault}"), plain, atol=0, rtol=0)


@pytest.mark.parametrize("name", ["Guess-v0", "LimitedGuess-v0"])
@pytest.mark.parametrize("fault", ["old step", "old reset"])
@pytest.mark.filterwarnings("ignore")
def test_the_old_gym_interface_is_named(refusal, name, fault):
    message = refusal(train_command, *RL, f"env.id={name}", f"env.kwargs.fault={fault}")
    assert "old Gym interface" in message


@pytest.mark.parametrize("fault", ["reward", "observation"])
def test_nan_is_blamed_on_the_environment_and_its_step(capsys, fault):
    assert train_command([*RL, f"env.kwargs.fault={fault}", "out=run"]) == 1
    message = capsys.readouterr().err.splitlines()[-1]
    assert f"Guess-v0, at step 3 of an episode: the {fault}" in message
    assert "optimizer.lr" not in message


def test_results_are_always_valid_json():
    write_results(Path(), {"test": {"reward": float("nan")}}, 1)
    assert json.loads(Path("results.json").read_text(), parse_constant=pytest.fail)["test"] == {
        "reward": None
    }


@pytest.mark.parametrize("kind", ["multi", "binary", "integers"])
def test_each_kind_of_action_is_learned(kind):
    keys = [
        f"env.kwargs.actions={kind}",
        "trainer.max_steps=12",
        "optimizer.lr=0.02",
        "ppo.gamma=0",
    ]
    finished = train(load_config([*RL, *keys]))
    assert finished.results["test"]["reward"] > 3.2
    assert ACTIONS[kind][0].contains(load_policy(finished.folder)(np.zeros(1)))


def test_integer_actions_are_rounded_and_huge_bounds_count_as_none():
    seen, actions = Guess().observation_space, spaces.Box(-2, 2, (1,), np.int32)
    drawn = torch.tensor([[-1.6], [-0.6], [0.4], [0.6], [1.6], [9]]) / 2
    taken = ActorCritic(Encoder(seen), seen, actions).for_environment(drawn)
    assert taken[:, 0].tolist() == [-2, -1, 0, 1, 2, 2]
    assert all(each.isfinite().all() for each in weights("env.kwargs.actions=huge").values())


def test_an_ending_is_a_win_only_if_something_says_so():
    def test_figures(*keys):
        return trained(" ".join([*RL, "env.id=Walk-v0", "env.no_reward=-1", *keys])).results["test"]

    assert test_figures().items() >= {"ended": 1, "crash": 0, "success": 0}.items()
    assert test_figures("env.success=terminated")["success"] == 1

    env = task_of(load_config(["experiment=sprl", "env.id=MountainCar-v0"])).make_env()
    seen, ended = env.reset(seed=0)[0], False
    while not ended:
        seen, _, ended, _, info = env.step(2 if seen[1] >= 0 else 0)
    assert info["is_success"]


def test_yes_and_no_follow_the_constructors_types(refusal):
    stored = train(load_config([*RL, "env.kwargs.loud=no"])).folder / "config.yaml"
    assert "loud: false" in stored.read_text()
    assert "write true or false" in refusal(
        train_command, *RL, "env.id=Told-v0", "env.kwargs.loud=no"
    )


def test_ppo_never_trains_on_a_held_out_level():
    keys = ["env.id=wayfox/JewelHunt-v0", "env.height=2", "env.width=3", "data.test_levels=15"]
    config = load_config([*RL, *keys])
    env = recipe_of(config).module(task_of(config), trains=True).make_env()
    splits = generate_splits(2, 3, train=0, val=2, test=15, seed=0)
    held_out = [each.level.to_dict() for each in splits.val + splits.test]
    assert not any(env.reset(seed=seed)[1]["level"] in held_out for seed in range(200))
    plain = gym.make("wayfox/JewelHunt-v0", height=2, width=3)
    assert any(plain.reset(seed=seed)[1]["level"] in held_out for seed in range(200))


@pytest.mark.filterwarnings("ignore")
def test_ppo_clips_true_gradients_under_loss_scaling():
    class Norms(Callback):
        def on_before_optimizer_step(self, trainer, module, optimizer):
            found.append(
                torch.cat([each.grad.ravel() for each in module.parameters()]).norm().item()
            )

    found, env = [], Guess()
    for scale in (1.0, 256.0):
        torch.manual_seed(0)
        model = ActorCritic(Encoder(env.observation_space), env.observation_space, env.action_space)
        module = PpoModule(model, partial(Guess), PpoSettings(2, 16, epochs=1, minibatches=1))
        scaling = MixedPrecision("16-mixed", "cpu", torch.amp.GradScaler("cpu", init_scale=scale))
        quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
        Trainer(accelerator="cpu", max_steps=1, plugins=scaling, callbacks=Norms(), **quiet).fit(
            module
        )
    assert found[1] == pytest.approx(found[0], rel=0.01)


def test_ppos_diagnostics_worked_by_hand():
    ratios, returns = torch.tensor([1.0, 1.1, 0.5, 2.0]), torch.tensor([0.0, 2.0, 4.0])
    found = diagnostics(ratios.log(), 0.2, returns / 2, returns)
    assert found["approx_kl"] == pytest.approx((0.1 - np.log(1.1) + 0.5) / 4)
    assert (found["clip_fraction"], found["explained_variance"]) == (0.5, 0.75)
