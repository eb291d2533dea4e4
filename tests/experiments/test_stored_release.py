"""What release 0.1.0 wrote gives the answers that it gave there. Never regenerate these samples.

Beside each, that release wrote its `test.json`, its `answers.npz` to a few observations, and for a
stopped run the weights with which it ended once it was resumed, as `finished.pt`.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from pytorch_lightning import Trainer

from wayfox import datamodules
from wayfox.envs import generate_splits
from wayfox.experiments import load_policy
from wayfox.experiments.cli import evaluate_command, train_command
from wayfox.lightning_modules import ForecastModule, NapModule, PpoModule, SprlModule

DATA = Path(__file__).parents[1] / "data/release-0.1.0"
RUNS = {
    "forecast-stage-1": ForecastModule,
    "forecast-stage-2": ForecastModule,
    "learned-endpoints": NapModule,
    "scale-free": SprlModule,
    "box-actions": PpoModule,
}
OWN = {
    "own-nap": NapModule,
    "own-forecast": ForecastModule,
    "own-scale-free": SprlModule,
    "own-published": SprlModule,
}

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(many workers|not resumable|LeafSpec|[Tt]he forecast)"
)


def assert_same_figures(name, found):
    stored = json.loads((DATA / name / "test.json").read_text())
    names = ["reward"] if name == "box-actions" else stored  # Pendulum has no sign of a win.
    assert {n: found[n] for n in names} == pytest.approx({n: stored[n] for n in names}, rel=1e-3)


def answers(name):
    return dict(np.load(DATA / name / "answers.npz"))


def weights(path):
    return torch.load(path, weights_only=True)["state_dict"]


def distance(one, other):
    return sum((one[name].float() - other[name].float()).square().sum() for name in other).sqrt()


@pytest.mark.parametrize("name", RUNS)
def test_a_run_evaluates_to_the_same_figures(name):
    keys = [f"run={DATA / name / 'run'}", "checkpoint=last", "trainer.accelerator=cpu"]
    assert evaluate_command([*keys, "out=again"]) == 0
    assert_same_figures(name, json.loads(Path("again/results.json").read_text())["test"])


@pytest.mark.parametrize("name", RUNS)
def test_a_runs_policy_gives_the_same_actions_and_costs(name):
    policy, stored = load_policy(DATA / name / "run", checkpoint="last"), answers(name)
    for i, action in enumerate(stored["actions"]):
        if "observations" in stored:
            np.testing.assert_allclose(policy(stored["observations"][i]), action, atol=1e-4)
            continue
        seen = {part: stored[part][i] for part in ("frames", "position", "goal")}
        pictures = [half.transpose(1, 2, 0) for half in np.split(seen["frames"], 2)]
        plan = policy.plan(*pictures, seen["position"], seen["goal"])
        np.testing.assert_allclose(plan.costs, stored["costs"][i], rtol=1e-3, atol=1e-4)
        assert policy(seen) == action


@pytest.mark.parametrize("name", RUNS)
def test_a_stopped_run_ends_where_it_would_have(name):
    last = shutil.copytree(DATA / name / "run", Path("run")) / "checkpoints/last.ckpt"
    stopped, finished = weights(last), torch.load(DATA / name / "finished.pt", weights_only=True)
    assert train_command(["resume=run"]) == 0
    if name != "box-actions":  # That release did not scale its large rewards, as training now does.
        assert distance(weights(last), finished) < 0.05 * distance(stopped, finished)


@pytest.mark.parametrize("name", RUNS)
def test_a_runs_checkpoint_opens_as_a_module(name):
    path, stored = DATA / name / "run/checkpoints/last.ckpt", answers(name)
    module = RUNS[name].load_from_checkpoint(path).eval()
    assert distance(module.state_dict(), weights(path)) == 0
    if "observations" in stored:
        np.testing.assert_allclose(module(stored["observations"]), stored["most_likely"], atol=1e-4)


def data_for(kind):
    if kind is SprlModule:
        return datamodules.RolloutData(2, 8)
    splits = generate_splits(5, 5, train=8, val=2, test=6, seed=0)
    datamodules.export_demonstrations("demos", splits)
    made = datamodules.ForecastData if kind is ForecastModule else datamodules.DemonstrationData
    return made("demos", grid=(5, 5), horizon=6, cell_pixels=2)


@pytest.mark.parametrize("name", OWN)
def test_a_checkpoint_of_a_users_trainer_opens_evaluates_and_resumes(name):
    path, stored, data = DATA / name / "saved.ckpt", answers(name), data_for(OWN[name])
    module, actions = OWN[name].load_from_checkpoint(path), stored.pop("actions")
    np.testing.assert_array_equal(module.eval()(*map(torch.tensor, stored.values())), actions)

    steps = torch.load(path, weights_only=True)["global_step"] + 2
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = Trainer(max_steps=steps, accelerator="cpu", limit_val_batches=0, **quiet)
    (tested,) = trainer.test(module, data, verbose=False)
    assert_same_figures(name, {n.removeprefix("test/"): value for n, value in tested.items()})

    trainer.fit(module.train(), data, ckpt_path=path)
    assert trainer.global_step == steps
    assert distance(module.state_dict(), weights(path)) > 0


def test_a_method_written_as_the_manual_showed_trains_and_evaluates(tiny, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(DATA)
    method = ["method=released_method:WindowCloning", "method_kwargs.radius=2"]
    assert train_command([*tiny, *method, "out=run"]) == 0
    assert evaluate_command(["run=run", "trust_code=true", "out=again"]) == 0
    trained, again = (json.loads(Path(f, "results.json").read_text()) for f in ("run", "again"))
    assert again["test"] == trained["test"]
