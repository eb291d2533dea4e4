"""`data.path=minari:ID`, on data sets that Minari itself wrote."""

import json
from pathlib import Path

import gymnasium as gym
import minari
import numpy as np
import pytest
import torch
from minari.data_collector import EpisodeBuffer

from benchmarks.play_limits import Yard
from wayfox.conf import load_config
from wayfox.datamodules import DemonstrationData
from wayfox.experiments import train
from wayfox.experiments.cli import evaluate_command, train_command
from wayfox.solvers.moves import offsets_of

pytestmark = pytest.mark.filterwarnings("ignore:.*(is set to None|[Tt]he forecast|No reward)")


@pytest.fixture(autouse=True)
def own_data_sets(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "sets"))


def record(name, env, actions_for):
    episodes = []
    for seed in range(4):
        seen, rows = [env.reset(seed=seed)[0]], []
        for action in actions_for(env.unwrapped):
            observation, *row, _ = env.step(action)
            seen.append(observation)
            rows.append((action, *row))
            if any(row[1:]):
                break
        if isinstance(seen[0], dict):
            seen = {key: np.stack([each[key] for each in seen]) for key in seen[0]}
        columns = ("actions", "rewards", "terminations", "truncations")
        columns = dict(zip(columns, map(list, zip(*rows, strict=True)), strict=True))
        episodes.append(EpisodeBuffer(observations=seen, **columns))
    spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
    minari.create_dataset_from_buffers(name, episodes, **spaces)
    return episodes


def expert(env):
    moves = [(0, 0), *offsets_of(4)]
    return [moves.index(tuple(each)) for each in np.diff(env.expert_path(), axis=0).tolist()]


def test_one_with_positions_is_imitated():
    episodes = record("mine/traffic-v0", gym.make("wayfox/Traffic-v0"), expert)
    keys = ["data.path=minari:mine/traffic-v0", "data.grid=[8,8]", "trainer.accelerator=cpu"]
    run = train(load_config([*keys, "experiment=nap", "trainer.max_steps=2"]))
    assert run.results["test"]["demonstrations"] == 1
    assert evaluate_command([f"run={run.folder}", keys[0], "out=again"]) == 0
    assert json.loads(Path("again/results.json").read_text())["test"] == run.results["test"]
    for each in DemonstrationData("sets/mine/traffic-v0", (8, 8)).splits["train"]:
        seen = episodes[int(each.source.name[-1])].observations
        np.testing.assert_array_equal(each.path, seen["position"])
        np.testing.assert_array_equal(
            [each.frames(t) for t in range(each.steps + 1)], seen["frames"]
        )


def test_truncated_episodes_are_not_imitated():
    def at_a_cost(steps):
        return gym.wrappers.TransformReward(
            gym.make("wayfox/Traffic-v0", max_episode_steps=steps), lambda _: -1.0
        )

    episodes = record("won-v0", at_a_cost(99), expert) + record("cut-v0", at_a_cost(2), expert)[:2]
    env = at_a_cost(99)
    spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
    minari.create_dataset_from_buffers("both-v0", episodes, **spaces)
    with pytest.warns(UserWarning, match="2 of the 6 episodes were truncated"):
        splits = DemonstrationData("sets/both-v0", (8, 8)).splits
    assert sorted(e.source.name[-1] for part in splits.values() for e in part) == [*"0123"]


def test_one_of_pictures_alone_is_for_play(refusal):
    episodes = record("yard-v0", Yard(side=5), lambda _: [1, 3, 3, 1, 0, 4, 2] * 6)
    keys = ["data.path=minari:yard-v0", "trainer.accelerator=cpu"]
    assert "needs a position" in refusal(train_command, *keys, "data.grid=[5,5]")
    keys += ["experiment=nap_play", "env.id=benchmarks.play_limits:Yard-v0", "env.kwargs.side=5"]
    keys += ["play.steps=400", "play.effort=0.2", "play.rounds=1", "env.render=false"]
    keys += ["network.kwargs.hidden=8", "network.kwargs.horizon=2", "data.test_levels=1"]
    run = train(load_config([*keys, "data.val_levels=1"])).folder
    kept = torch.load(run / "checkpoints/last.ckpt", weights_only=True)["play"]["replay"]
    recorded = [action for each in episodes for action in each.actions]
    assert kept["actions"][kept["actions"] >= 0][:-400].tolist() == recorded


def test_a_missing_or_damaged_one_is_refused(refusal):
    record("yard-v0", Yard(side=5), lambda _: [1, 3])
    keys = ["data.grid=[5,5]", "data.path=minari:yard-v0"]
    assert "sets/other-v0: No such" in refusal(train_command, keys[0], "data.path=minari:other-v0")
    Path("sets/yard-v0/data/main_data.hdf5").write_bytes(b"cut off")
    assert "episode_0: " in refusal(train_command, *keys)
    Path("sets/yard-v0/data/metadata.json").write_text("{}")
    assert "lacks the observation space" in refusal(train_command, *keys)
