import numpy as np
import pytest
import torch
from torch import nn
from torchvision.models import resnet18

from wayfox.envs import generate_splits
from wayfox.envs.frames import stack_frames
from wayfox.envs.jewel_hunt import drawing
from wayfox.envs.jewel_hunt.level import blocked_cells
from wayfox.lightning_modules import Optimization
from wayfox.lightning_modules.imitation.module import Imitation
from wayfox.networks import Advection, PlanningPolicy
from wayfox.networks.frames import as_frames, as_picture
from wayfox.networks.nap.advection import AdvectionActions
from wayfox.networks.nap.conv import ConvCosts
from wayfox.networks.nap.resnet import ResNetActions, ResNetCosts, _SkippingConv


def knowing_boxes(horizon):
    """An advection network set by hand: a strip is dear if both its ends are a crate's frame."""
    network = Advection(horizon, hidden=24).eval().requires_grad_(False)
    frame = 4 * (torch.tensor(drawing.box(8, 1)[0, 0]) / 255 - 0.4)
    network.features.weight.zero_()
    for unit, (sign, colour, row, end) in enumerate(np.ndindex(2, 3, 2, 2)):
        network.features.weight[unit, colour, row, 7 * end] = 2 * sign - 1
        network.features.bias[unit] = (1 - 2 * sign) * frame[colour]
    network.log_price.weight.fill_(-2)
    network.log_price.bias.fill_(3)
    return network


@pytest.mark.parametrize(("height", "width"), [(5, 10), (10, 6)])
def test_advection_foresees_exactly_the_blocked_cells(height, width):
    for trajectory in generate_splits(height, width, train=10, val=0, test=0, seed=0).train:
        blocked = blocked_cells(trajectory.level)
        for step in range(min(trajectory.steps, 12)):
            frames = trajectory.frames(step)
            costs = knowing_boxes(25)(torch.from_numpy(frames)[None] / 255)
            np.testing.assert_array_equal(costs[0] > 1, blocked[step : step + 25])


def test_a_goal_beyond_the_horizon_is_still_reached():
    trajectories = generate_splits(5, 20, train=8, val=0, test=0, seed=0).train
    assert min(each.steps for each in trajectories) > 16
    policy = PlanningPolicy(knowing_boxes(16), horizon=16)
    episodes = Imitation(policy, Optimization()).play([each.start for each in trajectories])
    assert [episode.outcome for episode in episodes] == ["success"] * 8


def test_one_frame_hides_the_previous_picture():
    frames = torch.randint(256, (2, 6, 8, 8), dtype=torch.uint8)
    assert torch.equal(
        PlanningPolicy(nn.Identity(), 2, frames=1).as_input(frames),
        torch.cat([frames[:, 3:]] * 2, dim=1) / 255,
    )


def test_without_the_prior_nothing_is_added_to_the_costs():
    frames, goal = torch.randint(256, (1, 6, 24, 32), dtype=torch.uint8), torch.tensor([[1, 3]])
    network = ResNetCosts(4).eval()
    _, costs = PlanningPolicy(network, 4, goal_prior=False).plan(frames, goal, goal)
    assert torch.equal(costs, network(frames / 255))


@pytest.mark.parametrize(("height", "width"), [(2, 2), (5, 10), (9, 3)])
def test_networks_take_any_grid(height, width):
    frames, cell = torch.rand(2, 6, 8 * height, 8 * width), torch.tensor([[0, 0], [1, 1]])
    for network in (Advection(7), ConvCosts(7), ResNetCosts(7)):
        assert network(frames).shape == (2, 7, height, width)
    for network in (AdvectionActions(), ResNetActions()):
        assert network(frames, cell, cell).shape == (2, 5)


def test_the_baseline_has_all_of_resnet18s_weights():
    stock = {name: w.shape for name, w in resnet18(num_classes=5).state_dict().items()}
    ours = {name: w.shape for name, w in ResNetActions().resnet.state_dict().items()}
    assert ours == stock | {"conv1.weight": (64, 6, 7, 7)}


@pytest.mark.parametrize("size", [(1, 1), (1, 2), (1, 5), (2, 1), (3, 4)])
@pytest.mark.parametrize("stride", [1, 2])
def test_skipping_padded_taps_changes_nothing(size, stride):
    conv, x = nn.Conv2d(4, 6, 3, stride, padding=1, bias=False), torch.rand(2, 4, *size)
    torch.testing.assert_close(_SkippingConv(conv)(x), conv(x))


@pytest.mark.parametrize("channels", [1, 3, 7])
@pytest.mark.parametrize("dtype", [np.uint8, bool])
def test_frames_and_pictures_are_converted_alike(channels, dtype):
    pictures = np.random.default_rng(0).integers(2, size=(2, 4, 5, channels)).astype(dtype)
    wanted = stack_frames(*(as_picture(each, "picture") for each in pictures))
    found = as_frames(np.concatenate(pictures.transpose(0, 3, 1, 2)))
    np.testing.assert_array_equal(found, wanted, strict=True)
    assert found.max() == (255 if dtype is bool else 1)
