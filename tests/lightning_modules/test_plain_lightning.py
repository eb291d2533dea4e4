"""The modules under a user's own Trainer."""

import json
import subprocess
import sys
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import EarlyStopping, LearningRateMonitor, ModelCheckpoint
from pytorch_lightning.loggers import CSVLogger
from torch.utils.data import DataLoader

from wayfox import lightning_modules as modules
from wayfox import networks
from wayfox.conf import load_config
from wayfox.datamodules import Batch, DemonstrationData, ExpertData, RolloutData, TripletData
from wayfox.envs import generate_splits
from wayfox.experiments import train
from wayfox.experiments.recipes import recipe_of
from wayfox.experiments.tasks import task_of
from wayfox.lightning_modules.hyperparameters import describe, rebuild
from wayfox.rollouts import EnvMaker
from wayfox.solvers import hamming_loss

SPLITS = generate_splits(5, 5, train=12, val=3, test=3, seed=0)
SMALL = modules.PpoSettings(envs=2, rollout=40, minibatches=2)

pytestmark = pytest.mark.filterwarnings("ignore:.*(many workers|logging interval|LeafSpec)")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def trainer(**arguments):
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}
    return Trainer(**{"accelerator": "cpu", "num_sanity_val_steps": 0, **quiet, **arguments})


def episodes(levels=SPLITS.train):
    return [
        {"frames": each.clip(0, each.steps + 1).transpose(0, 2, 3, 1), "cells": each.path}
        for each in levels
    ]


def nap(**arguments):
    return modules.NapModule(networks.PlanningPolicy(networks.ConvCosts(6), 6), **arguments)


def agent(kind, name="CartPole-v1", **arguments):
    seen, actions = (env := gym.make(name)).observation_space, env.action_space
    return kind(networks.ActorCritic(networks.Encoder(seen), seen, actions), name, **arguments)


def built(method):
    """A module, its data, a metric of its validation and the arguments of its `forward`."""
    if method in ("ppo", "sprl"):
        kind = modules.PpoModule if method == "ppo" else modules.SprlModule
        seen = np.random.default_rng(0).normal(size=(9, 4))
        return agent(kind, settings=SMALL), RolloutData(3, 3), "val/reward", [seen]
    if method == "rnet":
        data = TripletData(SPLITS, k=1, negative_bias=1, batch_size=4)
        return modules.RNetModule(networks.TileRNet(8)), data, "val/auroc", [data.samples[[0, 1]]]
    data = DemonstrationData(episodes(), grid=(5, 5), batch_size=8)
    reactive = networks.ReactivePolicy(networks.AdvectionActions())
    module = nap() if method == "nap" else modules.BaselineModule(reactive)
    return module, data, "val/first_move", data.samples[range(9)][:3]


@pytest.mark.parametrize("method", ["nap", "baseline", "rnet", "ppo", "sprl"])
def test_fit_test_predict_and_load_with_lightnings_callbacks(method):
    module, data, metric, inputs = built(method)
    best, rates = ModelCheckpoint("saved", monitor=metric, mode="max"), LearningRateMonitor("step")
    stopping = EarlyStopping(metric, mode="max", patience=1, min_delta=1e9)
    every_two = {"val_check_interval": 2, "check_val_every_n_epoch": None, "log_every_n_steps": 1}
    lightning = trainer(
        max_steps=99, callbacks=[best, rates, stopping], logger=CSVLogger("logs"), **every_two
    )
    lightning.fit(module, data)
    assert lightning.global_step == 4
    assert len(rates.lrs["lr-AdamW"]) >= 4
    (tested,) = lightning.test(module, data, ckpt_path=best.best_model_path, verbose=False)
    assert metric.replace("val", "test") in tested
    outcomes = [each for batch in lightning.predict(module, data) for each in batch]
    assert len(outcomes) == module.results["test"]["levels"]

    stored = torch.load(best.best_model_path, weights_only=True)["hyper_parameters"]
    assert json.loads(json.dumps(stored)) == stored
    loaded = type(module).load_from_checkpoint(best.best_model_path).eval()
    assert loaded.hparams == module.hparams
    assert torch.equal(loaded(*inputs), module.eval()(*inputs))
    assert trainer().test(loaded, data, verbose=False) == [tested]


