"""Solve a problem on the CPU, wherever its tensors are: pick a kernel, and give it arrays.

All kernels add and compare the same numbers in the same order, so the choice changes no path.
"""

from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wayfox.solvers.backends.compiling import Floats, Ints, over_samples
from wayfox.solvers.backends.dijkstra import search_back
from wayfox.solvers.backends.grid_step import ways_in_strips
from wayfox.solvers.backends.lanes import LANES
from wayfox.solvers.backends.links import Links, graph_links, grid_links, padded_grid_links, ways_of
from wayfox.solvers.backends.static import solve_static, unpack
from wayfox.solvers.backends.timed_graph import sweep_graph
from wayfox.solvers.backends.timed_grid import sweep_grid
from wayfox.solvers.moves import offsets_of
from wayfox.solvers.plan import Plan
from wayfox.solvers.problem import Problem

# About how many cells of the grid's sweep take as long as one move or edge of each other kernel.
_WORK_PER_SWEPT_EDGE, _WORK_PER_SEARCHED_EDGE = 2, 16

# From these sizes on, a sample in each lane beat one sample at a time.
_SMALL_GRID, _FEWEST_GRIDS, _FEWEST_GRAPHS = 160, 8, 4

_Given = tuple[Floats, Floats, Ints, Ints]
"""The costs, the terminal costs, the starts and the goals. A graph is a grid of one row."""


def solve_on_host(problem: Problem) -> tuple[Plan, bool]:
    """The plan, on the costs' device, and whether every sample was solved."""
    costs, start = _array(problem.costs), _array(problem.start)
    goal = start[:0] if problem.goal is None else _array(problem.goal)
    if problem.terminal is None:
        terminal = _zeros((0, *problem.space), costs.dtype)
    else:
        terminal = _array(problem.terminal)
    given = costs, terminal, start, goal
    if problem.graph is not None:
        given = costs[..., None, :], terminal[:, None], start[:, None], goal[:, None]
    total, length = np.empty(len(costs), costs.dtype), np.empty(len(costs), np.int64)

    solve = _sweep if given[0].ndim == 4 else _search
    cells, taken, solved = solve(problem, given, total, length)
    cells = cells if problem.graph is None else cells[..., 0]
    parts = map(torch.from_numpy, (cells, total, length, taken))
    if problem.costs.is_cpu:
        return problem.plan(*parts), solved
    return problem.plan(*(part.to(problem.costs.device) for part in parts)), solved


def to_go_on_host(problem: Problem) -> Tensor:
    """`cost_to_go` for valid costs with no time axis, on their device."""
    costs, goals = _array(problem.costs.flatten(1)), _array(problem.goal_mask())
    rules = _links(problem), _step_costs(problem, costs.dtype), problem.cut_corners
    values, work = np.empty_like(costs), _WORK_PER_SEARCHED_EDGE * len(costs) * _edges(problem)
    over_samples(search_back, len(costs), work, costs[:, None], goals, *rules, values)
    return torch.from_numpy(values).view(problem.costs.shape).to(problem.costs.device)


def _sweep(problem: Problem, given: _Given, total: Floats, length: Ints) -> tuple[Ints, Ints, bool]:
    costs, _, start, _ = given
    samples, horizon, height, width = costs.shape
    cells = np.empty((samples, horizon, start.shape[1]), np.int64)
    taken = np.empty((samples, horizon - 1), np.int64)
    step_costs = _step_costs(problem, costs.dtype)
    kernel: Any
    rules: tuple[Any, ...]
    if problem.graph is not None:
        lanes = LANES if samples >= _FEWEST_GRAPHS else 1
        kernel, rules = sweep_graph, (_links(problem), step_costs, lanes)
        work = costs.size + _WORK_PER_SWEPT_EDGE * samples * horizon * _edges(problem)
    elif step_costs.size == 0 and height * width <= _SMALL_GRID and samples >= _FEWEST_GRIDS:
        rules = padded_grid_links(height, width, problem.moves), step_costs, LANES
        kernel, lanes, work = sweep_graph, LANES, costs.size
    else:
        if step_costs.size and step_costs.shape[3] == 1:
            step_costs = step_costs.repeat(height * width, axis=3)
        rules = ways_in_strips(height, width, problem.moves, problem.cut_corners), step_costs
        kernel, lanes, work = sweep_grid, 1, costs.size * max(step_costs.shape[2], 1)

    arguments = (*given, *rules, cells, taken, total, length)
    solved = all(over_samples(kernel, samples, work, *arguments, unit=lanes))
    if not solved:
        unsolved = ~np.isfinite(total)
        cells[unsolved], taken[unsolved], length[unsolved] = start[unsolved, None], -1, 0
    return cells, taken, solved


def _search(
    problem: Problem, given: _Given, total: Floats, length: Ints
) -> tuple[Ints, Ints, bool]:
    costs, _, start, _ = given
    samples, height, width = costs.shape
    outgoing = problem.graph and graph_links(problem.graph, incoming=False)
    ways = None if problem.graph else ways_of(height, width, problem.moves)
    rules = _links(problem), outgoing, ways, _step_costs(problem, costs.dtype), problem.cut_corners
    work = _WORK_PER_SEARCHED_EDGE * samples * _edges(problem)
    steps = over_samples(solve_static, samples, work, *given, *rules, total, length)

    longest = int(length.max(initial=0))
    cells = np.empty((samples, longest + 1, start.shape[1]), np.int64)
    taken = np.empty((samples, longest), np.int64)
    unpack(np.concatenate(steps), start, length, width, cells, taken)
    return cells, taken, bool(np.isfinite(total).all())


def _array(tensor: Tensor) -> NDArray[Any]:
    if tensor.requires_grad or not tensor.is_cpu:
        tensor = tensor.detach().cpu()
    return np.ascontiguousarray(tensor.numpy())


@lru_cache(maxsize=32)
def _zeros(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Floats:
    """An array that stands for an argument that was not given."""
    return np.zeros(shape, dtype)


def _step_costs(problem: Problem, dtype: np.dtype[Any]) -> Floats:
    """`[B or 1, T - 1 or 1, E or M, 1 or H·W]`.

    It is empty only where the kernels need none: on a graph without any, and on a plain grid.
    """
    values = problem.step_costs
    if values is None or values.numel() == 0:
        plain = problem.cut_corners and isinstance(problem.moves, int) and 1 not in problem.space
        if problem.graph is not None or (plain and values is None):
            return _zeros((1, 1, 0, 1), dtype)
        return _zeros((1, 1, len(offsets_of(problem.moves)), 1), dtype)
    for axis in (0, 1):
        if values.stride(axis) == 0:  # Expanded, so one copy will do.
            values = values.narrow(axis, 0, 1)
    return _array(values).reshape(*values.shape[:3], -1)


def _links(problem: Problem) -> Links:
    """The edges or moves into each vertex."""
    if problem.graph is None:
        return grid_links(*problem.space, problem.moves)
    return graph_links(problem.graph, incoming=True)


def _edges(problem: Problem) -> int:
    if problem.graph is None:
        return problem.space[0] * problem.space[1] * len(offsets_of(problem.moves))
    return len(problem.graph.edges)
