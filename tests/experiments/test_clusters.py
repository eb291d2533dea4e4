"""Signals to a whole job, and SLURM."""

import multiprocessing
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import gymnasium as gym
import pytest
import torch
from gymnasium.envs.classic_control import CartPoleEnv
from gymnasium.envs.registration import EnvSpec
from pytorch_lightning.utilities import rank_zero_only

from wayfox.conf import load_config
from wayfox.experiments import train
from wayfox.experiments.cli import train_command
from wayfox.experiments.fitting.run import open_logger
from wayfox.experiments.fitting.saving import Saving
from wayfox.rollouts import children

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


@pytest.fixture
def slurm(monkeypatch):
    """Set the variables of a SLURM job's first task. By default it is the only one."""

    def enter(**given):
        job = {"NTASKS": 1, "JOB_NAME": "train", "PROCID": 0, "LOCALID": 0, "NODEID": 0}
        for name, value in (job | given).items():
            monkeypatch.setenv(f"SLURM_{name}", str(value))

    return enter


@pytest.mark.parametrize(
    "keys", ["data.workers=2", "experiment=ppo ppo.asynchronous=true env.id=CartPole-v1"]
)
@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGTERM, 143), (signal.SIGINT, 130), (signal.SIGUSR1, 143)]
)
def test_a_signal_that_reaches_the_children_first_still_saves(
    tiny, monkeypatch, slurm, keys, number, status
):
    slurm()
    original, before, workers = Saving.on_train_batch_end, multiprocessing.active_children(), []

    def signal_all(self, trainer, *arguments):
        original(self, trainer, *arguments)
        if trainer.global_step == 1:
            workers.extend(set(multiprocessing.active_children()) - set(before))
            pids = " ".join(str(each.pid) for each in workers)
            subprocess.run(["sh", "-c", f"kill -{number} {pids}; sleep 0.2"], check=True)
        if trainer.global_step == 2:
            assert [each.is_alive() for each in workers] == [True, True]
            signal.raise_signal(number)

    monkeypatch.setattr(Saving, "on_train_batch_end", signal_all)
    assert train_command([*tiny, *keys.split(), "out=run"]) == status
    assert torch.load("run/checkpoints/last.ckpt", weights_only=True)["global_step"] == 2
    for each in workers:  # As Python does on exit.
        each.terminate()
        each.join(20)
        assert each.exitcode == 0


def test_a_stray_hpc_checkpoint_is_ignored(tiny, run, slurm):
    saved = torch.load(run / "checkpoints/last.ckpt", weights_only=True)
    zeros = {name: 0 * weight for name, weight in saved["state_dict"].items()}
    torch.save(saved | {"state_dict": zeros}, "hpc_ckpt_1.ckpt")
    slurm()
    found = train(load_config(tiny)).folder / "checkpoints/last.ckpt"
    torch.testing.assert_close(torch.load(found)["state_dict"], saved["state_dict"])


class WithAnEngine(CartPoleEnv):
    """Like ViZDoom, it starts a process at its first reset, and cannot step without it."""

    engine = None

    def reset(self, **arguments):
        self.engine = self.engine or subprocess.Popen(["sleep", "100"])
        return super().reset(**arguments)

    def step(self, action):
        assert self.engine.poll() is None
        return super().step(action)

    def close(self):
        if self.engine:
            self.engine.terminate()
            self.engine.wait(20)


@pytest.fixture
def handling_sigterm(monkeypatch):
    monkeypatch.setattr(children, "_PATIENCE", 0.05)
    before = signal.signal(signal.SIGTERM, lambda *_: None)
    yield
    signal.signal(signal.SIGTERM, before)


@on_linux
@pytest.mark.usefixtures("handling_sigterm")
def test_an_engine_outlives_signals_to_the_job_but_not_its_environment():
    with children.Sheltered(WithAnEngine) as env:
        env.reset()
        for number in children.STOP_SIGNALS:
            env.unwrapped.engine.send_signal(number)
        time.sleep(0.2)
        env.reset()
        env.step(0)
    assert env.unwrapped.engine.returncode == -signal.SIGKILL


@on_linux
def test_a_run_saves_though_all_its_engines_get_the_signal(tiny, monkeypatch):
    made, original = [], Saving.on_validation_end

    def make(**_):
        made.append(WithAnEngine())
        return made[-1]

    def signal_all(self, *arguments):
        original(self, *arguments)
        engines = [each.engine for each in made if each.engine and each.engine.poll() is None]
        assert len(engines) > 2
        for each in engines:
            each.terminate()
        time.sleep(0.2)
        assert all(each.poll() is None for each in engines)
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(children, "_PATIENCE", 0.05)
    monkeypatch.setitem(gym.registry, "Engine-v0", EnvSpec("Engine-v0", make, max_episode_steps=9))
    monkeypatch.setattr(Saving, "on_validation_end", signal_all)
    assert train_command(["experiment=ppo", *tiny, "env.id=Engine-v0", "env.render=false"]) == 143
    assert all(each.engine.poll() is not None for each in made if each.engine)