@pytest.mark.parametrize(
    ("keys", "kind"),
    [
        ("experiment=nap", modules.NapModule),
        ("experiment=nap_resnet18 nap.loss.target=fenchel_young", modules.NapModule),
        ("experiment=baseline network.target=advection", modules.BaselineModule),
        ("experiment=rnet", modules.RNetModule),
        ("experiment=ppo env.id=MiniGrid-Empty-5x5-v0", modules.PpoModule),
        ("experiment=sprl env.id=wayfox/JewelHunt-v0", modules.SprlModule),
        ("experiment=sprl sprl.exact=true", modules.PpoModule),
    ],
)
def test_a_checkpoint_of_train_py_opens(tiny, keys, kind):
    short = ["trainer.max_steps=1", "data.val_levels=1", "data.test_levels=2", "env.render=false"]
    path = train(load_config([*tiny, *short, *keys.split()])).folder / "checkpoints/best.ckpt"
    weights = torch.load(path, weights_only=True)["state_dict"]
    torch.testing.assert_close(kind.load_from_checkpoint(path).state_dict(), weights)


class Mine(networks.ConvCosts):
    pass


def saved(module, data=None):
    lightning = trainer(max_steps=1, enable_checkpointing=False, limit_val_batches=0)
    lightning.fit(module, datamodule=data)
    lightning.save_checkpoint("saved.ckpt")
    return "saved.ckpt"


def test_a_users_code_is_asked_for_and_never_imported():
    data, mine = ExpertData(SPLITS, 6), networks.PlanningPolicy(Mine(6), 6)
    path = saved(modules.NapModule(mine), data)
    with pytest.raises(ValueError, match=r"Mine is not part of Wayfox.*pass model="):
        modules.NapModule.load_from_checkpoint(path)
    fresh = networks.PlanningPolicy(Mine(6), 6)
    assert modules.NapModule.load_from_checkpoint(path, model=fresh).model is fresh
    torch.testing.assert_close(fresh.state_dict(), mine.state_dict())

    path = saved(nap(loss=lambda *given, **more: hamming_loss(*given, **more)), data)
    with pytest.raises(ValueError, match="pass loss="):
        saved(modules.NapModule.load_from_checkpoint(path), data)


@pytest.mark.parametrize(
    "forged",
    [
        {"wayfox_class": "trap:Anything"},
        {"wayfox_class": "wayfox.networks.nap.conv:torch"},
        {"wayfox_function": "trap:anything"},
        {"wayfox_class": "wayfox.rollouts.making:EnvMaker", "id": "trap:Game-v0"},
    ],
)
def test_a_forged_checkpoint_imports_nothing(monkeypatch, forged):
    Path("trap.py").write_text("raise SystemExit('it was imported')")
    monkeypatch.syspath_prepend(Path.cwd())
    with pytest.raises(ValueError, match="not part of Wayfox"):
        rebuild(forged, "make_env")()


def test_spaces_and_partials_survive_as_plain_types():
    space = spaces.Dict(
        b=spaces.Box(np.float32([0, -np.inf]), np.float32([1, np.inf])),
        a=spaces.Tuple([spaces.Discrete(3, start=-1), spaces.MultiBinary([2, 2])]),
        c=spaces.MultiDiscrete([2, 5], start=[1, 0]),
        d=spaces.Box(0, 255, (4, 4), np.uint8),
    )
    again = rebuild(describe(space), "model")
    assert (again, list(again)) == (space, list(space))
    assert rebuild(describe(partial(hamming_loss, lam=2)), "loss").keywords == {"lam": 2}


def samples(horizon=6):
    data = ExpertData(SPLITS, horizon)
    return list(zip(*data.samples[range(len(data.samples))], strict=True))


