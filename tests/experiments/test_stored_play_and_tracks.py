"""Runs of `nap_play` and `nap_tracks` as they were once stored. Never regenerate them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from wayfox.conf import load_config, load_evaluation_config
from wayfox.experiments import evaluate, load_policy, train
from wayfox.lightning_modules import PlayModule, RouteModule

DATA = Path(__file__).parents[1] / "data/release-0.2.0"


@pytest.fixture(autouse=True)
def copied(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(DATA, tmp_path / "stored"))


@pytest.mark.parametrize("run", ["play", "tracks"])
def test_it_evaluates_to_the_same_figures(run):
    found = evaluate(load_evaluation_config([f"run={run}", "trainer.accelerator=cpu"])).results
    stored = json.loads(Path(run, "results.json").read_text())
    assert found["test"] == pytest.approx(stored["test"], rel=1e-3)


def test_the_policies_give_the_same_answers():
    stored = np.load("answers.npz")
    seen = {name: stored[name] for name in ("frames", "position", "goal")}
    np.testing.assert_allclose(load_policy("play").decide(seen).costs, stored["costs"], atol=1e-3)
    route = load_policy("tracks").route(np.asarray(Image.open("p.png")), (9, 47), (119, 47))
    np.testing.assert_allclose(route, stored["route"])


@pytest.mark.filterwarnings("ignore:No reward")
def test_play_resumes_with_its_steps_and_its_rounds():
    before = torch.load("play/checkpoints/last.ckpt", weights_only=True)["play"]["experience"]
    assert len(PlayModule.load_from_checkpoint("play/checkpoints/last.ckpt").history) == 2
    train(load_config(["resume=play"]))
    module = PlayModule.load_from_checkpoint("play/checkpoints/last.ckpt")
    assert [each["env_steps"] for each in module.history] == [100, 200, 300]
    assert len(module.replay.steps) == 300
    kept = module.replay.rows(0, len(before["actions"]))
    for name in ("pictures", "actions", "rewards"):
        assert getattr(kept, name).tolist() == before[name].tolist()
    assert kept.terminated.equal(before["ends"])


def test_a_run_on_tracks_resumes_with_its_habits():
    before = RouteModule.load_from_checkpoint("tracks/checkpoints/last.ckpt").model.habits
    train(load_config(["resume=tracks", "trainer.max_steps=4"]))
    after = RouteModule.load_from_checkpoint("tracks/checkpoints/last.ckpt").model.habits
    assert after.steps.equal(before.steps)
    assert after.logs["power"] != before.logs["power"]


@pytest.mark.parametrize("number", [2, 3, 4])
def test_play_in_a_later_format_gives_the_same_answers_and_resumes_within_its_round(number):
    shutil.copytree(DATA.with_name(f"play-format-{number}"), "later")
    stored = np.load("answers.npz")
    seen = {name: stored[name] for name in ("frames", "position", "goal")}
    costs = load_policy("later", checkpoint="last").decide(seen).costs
    np.testing.assert_allclose(costs, np.load("later/costs.npy"), atol=1e-4)
    results = train(load_config(["resume=later", "trainer.max_steps=-1"])).results
    assert [each["env_steps"] for each in results["rounds"]] == [100, 200, 300]
