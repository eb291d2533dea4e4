"""An episode depends on its seed alone, and only a loop that cannot be left is cut short."""

import random
from collections import Counter
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.envs.registration import EnvSpec
from pytorch_lightning import Trainer
from tqdm import tqdm

from wayfox.conf import load_config
from wayfox.datamodules import RolloutData
from wayfox.envs.episode import Start
from wayfox.experiments import train
from wayfox.experiments.fitting import callbacks
from wayfox.lightning_modules.method import Method
from wayfox.rollouts import EnvMaker, Player, episodes
from wayfox.rollouts.agents import remembering
from wayfox.rollouts.making import Rendered

LIMIT, UP, RIGHT, DOWN = 1001, 0, 1, 2


@pytest.fixture(autouse=True)
def a_short_limit(monkeypatch):
    monkeypatch.setattr(episodes, "MAX_STEPS", LIMIT)


class Ring(gym.Env):
    """Three cells, each of which pays its number. It ends when `ends(self)` says so."""

    observation_space, action_space = gym.spaces.Discrete(3), gym.spaces.Discrete(3)

    def __init__(self, ends=None, engine=None):
        self.ends, self.engine, self.time = ends, engine and engine(), 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 0
        return self.cell, {}

    def step(self, action):
        self.cell = (self.cell + 1) % 3
        return self.cell, self.cell, bool(self.ends and self.ends(self)), False, {}


class Engine(gym.utils.EzPickle):
    """Its pickle holds only its arguments, as those of Atari's and MuJoCo's games do."""

    time = 0


def timer(env):
    (clock := env.engine or env).time += 1
    return clock.time >= 700


def own_dice(env):
    return env.np_random.random() < 1e-9


def numpys_dice(_):
    return np.random.rand() < 1e-9  # noqa: NPY002


def pythons_dice(_):
    return random.random() < 1e-9


def going_up(seen):
    return [UP] * len(seen)


def played(make_env, act=None):
    return Player(make_env).play(act or remembering(going_up), [Start(0)])[0]


@pytest.mark.parametrize(
    ("make_env", "reward"),
    [
        (Ring, sum(step % 3 for step in range(1, LIMIT + 1))),
        ("CliffWalking-v1", -LIMIT),
        (Rendered(EnvMaker("CliffWalking-v1")), -LIMIT),
    ],
)
def test_a_certain_loop_is_cut_short_and_scores_as_if_it_were_played(make_env, reward):
    episode = played(make_env)
    assert (episode.outcome, episode.rewards.sum()) == ("timeout", reward)
    assert episode.steps < 150


@pytest.mark.parametrize(
    ("make_env", "steps"),
    [
        (partial(Ring, timer), 700),
        (partial(Ring, timer, Engine), 700),
        (lambda: gym.wrappers.TimeLimit(Ring(), 700), 700),
        (partial(Ring, own_dice), LIMIT),
        (partial(Ring, numpys_dice), LIMIT),
        (partial(Ring, pythons_dice), LIMIT),
        ("CliffWalkingSlippery-v1", LIMIT),
    ],
)
def test_a_game_that_counts_or_draws_is_played_on(make_env, steps):
    assert played(make_env).steps == steps


@pytest.mark.parametrize("tells", [True, False])
def test_a_policy_with_a_memory_gets_out(tells):
    calls, route = Counter(), [UP] * 600 + [RIGHT] * 11 + [DOWN] * 3

    def act(seen):
        calls.update(seen.keys())
        return [route[calls[number] - 1] for number in seen]

    if tells:
        act.memory = calls.get
    episode = played("CliffWalking-v1", act)
    assert (episode.steps, episode.outcome) == (len(route), "ended")


def test_what_a_reset_leaves_behind_does_not_reach_the_next_episode():
    player = Player(partial(Ring, timer))
    assert [player.play(going_up, [Start(0)])[0].steps for _ in range(2)] == [700, 700]


def test_a_run_repeats_though_its_environment_draws_from_the_global_generators(
    tiny, monkeypatch, tmp_path
):
    class Careless(Ring):
        def reset(self, *, seed=None, options=None):
            self.pay = random.random() + np.random.rand() + torch.rand(()).item()  # noqa: NPY002
            return super().reset(seed=seed)

        def step(self, action):
            return super().step(action)[0], self.pay * (action + 1), True, False, {}

    monkeypatch.setitem(gym.registry, "Careless-v0", EnvSpec("Careless-v0", Careless))
    keys = [
        "experiment=ppo",
        *tiny,
        "env.id=Careless-v0",
        "trainer.max_steps=1",
        "env.render=false",
    ]
    first, second = (train(load_config([*keys, f"out={tmp_path / n}"])).folder for n in "ab")
    weights = [torch.load(each / "checkpoints/last.ckpt")["state_dict"] for each in (first, second)]
    torch.testing.assert_close(*weights, atol=0, rtol=0)

    player, before = Player(Careless), random.getstate()
    pays = [player.play(going_up, [Start(seed)])[0].rewards[0] for seed in (0, 1, 0)]
    assert pays[0] == pays[2] != pays[1]
    assert random.getstate() == before


def test_the_bar_counts_the_steps_of_an_evaluation(capsys, monkeypatch):
    class Stuck(Method):
        def play(self, starts):
            return self.player.play(going_up, starts)

    monkeypatch.setattr(callbacks, "tqdm", lambda **keys: tqdm(**keys | {"mininterval": 0}))
    trainer = Trainer(accelerator="cpu", logger=False, callbacks=[callbacks.StepProgress()])
    trainer.test(Stuck(Player(Ring)), RolloutData(0, 2), verbose=False)
    assert "1,000 steps played" in capsys.readouterr().err
