"""Runs that were stored by a release must open in every later one. Never regenerate these."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from wayfox.experiments.cli import evaluate_command, train_command
from wayfox.experiments.runs.metrics_log import read_rows
from wayfox.networks.nap.resnet import ResNetActions, ResNetCosts

DATA = Path(__file__).parents[1] / "data"


def results(folder):
    return json.loads(Path(folder, "results.json").read_text())


@pytest.mark.parametrize("name", ["nap", "rnet", "sprl"])
def test_a_format_1_run_loads_evaluates_and_resumes(name):
    shutil.copytree(DATA / "format-1" / name, "run")
    stored, logged = results("run"), read_rows(Path("run"))
    assert evaluate_command(["run=run", "out=again", "trainer.accelerator=cpu"]) == 0
    again = {name: results("again")["test"][name] for name in stored["test"]}
    assert again == pytest.approx(stored["test"], abs=0.01)

    steps = torch.load("run/checkpoints/last.ckpt", weights_only=True)["global_step"]
    assert train_command(["resume=run", f"trainer.max_steps={steps + 2}"]) == 0
    assert torch.load("run/checkpoints/last.ckpt", weights_only=True)["global_step"] == steps + 2
    assert read_rows(Path("run"))[: len(logged) - 1] == logged[:-1]


def test_the_resnets_keep_their_parameters_names_and_shapes():
    pinned = json.loads((DATA / "format-1/resnets.json").read_text())
    for name, network in {"nap_resnet18": ResNetCosts(8), "baseline": ResNetActions()}.items():
        assert {n: list(w.shape) for n, w in network.state_dict().items()} == pinned[name]
