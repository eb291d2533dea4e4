"""The timed solver in tensor operations, on the costs' own device.

It adds and compares the same numbers in the same order as the host does, so it finds the same
paths. No operation depends on a value, and so it can be exported with a batch of any size.
"""

from collections.abc import Callable
from math import inf, prod

import torch
from torch import Tensor
from torch.nn import functional

from wayfox.solvers.graph import Graph
from wayfox.solvers.moves import by_source, is_diagonal, offsets_of
from wayfox.solvers.plan import Plan
from wayfox.solvers.problem import Problem, is_inside, numbered

_StepBack = Callable[[int, Tensor], tuple[Tensor, Tensor]]
"""From a step t and the `[B, 1]` vertices then, to those at step t - 1, and the ways taken."""


def solve_with_tensors(problem: Problem) -> Plan:
    """The plan for costs with a time axis."""
    problem = problem.without_mask()
    costs, space = problem.costs.flatten(2), problem.space
    vertices = torch.arange(costs.shape[2], device=costs.device)
    start = problem.start.to(costs.device)
    origin = numbered(start, space)[:, None]
    valid = is_inside(start, space) & problem.valid_samples()

    first = costs[:, 0].where(vertices == origin, inf)
    if problem.graph is None:
        totals, step_back = _sweep_grid(problem, first)
    else:
        totals, step_back = _sweep_graph(problem, problem.graph, first)
    if problem.terminal is not None:
        totals = totals + problem.terminal.flatten(1)
    if problem.goal is not None:
        goal = problem.goal.to(costs.device)
        totals = totals.where(vertices == numbered(goal, space)[:, None], inf)
        valid = valid & is_inside(goal, space)
    total, end = totals.min(dim=1, keepdim=True)
    total = total[:, 0].where(valid, torch.nan)

    backwards, ways = [end], [torch.zeros_like(end)]
    for t in range(costs.shape[1] - 1, 0, -1):
        came, way = step_back(t, backwards[-1])
        backwards.append(came)
        ways.append(way)
    found = (total < inf)[:, None]
    path = torch.cat(backwards[::-1], dim=1).where(found, origin)
    moved = path != torch.cat([origin, path[:, :-1]], dim=1)
    length = (moved * torch.arange(costs.shape[1], device=costs.device)).amax(dim=1)
    if problem.graph is None:
        path = torch.stack([path // space[1], path % space[1]], dim=2)
        order = torch.tensor(by_source(offsets_of(problem.moves)))
    else:
        order = problem.graph.order
    indices = functional.pad(order, (1, 0), value=-1).to(costs.device)
    steps = indices[torch.cat(ways[::-1], dim=1).where(found, 0)][:, :-1]
    return problem.plan(path, total, length, steps)


def _sweep_grid(problem: Problem, totals: Tensor) -> tuple[Tensor, _StepBack]:
    """From the `[B, V]` cheapest totals at step 0 to those at the last step."""
    costs, size = problem.costs.flatten(2), prod(problem.space)
    offsets = offsets_of(problem.moves)
    order = by_source(offsets)
    # Row 0 is waiting. The first of equal minima wins, which is the rule for ties.
    ways = [(0, 0), *(offsets[move] for move in order)]
    sources = sources_of(ways, problem.space, costs.device)
    paid = None if problem.step_costs is None else _costs_in(problem.step_costs, order, sources)
    cuts = None if problem.cut_corners else corners_cut(ways, problem.space, costs).unbind(dim=1)

    # The time to export grows with the operations in each step, so all else is done before.
    choices, flat, by_step = [], sources.flatten(), () if paid is None else paid.unbind(dim=1)
    for t in range(1, costs.shape[1]):
        offers = totals.index_select(1, flat).view(-1, *sources.shape)
        if by_step:
            offers = offers + by_step[min(t, len(by_step)) - 1]
        if cuts:
            offers = offers.masked_fill(cuts[t], inf)
        best, choice = offers.min(dim=1)
        totals = best + costs[:, t]
        choices.append(choice)

    def step_back(t: int, here: Tensor) -> tuple[Tensor, Tensor]:
        way = choices[t - 1].gather(1, here)
        return flat[here.add(way, alpha=size)], way

    return totals, step_back


def sources_of(ways: list[tuple[int, int]], space: tuple[int, ...], device: torch.device) -> Tensor:
    """`[K, V]`: the cell from which each way leads into each cell; itself if off the grid."""
    cells = torch.arange(prod(space), device=device)
    places = torch.stack([cells // space[1], cells % space[1]], dim=1)
    places = places - torch.tensor(ways).to(device)[:, None]
    return numbered(places, space).where(is_inside(places, space), cells)


def _costs_in(move_costs: Tensor, order: list[int], sources: Tensor) -> Tensor:
    """`[B, T - 1 or 1, K, V]`: the cost of each way into each cell, from those out of each."""
    by_cell, size = move_costs.flatten(3), sources.shape[1]
    places = torch.tensor(order).to(sources.device)[:, None] * by_cell.shape[3]
    places = places + sources[1:] % by_cell.shape[3]
    off_grid = sources[1:] == sources[:1]
    paid = by_cell.flatten(2).index_select(2, places.flatten()).unflatten(2, (len(order), size))
    return functional.pad(paid.masked_fill(off_grid, inf), (0, 0, 1, 0))


def _sweep_graph(problem: Problem, graph: Graph, totals: Tensor) -> tuple[Tensor, _StepBack]:
    """As `_sweep_grid`. Vertices differ in their number of edges, so it works edge by edge."""
    costs, order = problem.costs, graph.order.to(totals.device)
    sources, targets = graph.edges.to(totals.device)[order].unbind(dim=1)
    paid = problem.step_costs
    if paid is not None:
        paid = paid.index_select(2, order).masked_fill(sources == targets, inf)
    table = [totals]

    def offers(t: int) -> Tensor:
        before = table[t - 1].index_select(1, sources)
        return before if paid is None else before + paid[:, min(t, paid.shape[1]) - 1]

    for t in range(1, costs.shape[1]):
        into = targets.expand(totals.shape[0], -1)
        table.append(table[-1].scatter_reduce(1, into, offers(t), "amin") + costs[:, t])

    def step_back(t: int, here: Tensor) -> tuple[Tensor, Tensor]:
        ways = torch.cat([table[t - 1].gather(1, here), offers(t).where(targets == here, inf)], 1)
        came = torch.cat([here, sources.expand(here.shape[0], -1)], dim=1)
        way = ways.argmin(dim=1, keepdim=True)
        return came.gather(1, way), way

    return table[-1], step_back


def corners_cut(ways: list[tuple[int, int]], space: tuple[int, ...], costs: Tensor) -> Tensor:
    """`[..., K, V]`: whether a way into a cell is a diagonal past an inf in `[..., V]` costs."""
    diagonals = [way if is_diagonal(way) else (0, 0) for way in ways]
    halves = [(down, 0) for down, _ in diagonals] + [(0, across) for _, across in diagonals]
    beside = (costs == inf).index_select(-1, sources_of(halves, space, costs.device).flatten())
    one, other = torch.unflatten(beside, -1, (2, len(ways), -1)).unbind(dim=-3)
    return (one | other) & torch.tensor([[is_diagonal(way)] for way in ways]).to(costs.device)
