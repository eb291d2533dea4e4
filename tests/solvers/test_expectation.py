"""The expectation over landings, against a search of the whole tree and against the solver."""

from math import inf, nan

import pytest
import torch

from wayfox.solvers import shortest_path
from wayfox.solvers.expectation import LANDINGS, at_landings, expected_costs


def searched(chances, costs, discounts, stop, steps, cell, prizes=None):
    """Each first action's cost, by recursion over every action and landing."""

    def after(landing, prizes):
        row, column = (at + by for at, by in zip(cell, LANDINGS[landing], strict=True))
        if not (0 <= row < costs.shape[2] and 0 <= column < costs.shape[3]):
            return 0
        given = (chances, costs, discounts, stop, steps[1:], (row, column), prizes)
        best = min(searched(*given)) if steps[1:] else 0
        return best if stop is None else min(best, stop[row, column])

    at = (steps[0], ..., *cell)

    def best(i):
        kept = after(i, prizes)
        return kept if prizes is None else min(kept, after(i, None) - prizes[at][i])

    worth = [costs[at][i] + (d and d * best(i)) for i, d in enumerate(discounts[at])]
    return [sum(p * w for p, w in zip(action, worth, strict=True) if p) for action in chances[at]]


@pytest.mark.parametrize("grid", [(1, 1), (1, 4), (3, 2)])
@pytest.mark.parametrize(("steps", "beyond", "stops"), [(1, 0, 0), (3, 0, 0), (2, 2, 1), (1, 2, 1)])
@pytest.mark.parametrize("forbids", [False, True])
def test_it_equals_a_search_of_the_whole_tree(grid, steps, beyond, stops, forbids):
    torch.manual_seed(0)
    chances = (3 * torch.randn(2, steps, 3, 9, *grid).double()).softmax(dim=3)
    costs, discounts = (draw(2, steps, 9, *grid).double() for draw in (torch.randn, torch.rand))
    stop = torch.randn(2, *grid).double() if stops else None
    if forbids:
        for values, share, value in [(chances, 0.6, 0), (discounts, 0.3, 0), (costs, 0.3, inf)]:
            values[torch.rand(values.shape) < share] = value
    leaves = [each.clone().requires_grad_() for each in (chances, costs, discounts)]
    found = expected_costs(*leaves, stop, beyond)
    assert found.isinf().any() == forbids
    gradients = torch.autograd.grad(found[found < inf].sum(), leaves)
    assert all(each.isfinite().all() for each in gradients)
    order = [*range(steps), *[steps - 1] * beyond]
    for sample, row, column in torch.ones(2, *grid).nonzero().tolist():
        given = [x if x is None else x[sample].numpy() for x in (chances, costs, discounts, stop)]
        assert found[sample, :, row, column].tolist() == pytest.approx(
            searched(*given, order, (row, column))
        )


def test_a_plan_collects_one_prize_and_then_goes_on():
    torch.manual_seed(0)
    chances = (3 * torch.randn(1, 3, 3, 9, 2, 3).double()).softmax(dim=3)
    costs, discounts, prizes = torch.rand(3, 1, 3, 9, 2, 3).double()
    given = [each[0].numpy() for each in (chances, costs, discounts)]
    found = expected_costs(chances, costs, discounts, prizes=prizes)
    expected = searched(*given, None, [0, 1, 2], (1, 1), prizes[0].numpy())
    assert found[0, :, 1, 1].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("harm", [5.0, inf])
def test_an_action_that_may_stick_pays_for_where_it_would_lead_next(harm):
    """In a row of three cells the last does harm. The actions stay, and go right."""
    chances = torch.eye(9)[[0, LANDINGS.index((0, 1))], :, None, None].expand(1, 2, 2, 9, 1, 3)
    costs = at_landings(torch.tensor([[0, 0, harm]])).expand(1, 2, 9, 1, 3)
    given = (chances, costs, torch.ones_like(costs))
    for stickiness, cost in [(None, 0), (0, 0), (0.25, harm / 4)]:
        assert expected_costs(*given, stickiness=stickiness)[0, :, 0, 0].tolist() == [0, cost]
    with pytest.raises(ValueError, match="stickiness must be"):
        expected_costs(*given, stickiness=1)


def test_with_sure_landings_it_is_the_shortest_path():
    torch.manual_seed(0)
    costs = torch.rand(4, 6, 3, 5)
    costs[:, 0] = 0
    chances = torch.eye(9)[:5, :, None, None].expand(4, 5, 5, 9, 3, 5)
    entering = at_landings(costs[:, 1:] - 100) + 100
    found = expected_costs(chances, entering, torch.ones_like(entering)).amin(dim=1)[:, 1, 2]
    assert torch.allclose(found, shortest_path(costs, torch.tensor([[1, 2]] * 4)).cost, atol=1e-3)


def ones(batch=1, steps=2, dtype=torch.float32):
    shapes = {"chances": (steps, 4, 9), "costs": (steps, 9), "discounts": (steps, 9), "stop": ()}
    return {name: torch.ones(batch, *shape, 3, 3, dtype=dtype) for name, shape in shapes.items()}


@pytest.mark.parametrize("name", ones())
def test_a_wrong_shape_or_value_is_refused_by_name(name):
    given = ones(batch=2)
    with pytest.raises(ValueError, match=f"{name} must be"):
        expected_costs(**given | {name: given[name][..., 0]})
    for value in [nan, -inf, *[inf] * (name in ("chances", "discounts"))]:
        given[name][1, ..., 2, 1] = value
        with pytest.raises(ValueError, match=rf"sample 1: {name}\[1, .*2, 1\] is {value}"):
            expected_costs(**given)


@pytest.mark.parametrize("batch", [0, 1])
def test_half_types_are_summed_in_float32_and_a_batch_may_be_empty(batch):
    given = ones(batch, 400, torch.bfloat16) | {"stop": None}
    given["chances"][:, :, :, 1:] = 0
    assert torch.equal(expected_costs(**given), torch.full((batch, 4, 3, 3), 400.0))


def test_under_vmap_it_still_forbids():
    given = ones(batch=2)
    given["costs"][0, 0, 0, 1, 1] = inf
    mapped = torch.vmap(expected_costs)(*(each[:, None] for each in given.values()))
    assert torch.equal(mapped[:, 0], expected_costs(**given))
