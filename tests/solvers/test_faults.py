"""Input that once gave a wrong result or a traceback."""

from itertools import pairwise

import numpy as np
import pytest
import torch

from tests.solvers.priced import drawn
from wayfox.solvers import (
    Graph,
    ShortestPathLayer,
    fenchel_young_loss,
    hamming_loss,
    shortest_path,
)

INF = float("inf")
START = torch.tensor([[0, 0], [0, 0]])
GOOD = [[0, 0], [0, 1], [1, 1], [1, 2]]
both_losses = pytest.mark.parametrize("loss", [hamming_loss, fenchel_young_loss])


def with_inf(shape, *index):
    values = torch.ones(shape)
    values[(1, ..., *index)] = INF
    return values


@both_losses
@pytest.mark.parametrize("steps", [(4,), ()], ids=["timed", "static"])
@pytest.mark.parametrize(
    ("expert", "changes", "message"),
    [
        (
            [[0, 0], [1, 1], [1, 2], [1, 2]],
            {},
            r"step 1: .* from \[0, 0\] to \[1, 1\], which is no",
        ),
        ([[0, 0], [0, 0], [0, 2], [1, 2]], {"moves": 8}, "step 2: .* not a move"),
        ([[1, 0], [1, 1], [1, 2], [1, 2]], {}, r"step 0: .* but the start is \[0, 0\]"),
        ([[0, 0], [0, 1], [0, 2], [0, 2]], {"goal": [[1, 2]] * 2}, "step 3: .* but the goal is"),
        (GOOD, {"wall": (1, 1)}, r"step 2: the expert is on \[1, 1\], whose cost is inf"),
        (GOOD, {"terminal": with_inf((2, 2, 3), 1, 2)}, "step 3: .* terminal cost is inf"),
        (GOOD, {"move_costs": with_inf((2, 4, 2, 3), 1, 0, 1)}, "step 2: .* move whose cost is"),
        (
            [[0, 0], [1, 1], [1, 2], [1, 2]],
            {"moves": 8, "cut_corners": False, "wall": (1, 0)},
            "step 1: .* cuts a corner",
        ),
    ],
)
def test_an_expert_that_breaks_a_rule_is_refused(loss, steps, expert, changes, message):
    changes, shape = dict(changes), (2, *steps, 2, 3)
    costs = with_inf(shape, *changes.pop("wall")) if "wall" in changes else torch.ones(shape)
    with pytest.raises(ValueError, match=f"sample 1, {message}"):
        loss(costs, torch.tensor([GOOD, expert]), START, **changes)


@both_losses
def test_an_expert_against_a_one_way_edge_is_refused(loss):
    expert = torch.tensor([[0, 1, 0]])
    with pytest.raises(ValueError, match=r"sample 0, step 2: .* from 1 to 0, which is not an edge"):
        loss(torch.ones(1, 3, 2), expert, expert[:, 0], graph=Graph([[0, 1]]))


@both_losses
@pytest.mark.parametrize("shape", [(0, 4, 2, 3), (0, 2, 3)])
def test_a_batch_of_none_is_refused(loss, shape):
    with pytest.raises(ValueError, match="the batch is empty"):
        loss(torch.ones(shape), torch.zeros(0, 4, 2).long(), START[:0])


@pytest.mark.parametrize("backend", ["host", "torch"])
@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.parametrize(
    ("shape", "value"), [((2, 5, 2, 3), 3e38), ((2, 5, 2, 3), -3e38), ((2, 2, 3), 3e38)]
)
def test_an_overflow_is_named(shape, value, strict, backend):
    costs = torch.ones(shape)
    costs[1] = value
    with pytest.raises(ValueError, match=r"sample 1: .*overflows torch\.float32"):
        shortest_path(costs, START, START + 1, strict=strict, backend=backend)


@pytest.mark.parametrize("shape", [(1, 9, 4, 5), (16, 9, 4, 5), (2, 4, 5)])
def test_extreme_costs_give_a_valid_path_or_name_the_overflow(shape):
    rng, solved = np.random.default_rng(0), 0
    for trial in range(60):
        extreme = [[1e9, 1e-9], [3e38, 1e38], [-9e36, 3e38], [-3e38, 3e38]][trial % 4]
        costs = torch.tensor(rng.choice([1, 2, 3, INF, *extreme], shape)).float()
        costs, start = costs if len(shape) == 4 else costs.abs(), torch.zeros(shape[0], 2).long()
        try:
            plan = shortest_path(costs, start, strict=False, terminal=torch.rand(shape[0], 4, 5))
        except ValueError as error:
            assert "overflows" in str(error)  # noqa: PT017
            continue
        for b in plan.found.nonzero().flatten().tolist():
            cells, solved = plan.cells[b].tolist(), solved + 1
            assert cells[0] == [0, 0]
            assert all(abs(p[0] - q[0]) + abs(p[1] - q[1]) <= 1 for p, q in pairwise(cells))
            steps = costs[b].expand(len(cells), 4, 5)
            assert all(steps[t, row, column] < INF for t, (row, column) in enumerate(cells))
    assert solved >= 20


