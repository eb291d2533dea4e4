"""Solve a problem on the CPU, wherever its tensors are."""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wayfox.solvers.backends.compiling import Floats, Ints, over_samples
from wayfox.solvers.backends.dijkstra import dijkstra
from wayfox.solvers.backends.timed_grid import sweep_graph, sweep_grid
from wayfox.solvers.graph import grid_graph
from wayfox.solvers.plan import Plan
from wayfox.solvers.problem import Problem, check_inside

_grid_graph = lru_cache(maxsize=8)(grid_graph)

# How many of the grid sweep's table entries take as long as one edge of each other kernel.
_WORK_PER_SWEPT_EDGE, _WORK_PER_SEARCHED_EDGE = 2, 16


def solve_on_host(problem: Problem) -> tuple[Plan, bool]:
    """The plan, on the costs' device, and whether every sample was solved."""
    costs, start = _array(problem.costs), _array(problem.start)
    goal = start[:0] if problem.goal is None else _array(problem.goal)
    if problem.terminal is None:
        terminal = np.empty((0, *problem.space), costs.dtype)
    else:
        terminal = _array(problem.terminal)
    total, length = np.empty(len(costs), costs.dtype), np.zeros(len(costs), np.int64)

    run = _sweep if problem.timed else _search
    cells, solved = run(problem, costs, terminal, start, goal, total, length)
    parts = torch.from_numpy(cells), torch.from_numpy(total), torch.from_numpy(length)
    if problem.costs.is_cpu:
        return Plan(*parts), solved
    return Plan(*(part.to(problem.costs.device) for part in parts)), solved


def _array(tensor: Tensor) -> NDArray[Any]:
    return np.ascontiguousarray(tensor.detach().cpu().numpy())


def _sweep(
    problem: Problem,
    costs: Floats,
    terminal: Floats,
    start: Ints,
    goal: Ints,
    total: Floats,
    length: Ints,
) -> tuple[Ints, bool]:
    samples, horizon = costs.shape[:2]
    cells = np.empty((samples, horizon, *start.shape[1:]), np.int64)
    given, results = (costs, terminal, start, goal), (cells, total, length)
    if problem.graph is None:
        solved = over_samples(sweep_grid, samples, costs.size, *given, problem.moves == 8, *results)
    else:
        edges = problem.graph.incoming
        work = costs.size + _WORK_PER_SWEPT_EDGE * samples * horizon * len(edges.neighbours)
        solved = over_samples(
            sweep_graph, samples, work, *given, edges.first, edges.neighbours, *results
        )
    if not all(solved):
        unsolved = ~np.isfinite(total)
        cells[unsolved] = start[unsolved, None]
    return cells, all(solved)


def _search(
    problem: Problem,
    costs: Floats,
    terminal: Floats,
    start: Ints,
    goal: Ints,
    total: Floats,
    length: Ints,
) -> tuple[Ints, bool]:
    graph, width = problem.graph, problem.space[-1]
    if graph is None:
        # Once numbered, a cell off the side of the grid would pass for one in the next row.
        check_inside(problem.start, "start", problem.space)
        if problem.goal is not None:
            check_inside(problem.goal, "goal", problem.space)
        graph = _grid_graph(*problem.space, problem.moves)
        start, goal = start[:, 0] * width + start[:, 1], goal[:, 0] * width + goal[:, 1]

    edges = graph.outgoing
    flat = (costs.reshape(-1, graph.vertices), terminal.reshape(-1, graph.vertices), start, goal)
    work = _WORK_PER_SEARCHED_EDGE * len(costs) * len(edges.neighbours)
    paths = over_samples(
        dijkstra, len(costs), work, *flat, edges.first, edges.neighbours, total, length
    )
    firsts = np.cumsum(length + 1) - (length + 1)
    steps = np.minimum(np.arange(length.max(initial=0) + 1), length[:, None])
    cells = np.concatenate(paths)[firsts[:, None] + steps]
    if problem.graph is None:
        cells = np.stack(np.divmod(cells, width), axis=-1)
    return cells, bool(np.isfinite(total).all())
