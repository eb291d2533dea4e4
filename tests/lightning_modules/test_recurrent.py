"""The recurrent policy, on a task that cannot be won without a memory."""

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium import spaces

from wayfox.conf import ConfigError, load_config
from wayfox.experiments import load_policy, train
from wayfox.networks import ActorCritic, Encoder
from wayfox.networks.observations import as_tensors
from wayfox.networks.rl.sampler import Sampler
from wayfox.rollouts.collecting import Collector


class Cue(gym.Env):
    """Shows 0 or 1, and then only the time. The third action wins if it names what was shown."""

    observation_space, action_space = spaces.Discrete(5), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.time = int(self.np_random.integers(2)), 0
        return self.cue, {}

    def step(self, action):
        self.time += 1
        ended = self.time == 3
        return 1 + self.time, float(ended and action == self.cue), ended, False, {}


gym.register("tests/Cue-v0", Cue)
KEYS = [
    "experiment=ppo",
    "env.id=tests/Cue-v0",
    "env.render=false",
    "ppo.envs=16",
    "ppo.rollout=8",
    "ppo.epochs=2",
    "ppo.minibatches=2",
    "ppo.hidden=16",
    "optimizer.lr=0.01",
    "trainer.max_steps=25",
    "data.val_levels=1",
    "data.test_levels=100",
    "trainer.accelerator=cpu",
    "ppo.recurrent=true",
]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(load_config([*KEYS, f"out={tmp_path_factory.mktemp('cue')}"]))


def test_it_learns_what_needs_a_memory(run):
    assert run.results["test"]["success"] >= 0.95  # Without one, a half is the most.


def test_the_loaded_policy_carries_its_state_until_a_reset(run):
    policy = load_policy(run.folder)
    for cue in (0, 1, 1, 0):
        policy.reset()
        assert [policy(seen) for seen in (cue, 2, 3)][-1] == cue


def test_the_export_carries_the_state(run, tmp_path):
    load_policy(run.folder).export(tmp_path / "policy.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    state, noise = np.zeros((3, 16), np.float32), np.zeros((3, 2), np.float32)
    for seen in ([1, 0, 1], [2] * 3, [3] * 3):
        inputs = {"observation0": np.array(seen), "noise": noise, "state": state}
        action, state = session.run(["action", "next_state"], inputs)
    assert action.tolist() == [1, 0, 1]


def test_the_export_draws_as_the_policy_does(tmp_path):
    seen = spaces.Dict(a=spaces.Box(0, 255, (6, 6, 3), np.uint8), b=spaces.Box(-9, 9, (2,)), seed=0)
    model = ActorCritic(Encoder(seen, 8, [[4, 3, 3]]), seen, spaces.Box(10, 12, (2,)))
    model.actor[-1].weight.data *= 100
    agent, shown = Sampler(model, np.random.default_rng(0)), [seen.sample() for _ in range(5)]
    agent.export(tmp_path / "policy.onnx")
    inputs = {f"observation{i}": np.stack([each[n] for each in shown]) for i, n in enumerate("ab")}
    inputs["noise"] = np.random.default_rng(0).standard_normal((5, 2), np.float32)
    (found,) = onnxruntime.InferenceSession(tmp_path / "policy.onnx").run(None, inputs)
    np.testing.assert_allclose(found, agent.step(shown, [None] * 5)[0], atol=1e-4)


@torch.no_grad()
def test_the_state_ends_with_an_episode_and_training_sees_the_states_that_acting_had():
    space = Cue.observation_space
    model = ActorCritic(Encoder(space), space, Cue.action_space, 4, recurrent=True)
    collector = Collector(model, Cue, 2, np.random.default_rng(0))
    collector.collect(1)
    steps, _, hidden = collector.collect(7)
    assert hidden.any(1).tolist() == np.repeat([1, 1, 0, 1, 1, 0, 1], 2).tolist()
    features = model.encoder(as_tensors(steps.before.ravel(), "cpu"))
    replayed = model.recall(features, hidden[:2], torch.tensor(steps.ended.ravel()))
    torch.testing.assert_close(replayed, model.recall(features, hidden))


def test_each_minibatch_needs_an_environment(tmp_path):
    with pytest.raises(ConfigError, match=r"ppo\.envs to be at least"):
        train(load_config([*KEYS, "ppo.envs=1", f"out={tmp_path}"]))
