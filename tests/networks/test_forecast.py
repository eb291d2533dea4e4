from itertools import product

import pytest
import torch
from torch.nn.functional import leaky_relu

from wayfox.networks import Forecast, ForecastPolicy
from wayfox.networks.nap.routing import Routing, goal_mask
from wayfox.solvers.moves import offsets_of


def policy_of(horizon=6, **keywords):
    torch.manual_seed(0)
    network = Forecast(horizon, cell_pixels=2, channels=2, hidden=8)
    torch.nn.init.normal_(network.forecaster.decode.weight, std=0.1)
    return ForecastPolicy(network, **keywords).requires_grad_(False)


def frames_of(rows, columns):
    return torch.randint(256, (1, 4, 2 * rows, 2 * columns), dtype=torch.uint8)


def planned(policy, costs, start, goal):
    routing = policy.routing(costs[None], torch.tensor([goal]))
    return routing.solve(torch.tensor([start])).cells[0].tolist()


@pytest.mark.parametrize("moves", [4, 8])
def test_the_sink_is_an_episode_that_ends_on_arrival(moves):
    torch.manual_seed(moves)
    costs, goal = torch.rand(6, 4, 2, 3), (1, 1)
    routing = Routing(costs, moves=moves).with_sink(goal_mask(torch.tensor([goal] * 6), 2, 3))
    found = routing.solve(torch.zeros(6, 2).long()).cost
    for sample, cost in zip(costs.numpy(), found, strict=True):
        totals = []
        for steps in product([(0, 0), *offsets_of(moves)], repeat=3):
            cell, paid = (0, 0), sample[0, 0, 0]
            for step, (down, right) in enumerate(steps, start=1):
                if cell != goal:
                    cell = (cell[0] + down, cell[1] + right)
                    paid += sample[step][cell] if 0 <= cell[0] < 2 and 0 <= cell[1] < 3 else 99
            totals.append(paid)
        assert cost == pytest.approx(min(totals))


def test_only_what_is_on_the_goal_at_the_arrival_changes_the_plan():
    policy, costs = policy_of(), torch.zeros(6, 1, 3)
    costs[3:, 0, 2] = 1000
    assert [column for _, column in planned(policy, costs, (0, 0), (0, 2))] == [0, 1, 2, 2, 2, 2]
    costs[2:4, 0, 2] = torch.tensor([1000, 0])
    assert [column for _, column in planned(policy, costs, (0, 0), (0, 2))] == [0, 1, 1, 2, 2, 2]


def test_the_plan_gives_way_even_on_the_goal():
    policy, frames = policy_of(), frames_of(1, 3)
    policy.network.heads.bias.fill_(-50)
    ends, blocked = (torch.tensor([[0, 0]]), torch.tensor([[0, 2]])), torch.zeros(6, 1, 3).bool()
    blocked[4, 0, 2] = True
    assert policy.plan(frames, *ends, blocked)[0].cells[0, :, 1].tolist() == [0, 1, 2, 2, 1, 2]
    blocked[1, 0, 1] = True
    assert policy.plan(frames, *ends, blocked)[0].cells[0, :, 1].tolist() == [0, 0, 1, 2, 1, 2]

    others = [[[1, 2], [0, 2], [1, 2]]]
    plan, _ = policy.plan(frames_of(2, 3), ends[1], ends[1], others=others)
    assert plan.cells[0, :3].tolist() == [[0, 2], [0, 1], [0, 2]]


def test_a_wall_neither_fades_nor_ends_at_the_horizon():
    policy, wall = policy_of(horizon=3), torch.zeros(2, 6, 3)
    wall[:, :5, 1] = 50
    costs = policy.network.faded(wall[None])[0]
    assert costs[1:].equal(wall)
    assert planned(policy, costs, (0, 0), (0, 2)) == [[0, 0], [1, 0], [2, 0]]
    greedy = policy_of(horizon=3, greedy=True)
    greedy.network.register_forward_hook(lambda *_: costs[None])
    assert greedy(frames_of(6, 3), torch.tensor([[0, 0]]), torch.tensor([[0, 2]])) == 0


