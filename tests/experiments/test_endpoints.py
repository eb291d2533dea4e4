"""Learned endpoints and listed moves, from a run to an exported file."""

import io
import json
import signal
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium import spaces
from PIL import Image, ImageColor
from pytorch_lightning import Trainer
from torch.utils.data import DataLoader

from wayfox.conf import load_config
from wayfox.datamodules import DemonstrationData
from wayfox.envs import JewelHunt
from wayfox.envs.episode import Episode, Start
from wayfox.experiments import load_policy, train
from wayfox.experiments.cli import evaluate_command, train_command
from wayfox.experiments.fitting.saving import Saving
from wayfox.experiments.reports import animation, imitation
from wayfox.lightning_modules import BaselineModule, NapModule, Optimization
from wayfox.networks import ConvActions, ConvCosts, EndpointFinder, PlanningPolicy, ReactivePolicy

pytestmark = pytest.mark.filterwarnings("ignore:The forecast is no better")

MOVES = [[0, 2], [1, 0], [0, -2], [-1, 0]]
"""Four, so that mistaking them for the usual four would raise no error."""


class Dots(gym.Env):
    """A red dot jumps to a green one. With `tells`, the observation has a goal that is wrong."""

    grid_shape = (3, 5)

    def __init__(self, tells=False):
        self.action_space, self.tells = spaces.Discrete(5), tells
        told = {"goal": spaces.MultiDiscrete(self.grid_shape)} if tells else {}
        self.observation_space = spaces.Dict(
            frames=spaces.Box(0, 255, (6, 6, 10), np.uint8), **told
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at, self.goal = (
            np.array([n // 3, n % 3 * 2]) for n in self.np_random.permutation(9)[:2]
        )
        self.picture = self.draw()
        return self.observe(), {}

    def step(self, action):
        self.at = (self.at + [[0, 0], *MOVES][action]).clip(0, [2, 4])
        won = bool((self.at == self.goal).all())
        return self.observe(), float(won), won, False, {}

    def expert_path(self):
        path = [self.at]
        while (way := np.sign(self.goal - path[-1])).any():
            path.append(path[-1] + ([way[0], 0] if way[0] else 2 * way))
        return path

    def draw(self):
        picture = np.zeros((3, *self.grid_shape), np.uint8)
        picture[0, *self.at] = picture[1, *self.goal] = 255
        return picture.repeat(2, 1).repeat(2, 2)

    def observe(self):
        previous, self.picture = self.picture, self.draw()
        told = {"goal": np.array([1, 1])} if self.tells else {}
        return {"frames": np.concatenate([previous, self.picture]), **told}


gym.register("Dots-v0", Dots, max_episode_steps=6)

DOTS = [
    *("env.id=Dots-v0", "nap.endpoints=learned", f"data.moves={MOVES}", "data.cell_pixels=2"),
    *("data.levels=16", "data.val_levels=2", "data.test_levels=12", "data.batch_size=8"),
    *("trainer.max_steps=40", "trainer.val_check_interval=40", "trainer.log_every_n_steps=10"),
    *("trainer.accelerator=cpu", "optimizer.lr=0.01", "env.render=false"),
]
METHODS = {
    "static": ["experiment=nap", "nap.horizon=null", "network.kwargs.blocks=0"],
    "timed": ["experiment=nap", "nap.horizon=3", "network.kwargs.blocks=0", "env.render=true"],
    "forecast": ["nap.horizon=3", "experiment=nap_forecast", "network.kwargs.hidden=8"],
    "baseline": ["experiment=baseline", "network.target=conv", "network.kwargs.blocks=0"],
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dots")
    return {
        name: train(load_config([*DOTS, *keys, f"out={folder / name}"]))
        for name, keys in METHODS.items()
    }


def start(seed):
    """The first observation, its two pictures, and the true position and goal."""
    seen = (env := Dots()).reset(seed=seed)[0]
    pictures = [part.transpose(1, 2, 0) for part in np.split(seen["frames"], 2)]
    return seen, pictures, env.at.tolist(), env.goal.tolist()


@pytest.mark.parametrize("name", METHODS)
def test_it_finds_the_endpoints_and_wins_with_its_listed_moves(runs, name):
    test = runs[name].results["test"]
    assert test["position_accuracy"] == test["goal_accuracy"] == 1
    assert test["success"] >= (0.75 if name == "baseline" else 1)
    logged = (runs[name].folder / "metrics.csv").read_text().splitlines()[0].split(",")
    assert {"train/batch_position", "train/batch_goal", "val/goal_accuracy"} < set(logged)
    assert "could not be drawn" not in (runs[name].folder / "report.html").read_text()


@pytest.mark.parametrize("name", ["static", "timed", "forecast"])
def test_a_loaded_policy_needs_only_pictures_and_what_is_given_wins(runs, name):
    policy, (seen, pictures, position, goal) = load_policy(runs[name].folder), start(0)
    plan = policy.plan(*pictures)
    assert (plan.cells[0].tolist(), plan.goal.tolist()) == (position, goal)
    assert (plan.cells[1] - plan.cells[0]).tolist() == MOVES[policy(seen) - 1]
    assert policy(seen | {"position": [1, 2], "goal": [1, 4]}) == 1
    assert policy(seen | {"position": [1, 2], "goal": [0, 2]}) == 4
    assert policy.plan(*pictures, goal=position).length == 0
    assert policy.plan(*pictures, position=goal).length == 0


def test_a_goal_that_the_moves_cannot_reach_stops_no_evaluation(runs):
    policy, (seen, pictures, *_) = load_policy(runs["static"].folder), start(0)
    assert policy(seen | {"goal": [1, 1]}) == 0
    with pytest.raises(ValueError, match=r"data\.moves leaves no path"):
        policy.plan(*pictures, goal=[1, 1])
    assert load_policy(runs["forecast"].folder).plan(*pictures, goal=[1, 1]).cost < np.inf


def test_evaluation_ignores_the_endpoints_in_an_observation(runs):
    keys = [f"run={runs['static'].folder}", "env.kwargs.tells=true", "out=told"]
    assert evaluate_command(keys) == 0
    assert (
        json.loads(Path("told/results.json").read_text())["test"] == runs["static"].results["test"]
    )


def test_the_forecast_and_its_finder_resume_exactly(runs, monkeypatch):
    original = Saving.on_train_batch_end

    def stop(self, trainer, *arguments):
        original(self, trainer, *arguments)
        if trainer.global_step == 20:
            signal.raise_signal(signal.SIGTERM)

    with monkeypatch.context() as patch:
        patch.setattr(Saving, "on_train_batch_end", stop)
        assert train_command([*DOTS, *METHODS["forecast"], "out=run"]) == 143
    assert train_command(["resume=run"]) == 0
    ours, unbroken = (load_policy(each).module for each in ("run", runs["forecast"].folder))
    torch.testing.assert_close(ours.state_dict(), unbroken.state_dict(), atol=0, rtol=0)


def test_the_animation_marks_the_cells_that_were_found(runs):
    seen, _, position, goal = start(0)
    episode = Episode(np.split(seen["frames"], 2), has_previous=True, actions=[])
    gif = animation.gif(imitation.animate(load_policy(runs["baseline"].folder).module, episode, 2))
    scene = np.int64(Image.open(io.BytesIO(gif)).convert("RGB"))[-120:]
    for cell, colour in ((position, animation.PLAN_COLOUR), (goal, animation.GOAL_COLOUR)):
        marked = np.argwhere(abs(scene - ImageColor.getrgb(colour)).max(axis=2) < 16)
        assert ((marked.min(axis=0) + marked.max(axis=0)) // 80).tolist() == cell


def test_the_exported_file_takes_frames_alone(runs):
    policy, shown = load_policy(runs["baseline"].folder), [start(seed)[0] for seed in range(8)]
    policy.export("policy.onnx", like=shown[0])
    session = onnxruntime.InferenceSession("policy.onnx")
    (actions,) = session.run(["action"], {"frames": np.stack([each["frames"] for each in shown])})
    assert actions.tolist() == list(map(policy, shown))
    assert len(set(actions)) > 2


def test_a_users_trainer_learns_a_goal_that_has_no_look():
    cells = np.array([[2, 0], [1, 0], [1, 2], [1, 4], [0, 4], [0, 2]])
    frames = np.zeros((6, 3, 5, 2), bool)
    frames[np.arange(6), *cells.T, 0] = True
    episodes = [{"frames": frames[first:], "cells": cells[first:]} for first in (0, 1, 0, 2)]
    data = DemonstrationData(episodes, (3, 5), cell_pixels=1, moves=MOVES)
    torch.manual_seed(0)
    costs, finder = ConvCosts(1, 1, blocks=0, channels=2), EndpointFinder(1, channels=2)
    policy = PlanningPolicy(costs, None, moves=data.moves, cell_pixels=1, endpoints=finder)
    module = NapModule(policy, optimization=Optimization(lr=0.02))
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = Trainer(max_steps=40, limit_val_batches=0, accelerator="cpu", **quiet)
    trainer.fit(module, data)
    trainer.save_checkpoint("own.ckpt")

    module, batch = NapModule.load_from_checkpoint("own.ckpt"), data.samples[[0, 1, 2]]
    assert module.model.located(batch.frames)[1].tolist() == [[0, 2]] * 3
    assert module(batch.frames).equal(module(batch.frames, batch.position, batch.goal))
    assert trainer.predict(module, DataLoader(batch.frames, 3))[0].equal(module(batch.frames))
    mislabelled = batch._replace(goal=torch.tensor([[0, 2], [0, 2], [2, 2]]))
    (test,) = trainer.test(
        module, DataLoader(list(zip(*mislabelled, strict=True)), 2), verbose=False
    )
    assert (test["test/position_accuracy"], test["test/goal_accuracy"]) == pytest.approx((1, 2 / 3))


@pytest.mark.parametrize(
    ("key", "cause"),
    [
        ("nap.endpoints=given", "which nap.endpoints=learned does without"),
        ("nap.endpoints=found", "nap.endpoints must be given or learned"),
        ("data.grid=[6,10]", "set data.grid=[3,5]"),
        ("data.moves=[[0,2],[1,0]]", "is not a move"),
        ("data.moves=[0,2]", "data.moves must be [M, 2] integer offsets"),
        ("data.moves=[[0,1.5]]", "data.moves must be [M, 2] integer offsets"),
        ("data.moves=[[0,0]]", "waiting is always allowed"),
        ("data.moves=[[0,1],[0,1]]", "lists [0, 1] twice"),
        ("data.moves=[]", "must list at least one move"),
        ("data.moves=up", "must be 4 or 8, or [M, 2] offsets"),
        ("method=examples.own_method:WindowCloning", "is built without endpoints="),
    ],
)
def test_refusals(refusal, key, cause):
    assert cause in refusal(train_command, *DOTS, "experiment=nap", key)


def test_a_policy_with_given_endpoints_says_which_is_missing(run):
    with pytest.raises(
        ValueError, match=r"goal is missing; only a run with nap\.endpoints=learned"
    ):
        load_policy(run)({"frames": np.zeros((6, 40, 40), np.uint8), "position": [0, 0]})


class Drawing(torch.nn.Module):
    """It goes left or right at random, and not by torch's generator."""

    def __init__(self):
        super().__init__()
        self.rng = np.random.default_rng(0)

    def forward(self, frames, position, goal):
        return torch.eye(5)[self.rng.choice([0, 3], len(frames))]


def test_a_users_policy_is_asked_again_and_a_built_in_one_is_not(level):
    starts = [Start(0, {"level": level | {"boxes": [], "width": 12}}, partial(JewelHunt, 3, 12))]
    (episode,) = BaselineModule(ReactivePolicy(Drawing())).play(starts)
    assert set(episode.actions[21:]) == {0, 3}

    network, calls = ConvActions(), []
    network.register_forward_hook(lambda *_: calls.append(0) or torch.eye(5)[:1])
    (episode,) = BaselineModule(ReactivePolicy(network)).play(starts)
    assert (episode.steps, len(calls)) == (48, 21)
