"""The solver in tensor operations, on the costs' own device.

It adds and compares the same numbers in the same order as the host does, so it finds the same
paths. No operation depends on a value, and so it can be exported with a batch of any size.
"""

from collections.abc import Callable
from math import inf, prod

import torch
from torch import Tensor
from torch.nn import functional

from wayfox.solvers.moves import by_source, offsets_of
from wayfox.solvers.problem import Plan, Problem, is_inside, numbered

_STEPS_PER_CHECK = 4
"""Asking whether anything has changed makes a GPU wait, so it is not asked at each step."""

Walk = Callable[[Tensor], tuple[Tensor, Tensor]]
"""From `[B, 1]` last vertices to the `[B, T]` paths, and the move or edge into each of those."""


class _Edges:
    """All the steps of a problem, in the order in which ties are broken. The first V are waits.

    Attributes:
        here: `[N]`, the vertex that each leads into, or if they are read `backwards` out of. On a
            grid that is every cell in turn, once for each move.
        there: `[N]`, the vertex at its other end. A move off the grid is a loop.
        steps: `[N]`, the index of its move or edge, and -1 for a wait.
    """

    def __init__(self, problem: Problem, backwards: bool = False) -> None:
        space, device, graph = problem.space, problem.costs.device, problem.graph
        self._size, self._is_grid = prod(space), graph is None
        vertices = torch.arange(self._size, device=device)
        if graph is None:
            offsets = offsets_of(problem.moves)
            order = torch.tensor(by_source(offsets)).to(device)
            ways = torch.tensor(offsets).to(device)[order][:, None] * (1 if backwards else -1)
            cells = torch.stack([vertices // space[1], vertices % space[1]], dim=1) + ways
            there = numbered(cells, space).where(is_inside(cells, space), vertices).flatten()
            here, steps = vertices.repeat(len(offsets)), order.repeat_interleave(self._size)
        else:
            steps = graph.order.to(device)
            here, there = graph.edges.to(device)[steps].unbind(dim=1)[:: 1 if backwards else -1]
        self.here, self.there = torch.cat([vertices, here]), torch.cat([vertices, there])
        self.steps = functional.pad(steps, (self._size, 0), value=-1)

        paid = problem.step_costs
        if paid is not None:
            each, sources = prod(paid.shape[3:]), here if backwards else there
            paid = paid.flatten(2).index_select(2, steps * each + sources % each)
            paid = paid.masked_fill(here == there, inf)
        if not problem.cut_corners:
            down, across = there // space[1] - here // space[1], there % space[1] - here % space[1]
            walls = problem.costs.flatten(-2) == inf
            walls = walls[:, 1:] if problem.timed else walls[:, None]
            beside = walls.index_select(2, here + across) | walls.index_select(2, there - across)
            paid = problem.costs.new_zeros(()) if paid is None else paid
            paid = paid.where(~(beside & ((down * across).abs() == 1)), inf)
        # The time to export grows with the operations in each step, so all else is done before.
        self._paid = () if paid is None else functional.pad(paid, (self._size, 0)).unbind(dim=1)

    def offers(self, totals: Tensor, t: int) -> Tensor:
        """`[B, N]`: the `[B, V]` totals at each edge's other end, plus its cost on step t."""
        offers = totals.index_select(1, self.there)
        return offers + self._paid[min(t, len(self._paid)) - 1] if self._paid else offers

    def least(self, offers: Tensor) -> Tensor:
        """`[B, V]`, for each vertex the least of its edges' `[B, N]` values."""
        if self._is_grid:
            return torch.unflatten(offers, 1, (-1, self._size)).amin(dim=1)
        waits = offers[:, : self._size]
        return waits.scatter_reduce(1, self.here.expand_as(offers), offers, "amin")

    def choose(self, offers: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """`least`, and a function from `[B, 1]` vertices to their first edges with that value."""
        if self._is_grid:
            best, ways = torch.unflatten(offers, 1, (-1, self._size)).min(dim=1)
            return best, lambda vertices: vertices.add(ways.gather(1, vertices), alpha=self._size)
        best, numbers = self.least(offers), torch.arange(len(self.here), device=offers.device)
        chosen = self.least(numbers.where(offers == best.index_select(1, self.here), numbers[-1]))
        return best, lambda vertices: chosen.gather(1, vertices)


def _sweep(problem: Problem, totals: Tensor) -> tuple[Tensor, Walk]:
    """From the `[B, V]` cheapest totals at step 0 to those at the last step, and the way back."""
    edges, choices = _Edges(problem), []
    for t, costs in enumerate(problem.costs.flatten(2).unbind(dim=1)[1:], start=1):
        best, choice = edges.choose(edges.offers(totals, t))
        totals = best + costs
        choices.append(choice)

    def walk(end: Tensor) -> tuple[Tensor, Tensor]:
        path, taken = [end], []
        for choice in reversed(choices):
            taken.append(choice(path[-1]))
            path.append(edges.there[taken[-1]])
        return torch.cat(path[::-1], dim=1), edges.steps[torch.cat([path[-1], *taken[::-1]], dim=1)]

    return totals, walk


def solve_with_tensors(
    problem: Problem, sweep: Callable[[Problem, Tensor], tuple[Tensor, Walk]] = _sweep
) -> Plan:
    """The plan for costs with a time axis."""
    problem = problem.without_mask()
    costs, space, start = problem.costs.flatten(2), problem.space, problem.start
    origin = numbered(start := start.to(costs.device), space)[:, None]
    is_start = torch.arange(costs.shape[2], device=costs.device) == origin
    totals, walk = sweep(problem, costs[:, 0].where(is_start, inf))
    valid = is_inside(start, space) & problem.valid_samples()
    if problem.terminal is not None:
        totals = totals + problem.terminal.flatten(1)
    if problem.goal is not None:
        totals = totals.where(is_goal := problem.goal_mask(), inf)
        valid = valid & is_goal.any(dim=1)
    total, end = totals.min(dim=1, keepdim=True)
    (path, steps), total = walk(end), total.where(valid[:, None], torch.nan)
    path, steps = path.where(total < inf, origin), steps.where(total < inf, -1)
    length = ((steps >= 0) * torch.arange(costs.shape[1], device=costs.device)).amax(dim=1)
    if problem.graph is None:
        path = torch.stack([path // space[1], path % space[1]], dim=2)
    return problem.plan(path, total[:, 0], length, steps[:, 1:])


def to_go_with_tensors(problem: Problem) -> Tensor:
    """`cost_to_go` by Bellman's equation, with NaN for a sample whose costs are not valid."""
    edges, valid = _Edges(problem, backwards=True), problem.valid_samples()[:, None]
    values = problem.costs.new_zeros(()).where(problem.goal_mask() & valid, inf)
    if problem.timed:
        costs, table = problem.costs.flatten(2), [values]
        for t in range(costs.shape[1] - 1, 0, -1):
            table.append(edges.least(edges.offers(table[-1] + costs[:, t], t)))
        values = torch.cat(table[::-1], dim=1)
    else:
        costs = problem.costs.flatten(1)
        values = _settled(lambda later: edges.least(edges.offers(later + costs, 1)), values)
    return values.where(valid, torch.nan).view(problem.costs.shape)


def _settled(earlier: Callable[[Tensor], Tensor], values: Tensor) -> Tensor:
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
