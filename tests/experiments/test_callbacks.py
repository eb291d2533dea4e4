"""Every method trains with each callback and precision that the manual names."""

import json
from pathlib import Path

import pytest
import torch

from tests import recordings
from tests.experiments.test_devices import keys_of
from wayfox.conf import load_config
from wayfox.experiments import load_policy, train
from wayfox.experiments.recipes import RECIPES

pytestmark = pytest.mark.filterwarnings("ignore:The forecast is no better")

MONITORED = {"rnet": "val/accuracy", "nap_tracks": "val/route_error"}


class Linear(torch.nn.Module):
    """Quicker than the baseline's ResNet, and with a user's buffers that are no floats."""

    def __init__(self):
        super().__init__()
        self.head = torch.nn.Linear(6, 5)
        self.register_buffer("is_allowed", torch.ones(5, dtype=torch.bool))
        self.register_buffer("calls", torch.tensor(0))

    def forward(self, frames, position, goal):
        self.calls += 100 * self.training
        return self.head(frames.mean(dim=(2, 3))) * self.is_allowed


@pytest.mark.parametrize(
    ("precision", "dtype", "averaging"),
    [
        ("bf16-mixed", torch.float32, "WeightAveraging"),
        ("64-true", torch.float64, "EMAWeightAveraging"),
        ("bf16-true", torch.bfloat16, "WeightAveraging"),
    ],
    ids=["bf16-mixed", "64-true", "bf16-true"],
)
@pytest.mark.parametrize(
    "method", [each for each in RECIPES if each != "ppo"]
)  # sprl runs all of it
def test_a_method_trains_with_them(tiny, method, precision, dtype, averaging):
    recordings.write_table(Path("tracks.csv"), recordings.rows())
    recordings.write_picture("site.png")
    watch = {"monitor": MONITORED.get(method, "val/success")}
    named = {"LearningRateMonitor": {}, "EarlyStopping": watch, "ModelCheckpoint": watch}
    callbacks = [
        {"target": f"pytorch_lightning.callbacks:{name}", "kwargs": kwargs}
        for name, kwargs in (named | {averaging: {}}).items()
    ]
    keys = [f"callbacks={json.dumps(callbacks)}", f"trainer.precision={precision}"]
    keys += ["trainer.val_check_interval=2", f"env.render={method == 'nap'}"]
    keys += ["network.target=tests.experiments.test_callbacks:Linear"] * (method == "baseline")
    folder = train(load_config([*keys_of(method, tiny), *keys])).folder

    assert list(folder.glob("more-checkpoints/*.ckpt"))
    assert "could not be drawn" not in (folder / "report.html").read_text(encoding="utf-8")
    if method == "rules":  # It has no weights, and averaging must not lose its rules.
        assert load_policy(folder).rules
        return
    assert "lr-" in (folder / "metrics.csv").read_text()
    stored = torch.load(folder / "checkpoints/last.ckpt")
    saved, trained = stored["state_dict"], stored["current_model_state"]
    assert {each.dtype for name, each in trained.items() if name.endswith("weight")} == {dtype}
    assert all(each.itemsize >= trained[name].itemsize for name, each in saved.items())
    averaged = [each for name, each in saved.items() if (each != trained[name]).any()]
    assert {each.is_floating_point() for each in averaged} == {True}
