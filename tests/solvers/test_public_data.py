"""Against planning-datasets (OMRON SINIC X) and a MovingAI map from Keisuke Okumura's lacam."""

import numpy as np
import pytest
import torch

from wayfox.solvers import shortest_path


def steps(free, start, goal, moves, horizon):
    """The steps of the shortest path for each query on one `[H, W]` map."""
    costs = torch.where(torch.as_tensor(free), 1.0, torch.inf).repeat(len(start), 1, 1)
    if horizon:
        costs[torch.arange(len(goal)), goal[:, 0], goal[:, 1]] = 0
        costs = costs[:, None].expand(-1, horizon, -1, -1)
    return shortest_path(costs, start, goal, moves=moves).length


@pytest.mark.parametrize("timed", [True, False])
def test_maze_distances(public_data, timed):
    with np.load(public_data / "planning-maps/mazes_032_moore_c8.npz") as file:
        mazes, goals, distances = file["arr_8"], file["arr_9"][:, 0], -file["arr_11"][:, 0]
    assert len(mazes) == 100
    rng = np.random.default_rng(0)
    for maze, goal, distance in zip(mazes, goals, distances, strict=True):
        start = rng.choice(np.argwhere((maze == 1) & (distance < 1024)), 20, replace=False)
        expected = distance[start[:, 0], start[:, 1]]
        goal = torch.from_numpy(np.argwhere(goal)).expand(20, 2)
        horizon = timed and int(expected.max()) + 5
        assert steps(maze == 1, torch.from_numpy(start), goal, 8, horizon).tolist() == list(
            expected
        )


@pytest.mark.parametrize("horizon", [70, None])
def test_benchmark_queries(public_data, horizon):
    folder = public_data / "grid-benchmark"
    rows = (folder / "random-32-32-10.map").read_text().splitlines()[4:]
    queries = np.loadtxt(
        folder / "random-32-32-10-random-1.scen", int, skiprows=1, usecols=(5, 4, 7, 6)
    )
    start, goal = torch.from_numpy(queries).chunk(2, dim=1)
    found = steps([[tile == "." for tile in row] for row in rows], start, goal, 4, horizon)
    assert (len(found), found[0], found[:50].sum(), found.sum()) == (461, 16, 1113, 9834)


@pytest.mark.parametrize("horizon", [None, 56])
def test_benchmark_octile_lengths(public_data, horizon):
    folder = public_data / "grid-benchmark"
    rows = (folder / "random-32-32-10.map").read_text().splitlines()[4:]
    queries = np.loadtxt(folder / "random-32-32-10-random-1.scen", skiprows=1, usecols=range(4, 9))
    start, goal = torch.from_numpy(queries[:, [1, 0, 3, 2]]).long().chunk(2, dim=1)
    costs = torch.where(torch.tensor([[tile == "." for tile in row] for row in rows]), 0, torch.inf)
    costs = costs.expand(461, *[horizon] * bool(horizon), 32, 32)
    octile = {"moves": 8, "move_costs": [1] * 4 + [2**0.5] * 4, "cut_corners": False}
    plan = shortest_path(costs, start, goal, **octile)
    np.testing.assert_allclose(plan.cost, queries[:, 4], atol=1e-4)
