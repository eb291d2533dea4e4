import json
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pytest
import torch

from wayfox.conf import load_config
from wayfox.experiments import train
from wayfox.experiments.cli import evaluate_command
from wayfox.experiments.fitting.saving import Saving
from wayfox.lightning_modules import NapModule

PRESETS = ["nap", "nap_resnet18", "rnet", "sprl"]
PRESETS += ["sprl_pixels"]  # It has the scale-free form, and sprl is given the published one.
TWO = "trainer.devices=2 trainer.strategy=ddp trainer.accelerator=cpu"
EVALUATIONS = {
    "on-1": "run=nap data.test_levels=1",
    "on-250": "run=nap env.width=6 data.test_levels=250",
    "of-rnet": "run=rnet env.width=7 data.test_levels=70",
    "of-sprl": "run=sprl data.test_levels=40",
}


@pytest.fixture(scope="module")
def done(tmp_path_factory, tiny):
    """A folder in which one pair of real processes has made all the runs of this file."""
    folder, keys = tmp_path_factory.mktemp("two"), " ".join([*tiny, TWO, "env.render=false"])
    nap = f"{keys} data.batch_size=16"
    lines = [f"train 0 {nap} out=nap", f"train 143 {nap} out=stopped", "train 0 resume=stopped"]
    lines += [f"train 0 experiment={name} {keys} out={name}" for name in PRESETS[1:]]
    lines = [line + " sprl.lam=0.04 sprl.budget=0" * line.endswith("out=sprl") for line in lines]
    lines += [f"train 0 experiment=nap_forecast {keys} nap.endpoints=learned out=learned"]
    lines += [f"evaluate 0 {each} {TWO} out={name}" for name, each in EVALUATIONS.items()]
    (folder / "calls.txt").write_text("\n".join(lines))
    launch = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    script = ["--nproc-per-node=2", Path(__file__).with_name("two_processes.py"), "calls.txt"]
    subprocess.run([sys.executable, *launch, *script], cwd=folder, check=True, timeout=500)
    return folder


def results(folder):
    return json.loads(Path(folder, "results.json").read_text())


@pytest.mark.parametrize("preset", [*PRESETS, "learned"])
def test_the_ranks_end_alike_with_one_set_of_logs(done, preset):
    first, second = (torch.load(done / f"{preset}-{rank}.pt") for rank in (0, 1))
    torch.testing.assert_close(first, second, atol=0, rtol=0)
    assert len(list((done / preset).glob("events.*"))) == 1
    assert results(done / preset)["test"]["levels"] == 7


def test_sprls_ranks_play_their_own_episodes_and_train_one_rnet(done):
    assert torch.load(done / "envs-0.pt") != torch.load(done / "envs-1.pt")
    assert torch.load(done / "sprl-0.pt")["rounds"] >= 3
    assert results(done / "sprl")["env_steps"] == 2 * 5 * 128


def test_a_signal_to_one_rank_stops_both_and_they_resume_exactly(done):
    resumed, unbroken = (torch.load(done / f"{name}-0.pt") for name in ("stopped", "nap"))
    torch.testing.assert_close(resumed, unbroken, atol=0, rtol=0)


def test_processes_accumulation_and_loss_scaling_give_the_gradient_of_one_batch(
    done, tiny, monkeypatch
):
    found, step = [], NapModule.training_step

    def first_gradient(*arguments):
        train(load_config([*tiny, "trainer.max_steps=1", "data.test_levels=1", *arguments]))
        return found.pop()

    def note(self, trainer, module, optimizer):
        found.append([weight.grad.clone() for weight in module.parameters()])

    monkeypatch.setattr(Saving, "on_before_optimizer_step", note)
    same_levels = "data.test_levels=7"
    whole = first_gradient(same_levels, "data.batch_size=32")
    assert all(part.any() for part in whole)
    torch.testing.assert_close(torch.load(done / "nap-gradient.pt"), whole)
    halves = ("data.batch_size=16", "trainer.accumulate_grad_batches=2")
    torch.testing.assert_close(first_gradient(same_levels, *halves), whole)
    monkeypatch.setattr(NapModule, "training_step", lambda self, batch: 1024 * step(self, batch))
    scaled = first_gradient(same_levels, "data.batch_size=32")
    torch.testing.assert_close([part / 1024 for part in scaled], whole)


@pytest.mark.parametrize("name", EVALUATIONS)
def test_one_process_evaluates_exactly_as_two(done, tmp_path, name):
    with chdir(done):
        keys = [*EVALUATIONS[name].split(), "trainer.accelerator=cpu", f"out={tmp_path}"]
        assert evaluate_command(keys) == 0
    assert results(tmp_path) | {"seconds": 0} == results(done / name) | {"seconds": 0}
    alone, together = ([f.read_text() for f in d.glob("*.jsonl")] for d in (tmp_path, done / name))
    assert alone == together
    assert len(alone) == (name != "of-rnet")
