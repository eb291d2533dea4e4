"""`experiment=rules` as a user runs it. The stored run is format 1: never regenerate it."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import pytest
import torch

from wayfox.conf import ConfigError, load_config, load_evaluation_config
from wayfox.experiments import evaluate, load_policy, train
from wayfox.lightning_modules import RulesModule

STORED = Path(__file__).parents[1] / "data/rules-1"
KEYS = ["experiment=rules", "data.val_levels=1"]


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED, tmp_path / "stored")


def state_of(run):
    return torch.load(run / "checkpoints/last.ckpt", weights_only=True)


def test_a_stopped_run_resumes_to_the_same_rules_and_reports_them(tmp_path):
    keys = [*KEYS, "play.steps=400", "data.test_levels=2", "rules.budget=2000"]
    whole = train(load_config([*keys, f"out={tmp_path / 'whole'}"]))
    parts = tmp_path / "parts"
    train(load_config([*keys, f"out={parts}", "trainer.max_steps=3", "env.render=false"]))
    resumed = train(load_config([f"resume={parts}", "trainer.max_steps=100"]))
    assert load_policy(parts).rules == load_policy(whole.folder).rules
    for name in ("test", "rounds", "controls"):
        assert resumed.results[name] == whole.results[name]
    assert whole.results["rounds"][-1]["env_steps"] == 400
    report = (whole.folder / "report.html").read_text(encoding="utf-8")
    for title in ("Surprises against", "The rules", "Predicted and real"):
        assert f'alt="{title}' in report


def test_the_stored_run_scores_the_same_and_worse_one_step_deep(stored):
    results = json.loads((stored / "results.json").read_text())
    keys = [f"run={stored}", "trainer.accelerator=cpu"]
    assert evaluate(load_evaluation_config(keys)).results["test"] == pytest.approx(results["test"])
    shallow = evaluate(load_evaluation_config([*keys, "rules.depth=1"])).results["test"]
    assert shallow["success"] < results["test"]["success"] == 1


def test_the_stored_run_is_extended_by_its_steps(stored):
    before = state_of(stored)["play"]
    train(load_config([f"resume={stored}", "play.steps=900"]))
    module = RulesModule.load_from_checkpoint(stored / "checkpoints/last.ckpt")
    assert module.history[: len(before["history"])] == before["history"]
    assert len(module.replay.steps) == module.history[-1]["env_steps"] == 900


def test_a_plan_takes_no_step_and_the_policy_follows_it_on_another_board(stored, tmp_path):
    (tmp_path / "wide.txt").write_text("###########\n#  @ $   .#\n#         #\n###########")
    policy, game = load_policy(stored), gym.make("wayfox/Boxoban-v0", levels=tmp_path / "wide.txt")
    picture = game.reset()[0]
    for left in range(5, 0, -1):
        assert policy.plan(picture).actions == policy.plan(picture).actions == [3] * left
        picture, _, terminated, *_ = game.step(policy(picture))
    assert terminated
    with pytest.raises(ValueError, match="cannot take a goal"):
        policy(picture, goal=(1, 1))
    with pytest.raises(ValueError, match=r"call reset\(\)"):
        policy(gym.make("wayfox/Boxoban-v0").reset()[0])


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("env.id=Pendulum-v1", "Discrete.*sprl"),
        ("env.id=wayfox/Reef-v0", "nap_play"),
        ("play.steps=100", "at least 200"),
        ("trainer.devices=2", "one process"),
        ("init=runs/other", "resume=RUN"),
    ],
)
def test_what_it_cannot_do_is_refused_before_training(tmp_path, keys, cause):
    with pytest.raises(ConfigError, match=cause):
        train(load_config([*KEYS, keys, f"out={tmp_path / 'run'}"]))
    assert not list(tmp_path.rglob("*.ckpt"))
