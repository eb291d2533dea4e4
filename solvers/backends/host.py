"""Solve a problem on the CPU, wherever its tensors are: pick a kernel, and give it arrays.

All kernels add and compare the same numbers in the same order, so the choice changes no path.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, from_numpy

from wayfox.solvers.backends.compiling import Floats, Given, Results, over_samples
from wayfox.solvers.backends.dijkstra import search_back
from wayfox.solvers.backends.grid_step import ways_in_strips
from wayfox.solvers.backends.lanes import LANES
from wayfox.solvers.backends.links import graph_links, links_into, ways_of
from wayfox.solvers.backends.static import solve_static, unpack
from wayfox.solvers.backends.timed_graph import sweep_graph
from wayfox.solvers.backends.timed_grid import sweep_grid
from wayfox.solvers.graph import Graph
from wayfox.solvers.moves import Offsets, offsets_of
from wayfox.solvers.problem import Plan, Problem

# About how many cells of the grid's sweep take as long as a vertex of each other kernel.
_WORK_OF_SWEPT_GRAPHS, _WORK_OF_SEARCHES = 16, 100

# On such batches of grids, a sample in each lane beats one sample at a time.
_SMALL_GRID, _FEWEST_GRIDS = 160, 8

_INDEX = np.dtype(np.int64)

_Solver = Callable[[Given], tuple[Results, bool]]
"""Runs a kernel on arrays of the shapes that it was chosen for, and says if all were solved."""


def solve_on_host(problem: Problem) -> tuple[Plan, bool]:
    """The plan, on the costs' device, and whether every sample was solved."""
    costs, goal, terminal, graph = problem.costs, problem.goal, problem.terminal, problem.graph
    values, starts = _array(costs), _array(problem.start)
    if graph is None and problem.step_costs is None:
        solve, extra = _kept_solver(values.shape, values.dtype, problem.moves, problem.cut_corners)
    else:
        rules = problem.moves, problem.cut_corners, graph, problem.step_costs
        values = values if graph is None else values[..., None, :]
        solve, extra = _solver(values.shape, values.dtype, *rules)
    goals = starts[:0] if goal is None else _array(goal)
    extra = extra if terminal is None else _array(terminal).reshape(-1, *extra.shape[1:])
    if graph is not None:
        starts, goals = starts[:, None], goals[:, None]
    (cells, taken, total, length), solved = solve((values, extra, starts, goals))
    if not solved:
        unsolved = ~np.isfinite(total)
        cells[unsolved], taken[unsolved], length[unsolved] = starts[unsolved, None], -1, 0
    cells = cells if graph is None else cells[..., 0]
    parts = from_numpy(cells), from_numpy(total), from_numpy(length), from_numpy(taken)
    return problem.plan(*parts if costs.is_cpu else (x.to(costs.device) for x in parts)), solved


def to_go_on_host(problem: Problem) -> Tensor:
    """`cost_to_go` for valid costs with no time axis, on their device."""
    costs = _array(problem.costs.flatten(1))[:, None]
    values = np.where(_array(problem.goal_mask()), costs.dtype.type(0), np.inf).copy(order="C")
    graph, space, moves, cuts = problem.graph, problem.space, problem.moves, problem.cut_corners
    steps = _step_costs(space, costs.dtype, moves, cuts, graph, problem.step_costs)
    rules = links_into(graph, space, moves), steps, cuts
    over_samples(search_back, len(costs), _WORK_OF_SEARCHES * costs.size)(costs, *rules, values)
    return from_numpy(values).view(problem.costs.shape).to(problem.costs.device)


def _solver(
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    moves: int | Offsets,
    cut_corners: bool,
    graph: Graph | None = None,
    step_costs: Tensor | None = None,
) -> tuple[_Solver, Floats]:
    """The solver for `[B, T, H, W]` or `[B, H, W]` costs, and what stands for no terminal costs."""
    samples, space, work = shape[0], shape[-2:], prod(shape)
    steps = _step_costs(space, dtype, moves, cut_corners, graph, step_costs)
    is_small = prod(space) <= _SMALL_GRID and samples >= _FEWEST_GRIDS and not steps.size
    if len(shape) == 3:
        links = links_into(graph, space, moves), graph and graph_links(graph, False)
        rules = *links, None if graph else ways_of(*space, moves), steps, cut_corners
        kernel = over_samples(solve_static, samples, _WORK_OF_SEARCHES * work)
        solve = partial(_search, kernel, rules)
    elif is_small or graph is not None:
        work *= 1 if is_small else _WORK_OF_SWEPT_GRAPHS
        kernel = over_samples(sweep_graph, samples, work, unit=LANES)
        solve = partial(_sweep, kernel, links_into(graph, space, moves), steps)
    else:
        if steps.size and steps.shape[3] == 1:
            steps = steps.repeat(prod(space), axis=3)
        strips = ways_in_strips(*space, moves, cut_corners, not steps.size)
        kernel = over_samples(sweep_grid, samples, work * max(steps.shape[2], 1))
        solve = partial(_sweep, kernel, strips, steps)
    return solve, np.zeros((0, *space), dtype)


_kept_solver = lru_cache(maxsize=16)(_solver)
"""Choosing takes as long as solving a small batch does."""


def _sweep(kernel: Any, ways: Any, step_costs: Floats, given: Given) -> tuple[Results, bool]:
    costs, _, starts, _ = given
    (samples, axes), horizon = starts.shape, costs.shape[1]
    cells = np.empty((samples, horizon, axes), _INDEX)
    taken = np.empty((samples, horizon - 1), _INDEX)
    results = cells, taken, np.empty(samples, costs.dtype), np.empty(samples, _INDEX)
    return results, kernel(given, ways, step_costs, results)


def _search(kernel: Any, rules: tuple[Any, ...], given: Given) -> tuple[Results, bool]:
    costs, _, starts, _ = given
    samples, height, width = costs.shape
    onward = np.empty((samples, height * width, 2), np.int32)
    total, length = np.empty(samples, costs.dtype), np.empty(samples, _INDEX)
    solved = kernel(given, *rules, (onward, total, length))
    longest = max([0, *length.tolist()])
    cells = np.empty((samples, longest + 1, starts.shape[1]), _INDEX)
    unpack(onward, starts, length, width, cells, taken := np.empty((samples, longest), _INDEX))
    return (cells, taken, total, length), solved


def _array(tensor: Tensor) -> NDArray[Any]:
    if tensor.requires_grad or not tensor.is_cpu:
        tensor = tensor.detach().cpu()
    return np.ascontiguousarray(tensor.numpy())


def _step_costs(
    space: tuple[int, ...],
    dtype: np.dtype[Any],
    moves: int | Offsets,
    cut_corners: bool,
    graph: Graph | None,
    values: Tensor | None,
) -> Floats:
    """`[B or 1, T - 1 or 1, E or M, 1 or H·W]`.

    It is empty only where the kernels need none: on a graph without any, and on a plain grid.
    """
    if values is None or values.numel() == 0:
        plain = cut_corners and isinstance(moves, int) and 1 not in space
        needs_none = (plain and values is None) or graph is not None
        return np.zeros((1, 1, 0 if needs_none else len(offsets_of(moves)), 1), dtype)
    for axis in (0, 1):
        if values.stride(axis) == 0:  # Expanded, so one copy will do.
            values = values.narrow(axis, 0, 1)
    return _array(values).reshape(*values.shape[:3], -1)
