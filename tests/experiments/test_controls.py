"""Every imitation run scores the controls that apply, on its own test."""

import json
from pathlib import Path

import numpy as np
import pytest
from pytorch_lightning import Trainer

from wayfox.conf import load_config
from wayfox.datamodules import write_episode
from wayfox.datamodules.batching import chunks
from wayfox.datamodules.task import TaskData
from wayfox.envs import JewelHunt, generate_splits
from wayfox.envs.episode import Episode, Start
from wayfox.experiments import train
from wayfox.experiments.cli import train_command
from wayfox.experiments.controls import Control, scored
from wayfox.experiments.runs.results import headline
from wayfox.lightning_modules.method import Method


def test_heading_straight_is_played_on_the_test_levels(run):
    results, won = json.loads((run / "results.json").read_text()), []
    for each in generate_splits(5, 5, train=0, val=0, test=7, seed=0).test:
        seen, ended = (game := JewelHunt(5, 5)).reset(options={"level": each.level})[0], False
        while not ended:  # Columns count for a little more than rows, so they come first.
            down, across = seen["goal"] - seen["position"]
            seen, reward, ended, *_ = game.step(4 if across else 2 if down > 0 else 1)
        won.append(reward)
    assert list(results["controls"]) == ["straight"]
    assert list(results["controls"]["straight"]) == list(results["test"])
    assert 0 < results["controls"]["straight"]["success"] == pytest.approx(np.mean(won))
    assert "control: straight" in (run / "report.html").read_text(encoding="utf-8")


def test_a_control_that_wins_is_named_first(capsys):
    cells = [[0, 0], [0, 0], [0, 0], [0, 0], [0, 1]]
    for number in range(3):
        frames = np.random.default_rng(number).integers(256, size=(5, 1, 2, 3), dtype=np.uint8)
        write_episode(f"demos/{number}.npz", frames, cells)
    keys = ["experiment=nap", "data.path=demos", "data.grid=[1,2]", "out=run"]
    keys += ["nap.horizon=null"]  # Such a plan never waits, whatever its costs.
    assert train_command([*keys, "trainer.max_steps=1", "trainer.accelerator=cpu"]) == 0
    controls = json.loads(Path("run/results.json").read_text())["controls"]
    assert {name: each["first_move"] for name, each in controls.items()} == {
        "waiting": 0.75,
        "straight": 0.25,
    }
    said = "does better than the policy: its first_move is 75.0%, against 25.0%."
    assert capsys.readouterr().out.splitlines()[0] == f'The control "waiting" {said}'
    page = Path("run/report.html").read_text(encoding="utf-8")
    assert page.index(said) < page.index("<h1>")


def test_ppo_has_no_controls_and_its_reward_leads_where_no_win_shows(tiny):
    keys = [
        *tiny,
        "experiment=ppo",
        "env.id=CartPole-v1",
        "env.render=false",
        "trainer.max_steps=1",
    ]
    results = train(load_config(keys)).results
    assert "controls" not in results
    assert (results["test"]["ended"], headline(results)) == (1, "reward")


class Paced(Method):
    """Takes `steps` steps in every episode, and wins those whose seeds are in `wins`."""

    def __init__(self, steps, wins):
        super().__init__()
        self.steps, self.wins = steps, wins

    def play(self, starts):
        taken = {"actions": np.zeros(self.steps), "rewards": np.zeros(self.steps)}
        ends = ("success" if each.seed in self.wins else "timeout" for each in starts)
        return [Episode(**taken, outcome=each) for each in ends]


@pytest.mark.parametrize(("steps", "levels"), [(1, 4), (1250, 4), (1251, 6), (5000, 10)])
def test_a_slow_control_is_bounded_by_steps_and_compared_on_its_own_episodes(steps, levels):
    data = TaskData((), [], chunks("test", [Start(seed) for seed in range(10)], 2))
    policy = Paced(steps, wins=(0, 1, 2))
    Trainer(accelerator="cpu", logger=False, enable_progress_bar=False).test(
        policy, data, None, False
    )
    slow = {"slow": Control(Paced(3125, wins=(0, 1)), plays=True)}
    figures = scored(slow, data, policy)["slow"]
    assert (figures["levels"], figures["success"]) == (levels, 2 / levels)
    assert figures.get("policy", policy.results["test"])["success"] == 3 / levels
    assert ("policy" in figures) == (levels < 10)
