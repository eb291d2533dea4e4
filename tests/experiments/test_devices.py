"""Code paths that a CPU in float32 never takes."""

from itertools import accumulate
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.plugins import MixedPrecision

from tests import recordings
from tests.pretend_device import pretend_device
from wayfox.conf import load_config
from wayfox.conf.loading import PRESETS
from wayfox.experiments import train, training
from wayfox.experiments.cli import train_command
from wayfox.experiments.fitting import rehearsal
from wayfox.experiments.fitting.saving import Saving
from wayfox.experiments.recipes import recipe_of
from wayfox.experiments.tasks import task_of
from wayfox.lightning_modules import Optimization

SHORT = [
    *("trainer.max_steps=2", "data.levels=3", "data.val_levels=1", "data.test_levels=1"),
    *("data.batch_size=2", "ppo.envs=2", "ppo.rollout=12", "ppo.minibatches=2", "ppo.epochs=1"),
    *("rnet.k=2", "rnet.negative_bias=1", "rnet.batches=1", "env.render=false"),
]
STAND_INS = {
    "sprl_montezuma": "env.id=wayfox/JewelHunt-v0",
    "sprl_fetch": "env.id=Pendulum-v1",
    "nap_procgen_maze": "env.id=wayfox/Gates-v0 data.cell_pixels=8",
    "nap_play": "env.width=5 play.steps=200 play.effort=0.01 network.kwargs.horizon=2",
    "rules": "play.steps=250 rules.budget=100 data.test_levels=1 data.val_levels=1",
    "nap_tracks": f"data.tracks=tracks.csv data.picture=site.png {recordings.GRID}",
    "sprl": "env.id=CartPole-v1",
    "ppo": "env.id=CartPole-v1",
}
"""For the suites, an environment of the same kind that needs no extra. All are short."""

SKIPPED = ("rules", "ppo", "sprl_doom")
"""The first has no tensors, and sprl and sprl_montezuma run all that the others do."""


def keys_of(preset, tiny):
    return [f"experiment={preset}", *tiny, *SHORT, *STAND_INS.get(preset, "").split()]


def test_the_pretend_device_refuses_what_a_real_one_would():
    with pretend_device() as device:
        there = torch.ones(2, device=device)
        assert (there + 1).cpu().tolist() == [2, 2]
        for misuse in (lambda: there + torch.ones(2), there.numpy, there.double):
            with pytest.raises((RuntimeError, TypeError)):
                misuse()


@pytest.mark.parametrize("preset", [each for each in PRESETS if each not in SKIPPED])
def test_each_preset_trains_on_another_device_as_on_the_cpu(tiny, monkeypatch, preset):
    losses = {"meta": [], "cpu": []}

    def note(self, trainer, module, loss):
        losses[loss.device.type].append(loss.item())

    monkeypatch.setattr(Saving, "on_before_backward", note)
    recordings.write_table(Path("tracks.csv"), recordings.rows())
    recordings.write_picture("site.png")
    config = load_config(keys_of(preset, tiny))
    with pretend_device():
        there = train(config)
    here = train(config)
    assert len(losses["meta"]) >= 2  # So the later ones come from weights that were updated there.
    assert losses["meta"] == pytest.approx(losses["cpu"], rel=1e-3, abs=1e-4)
    assert there.results["test"] == pytest.approx(here.results["test"], rel=1e-3)


def test_a_batch_that_the_network_or_the_memory_cannot_take_is_refused(tiny, refusal):
    one = ["experiment=baseline", "data.batch_size=1"]
    assert "data.batch_size=1" in refusal(train_command, *tiny, *one)
    huge = ["env.height=10", "env.width=20", "nap.horizon=512", "data.batch_size=65536"]
    assert "GB; lower data.batch_size to" in refusal(train_command, *tiny, *SHORT, *huge)


def test_a_gpu_that_torch_cannot_use_is_refused_with_the_way_out(tiny, refusal, monkeypatch):
    def start():
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 11040).")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "_lazy_init", start)
    message = refusal(train_command, *tiny, "trainer.accelerator=cuda")
    assert "driver on your system is too old" in message
    assert "trainer.accelerator=cpu" in message


@pytest.mark.parametrize(
    "error",
    [
        RuntimeError("MPS backend out of memory (MPS allocated: 17.6 GB)"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory"),
        torch.OutOfMemoryError("CUDA out of memory."),
        MemoryError(),
    ],
)
def test_running_out_of_memory_gets_a_message_on_any_device(tiny, monkeypatch, capsys, error):
    monkeypatch.setattr(Saving, "on_before_backward", Mock(side_effect=error))
    assert train_command([*tiny, *SHORT]) == 1
    assert "error: out of memory at step 0; lower" in capsys.readouterr().err


class Line(LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)

    def training_step(self, batch):
        return 1e-3 * self.layer(batch).float().square().mean()

    def configure_optimizers(self):
        return Optimization().configure(self)


@pytest.mark.parametrize("clipping", [(1.0, None), (None, 1.0)])
def test_a_run_with_loss_scaling_resumes_whether_or_not_it_clips(clipping):
    saved, module = None, Line()
    for steps, clip in enumerate(clipping, start=1):
        before = module.layer.weight.item()
        scaling = MixedPrecision("16-mixed", "cpu", torch.amp.GradScaler("cpu"))
        trainer = Trainer(
            accelerator="cpu",
            max_steps=2 * steps,
            gradient_clip_val=clip,
            plugins=[scaling],
            barebones=True,
        )
        trainer.fit(module, torch.utils.data.DataLoader(torch.ones(1, 1)), ckpt_path=saved)
        trainer.save_checkpoint(saved := "saved.ckpt")
        assert module.layer.weight.item() != before


@pytest.mark.parametrize("preset", ["nap", "nap_forecast"])
def test_the_estimate_of_a_steps_memory_holds_within_half(tiny, monkeypatch, preset):
    estimates, peaks, estimate = [], [], rehearsal.step_memory

    def note(*arguments):
        estimates.append(estimate(*arguments))
        return 0

    class Allocations(Callback):
        def on_train_batch_start(self, *_):
            self.profile = torch.autograd.profiler.profile(profile_memory=True).__enter__()

        def on_train_batch_end(self, *_):
            self.profile.__exit__(None, None, None)
            events = sorted(self.profile.kineto_results.events(), key=lambda e: e.start_ns())
            peaks.append(max(accumulate(e.nbytes() for e in events if e.name() == "[memory]")))

    monkeypatch.setattr(rehearsal, "step_memory", note)
    monkeypatch.setattr(training, "users_callbacks", lambda _: [Allocations()])
    keys = ["data.batch_size=16", "trainer.max_steps=9", "trainer.limit_val_batches=0"]
    train(load_config([*keys_of(preset, tiny), *keys]))
    assert 1 / 1.5 < estimates[0] / max(peaks) < 1.5


def test_the_rehearsal_leaves_an_earlier_process_group_alone(tiny, monkeypatch):
    monkeypatch.setattr(torch.distributed, "all_reduce", Mock(side_effect=RuntimeError("no CPU")))
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.distributed, "get_world_size", lambda *_: 2)
    config = load_config(keys_of("nap_forecast", tiny))
    recipe, task = recipe_of(config), task_of(config)
    data = recipe.data(task, trains=True)
    assert rehearsal.step_memory(recipe.module(task, trains=True), data) > 0
