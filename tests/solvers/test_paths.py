from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given, settings

from tests.solvers.oracles import all_paths, cases, grid_edges, scipy_cost
from wayfox.envs import Level
from wayfox.envs.jewel_hunt.level import blocked_cells
from wayfox.solvers import Graph, shortest_path

INF = float("inf")
CORNER, FAR = torch.tensor([[0, 0]]), torch.tensor([[1, 2]])


@settings(max_examples=300)
@given(cases(side=3, horizon=4))
def test_equals_brute_force_ties_included(case):
    path, cost, length = case.solve()
    paths = all_paths(case)
    assert cost == min(total for total, _ in paths)
    if cost == INF:
        assert (path, length) == ([case.start] * len(case.costs), 0)
        return

    def documented_order(p):
        return [p[-1], *((p[t - 1] != p[t], p[t - 1]) for t in range(len(p) - 1, 0, -1))]

    assert path == min((p for total, p in paths if total == cost), key=documented_order)
    assert length == max([t for t in range(1, len(path)) if path[t] != path[t - 1]], default=0)


@settings(max_examples=150)
@given(cases(side=7, horizon=12))
def test_equals_scipy(case):
    assert case.solve()[1] == scipy_cost(case)


@settings(max_examples=300)
@given(cases(side=7, horizon=None))
def test_equals_scipy_with_no_time_axis(case):
    path, cost, length = case.solve()
    assert cost == scipy_cost(case)
    assert path[0] == case.start
    assert length == len(path) - 1 == len(set(path)) - 1
    if cost < INF:
        assert set(pairwise(path)) <= case.edges
        assert case.costs[path].sum() + case.end_costs()[path[-1]] == cost


@given(cases(side=6, horizon=8, grids_only=True) | cases(side=6, horizon=None, grids_only=True))
def test_a_grid_and_its_graph_give_the_same_path(case):
    assert case.solve() == case.solve(as_graph=True)


