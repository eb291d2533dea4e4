from functools import partial

import pytest
import torch

from wayfox.datamodules import ExpertData, TripletData
from wayfox.datamodules.starts import Start
from wayfox.envs import JewelHunt, generate_splits
from wayfox.experiments.fitting.trainer import build_trainer, quiet_lightning
from wayfox.lightning_modules import BaselineModule, NapModule, Optimization, RNetModule
from wayfox.lightning_modules.metrics import Outcomes
from wayfox.lightning_modules.optimization import rate_factor
from wayfox.networks import Advection, PlanningPolicy, ReactivePolicy
from wayfox.networks.action_head import AdvectionActions
from wayfox.networks.rnet import TileRNet
from wayfox.rollouts.episodes import Episode, play
from wayfox.solvers import fenchel_young_loss, hamming_loss

WITH_PLANS = partial(ExpertData, horizon=16)


def results_after(module, steps, levels, kind=WITH_PLANS):
    data = kind(generate_splits(5, 7, train=levels, val=1, test=50, seed=0))
    with quiet_lightning():
        trainer = build_trainer(
            {"accelerator": "cpu", "max_steps": steps, "limit_val_batches": 0}, callbacks=[]
        )
        trainer.fit(module, datamodule=data)
        trainer.test(module, datamodule=data, verbose=False)
    return module.results


def nap_success(loss):
    torch.manual_seed(0)
    module = NapModule(PlanningPolicy(Advection(16), 16), loss, Optimization(lr=0.02))
    return results_after(module, steps=150, levels=50)["test"]["success"]


@pytest.mark.parametrize(
    "loss", [partial(hamming_loss, lam=5.0), partial(fenchel_young_loss, lam=0.3)]
)
def test_nap_learns_to_win_unseen_levels(loss):
    assert nap_success(loss) >= 0.9


def test_nap_does_not_learn_from_a_flipped_gradient():
    def flipped(*arguments, **keywords):
        loss, plan = hamming_loss(*arguments, lam=5.0, **keywords)
        return -loss, plan

    assert nap_success(flipped) <= 0.3


def test_cross_entropy_learns_its_training_levels():
    torch.manual_seed(0)
    module = BaselineModule(ReactivePolicy(AdvectionActions()), Optimization(lr=0.005))
    assert results_after(module, steps=150, levels=5)["train"]["success"] == 1


def test_rnet_learns_what_is_near_on_unseen_levels():
    torch.manual_seed(0)
    module = RNetModule(TileRNet(16), Optimization(lr=0.01))
    results = results_after(module, steps=150, levels=100, kind=TripletData)["test"]
    assert results["accuracy"] >= 0.85
    assert results["auroc"] >= 0.9


def test_episodes_of_different_lengths_keep_their_order(level):
    levels = [level | {"start": [0, 2], "goal": [0, 0]}, level, level | {"boxes": []}]

    starts = [Start(0, {"level": each}) for each in levels]
    episodes = play(lambda seen: [4] * len(seen), [JewelHunt(3, 3) for _ in levels], starts)
    assert episodes == [
        Episode([4] * 12, "timeout"),
        Episode([4], "crash"),
        Episode([4, 4], "success", reward=1),
    ]


def test_optimal_means_won_in_the_experts_steps():
    metric = Outcomes()
    metric.update([Episode([4, 4], "success", 1, 2), Episode([0, 4, 4], "success", 1, 2)])
    metric.update([Episode([4, 4], "crash", 0, 2)] * 2)
    metric.update([Episode([0], "timeout", 0, 2)])
    assert {name: value.item() for name, value in metric.compute().items()} == {
        "success": 0.4,
        "crash": 0.4,
        "timeout": 0.2,
        "optimal": 0.2,
        "levels": 5,
    }


def test_the_schedule_peaks_and_then_holds_its_final_rate():
    rates = [rate_factor(step, 100) for step in range(300)]
    assert rates[0] < 0.1
    assert max(rates) == rates[15] == 1
    assert set(rates[100:]) == {0.001}
