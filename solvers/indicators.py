"""Paths as indicators: how often a path pays each entry of the costs.

A path's total is the sum of each kind of cost times its indicator, so the indicator is also the
total's gradient. `cells` are `[B, T, 2]`, or `[B, T]` vertices, and `steps` are as `Plan.steps`.
"""

from math import prod

import torch
from torch import Tensor

from wayfox.solvers.moves import moves_taken, offsets_of
from wayfox.solvers.problem import Problem, numbered


def indicators(problem: Problem, cells: Tensor, steps: Tensor) -> dict[str, Tensor]:
    """The paths' indicator for each tensor of `Problem.all_costs`, by its name and in its shape."""
    numbers, costs = numbered(cells, problem.space), problem.costs
    axis, places = (2, numbers[..., None]) if problem.timed else (1, numbers)
    found = {"costs": _zeros(costs, axis).scatter(axis, places, 1).view(costs.shape)}
    if problem.terminal is not None:
        ends = _zeros(problem.terminal, 1).scatter(1, numbers[:, -1:], 1)
        found["terminal"] = ends.view(problem.terminal.shape)
    if problem.step_costs is not None:
        counts = _zeros(problem.step_costs, 1)
        if counts.shape[1] > 0:  # A graph may have no edges.
            places = step_places(problem, problem.step_costs, cells, steps)
            counts = counts.scatter_add(1, places.clamp(min=0), (places >= 0).to(counts.dtype))
        found["step_costs"] = counts.view(problem.step_costs.shape)
    return found


def needs_gradient(problem: Problem) -> bool:
    """Whether any of the costs may. Under `vmap` a tensor does not say so."""
    terminal, steps = problem.terminal, problem.step_costs
    return torch.is_grad_enabled() and (
        problem.costs.requires_grad
        or (terminal is not None and terminal.requires_grad)
        or (steps is not None and steps.requires_grad)
        or torch._C._are_functorch_transforms_active()
    )


def with_gradients(value: Tensor, problem: Problem, gradients: dict[str, Tensor]) -> Tensor:
    """The scalar or `[B]` `value`, whose derivatives by the problem's costs are `gradients`."""
    for kind, costs in problem.all_costs().items():
        paid = (costs * gradients[kind]).flatten(value.ndim).nansum(dim=-1)  # Some costs are inf.
        value = value + (paid - paid.detach()).nan_to_num()
    return value


def steps_taken(problem: Problem, cells: Tensor) -> Tensor:
    """`[B, T - 1]`: the move or the edge of each step, or -1 for a wait or one that none fits."""
    if problem.graph is None:
        return moves_taken(cells, offsets_of(problem.moves))
    return problem.graph.edges_taken(cells, problem.step_costs)


def step_places(problem: Problem, step_costs: Tensor, cells: Tensor, steps: Tensor) -> Tensor:
    """`[B, T - 1]`: where each step's cost is in `step_costs.flatten(1)`, or -1 if it has none."""
    places = steps
    if problem.graph is None and step_costs.shape[3:] == problem.space:
        places = places * prod(problem.space) + numbered(cells[:, :-1], problem.space)
    if step_costs.shape[1] > 1:
        times = torch.arange(step_costs.shape[1], device=cells.device)
        places = places + times * prod(step_costs.shape[2:])
    return places.where(steps >= 0, -1)


def _zeros(like: Tensor, axis: int) -> Tensor:
    """Zeros in the shape of `like.flatten(axis)`. They take no memory until they are copied."""
    return like.new_zeros(()).expand(*like.shape[:axis], prod(like.shape[axis:]))
