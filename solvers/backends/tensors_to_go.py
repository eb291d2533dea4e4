"""The cost to go in tensor operations: Bellman's equation, from the goal outwards."""

from collections.abc import Callable
from math import inf

import torch
from torch import Tensor
from torch.nn import functional

from wayfox.solvers.backends.tensors import corners_cut, sources_of
from wayfox.solvers.moves import offsets_of
from wayfox.solvers.problem import Problem

_STEPS_PER_CHECK = 4
"""Asking whether anything has changed makes a GPU wait, so it is not asked at each step."""

_Earlier = Callable[[Tensor], Tensor]
"""From the `[B, V]` cost to go after a step to that before it."""


def to_go_with_tensors(problem: Problem) -> Tensor:
    """`cost_to_go`, with NaN for a sample whose costs are not valid."""
    values = problem.costs.new_zeros(()).where(problem.goal_mask(), inf)
    valid, steps = problem.valid_samples()[:, None], problem.step_costs
    if problem.timed:
        costs, table = problem.costs.flatten(2), [values]
        for t in range(costs.shape[1] - 1, 0, -1):
            paid = None if steps is None else steps[:, min(t, steps.shape[1]) - 1]
            table.append(_step(problem, costs[:, t], paid)(table[-1]))
        values = torch.cat(table[::-1], dim=1)
    else:
        earlier = _step(problem, problem.costs.flatten(1), None if steps is None else steps[:, 0])
        values = _settled(earlier, values.where(valid, inf))
    return values.where(valid, torch.nan).view(problem.costs.shape)


def _settled(earlier: _Earlier, values: Tensor) -> Tensor:
    """Step until no value falls. An export holds this as one loop, however long the paths are."""

    def has_fallen(before: Tensor, now: Tensor) -> Tensor:
        return (now < before).any()

    def advance(_: Tensor, now: Tensor) -> tuple[Tensor, Tensor]:
        for _step in range(_STEPS_PER_CHECK):
            before, now = now, torch.minimum(now, earlier(now))
        return before, now

    state = torch.full_like(values, inf), values
    if not torch.compiler.is_compiling():
        while has_fallen(*state):
            state = advance(*state)
    elif torch.__version__ >= "2.14":
        state = torch.while_loop(has_fallen, advance, state)
    else:  # An older exporter cannot write that loop as ONNX, so allow for a path over every cell.
        for _ in range(0, values.shape[1], _STEPS_PER_CHECK):
            state = advance(*state)
    return state[1]


def _step(problem: Problem, costs: Tensor, step_costs: Tensor | None) -> _Earlier:
    """A step into `[B, V]` costs, by waiting or at `[B, E]` or `[B, M, H or 1, W or 1]` costs."""
    if problem.graph is not None:
        sources, targets = problem.graph.edges.to(costs.device).unbind(dim=1)
        by_edge = None if step_costs is None else step_costs.masked_fill(sources == targets, inf)

        def over_edges(values: Tensor) -> Tensor:
            entered = values + costs
            offers = entered.index_select(1, targets)
            offers = offers if by_edge is None else offers + by_edge
            return entered.scatter_reduce(1, sources.expand_as(offers), offers, "amin")

        return over_edges

    ways = [(0, 0), *((-down, -across) for down, across in offsets_of(problem.moves))]
    reached = sources_of(ways, problem.space, costs.device)
    by_way, shape, flat = None, tuple(reached.shape), reached.flatten()
    if step_costs is not None:
        by_move = step_costs.flatten(2).where(reached[1:] != reached[:1], inf)
        by_way = functional.pad(by_move, (0, 0, 1, 0))
    if not problem.cut_corners:
        by_way = costs.new_zeros(()) if by_way is None else by_way
        by_way = by_way.where(~corners_cut(ways, problem.space, costs), inf)

    def over_moves(values: Tensor) -> Tensor:
        offers: Tensor = (values + costs).index_select(1, flat).unflatten(1, shape)
        return (offers if by_way is None else offers + by_way).amin(dim=1)

    return over_moves
