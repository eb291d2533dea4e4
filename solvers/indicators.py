"""Paths as indicators: how often a path pays each entry of the costs.

A path's total is the sum of each kind of cost times its indicator, so the indicator is also the
total's gradient. Paths are `[B, T, 2]` cells or `[B, T]` vertices.
"""

from math import prod

import torch
from torch import Tensor

from wayfox.solvers.moves import moves_taken, offsets_of
from wayfox.solvers.problem import Problem, numbered


def all_costs(problem: Problem) -> list[Tensor]:
    """The costs, and then the terminal costs and the step costs if there are any."""
    return [x for x in (problem.costs, problem.terminal, problem.step_costs) if x is not None]


def indicators(problem: Problem, cells: Tensor) -> list[Tensor]:
    """The paths' indicator for each tensor of `all_costs`, in its shape."""
    found = [visits(problem, cells)]
    if problem.terminal is not None:
        ends = numbered(cells[:, -1:], problem.space)
        found.append(_zeros(problem.terminal, 1).scatter(1, ends, 1).view(problem.terminal.shape))
    if problem.step_costs is not None:
        counts = _zeros(problem.step_costs, 1)
        if counts.shape[1] > 0:  # A graph may have no edges.
            places = step_places(problem, problem.step_costs, cells)
            counts = counts.scatter_add(1, places.clamp(min=0), (places >= 0).to(counts.dtype))
        found.append(counts.view(problem.step_costs.shape))
    return found


def visits(problem: Problem, cells: Tensor) -> Tensor:
    """1 on the paths and 0 elsewhere, in the costs' shape."""
    numbers = numbered(cells, problem.space)
    if problem.timed:
        return _zeros(problem.costs, 2).scatter(2, numbers[..., None], 1).view(problem.costs.shape)
    return _zeros(problem.costs, 1).scatter(1, numbers, 1).view(problem.costs.shape)


def total_cost(problem: Problem, cells: Tensor, counts: list[Tensor]) -> Tensor:
    """What a batch of paths pays in all. `counts` are their `indicators`."""
    pairs = list(zip(all_costs(problem), counts, strict=True))
    if problem.timed:  # Picking out one cost for each step is far quicker than reading them all.
        paid = problem.costs.flatten(2).gather(2, numbered(cells, problem.space)[..., None])
        pairs[0] = paid, torch.ones_like(paid)
    # A cost that is never paid may be inf.
    return torch.stack([(costs.where(n > 0, 0) * n).sum() for costs, n in pairs]).sum()


def steps_taken(problem: Problem, cells: Tensor) -> Tensor:
    """`[B, T - 1]`: the move or the edge of each step, or -1 for a wait or one that none fits."""
    if problem.graph is None:
        return moves_taken(cells, offsets_of(problem.moves))
    return problem.graph.edges_taken(cells, problem.step_costs)


def step_places(problem: Problem, step_costs: Tensor, cells: Tensor) -> Tensor:
    """`[B, T - 1]`: where each step's cost is in `step_costs.flatten(1)`, or -1 if it has none."""
    places = taken = steps_taken(problem, cells)
    if problem.graph is None and step_costs.shape[3:] == problem.space:
        places = places * prod(problem.space) + numbered(cells[:, :-1], problem.space)
    if step_costs.shape[1] > 1:
        steps = torch.arange(step_costs.shape[1], device=cells.device)
        places = places + steps * prod(step_costs.shape[2:])
    return places.where(taken >= 0, -1)


def _zeros(like: Tensor, axis: int) -> Tensor:
    """Zeros in the shape of `like.flatten(axis)`. They take no memory until they are copied."""
    return like.new_zeros(()).expand(*like.shape[:axis], prod(like.shape[axis:]))