@pytest.mark.parametrize("grid", [(1, 1), (1, 4), (5, 2)])
def test_one_network_reads_its_own_forecast_on_any_grid(grid):
    policy, frames = policy_of(), frames_of(*grid)
    network, forecast = policy.network, policy.forecast(frames)
    assert (forecast.shape, forecast.dtype) == ((1, 6, 2, 2 * grid[0], 2 * grid[1]), torch.uint8)
    assert forecast[:, 0].equal(frames[:, 2:])
    tiles = network.forecaster.tiles(frames.unflatten(1, (2, 2)) / 255)
    torch.testing.assert_close(network.forecaster.pictures(tiles).flatten(1, 2), frames / 255)
    drawn = network.heads(leaky_relu(network.look(network.forecaster(tiles, 5)), 0.1))
    torch.testing.assert_close(torch.stack(network.logits(frames / 255)[:2], dim=4), drawn)


@pytest.mark.parametrize(("horizon", "still"), [(2, False), (6, False), (6, True)])
def test_the_logits_are_those_of_the_drawn_tiles(horizon, still):
    network, frames = policy_of(horizon).network, frames_of(2, 3) / 255
    network.still = still
    for weight in (network.veto.head.weight, network.forecaster.decode.bias):
        torch.nn.init.normal_(weight)
    tiles = network.forecaster.tiles(frames.unflatten(1, (2, 2)))
    later = tiles[:, [1] * (horizon - 1)] if still else network.forecaster(tiles, horizon - 1)
    read = network.veto.read(torch.cat([tiles[:, 1:], later, later[:, -1:]], dim=1)).chunk(3, dim=4)
    changes = network.veto.head(
        leaky_relu(read[0][:, :-2] + read[1][:, 1:-1] + read[2][:, 2:], 0.1)
    )
    wanted = torch.cat([network.heads(leaky_relu(network.look(later), 0.1)), changes], dim=4)
    torch.testing.assert_close(torch.stack(network.logits(frames), dim=4), wanted)


@pytest.mark.parametrize(("tile", "steps"), [(0, [1]), (1, [1, 2]), (3, [2, 3, 4]), (5, [4, 5])])
def test_the_veto_reads_the_tiles_before_a_step_after_it_and_one_later(tile, steps):
    network, frames, states = (
        policy_of().network,
        torch.zeros(2, 4, 2, 2),
        torch.zeros(2, 5, 1, 1, 8),
    )
    (states[1, tile - 1] if tile else frames[1]).fill_(1)
    network.forecaster.states = lambda *_: states
    assert not network.logits(frames)[2].any()
    torch.nn.init.normal_(network.veto.head.weight)
    changed = network.logits(frames)[2].diff(dim=0).flatten().abs() > 1e-6
    assert (changed.nonzero().flatten() + 1).tolist() == steps


def test_a_tile_that_switches_off_every_unit_can_still_be_learned():
    network = Forecast(2, 1, 1, hidden=8)
    torch.nn.init.constant_(network.look.bias, -100)
    network.logits(torch.ones(1, 2, 1, 1))[0].sum().backward()
    assert network.look.bias.grad.all()


@pytest.mark.parametrize("reach", [1, 2])
def test_a_change_spreads_by_the_reach_in_each_block(reach):
    torch.manual_seed(0)
    forecaster, tiles = (
        Forecast(2, 1, 1, hidden=8, reach=reach).forecaster,
        torch.zeros(2, 2, 1, 13, 1),
    )
    tiles[1, :, 0, 0] = 1
    changed = forecaster.states(tiles, 1).diff(dim=0).abs().sum(dim=4).flatten() > 1e-5
    assert changed.tolist() == [min(i, 13 - i) <= 2 * reach for i in range(13)]


@pytest.mark.parametrize("wrong", [{"horizon": 1}, {"hidden": 3}, {"reach": 0}, {"fade": 0}])
def test_bad_arguments_are_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        Forecast(**wrong)