def test_float64_tells_apart_what_float32_rounds_away():
    costs = torch.tensor([[[1e9, 5], [1, 1]]])
    for dtype, through in [(torch.float32, [0, 1]), (torch.float64, [1, 0])]:
        plan = shortest_path(costs.to(dtype), START[:1], START[:1] + 1)
        assert plan.cells[0, 1].tolist() == through


@pytest.mark.parametrize(
    "view",
    [
        lambda x: np.flip(np.flip(x).copy()),
        lambda x: np.broadcast_to(x, x.shape),
        lambda x: x.astype(x.dtype.newbyteorder()),
        lambda x: x.astype(np.uint32),
        np.asfortranarray,
    ],
    ids=["reversed", "read-only", "swapped", "unsigned", "fortran"],
)
@pytest.mark.filterwarnings("error")
def test_any_numpy_view_will_do_for_any_argument_but_the_costs(view):
    costs, expert = torch.ones(2, 4, 2, 3), np.array([GOOD, GOOD])
    arrays = {"start": expert[:, 0], "goal": expert[:, -1], "terminal": np.ones((2, 2, 3))}
    arrays["move_costs"] = np.arange(4.0)
    viewed = {name: view(array) for name, array in arrays.items()}
    assert torch.equal(shortest_path(costs, **viewed).cells, shortest_path(costs, **arrays).cells)
    assert ShortestPathLayer()(costs, **viewed).sum() == 8
    assert (
        hamming_loss(costs, view(expert), **viewed)[0] == hamming_loss(costs, expert, **arrays)[0]
    )
    graph = Graph(view(np.array([[0, 1], [1, 2]])))
    assert shortest_path(torch.ones(1, 3), view(np.array([0])), [2], graph=graph).cost == 3


@pytest.mark.parametrize("kind", [list, np.array, torch.tensor])
def test_without_costs_on_cells_no_digit_is_lost(kind):
    dear, roads = [20_000_001, 20_000_000], Graph([[0, 1], [0, 2]])
    ends = torch.tensor([[False, True, True]])
    plan = shortest_path(None, [0], ends, graph=roads, edge_costs=kind(dear))
    assert (plan.edges.item(), plan.cost.item()) == (1, 20_000_000)
    for terminal in (kind([[0, *dear]]), torch.tensor([[0, *dear]]).double()):
        plan = shortest_path(
            None, [0], ends, graph=roads, edge_costs=torch.ones(2), terminal=terminal
        )
        assert (plan.edges.item(), plan.cost.item()) == (1, 20_000_001)


@pytest.mark.parametrize("horizon", [4, 0])
def test_the_gradient_of_a_plans_cost_is_the_change_in_that_cost(horizon):
    found = set()
    for seed in range(12):
        torch.manual_seed(seed)
        case = drawn(seed, (3, 3), horizon, dtype=torch.float64)
        given = {k: v for k, v in case.keywords.items() if torch.is_tensor(v)} | {"": case.costs}

        def weighted(*values, case=case, names=tuple(given)):
            keywords = case.keywords | dict(zip(names, values, strict=True))
            keywords["backend"] = "torch"  # With a time axis that compiles no kernel for float64.
            plan = shortest_path(keywords.pop(""), case.start, case.goal, **keywords, strict=False)
            found.update(plan.found.tolist())
            return plan.cost.nan_to_num(posinf=0) * torch.tensor([2, 3])

        untied = [(x + 0.1 + torch.rand_like(x)).requires_grad_() for x in given.values()]
        assert torch.autograd.gradcheck(weighted, untied, fast_mode=True)
    assert found == {True, False}


def test_a_sample_with_no_path_gives_no_gradient():
    costs = torch.ones(2, 2, 1, 3, requires_grad=True)
    shortest_path(costs, START, [[0, 1], [0, 2]], strict=False).cost.sum().backward()
    assert costs.grad.flatten(1).tolist() == [[1, 0, 0, 0, 1, 0], [0] * 6]


def test_a_convolutions_channel_axis_is_named():
    costs, goal = torch.ones(2, 1, 2, 3), START + 1
    with pytest.raises(ValueError, match=r"in 0 steps.*costs\.squeeze\(1\)$"):
        shortest_path(costs, START, goal)
    for expert in ([GOOD, GOOD], costs):
        with pytest.raises(ValueError, match=r"costs\.squeeze\(1\)"):
            hamming_loss(costs, expert, START, goal)


@pytest.mark.parametrize("steps", [(5,), ()], ids=["timed", "static"])
@pytest.mark.parametrize("kind", [list, np.array, torch.tensor])
@pytest.mark.parametrize("on_graph", [False, True])
def test_a_list_of_experts_is_padded(on_graph, kind, steps):
    torch.manual_seed(0)
    path, space = ([0, 1, 2, 3], (4,)) if on_graph else (GOOD, (2, 3))
    whole = torch.tensor([path + path[-1:], path[:2] + path[1:2] * 3])
    given = {"start": whole[:, 0], "goal": whole[:, -1]}
    given["graph"] = Graph([[0, 1], [1, 2], [2, 3], [0, 3]]) if on_graph else None
    costs = torch.rand(2, *steps, *space)
    costs[..., 1] += 2
    ours, theirs = (
        hamming_loss(costs, expert, **given)[0] for expert in ([kind(path), kind(path[:2])], whole)
    )
    assert ours == theirs > 0
