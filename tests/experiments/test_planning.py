"""What a loaded policy's plan does with walls, other agents and several goals."""

import numpy as np
import pytest
import torch
from torch import nn

from wayfox.conf import Problem
from wayfox.experiments.policies import LoadedImitator
from wayfox.networks import PlanningPolicy

PICTURE = np.zeros((8, 8), np.uint8)


class Flat(nn.Module):
    def __init__(self, horizon):
        super().__init__()
        self.horizon = horizon

    def forward(self, frames):
        return torch.full((len(frames), self.horizon, *frames.shape[2:]), 0.1)


def planner(horizon, problem=None, **options):
    module = PlanningPolicy(Flat(horizon or 1), horizon, cell_pixels=1, **options)
    return LoadedImitator(module, 1, problem and problem.grid, problem)


def walk(policy, position, goal, **constraints):
    """The cells of an agent that plans again at each step."""
    cells = [position]
    while cells[-1] != goal and len(cells) < 40:
        cells.append(
            policy.plan(PICTURE, PICTURE, cells[-1], goal, **constraints).cells[1].tolist()
        )
    return cells


@pytest.fixture(params=[(4, False), (4, True), (12, False), (12, True), (None, False)], ids=str)
def kind(request):
    return dict(zip(("horizon", "sink"), request.param, strict=True))


def test_it_takes_a_door_beyond_the_horizon_and_refuses_a_wall_with_none(kind):
    policy, wall = planner(**kind), np.zeros((8, 8), bool)
    wall[:, 4] = True
    with pytest.raises(ValueError, match=r"blocked leaves no path from \[0, 3\]"):
        policy.plan(PICTURE, PICTURE, [0, 3], [0, 5], wall)
    wall[6, 4] = False
    cells = walk(policy, [0, 3], [0, 5], blocked=wall)
    assert (len(cells) - 1, cells[7]) == (14, [6, 4])


def test_a_closed_diagonal_is_a_wall(kind):
    policy, wall = planner(**kind, moves=8), np.eye(8, dtype=bool)
    with pytest.raises(ValueError, match="blocked leaves no path"):
        policy.plan(PICTURE, PICTURE, [0, 1], [1, 0], wall)
    wall[5, 5] = False
    assert [5, 5] in walk(policy, [0, 1], [1, 0], blocked=wall)


@pytest.mark.parametrize("sink", [False, True])
def test_it_does_not_cross_another_agent_on_the_opposite_diagonal(sink):
    policy, task = planner(6, moves=8, sink=sink), (PICTURE, PICTURE, [0, 0], [1, 1])
    assert policy.plan(*task).length == 1
    plan = policy.plan(*task, others=[[[0, 1], [1, 0]]])
    assert (plan.length, plan.cells[-1].tolist()) == (2, [1, 1])


@pytest.mark.parametrize("sink", [False, True])
def test_an_agent_that_crosses_the_goal_after_the_arrival_leaves_a_plan(sink):
    corridor = np.ones((8, 8), bool)
    corridor[0] = False
    other = [[0, 7]] + [[0, column] for column in range(7, -1, -1)]  # It is on the goal at step 7.
    plan = planner(12, sink=sink).plan(PICTURE, PICTURE, [0, 0], [0, 1], corridor, [other])
    assert plan.cells[:2].tolist() == [[0, 0], [0, 1]]


def test_of_several_goals_it_takes_the_nearest_that_it_can_reach(kind):
    policy, goals, wall = planner(**kind), np.zeros((8, 8), bool), np.zeros((8, 8), bool)
    goals[0, [0, 5]] = wall[:, 4] = True
    for blocked, nearest in ((None, [0, 5]), (wall, [0, 0])):
        plan = policy.plan(PICTURE, PICTURE, [0, 3], goals, blocked)
        assert plan.cells[-1].tolist() == plan.goal.tolist() == nearest
    with pytest.raises(ValueError, match="a mask in which no cell is true"):
        policy.plan(PICTURE, PICTURE, [0, 3], np.zeros((8, 8), bool))


def test_a_sideways_picture_is_refused_with_both_shapes():
    policy = planner(4, Problem((6, 3), 3, 4, (48, 24)))
    larger = np.zeros((96, 48), np.uint8)
    assert policy.plan(larger, larger, [0, 0], [0, 2]).length == 2
    with pytest.raises(ValueError, match=r"trained on pictures of 48x24, .* one of 48x96"):
        policy.plan(larger.T, larger.T, [0, 0], [0, 2])