@pytest.mark.parametrize("moves", [4, 8])
@pytest.mark.parametrize("shape", [(5, 12, 3), (9, 14, 17), (30, 20, 8), (12, 30, 1)])
def test_rows_out_of_reach_leave_nothing_behind_for_the_next_sample(shape, moves):
    torch.manual_seed(0)
    height, width = shape[1:]
    costs = torch.randint(-3, 4, (60, *shape)).float()
    start, goal = (torch.randint(height * width, (60,)) for _ in range(2))
    graph = Graph(sorted(grid_edges(height, width, moves)))
    for ends in ([start], [start, goal]):
        cells = [torch.stack([end // width, end % width], 1) for end in ends]
        plan = shortest_path(costs, *cells, moves=moves, strict=False)
        whole = shortest_path(costs.flatten(2), *ends, graph=graph, strict=False)
        assert torch.equal(plan.cost, whole.cost)
        assert torch.equal(plan.cells[..., 0] * width + plan.cells[..., 1], whole.cells)


@pytest.mark.parametrize("moves", [4, 8])
def test_both_precisions_break_ties_alike_with_no_time_axis(moves):
    torch.manual_seed(0)
    costs, start, goal = torch.randint(3, (50, 13, 21)), *torch.randint(13, (2, 50, 2))
    single, double = (
        shortest_path(costs.to(dtype), start, goal, moves=moves)
        for dtype in (torch.float32, torch.float64)
    )
    assert torch.equal(single.cells, double.cells)


def test_true_costs_win_each_reference_level_in_the_experts_steps(reference_levels):
    for fields in reference_levels:
        level = Level.from_dict(fields)
        costs = torch.from_numpy(np.where(blocked_cells(level), INF, 1.0))
        costs[:, level.goal[0], level.goal[1]] = 0
        plan = shortest_path(costs[None], torch.tensor([level.start]), torch.tensor([level.goal]))
        assert plan.length.item() == plan.cost.item() == fields["shortest"]


def test_short_paths_with_no_time_axis_repeat_their_goal():
    start, goal = torch.tensor([[0, 0], [0, 2]]), torch.tensor([[0, 3], [0, 3]])
    plan = shortest_path(torch.tensor([[[1.0, 2, 3, 4]]]).expand(2, 1, 4), start, goal)
    assert plan.cells[..., 1].tolist() == [[0, 1, 2, 3], [2, 3, 3, 3]]
    assert (plan.cost.tolist(), plan.length.tolist()) == ([10, 7], [3, 1])


@pytest.mark.parametrize(
    "convert",
    [
        torch.Tensor.bfloat16,
        torch.Tensor.half,
        torch.Tensor.double,
        lambda costs: costs.contiguous(memory_format=torch.channels_last),
        lambda costs: costs.repeat_interleave(2, dim=3)[..., ::2],
    ],
)
def test_any_float_type_and_layout(convert):
    costs = torch.randint(200, (3, 40, 4, 5), generator=torch.Generator().manual_seed(0)).float()
    start = torch.tensor([[0, 0], [3, 4], [1, 2]], dtype=torch.int32)
    expected, plan = shortest_path(costs, start), shortest_path(convert(costs), start)
    assert torch.equal(plan.cells, expected.cells)
    assert plan.cost.tolist() == expected.cost.tolist()  # Sums in a half type would be rounded.


@pytest.mark.parametrize("shape", [(0, 3, 2, 3), (0, 2, 3)])
def test_an_empty_batch(shape):
    plan = shortest_path(torch.ones(shape), CORNER[:0], FAR[:0])
    assert plan.cells.shape[::2] == (0, 2)


@pytest.mark.parametrize("shape", [(2, 5, 2, 3), (2, 6, 5, 5), (2, 2, 3)])
@pytest.mark.parametrize("goal", [None, FAR.expand(2, 2)])
@pytest.mark.parametrize(("value", "name"), [(float("nan"), "NaN"), (-INF, "-inf")])
def test_a_bad_cost_is_named_wherever_it_is(shape, goal, value, name):
    for index in np.ndindex(shape[1:]):
        costs = torch.ones(shape)
        costs[(1, *index)] = value
        with pytest.raises(ValueError, match="sample 1") as raised:
            shortest_path(costs, CORNER.expand(2, 2), goal, strict=False)
        assert f"costs{[1, *index]} is {name}" in str(raised.value)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"start": torch.tensor([[0, 3]])}, r"sample 0: start \[0, 3\] is off the 2x3 grid"),
        ({"goal": torch.tensor([[1, -1]])}, r"sample 0: goal \[1, -1\] is off"),
        ({"costs": torch.ones(1, 2, 3), "goal": torch.tensor([[0, 3]])}, r"goal \[0, 3\] is off"),
        ({"costs": torch.ones(1, 3, 2, 3)}, r"sample 0: the goal \[1, 2\] cannot .* in 2 steps"),
        ({"costs": torch.full((1, 2, 3), INF), "goal": None}, "sample 0: no end can be reached"),
        ({"costs": -torch.ones(1, 2, 3)}, r"costs\[0, 0, 0\] is negative"),
        ({"costs": torch.full((1, 5, 2, 3), -3e38)}, "overflows"),
        ({"terminal": torch.full((1, 2, 3), torch.nan)}, r"terminal\[0, 0, 0\] is NaN"),
        ({"terminal": torch.ones(2, 3)}, r"terminal must have shape \[1, 2, 3\]"),
        ({"costs": torch.ones(1, 5, 2, 3).long()}, "floating-point"),
        ({"costs": torch.ones(1, 0, 2, 3)}, "no empty axis"),
        ({"start": CORNER.float()}, "start must hold integers"),
        ({"start": CORNER[0]}, r"start must have shape \[1, 2\]"),
        ({"moves": 6}, "moves must be 4 or 8"),
        ({"costs": torch.ones(1, 3), "graph": Graph([[0, 1]])}, "has 2 vertices"),
    ],
)
def test_bad_arguments_are_named(changes, message):
    with pytest.raises(ValueError, match=message):
        shortest_path(**{"costs": torch.ones(1, 5, 2, 3), "start": CORNER, "goal": FAR} | changes)


@pytest.mark.parametrize("shape", [(1, 3), (1, 4, 3)])
def test_a_vertex_off_the_graph_is_named(shape):
    with pytest.raises(ValueError, match="sample 0: start 3 is off the 3-vertex graph"):
        shortest_path(torch.ones(shape), torch.tensor([3]), graph=Graph([[0, 2]]))


@pytest.mark.parametrize(
    ("edges", "message"),
    [([[0, 1, 2], [1, 2, 0]], "transpose"), ([[0.0, 1.0]], "integers"), ([[0, 3]], "edge 0")],
)
def test_bad_edges_are_named(edges, message):
    with pytest.raises(ValueError, match=message):
        Graph(edges, vertices=3)


def test_without_strict_the_samples_with_no_path_are_marked():
    costs = torch.ones(2, 5, 2, 3)
    costs[0, :, :, 1] = INF
    plan = shortest_path(costs, CORNER.expand(2, 2), FAR.expand(2, 2), strict=False)
    assert plan.found.tolist() == [False, True]
    assert plan.length.tolist() == [0, 3]
