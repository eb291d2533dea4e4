from functools import partial
from itertools import repeat

import numpy as np
import pytest
import torch

from wayfox.datamodules import ExpertData, TripletData
from wayfox.envs import JewelHunt, generate_splits
from wayfox.envs.episode import Episode, Start
from wayfox.experiments.fitting.trainer import build_trainer, quiet_lightning
from wayfox.lightning_modules import BaselineModule, NapModule, Optimization, RNetModule
from wayfox.lightning_modules.measures import figures, measured, outcomes
from wayfox.lightning_modules.optimization import rate_factor
from wayfox.networks import Advection, PlanningPolicy, ReactivePolicy
from wayfox.networks.nap.advection import AdvectionActions
from wayfox.networks.rl.rnet import TileRNet
from wayfox.rollouts.episodes import play
from wayfox.rollouts.picture_store import StoredPictures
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
    assert [(each.steps, each.outcome, each.rewards.sum()) for each in episodes] == [
        (12, "timeout", 0),
        (1, "crash", 0),
        (2, "success", 1),
    ]


def test_free_environments_take_further_starts_until_the_steps_are_spent(level):
    starts = repeat(Start(0, {"level": level | {"boxes": []}}))
    envs = [JewelHunt(3, 3), JewelHunt(3, 3)]
    episodes = play(lambda seen: [4] * len(seen), envs, starts, keep_pictures=True, most_steps=7)
    assert [(e.steps, e.outcome) for e in episodes] == [*[(2, "success")] * 3, (1, None)]
    assert episodes[0].positions.tolist() == [[0, 0], [0, 1], [0, 2]]
    assert np.array_equal(
        episodes[0].frames(0), envs[0].reset(options=next(starts).options)[0]["frames"]
    )


def test_a_long_episodes_pictures_leave_memory_and_come_back_whole():
    pictures = np.random.default_rng(0).integers(256, size=(9, 3, 256, 256), dtype=np.uint8)
    stored = StoredPictures()
    for each in pictures:
        stored.append(each)
    assert np.array_equal(Episode(stored, has_previous=True).clip(-1, 8), pictures)


def test_optimal_means_won_in_the_experts_steps():
    start = Start(0, expert=Episode(actions=np.zeros(2)))
    ends = [(2, "success"), (3, "success"), (2, "crash"), (2, "crash"), (1, "timeout")]
    episodes = [
        Episode(actions=np.zeros(n), rewards=np.ones(n), outcome=end, start=start)
        for n, end in ends
    ]
    assert figures([outcomes()], measured([outcomes()], dict(enumerate(episodes)))) == {
        "success": 0.4,
        "crash": 0.4,
        "timeout": 0.2,
        "optimal": 0.2,
        "levels": 5,
        "reward": 2,
    }


def test_the_schedule_peaks_and_then_holds_its_final_rate():
    rates = [rate_factor(step, 100) for step in range(300)]
    assert rates[0] < 0.1
    assert max(rates) == rates[15] == 1
    assert set(rates[100:]) == {0.001}
