"""Learning from play, as a user runs it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from pytorch_lightning import Trainer

from benchmarks.play_limits import Yard
from wayfox.conf import load_config
from wayfox.datamodules import export_demonstrations, write_episode
from wayfox.envs import generate_splits
from wayfox.experiments import load_policy, train
from wayfox.experiments.cli import evaluate_command, sweep_command, train_command
from wayfox.lightning_modules import PlayModule, PlaySettings
from wayfox.networks import PlayNetwork, PlayPolicy
from wayfox.rollouts.boards.search import NoAgent

PLAY = ["experiment=nap_play", "trainer.accelerator=cpu", "data.val_levels=2"]
PLAY += ["network.kwargs.hidden=16", "network.kwargs.horizon=2", "play.rounds=2"]
YARD = [*PLAY, "env.id=benchmarks.play_limits:Yard-v0", "env.kwargs.side=5", "env.kwargs.pits=3"]
PAID = [*PLAY, "env.id=benchmarks.play_limits:Paid-v0", "env.render=false"]
BRIEF = ["play.steps=200", "play.effort=0.01", "data.test_levels=2", "env.render=false"]
HUNT = [*PLAY, *BRIEF, "env.width=5"]


class Deaf(Yard):
    def step(self, action):
        return super().step(self.np_random.integers(5))


def trained(*keys):
    return train(load_config(keys))


def stored(run):
    return torch.load(Path(run, "checkpoints/last.ckpt"), weights_only=True)


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    keys = ["play.steps=1600", "play.effort=0.3", "data.test_levels=32"]
    return trained(*YARD, *keys, f"out={tmp_path_factory.mktemp('play')}")


def test_it_learns_a_game_from_its_pictures_alone(learned):
    assert learned.results["test"]["success"] > 0.85
    assert [each["env_steps"] for each in learned.results["rounds"]] == [800, 1600]
    report = (learned.folder / "report.html").read_text()
    for part in ("against environment steps", "each action does", "Expected and real", "image/gif"):
        assert part in report
    assert "could not be drawn" not in report


@pytest.mark.parametrize(
    ("pay", "steps", "effort", "figure", "least"),
    [
        ("dear", 800, 0.15, "success", 0.9),
        ("noise", 800, 0.15, "reward", 0.9),
        ("shaped", 800, 0.15, "reward", 1.15),
        ("exit", 2400, 1, "reward", 0.9),
        ("lives", 800, 0.15, "success", 0.9),
    ],
)
def test_it_wins_however_the_game_is_paid_for(learned, pay, steps, effort, figure, least):
    """The manual's example has a small and a large reward that both end the game.

    It starts from weights for which a coin is a win. With an exit that must first be unlearned.
    """
    keys = [f"env.kwargs.pay={pay}", f"init={learned.folder}", "play.rounds=1"]
    keys += [f"play.steps={steps}", f"play.effort={effort}"]
    found = trained(*PAID, *keys, "data.test_levels=16").results["test"]
    assert found[figure] > least
    assert found["success"] > 0.9


def test_the_loaded_policy_finds_the_agent_and_repeats_the_tests_episodes(learned):
    policy, env = load_policy(learned.folder), Yard(side=5, pits=3)
    for number, line in enumerate((learned.folder / "episodes.jsonl").read_text().splitlines()[:8]):
        observation = env.reset(seed=10**9 + number)[0]
        policy.reset()
        for action in json.loads(line)["actions"]:
            decision = policy.decide(observation.transpose(2, 0, 1) if number % 2 else observation)
            assert decision.position.tolist() == env.position.tolist()
            assert decision.action == action
            observation = env.step(action)[0]
    with pytest.raises(ValueError, match=r"pictures of \[5, 5, 4\], got \[5, 5, 3\]"):
        policy(np.zeros((5, 5, 3), bool))
    with pytest.raises(ValueError, match="cannot take a goal"):
        policy(observation, goal=(0, 0))
    policy.reset()
    observation = (larger := Yard(side=7)).reset(seed=0)[0]
    assert policy.decide(observation).position.tolist() == larger.position.tolist()


def test_the_plan_is_the_route_that_is_then_taken_and_takes_no_step(learned):
    policy, env, won = load_policy(learned.folder), Yard(side=5, pits=3), 0
    for seed in range(6):
        observation, other = env.reset(seed=seed)[0], load_policy(learned.folder)
        policy.reset()
        plan = policy.plan(observation)
        assert policy.decide(observation).visits.equal(other.decide(observation).visits)
        assert policy.plan(observation).actions[0] == policy(observation)
        cells = [tuple(env.position)]
        for action in plan.actions:
            won += env.step(action)[1]
            cells.append(tuple(env.position))
        assert cells == plan.cells
    assert won == 6


def test_it_goes_round_blocked_cells(learned):
    policy, blocked = load_policy(learned.folder), np.zeros((5, 5), bool)
    blocked[:4, 2], cell, path = True, np.array([0, 1]), []
    while cell.tolist() != [0, 3] and len(path) < 14:
        planes = np.zeros((5, 5, 4), bool)
        planes[(*cell, 0)] = planes[0, 3, 1] = True
        move = [(0, -1), (1, 0), (0, 0), (0, 1), (-1, 0)][policy(planes, blocked)]
        path.append(tuple(cell := (cell + move).clip(0, 4)))
    assert path[-1] == (0, 3)
    assert not any(blocked[each] for each in path)


def test_the_onnx_file_acts_as_the_policy_does(learned):
    runtime = pytest.importorskip("onnxruntime")
    (policy := load_policy(learned.folder)).export("policy.onnx")
    session, env = runtime.InferenceSession("policy.onnx"), Yard(side=5, pits=0)
    previous, visits = env.reset(seed=3)[0], np.zeros((1, 5, 5), np.float32)
    for current in [previous, *(env.step(action)[0] for action in (1, 2, 2, 3))]:
        frames = np.concatenate([previous, current], axis=2).transpose(2, 0, 1) * np.uint8(255)
        action, visits, found = session.run(None, {"frames": frames[None], "visits": visits})
        decision, previous = policy.decide(current), current
        assert (action, found.tolist()) == (decision.action, [decision.position.tolist()])
        assert np.allclose(visits[0], decision.visits)


def test_a_control_and_an_evaluation_take_a_runs_weights(learned):
    keys = [*YARD, "play.steps=0", "data.test_levels=32", "env.render=false"]
    assert trained(*keys, f"init={learned.folder}").results["test"] == learned.results["test"]
    assert trained(*keys, "play.random=true").results["test"]["success"] < 0.5
    given = [f"run={learned.folder}", "trust_code=true", "env.kwargs.side=7", "data.test_levels=16"]
    assert evaluate_command([*given, "out=larger"]) == 0
    assert json.loads(Path("larger/results.json").read_text())["test"]["success"] > 0.7


@pytest.mark.filterwarnings("ignore:No reward")
def test_a_sweep_knows_its_finished_cell_though_the_picture_lowered_the_cells_pixels(capsys):
    Path("mine.yaml").write_text("grid: {seed: [0]}")
    keys = ["sweep=mine.yaml", *YARD, *BRIEF, "play.steps=0", "play.random=true"]
    assert [sweep_command(keys), sweep_command(keys)] == [0, 0]
    assert "1 of 1 cells finished before" in capsys.readouterr().out


def test_a_run_that_stops_within_a_round_ends_as_an_unbroken_one_and_can_be_extended(refusal):
    keys = [*HUNT, "play.steps=300", "play.rounds=3", "play.memory=250", "play.effort=0.02"]
    keys += ["trainer.accumulate_grad_batches=2", "trainer.gradient_clip_val=1"]
    trained(*keys, "out=whole")
    assert trained(*keys, "trainer.max_steps=3", "out=broken").results["step"] == 3
    trained("resume=broken", "trainer.max_steps=10")
    trained("resume=broken", "trainer.max_steps=-1")
    whole, broken = stored("whole"), stored("broken")
    torch.testing.assert_close(whole["state_dict"], broken["state_dict"], rtol=0, atol=0)
    assert (broken["play"]["replay"]["actions"] >= 0).sum() == 250
    assert whole["play"]["history"] == broken["play"]["history"]
    assert "at least 300" in refusal(train_command, "resume=whole", "play.steps=200")
    longer = trained("resume=whole", "play.steps=500").results
    assert [each["env_steps"] for each in longer["rounds"]] == [100, 200, 300, 500]
    assert longer["step"] > whole["global_step"]
    with pytest.raises(ValueError, match="the observation has no position"):
        load_policy("whole")(np.zeros((40, 40, 3), np.uint8))


def test_it_starts_from_demonstrations_lost_episodes_and_a_forecast(tiny):
    levels = generate_splits(5, 5, train=2, val=1, test=1, seed=0)
    export_demonstrations("demos", levels)
    write_episode("demos/lost.npz", np.zeros((3, 40, 40, 3), "u1"), actions=[1, 4], terminated=True)
    small = ["network.kwargs.hidden=16", "env.render=false", "trainer.max_steps=2"]
    trained("experiment=nap_forecast", *tiny, *small, "out=forecast")
    keys = [*HUNT, "env.id=wayfox/JewelHunt-v0", "play.steps=0", "optimizer.lr=1e-12"]
    files = sorted(Path("demos").rglob("*.npz"))
    for file in files[2:]:
        file.unlink()  # A position is given for all that remain.
    run = trained(*keys, "data.path=demos", "init=forecast").folder
    assert stored(run)["play"]["replay"]["terminated"].sum() == 2
    name = "model.network.forecaster.merge.weight"
    torch.testing.assert_close(*(stored(each)["state_dict"][name] for each in (run, "forecast")))


def test_a_recording_with_an_action_that_the_game_lacks_is_refused(refusal):
    write_episode("played/a.npz", np.zeros((3, 5, 5, 4), bool), actions=[1, 7])
    assert "a.npz: step 1: the environment has no action 7" in refusal(
        train_command, *YARD, "data.path=played"
    )


def test_cells_do_not_stand_for_actions_whose_order_is_unknown(refusal):
    write_episode("played/a.npz", np.zeros((2, 5, 5, 4), bool), [[0, 0], [0, 1]])
    assert "a.npz: it has no array named actions" in refusal(
        train_command, *YARD, "data.path=played"
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("env.id=Pendulum-v1 data.grid=[4,4]", "needs Discrete actions"),
        ("env.id=wayfox/Currents-v0 data.grid=[65,64]", "finer than its 64x64 pictures"),
        ("env.id=wayfox/Traffic-v0 data.grid=[4,4]", "positions lie on a 8x8 grid"),
        ("play.steps=50", "at least 100"),
        ("play.steps=0", "nothing to learn from"),
        ("trainer.val_check_interval=0.5", "must count updates"),
    ],
)
def test_what_cannot_be_played_is_refused_before_any_work(refusal, keys, message):
    assert message in refusal(train_command, *PLAY, *keys.split())


@pytest.mark.filterwarnings("ignore:No reward")
def test_a_small_agent_is_found_among_much_that_moves():
    keys = ["env.id=examples.freeway:Freeway-v0", "play.pictures_only=true", "play.rounds=1"]
    policy = load_policy(trained(*PLAY, *BRIEF, *keys, "play.steps=400", "play.effort=0.25").folder)
    env = gym.make("examples.freeway:Freeway-v0")
    for seed in range(8):
        env.reset(seed=seed)
        seen = env.step(seed % 2)[0]
        assert policy.decide(seen).position.tolist() == seen["position"].tolist()


def test_a_run_in_which_the_actions_move_nothing_stops_and_says_so():
    module = PlayModule(
        PlayPolicy(PlayNetwork(5, 4, 1)), Deaf, (7, 7), PlaySettings(400, effort=0.01, rounds=1)
    )
    with pytest.raises(NoAgent, match="400 steps show no agent"):
        Trainer(accelerator="cpu", barebones=True, max_epochs=-1).fit(module)


def test_a_run_that_found_no_reward_says_that_first(capsys):
    keys = ["env.kwargs.rule=unpaid", "play.steps=400", "play.effort=0.2", "play.rounds=1"]
    with pytest.warns(UserWarning, match="No reward"):
        assert train_command([*YARD, *BRIEF, *keys, "out=run"]) == 0
    assert capsys.readouterr().out.lstrip().startswith("No reward was ever found")
    report = Path("run/report.html").read_text()
    assert report.index("No reward was ever found") < report.index("<table")


def test_a_users_trainer_plays_eight_rounds_and_its_checkpoint_loads():
    policy = PlayPolicy(PlayNetwork(actions=5, cell_pixels=2, horizon=2, hidden=8))
    module = PlayModule(policy, "wayfox/Traffic-v0", (8, 8), PlaySettings(800, effort=0.004))
    keys = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    (trainer := Trainer(accelerator="cpu", precision="bf16-mixed", **keys)).fit(module)
    trainer.save_checkpoint("own.ckpt")
    again = PlayModule.load_from_checkpoint("own.ckpt")
    assert (trainer.current_epoch, len(again.replay.steps)) == (8, 800)


def test_two_processes_share_the_steps_and_end_with_the_same_weights():
    keys = [*YARD, *BRIEF, "play.steps=601", "play.effort=0.15", "trainer.devices=2", "out=two"]
    Path("calls.txt").write_text(" ".join(["train 0", *keys, "trainer.strategy=ddp"]))
    launch = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    script = ["--nproc-per-node=2", Path(__file__).with_name("two_processes.py"), "calls.txt"]
    root = {"PYTHONPATH": str(Path(__file__).parents[2])}
    subprocess.run([sys.executable, *launch, *script], check=True, env=os.environ | root)
    torch.testing.assert_close(torch.load("two-0.pt"), torch.load("two-1.pt"), rtol=0, atol=0)
    assert (stored("two")["play"]["replay"]["actions"] >= 0).sum() == 601