@pytest.mark.parametrize("form", [tuple, lambda sample: Batch(*sample)._asdict()])
def test_a_users_own_loader_trains_validates_and_predicts(form):
    loader, module = DataLoader([form(each) for each in samples()], batch_size=16), nap()
    before = module.model.network.log_cost.bias.clone()
    lightning = trainer(max_epochs=2, enable_checkpointing=False)
    lightning.fit(module, loader, loader)
    assert not torch.equal(before, module.model.network.log_cost.bias)
    taken = torch.cat(lightning.predict(module, loader))
    experts = networks.policies.first_action(torch.stack([each[3] for each in samples()]))
    share = (taken == experts).double().mean().item()
    assert module.results["val"]["first_move"] == pytest.approx(share)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: (s[0] / 255, *s[1:]), "uint8 from 0 to 255"),
        (lambda s: s[:3], "frames, position, goal, expert"),
        (lambda s: (s[0], s[1].float(), *s[2:]), r"position must be integers \[B, 2\]"),
        (lambda s: (*s[:3], s[3][:2]), "build the data with horizon=6"),
    ],
)
def test_a_wrong_batch_is_named(change, message):
    loader = DataLoader([change(each) for each in samples()], batch_size=16)
    with pytest.raises(ValueError, match=message):
        trainer(max_steps=1, enable_checkpointing=False).fit(nap(), loader)


def test_a_trainer_with_no_limit_keeps_the_peak_rate():
    module, stopping = nap(), EarlyStopping("val/first_move", patience=0, min_delta=9)
    lightning = trainer(max_epochs=-1, callbacks=[stopping], enable_checkpointing=False)
    lightning.fit(module, DemonstrationData(episodes(), (5, 5), 6))
    assert lightning.optimizers[0].param_groups[0]["lr"] == module.optimization.lr


@pytest.mark.parametrize("preset", ["ppo", "sprl"])
def test_the_rl_modules_defaults_are_their_presets(preset):
    config = load_config([f"experiment={preset}"])
    wanted = recipe_of(config).module(task_of(config), trains=True)
    found = agent(type(wanted), config.env.id)
    assert (found.settings, found.optimization) == (wanted.settings, wanted.optimization)
    if preset == "sprl":
        assert replace(found.shaping, cost=None) == replace(wanted.shaping, cost=None)
        assert found.shaping.cost.tolerance == wanted.shaping.cost.tolerance
        assert asdict(found.rnet.settings) == asdict(wanted.rnet.settings)


def test_ppo_needs_no_data_and_keeps_no_secret():
    module = modules.PpoModule.load_from_checkpoint(saved(agent(modules.PpoModule, settings=SMALL)))
    assert module.tally.env_steps == 80
    module = modules.PpoModule(module.model, EnvMaker("CartPole-v1", api_key="hunter2"))
    assert "CartPole" in str(module.hparams)
    assert "hunter2" not in str(module.hparams)


TWO_PROCESSES = """
import json, sys
from pytorch_lightning import Trainer
from torch.utils.data import DataLoader
from wayfox import datamodules, envs, lightning_modules, networks
import torch

torch.manual_seed(0)
splits = envs.generate_splits(5, 5, train=5, val=3, test=301, seed=0)
data = datamodules.ExpertData(splits, 6, batch_size=4)
module = lightning_modules.NapModule(networks.PlanningPolicy(networks.ConvCosts(6), 6))
trainer = Trainer(
    accelerator="cpu", devices=2, max_steps=3, logger=False, enable_progress_bar=False
)
seen, step = [], module.training_step
module.training_step = lambda batch: (seen.append(len(batch.frames)), step(batch))[1]
trainer.fit(module, data)
trainer.test(module, data, verbose=False)
found = {"levels": module.results["test"]["levels"], "batches": seen}
found["epoch"] = [trainer.num_training_batches, len(data.samples)]
loader = DataLoader(list(zip(*data.samples[range(7)])), batch_size=2)
trainer.validate(module, loader, verbose=False)
found["samples"] = module.results["val"]["levels"]
if trainer.is_global_zero:
    json.dump(found, open("found.json", "w"))
"""


def test_two_processes_count_each_level_and_each_sample_once():
    Path("script.py").write_text(TWO_PROCESSES)
    subprocess.run([sys.executable, "script.py"], check=True, timeout=300)
    found = json.loads(Path("found.json").read_text())
    batches, samples = found.pop("epoch")
    assert batches == -(-samples // 8)
    assert found == {"levels": 301, "batches": [4, 4, 4], "samples": 7}
