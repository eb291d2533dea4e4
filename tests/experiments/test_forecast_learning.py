"""Short runs of `nap_forecast` in which it must learn something."""

import pytest
import torch

from wayfox.conf import load_config
from wayfox.experiments import train

pytestmark = pytest.mark.filterwarnings("ignore:The forecast is no better")

SMALL = [
    *("experiment=nap_forecast", "env.render=false", "trainer.accelerator=cpu", "nap.horizon=5"),
    *("data.levels=30", "data.val_levels=1", "network.kwargs.hidden=32"),
]
ROCKS = [*SMALL, "env.id=tests.rocks:Rocks-v0", "env.kwargs.side=5", "data.cell_pixels=1"]


def trained(*keys):
    return train(load_config(list(keys)))


def test_it_wins_in_a_shipped_world():
    keys = ["env.width=5", "data.grid=[5,5]", "data.cell_pixels=4", "data.test_levels=40"]
    keys += ["trainer.max_steps=160", "forecast.share=0.75", "forecast.price_lr=0.03"]
    results = trained(*SMALL, *keys).results
    assert results["test"]["success"] >= 0.7 > 2 * results["controls"]["straight"]["success"]


def test_flipped_clips_do_not_hide_which_way_things_fall():
    keys = ["forecast.share=1", "trainer.max_steps=120", "data.test_levels=8"]
    assert trained(*ROCKS, *keys).results["test"]["forecast_error"] < 0.05


def test_planes_of_zero_and_one_give_the_same_run_as_bool_ones():
    keys = [*ROCKS, "data.levels=3", "data.test_levels=4", "trainer.max_steps=6"]
    runs = [trained(*keys, f"env.kwargs.dtype={each}", f"out={each}") for each in ("bool", "uint8")]
    first, second = (torch.load(run.folder / "checkpoints/last.ckpt")["state_dict"] for run in runs)
    assert (first.pop("model.gain"), second.pop("model.gain")) == (1, 255)
    torch.testing.assert_close(second, first, atol=0, rtol=0)
    assert runs[0].results["test"] == pytest.approx(runs[1].results["test"])
