"""Solve a problem on the CPU, wherever its tensors are: pick a kernel, and give it arrays.

All kernels add and compare the same numbers in the same order, so the choice changes no path.
"""

from functools import lru_cache
from math import isfinite
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wayfox.solvers.backends.compiling import Floats, Given, Results, over_samples
from wayfox.solvers.backends.dijkstra import search_back
from wayfox.solvers.backends.grid_step import ways_in_strips
from wayfox.solvers.backends.lanes import LANES
from wayfox.solvers.backends.links import graph_links, links_into, ways_of
from wayfox.solvers.backends.static import solve_static, unpack
from wayfox.solvers.backends.timed_graph import sweep_graph
from wayfox.solvers.backends.timed_grid import sweep_grid
from wayfox.solvers.moves import offsets_of
from wayfox.solvers.problem import Plan, Problem

# About how many cells of the grid's sweep take as long as a vertex of each other kernel.
_WORK_OF_SWEPT_GRAPHS, _WORK_OF_SEARCHES = 16, 100

# On such batches of grids, a sample in each lane beats one sample at a time.
_SMALL_GRID, _FEWEST_GRIDS = 160, 8

_zeros = lru_cache(maxsize=32)(np.zeros)
"""Arrays that stand for arguments that were not given."""


def solve_on_host(problem: Problem) -> tuple[Plan, bool]:
    """The plan, on the costs' device, and whether every sample was solved."""
    costs, start, goal, terminal = problem.costs, problem.start, problem.goal, problem.terminal
    values, starts = _array(costs), _array(start)
    goals = starts[:0] if goal is None else _array(goal)
    extra = _zeros((0, *problem.space), values.dtype) if terminal is None else _array(terminal)
    given = values, extra, starts, goals
    if problem.graph is not None:
        given = values[..., None, :], extra[:, None], starts[:, None], goals[:, None]
    solve = _sweep if given[0].ndim == 4 else _search
    (cells, taken, total, length), solved = solve(problem, given)
    if not solved:
        unsolved = ~np.isfinite(total)
        cells[unsolved], taken[unsolved], length[unsolved] = given[2][unsolved, None], -1, 0
    cells = cells if problem.graph is None else cells[..., 0]
    parts = map(torch.from_numpy, (cells, total, length, taken))
    return problem.plan(*parts if costs.is_cpu else (x.to(costs.device) for x in parts)), solved


def to_go_on_host(problem: Problem) -> Tensor:
    """`cost_to_go` for valid costs with no time axis, on their device."""
    costs = _array(problem.costs.flatten(1))[:, None]
    values = np.where(_array(problem.goal_mask()), costs.dtype.type(0), np.inf).copy(order="C")
    links = links_into(problem.graph, problem.space, problem.moves)
    rules = links, _step_costs(problem, costs.dtype), problem.cut_corners
    over_samples(search_back, len(costs), _WORK_OF_SEARCHES * costs.size, costs, *rules, values)
    return torch.from_numpy(values).view(problem.costs.shape).to(problem.costs.device)


def _sweep(problem: Problem, given: Given) -> tuple[Results, bool]:
    costs, step_costs = given[0], _step_costs(problem, given[0].dtype)
    samples, horizon, height, width = costs.shape
    cells = np.empty((samples, horizon, given[2].shape[1]), np.int64)
    taken = np.empty((samples, horizon - 1), np.int64)
    results = cells, taken, np.empty(samples, costs.dtype), np.empty(samples, np.int64)
    is_small = height * width <= _SMALL_GRID and samples >= _FEWEST_GRIDS and not step_costs.size
    if is_small or problem.graph is not None:
        work = costs.size * (1 if is_small else _WORK_OF_SWEPT_GRAPHS)
        rules = links_into(problem.graph, problem.space, problem.moves), step_costs, results
        return results, all(over_samples(sweep_graph, samples, work, given, *rules, unit=LANES))
    if step_costs.size and step_costs.shape[3] == 1:
        step_costs = step_costs.repeat(height * width, axis=3)
    strips = ways_in_strips(height, width, problem.moves, problem.cut_corners)
    work = costs.size * max(step_costs.shape[2], 1)
    return results, all(over_samples(sweep_grid, samples, work, given, strips, step_costs, results))


def _search(problem: Problem, given: Given) -> tuple[Results, bool]:
    costs, graph, (samples, height, width) = given[0], problem.graph, given[0].shape
    onward = np.empty((samples, height * width, 2), np.int32)
    total, length = np.empty(samples, costs.dtype), np.empty(samples, np.int64)
    links = links_into(graph, problem.space, problem.moves), graph and graph_links(graph, False)
    ways = None if graph else ways_of(height, width, problem.moves)
    steps, work = _step_costs(problem, costs.dtype), _WORK_OF_SEARCHES * costs.size
    rules = *links, ways, steps, problem.cut_corners
    over_samples(solve_static, samples, work, given, *rules, (onward, total, length))
    cells, taken = unpack(onward, given[2], length, width)
    return (cells, taken, total, length), all(map(isfinite, total.tolist()))


def _array(tensor: Tensor) -> NDArray[Any]:
    if tensor.requires_grad or not tensor.is_cpu:
        tensor = tensor.detach().cpu()
    return np.ascontiguousarray(tensor.numpy())


def _step_costs(problem: Problem, dtype: np.dtype[Any]) -> Floats:
    """`[B or 1, T - 1 or 1, E or M, 1 or H·W]`.

    It is empty only where the kernels need none: on a graph without any, and on a plain grid.
    """
    values = problem.step_costs
    if values is None or values.numel() == 0:
        plain = problem.cut_corners and isinstance(problem.moves, int) and 1 not in problem.space
        needs_none = (plain and values is None) or problem.graph is not None
        return _zeros((1, 1, 0 if needs_none else len(offsets_of(problem.moves)), 1), dtype)
    for axis in (0, 1):
        if values.stride(axis) == 0:  # Expanded, so one copy will do.
            values = values.narrow(axis, 0, 1)
    return _array(values).reshape(*values.shape[:3], -1)
