"""The Triton kernel against the CPU. `test_gpu.py` runs this file in a process of its own."""

import os
from dataclasses import astuple
from functools import partial

import pytest
import torch
from hypothesis import given, settings

from tests.solvers.oracles import cases
from tests.solvers.priced import drawn
from wayfox.solvers import Graph, Plan, hamming_loss, shortest_path

DEVICE = "cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda"


def with_triton(costs, *arguments, **keywords):
    plan = shortest_path(costs.to(DEVICE), *arguments, backend="triton", **keywords)
    assert plan.cells.device.type == DEVICE
    return Plan(*(None if part is None else part.cpu() for part in astuple(plan)))


@settings(max_examples=10)
@given(cases(side=4, horizon=6))
def test_same_paths_as_the_cpu_ties_included(case):
    assert case.solve(with_triton) == case.solve()


@pytest.mark.parametrize("space", ["grid", "graph"])
def test_batches_with_more_vertices_than_one_block(space):
    torch.manual_seed(0)
    costs = torch.randint(-1, 3, (3, 3, 37, 61)).float()
    start = torch.tensor([[0, 0], [33, 1], [36, 30]])
    keywords = {"moves": 8, "terminal": torch.randint(2, (3, 37, 61)).float()}
    if space == "graph":
        costs, start = costs.flatten(2), start[:, 0] * 61 + start[:, 1]
        keywords = {"graph": Graph(torch.randint(37 * 61, (6000, 2)), 37 * 61)}
    expected, plan = (solve(costs, start, **keywords) for solve in (shortest_path, with_triton))
    torch.testing.assert_close(astuple(plan), astuple(expected), atol=0, rtol=0)


def test_bad_input_is_named():
    costs, start = torch.ones(2, 3, 2, 4), torch.zeros(2, 2, dtype=torch.long)
    solve = partial(with_triton, costs, start)
    with pytest.raises(ValueError, match=r"sample 1: goal \[0, 4\] is off"):
        solve(torch.tensor([[0, 1], [0, 4]]))
    with pytest.raises(ValueError, match=r"sample 1: the goal .* cannot be reached"):
        solve(torch.tensor([[0, 1], [1, 3]]))
    with pytest.raises(ValueError, match=r"terminal\[0, 0, 0\] is -inf"):
        solve(terminal=torch.full((2, 2, 4), -torch.inf))
    with pytest.raises(ValueError, match="overflows"):
        with_triton(-3e38 * costs, start)
    off_the_grid = torch.ones(2, 4, 2, 4)
    off_the_grid[1, 0, 0, 0] = torch.nan
    with pytest.raises(ValueError, match=r"move_costs\[1, 0, 0, 0\] is NaN"):
        solve(move_costs=off_the_grid)
    assert with_triton(costs[:0], start[:0]).cells.shape == (0, 3, 2)
    costs[1, 2, 1, 3] = torch.nan
    with pytest.raises(ValueError, match=r"costs\[1, 2, 1, 3\] is NaN"):
        solve()


@pytest.mark.parametrize("seed", range(16))
def test_step_costs_listed_moves_and_corners(seed):
    case = drawn(seed, (4, 5), 5)
    plan = with_triton(case.costs, case.start, case.goal, **case.keywords, strict=False)
    torch.testing.assert_close(astuple(plan), astuple(case.plan()), atol=0, rtol=0)


def test_the_loss_has_the_same_gradient():
    costs = torch.rand(2, 4, 2, 3, generator=torch.Generator().manual_seed(0)).to(DEVICE)
    costs.requires_grad_()
    expert = torch.tensor([[0, 0], [0, 1], [0, 2], [1, 2]]).expand(2, 4, 2)
    gradients = [
        torch.autograd.grad(hamming_loss(costs, expert, expert[:, 0], backend=backend)[0], costs)[0]
        for backend in ("host", "triton")
    ]
    assert gradients[0].any()
    assert torch.equal(*gradients)
