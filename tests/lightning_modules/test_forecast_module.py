import numpy as np
import pytest
import torch
from pytorch_lightning import Trainer

from wayfox.datamodules import DemonstrationData, ForecastData
from wayfox.datamodules.clips import ForecastSamples
from wayfox.envs.episode import Episode
from wayfox.envs.expert import shortest_win
from wayfox.lightning_modules import ForecastModule, Stages
from wayfox.lightning_modules.forecast.error import forecast_error, total
from wayfox.lightning_modules.forecast.losses import mirrored, until_arrival
from wayfox.lightning_modules.forecast.optimizer import orthogonalised
from wayfox.networks import Forecast, ForecastPolicy
from wayfox.networks.forecast.forecaster import pointwise

pytestmark = pytest.mark.filterwarnings("ignore:.*(workers|LeafSpec)")

GRID = (4, 5)
QUIET = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
QUIET |= {"accelerator": "cpu", "enable_model_summary": False, "check_val_every_n_epoch": None}


def rain(seed):
    """One pixel a cell. Deadly drops (channel 0) fall and wrap; harmless ones (channel 1) rise."""
    rng, path = np.random.default_rng(seed), None
    while path is None:
        first = rng.random((*GRID, 2)) < 0.3
        first[:, [0, -1]] = False
        rolled = [
            [np.roll(first[..., i], t * (1 - 2 * i), 0) for i in (0, 1)] for t in range(-1, 12)
        ]
        frames = np.moveaxis(rolled, 1, 3)
        path = shortest_win(frames[1:, ..., 0], (rng.integers(4), 0), (rng.integers(4), 4))
    return {"frames": frames[1 : len(path) + 1], "cells": path, "previous": frames[0]}


def data_of(episodes, **keywords):
    return ForecastData(episodes, GRID, horizon=5, cell_pixels=1, **keywords)


def module_of(**stages):
    torch.manual_seed(0)
    return ForecastModule(ForecastPolicy(Forecast(5, 1, 2, hidden=32)), stages=Stages(**stages))


def test_it_learns_motion_and_danger_under_a_plain_trainer(tmp_path):
    module, data = (
        module_of(share=0.6, price_lr=0.05, symmetries=False),
        data_of([rain(i) for i in range(60)]),
    )
    trainer = Trainer(max_steps=150, val_check_interval=150, num_sanity_val_steps=0, **QUIET)
    trainer.fit(module, data)
    (figures,) = trainer.test(module, data, verbose=False)
    assert figures["test/forecast_error"] < 0.2
    assert "warnings" not in module.further_results()

    trainer.save_checkpoint(tmp_path / "saved.ckpt")
    policy = ForecastModule.load_from_checkpoint(tmp_path / "saved.ckpt").model
    tiles = torch.tensor([[0.0, 1, 0], [0, 0, 1]]).view(1, 1, 2, 1, 3)
    assert policy.network.hazards(tiles).flatten().tolist() == [False, True, False]
    for episode in map(rain, range(100, 120)):
        frames = np.concatenate([episode["previous"], episode["frames"][0]], axis=2)
        frames = torch.tensor(frames).permute(2, 0, 1)[None].byte() * 255
        cells = policy.plan(frames, *torch.tensor(episode["cells"][[0, -1], None]).long())[0].cells
        assert not episode["frames"][[1, 2], *cells[0, 1:3].T.numpy(), 0].any()


def flicker(seed):
    """Hazards come and go at random. The expert goes right unless one is in the next cell now."""
    frames = np.random.default_rng(seed).random((40, *GRID, 2)) < [0.3, 0]
    cells = [(seed % 4, 0)]
    while (cell := cells[-1])[1] < GRID[1] - 1:
        frames[len(cells), *cell] = False
        cells.append((cell[0], cell[1] + (not frames[len(cells), cell[0], cell[1] + 1, 0])))
    return {"frames": frames[1 : len(cells) + 1], "cells": cells, "previous": frames[0]}


def test_it_learns_a_danger_that_only_the_present_picture_shows():
    module, data = module_of(share=0, price_lr=0.03), data_of(map(flicker, range(60)))
    Trainer(max_steps=60, limit_val_batches=0, **QUIET).fit(module, data)
    frames = torch.rand(8, 4, *GRID) < torch.tensor([0.3, 0, 0.3, 0])[:, None, None]
    costs, is_taken = module.model.costs(255 * frames.byte())[:, 1], frames[:, 2]
    assert costs[is_taken].min() > costs[~is_taken].max() + 10


@pytest.mark.parametrize(("share", "learns"), [(1, "forecaster"), (0, "costs")])
def test_each_stage_changes_only_its_own_weights(share, learns):
    module = module_of(share=share)
    torch.nn.init.normal_(module.model.network.forecaster.decode.weight)
    before = {name: weight.clone() for name, weight in module.named_parameters()}
    Trainer(max_steps=2, limit_val_batches=0, **QUIET).fit(module, data_of(map(rain, range(5))))
    for name, weight in module.named_parameters():
        assert (not weight.equal(before[name])) == (("forecaster" in name) == (learns != "costs"))


