"""Signals to a whole job, and SLURM."""

import multiprocessing
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import torch

from wayfox.conf import load_config
from wayfox.experiments import train
from wayfox.experiments.cli import train_command
from wayfox.experiments.fitting.saving import Saving


@pytest.mark.parametrize(
    "keys", ["data.workers=2", "experiment=ppo ppo.asynchronous=true env.id=CartPole-v1"]
)
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_that_reaches_the_children_first_still_saves(tiny, monkeypatch, keys, number):
    original, before, children = Saving.on_train_batch_end, multiprocessing.active_children(), []

    def signal_all(self, trainer, *arguments):
        original(self, trainer, *arguments)
        if trainer.global_step == 1:
            children.extend(set(multiprocessing.active_children()) - set(before))
            pids = " ".join(str(each.pid) for each in children)
            subprocess.run(["sh", "-c", f"kill -{number} {pids}; sleep 0.2"], check=True)
        if trainer.global_step == 2:
            assert [each.is_alive() for each in children] == [True, True]
            signal.raise_signal(number)

    monkeypatch.setattr(Saving, "on_train_batch_end", signal_all)
    assert train_command([*tiny, *keys.split(), "out=run"]) == 128 + number
    assert torch.load("run/checkpoints/last.ckpt", weights_only=True)["global_step"] == 2
    for each in children:  # As Python does on exit.
        each.terminate()
        each.join(20)
        assert each.exitcode == 0


def test_a_stray_hpc_checkpoint_is_ignored(tiny, run, monkeypatch):
    saved = torch.load(run / "checkpoints/last.ckpt", weights_only=True)
    zeros = {name: 0 * weight for name, weight in saved["state_dict"].items()}
    torch.save(saved | {"state_dict": zeros}, "hpc_ckpt_1.ckpt")
    job = {"NTASKS": "1", "JOB_NAME": "train", "PROCID": "0", "LOCALID": "0", "NODEID": "0"}
    for name, value in job.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    found = train(load_config(tiny)).folder / "checkpoints/last.ckpt"
    torch.testing.assert_close(torch.load(found)["state_dict"], saved["state_dict"])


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
