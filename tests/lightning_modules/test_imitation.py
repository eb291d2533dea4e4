"""What the imitation modules check and keep to under any Trainer."""

import numpy as np
import pytest
import torch
from pytorch_lightning import Trainer

from wayfox.conf import Problem
from wayfox.datamodules import DemonstrationData, ExpertData, ForecastData
from wayfox.envs import generate_splits
from wayfox.experiments.policies import LoadedImitator
from wayfox.lightning_modules import ForecastModule, NapModule
from wayfox.networks import ConvCosts, Forecast, ForecastPolicy, PlanningPolicy

pytestmark = pytest.mark.filterwarnings("ignore:.*(many workers|logging interval|LeafSpec)")

PLANES = np.random.default_rng(0).random((3, 3, 4, 4, 2)) < 0.3


def trainer(**arguments):
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False}
    return Trainer(accelerator="cpu", enable_checkpointing=False, **quiet, **arguments)


def shown(planes=PLANES, cells=((0, 0), (0, 1), (1, 1))):
    return [{"frames": each, "cells": cells} for each in planes]


def nap():
    network = ConvCosts(3, cell_pixels=1, hidden=4, blocks=0, channels=2)
    return NapModule(PlanningPolicy(network, 3, cell_pixels=1))


def forecast():
    return ForecastModule(ForecastPolicy(Forecast(3, cell_pixels=1, channels=2, hidden=8)))


@pytest.mark.parametrize(("make", "data"), [(nap, DemonstrationData), (forecast, ForecastData)])
def test_the_pictures_range_changes_nothing_and_is_kept_with_the_weights(make, data):
    results = []
    for planes in (PLANES, PLANES.astype(np.uint8), 5 * PLANES.astype(np.uint8)):
        torch.manual_seed(0)
        module, given = make(), data(shown(planes), (4, 4), horizon=3, cell_pixels=1)
        trainer(max_steps=5, limit_val_batches=0).fit(module, given)
        (loaded := make().model).load_state_dict(module.model.state_dict())
        frames = torch.from_numpy(given.splits["test"][0].frames(1))
        results.append(loaded.eval().costs(frames[None]))
    torch.testing.assert_close(results[1:], results[:1] * 2, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("cells", "pixels", "message"),
    [
        ([[0, 0], [0, 1], [1, 1]], 2, "the data has cell_pixels=2, but .* is built for 1"),
        ([[0, 0], [1, 1], [1, 1]], 1, "the data has moves=8, but the policy has only moves=4"),
    ],
)
def test_data_with_other_cells_or_moves_than_the_policys_is_refused(cells, pixels, message):
    data = DemonstrationData(shown(cells=cells), (4, 4), cell_pixels=pixels)
    with pytest.raises(ValueError, match=message):
        trainer(max_steps=1).fit(nap(), data)


@pytest.fixture
def backends():
    """Those of convolutions and products, set to use TF32."""
    before = {b: b.fp32_precision for b in (torch.backends.cudnn.conv, torch.backends.cuda.matmul)}
    for each in before:
        each.fp32_precision = "tf32"
    yield list(before)
    for each, precision in before.items():
        each.fp32_precision = precision


def test_evaluation_and_a_loaded_policy_use_no_tf32_and_leave_the_setting_alone(backends):
    module, seen = nap(), []
    module.model.network.register_forward_hook(
        lambda *_: seen.append({each.fp32_precision for each in backends})
    )
    trainer().test(module, DemonstrationData(shown(), (4, 4), cell_pixels=1), verbose=False)
    assert seen == [{"ieee"}] * 2
    policy = LoadedImitator(module.model, 1, None, Problem((4, 4), 2, 4, None))
    policy.plan(*PLANES[0, :2], [0, 0], [1, 1])
    policy({"frames": np.zeros((4, 4, 4), bool), "position": [0, 0], "goal": [1, 1]})
    assert seen[2:] == [{"ieee"}] * 2
    assert {each.fp32_precision for each in backends} == {"tf32"}


@pytest.mark.parametrize(("side", "at_once"), [(8, 12), (64, 4), (128, 1)])
def test_evaluation_takes_fewer_samples_at_once_on_a_larger_grid(side, at_once):
    module, sizes = nap(), []
    module.model.network.register_forward_hook(lambda _, given, __: sizes.append(len(given[0])))
    planes = np.random.default_rng(0).random((3, 13, side, side, 2)) < 0.3
    data = DemonstrationData(shown(planes, [[0, 0]] * 13), (side, side), cell_pixels=1)
    trainer().validate(module, data, verbose=False)
    assert (max(sizes), sum(sizes)) == (at_once, 12)

    sizes.clear()
    seen = {"frames": np.zeros((4, side, side), bool), "position": [0, 0], "goal": [0, 1]}
    assert module.act(dict.fromkeys(range(12), seen)) == [4] * 12
    assert max(sizes) == at_once


def test_a_policy_that_plays_reports_its_mean_reward():
    data = ExpertData(generate_splits(5, 4, train=0, val=0, test=12, seed=0))
    torch.manual_seed(0)
    (figures,) = trainer().test(NapModule(PlanningPolicy(ConvCosts(3), 3)), data, verbose=False)
    assert 0 < figures["test/reward"] == figures["test/success"] < 1