def test_plain_demonstration_batches_are_refused():
    data = DemonstrationData(map(rain, range(3)), GRID, 5, cell_pixels=1)
    with pytest.raises(TypeError, match="ForecastData"):
        Trainer(max_steps=1, limit_val_batches=0, **QUIET).fit(module_of(), data)


def test_footage_gives_clips_but_no_costs_and_no_clip_leaves_its_episode():
    numbered = np.arange(9, dtype=np.uint8).reshape(9, 1, 1, 1).repeat(2, 3)
    frames = np.broadcast_to(numbered, (9, *GRID, 2))
    shown = {"frames": frames[1:4], "previous": frames[0], "cells": [[0, 0], [0, 1], [0, 2]]}
    splits = {"train": [shown], "val": [rain(0)], "test": [rain(1)]}
    samples = data_of(splits, footage=[{"frames": frames[4:]}]).samples
    assert isinstance(samples, ForecastSamples)
    clips, taught, expert, _ = samples[list(range(len(samples)))]
    assert clips.pictures[:5, :4, 0, 0, 0].tolist() == [
        *([0, 1, 2, 3], [1, 2, 3, 3]),
        *([4, 5, 6, 7], [5, 6, 7, 8], [6, 7, 8, 8]),  # Step 0 has no previous picture.
    ]
    assert clips.is_real.sum(dim=1)[:5].tolist() == [2, 1, 3, 2, 1]
    assert clips.agent[:5, 1, 1].tolist() == [1, 2, -1, -1, -1]
    assert taught.pictures[:, 1, 0, 0, 0].tolist() == [1, 2] * 3
    assert expert[:2, :, 1].tolist() == [[0, 1, 2, 2, 2], [1, 2, 2, 2, 2]]


@pytest.mark.parametrize("grid", [(3, 3), (2, 3)])
def test_a_clip_and_its_mask_are_mirrored_alike(grid):
    torch.manual_seed(0)
    cells = torch.arange(grid[0] * grid[1]).view(1, 1, *grid).repeat(64, 1, 1, 1)
    pictures, masks, marks = mirrored(
        cells.repeat_interleave(2, 2).repeat_interleave(2, 3)[:, None], cells
    )
    assert pictures[:, 0, :, ::2, ::2].equal(masks)
    assert len(masks.unique(dim=0)) == (8 if grid[0] == grid[1] else 4)
    both = torch.cat([masks.flatten(1), marks], dim=1)
    assert len(both.unique(dim=0)) == len(marks.unique(dim=0)) == len(masks.unique(dim=0))
    for mask, mark in zip(masks, marks, strict=True):
        assert (not mark.any()) == mask.equal(cells[0])


def test_clips_are_flipped_at_the_start_of_training_and_not_at_its_end():
    flipping, plain = module_of(), module_of(symmetries=False)
    for each in (flipping, plain):
        torch.manual_seed(0)
        torch.nn.init.normal_(each.model.network.forecaster.decode.weight)
    clips = data_of([rain(i) for i in range(10)]).samples[list(range(8))].clips
    assert flipping.forecast_loss(clips, progress=0) != plain.forecast_loss(clips, progress=0)
    assert flipping.forecast_loss(clips, progress=1) == plain.forecast_loss(clips, progress=1)


@pytest.mark.parametrize("shape", [(1, 7, 5), (20, 2, 3, 4, 5)])
def test_the_pointwise_convolution_is_a_linear_layer(shape):
    torch.manual_seed(0)
    layer, features = torch.nn.Linear(5, 6), torch.randn(shape)
    torch.testing.assert_close(pointwise(features, layer.weight, layer.bias), layer(features))


def test_an_expert_that_passes_the_goal_stays_there():
    path = torch.tensor([[[0, 0], [0, 1], [0, 2], [0, 1]]])
    assert until_arrival(path, path[:, -1])[0, :, 1].tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize("shape", [(8, 20), (20, 8)])
def test_muon_keeps_the_singular_vectors_and_evens_out_the_values(shape):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(matrix := torch.randn(shape), full_matrices=False)
    inner = left.T @ orthogonalised(matrix) @ right.T
    torch.testing.assert_close(inner, inner.diag().diag(), atol=1e-4, rtol=0)
    assert (inner.diag() - 1).abs().max() < 0.35


def test_the_warning_needs_pictures_that_change():
    policy, path = module_of().model, np.array([[0, column] for column in range(5)])
    still = np.zeros((6, 2, *GRID), dtype=np.uint8)
    still[np.arange(1, 6), 0, *path.T] = 255  # Only the agent moves.
    assert forecast_error(policy, Episode(still, True, path)).warning is None

    policy.network.forecaster.mean.fill_(0.5)  # The best guess for noise; its error is half.
    noise = np.random.default_rng(0).integers(256, size=(20, *still.shape), dtype=np.uint8)
    error = total([forecast_error(policy, Episode(each, True, path)) for each in noise])
    assert error.relative == pytest.approx(0.5, abs=0.05)
    assert "no better than an episode's average picture" in error.warning
    assert "nothing moves" not in error.warning