def test_an_engine_is_not_sheltered_from_a_signal_that_would_end_its_parent():
    with children.Sheltered(WithAnEngine) as env:
        env.reset()
    assert env.unwrapped.engine.returncode == -signal.SIGTERM


def test_a_signal_in_the_last_test_batch_is_not_lost(tiny, monkeypatch):
    def signal_at_the_end(*_):
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(Saving, "on_test_epoch_end", signal_at_the_end)
    before = list(map(signal.getsignal, children.STOP_SIGNALS))
    assert train_command([*tiny, "out=run"]) == 143
    assert list(map(signal.getsignal, children.STOP_SIGNALS)) == before


FAULT = """
import time
from pytorch_lightning import Callback

class Fault(Callback):
    def on_train_batch_end(self, trainer, *_):
        if trainer.global_rank == 0:
            raise ValueError(f"one of {trainer.world_size}")
        time.sleep(1000)  # As in NCCL, which does not notice a lost process.
"""


def test_slurms_only_task_starts_its_ranks_and_an_error_in_one_ends_all(tiny, root, slurm):
    slurm()
    Path("fault.py").write_text(FAULT)
    keys = [*tiny, "trainer.devices=2", "callbacks=[{target: fault:Fault}]"]
    command = [sys.executable, root / "train.py", *keys]
    with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as job:
        try:
            printed = job.communicate(timeout=200)[1]  # It ends when every process has.
        except subprocess.TimeoutExpired:
            os.killpg(job.pid, signal.SIGKILL)
            raise
    assert job.returncode == 1
    assert b"error: the process of rank 0 failed: ValueError: one of 2" in printed


@pytest.mark.parametrize(
    ("job", "keys", "message"),
    [
        ({}, "trainer.num_nodes=2", "ask for 2 processes, but the job has 1"),
        ({"NTASKS": 2, "NTASKS_PER_NODE": 2}, "trainer.devices=4", "--ntasks-per-node=2"),
    ],
)
def test_a_job_with_too_few_tasks_is_refused(tiny, refusal, slurm, job, keys, message):
    slurm(**job)
    assert message in refusal(train_command, *tiny, keys)


def test_torchrun_with_more_processes_than_devices_is_refused(tiny, refusal, monkeypatch):
    for name, value in {"TORCHELASTIC_RUN_ID": "job", "WORLD_SIZE": "4"}.items():
        monkeypatch.setenv(name, value)
    assert "but the job has 4" in refusal(train_command, *tiny)


def test_several_devices_in_a_notebook_are_refused(tiny, refusal, monkeypatch):
    connector = "pytorch_lightning.trainer.connectors.accelerator_connector"
    monkeypatch.setattr(f"{connector}._IS_INTERACTIVE", True)
    assert "notebook" in refusal(train_command, *tiny, "trainer.devices=2")


@pytest.mark.parametrize(("rank", "opened"), [(0, True), (1, False)])
def test_only_the_first_process_opens_the_loggers_service(monkeypatch, rank, opened):
    monkeypatch.setattr(rank_zero_only, "rank", rank)
    with ExitStack() as held:
        logger = open_logger("pytorch_lightning.loggers:CSVLogger", {"save_dir": "."}, None, held)
    assert (logger is not None) == opened


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_the_manuals_slurm_script_requeues_only_a_run_that_was_stopped(root):
    (script,) = re.findall(
        r"(?s)```sh\n(#!/bin/bash.*?)```", (root / "docs/clusters.md").read_text()
    )
    Path("job.sh").write_text(script.replace("/shared/run", "run"))
    Path("bin").mkdir()
    stand_ins = {"srun": "mkdir -p run; touch run/config.yaml; exit $STATUS", "scontrol": ""}
    for name, body in stand_ins.items():
        Path("bin", name).write_text(f'#!/bin/sh\necho {name} "$@"\n{body}\n')
        Path("bin", name).chmod(0o755)

    def calls(status):
        path = f"{Path('bin').absolute()}{os.pathsep}{os.environ['PATH']}"
        job = {"PATH": path, "STATUS": str(status), "SLURM_JOB_ID": "7"}
        done = subprocess.run(["bash", "job.sh"], env=job, capture_output=True, text=True)
        assert done.returncode == status
        return done.stdout.splitlines()

    first, requeue = calls(143)
    assert first.startswith("srun --kill-on-bad-exit=1 wayfox-train ")
    assert load_config(first.split()[3:]).out == "run"
    assert requeue == "scontrol requeue 7"
    assert calls(1) == calls(0) == ["srun --kill-on-bad-exit=1 wayfox-train resume=run"]
