"""A PPO run of release 0.1.0 still reads its pictures, acts and counts its wins as it did."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from wayfox.conf import load_config
from wayfox.experiments import load_policy, train
from wayfox.lightning_modules import SprlModule

DATA = Path(__file__).parents[1] / "data/release-0.1.0/other-units"


class OtherUnits(gym.Env):
    """Float pictures, wide actions, large rewards, and an end that is no win."""

    observation_space = gym.spaces.Box(0, 1, (4, 4))
    action_space = gym.spaces.Box(-2000, 2000, (1,))

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return np.zeros((4, 4), np.float32), {}

    def step(self, action):
        self.time += 1
        reward = 50.0 * (self.time == 1 and action[0] > 0)
        return np.full((4, 4), self.time / 12, np.float32), reward, self.time == 12, False, {}


gym.register("OtherUnits-v0", OtherUnits)


def test_it_acts_as_it_did_there_and_resumes():
    """Never regenerate the sample. `then.json` has that release's answers."""
    then, seen = json.loads((DATA / "then.json").read_text()), np.zeros((4, 4), np.float32)
    assert load_policy(DATA / "run", checkpoint="last")(seen) == pytest.approx(then["action"])
    module = SprlModule.load_from_checkpoint(DATA / "run/checkpoints/last.ckpt")
    assert module(seen[None]).item() == pytest.approx(then["most_likely"], abs=1e-5)
    assert (module.shaping.reward_clip, module.shaping.step_penalty) == (20, 0.04)

    shutil.copytree(DATA / "run", "run")
    resumed = train(load_config(["resume=run", "trainer.max_steps=4"]))
    assert resumed.results["test"]["success"] > 0  # Today, its ending alone would be no win.
    again = SprlModule.load_from_checkpoint("run/checkpoints/last.ckpt")
    assert again.rnet.rounds > module.rnet.rounds > 0
    assert again.shaping.largest_reward == 20


def test_a_stored_step_penalty_of_null_becomes_the_default():
    stored = shutil.copytree(DATA / "run", Path("run")) / "config.yaml"
    stored.write_text(stored.read_text().replace("step_penalty: 0.04", "step_penalty: null"))
    assert load_config([f"config={stored}"]).sprl.step_penalty == 0.01
