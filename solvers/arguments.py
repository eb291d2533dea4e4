"""From the solver's arguments to a `Problem`: the checks of their shapes and types."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wayfox.solvers.graph import Graph
from wayfox.solvers.moves import Moves, checked_moves, is_diagonal, offsets_of
from wayfox.solvers.problem import Problem

BACKENDS = ("auto", "host", "torch", "triton")

_UNSIGNED = (torch.uint64, torch.uint32, torch.uint16, torch.uint8)
_INTEGERS = (torch.int32, torch.int16, torch.int8, *_UNSIGNED)


def checked(
    costs: Tensor | None,
    start: Tensor | None,
    goal: Tensor | None,
    moves: Moves,
    graph: Graph | None,
    terminal: Tensor | None,
    backend: str,
    move_costs: Tensor | Sequence[float] | None = None,
    edge_costs: Tensor | None = None,
    cut_corners: bool = True,
) -> Problem:
    """`shortest_path`'s arguments as a `Problem`, or a `ValueError` that says what does not fit."""
    if torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
        raise RuntimeError(
            "torch.jit.trace cannot record the solver; use torch.export or torch.compile"
        )
    moves = moves if type(moves) is int and moves in (4, 8) else checked_moves(moves)
    check_backend(backend)
    if costs is None:
        graph = graph if graph is None or isinstance(graph, Graph) else Graph(graph)
        step_costs = move_costs if graph is None else edge_costs
        costs = _free_cells(graph, step_costs, start, goal, terminal)
    if not isinstance(costs, Tensor) or not costs.is_floating_point():
        kind = costs.dtype if isinstance(costs, Tensor) else type(costs).__name__
        raise ValueError(f"costs must be a floating-point tensor, got {kind}")

    shape, axes = tuple(costs.shape), 2 if graph is None else 1
    if len(shape) - axes not in (1, 2) or 0 in shape[1:]:
        wanted = "[B, T, H, W] or [B, H, W]" if graph is None else "[B, T, V] or [B, V]"
        raise ValueError(f"costs must be {wanted}, with no empty axis after B; got {list(shape)}")
    if graph is not None and not isinstance(graph, Graph):
        graph = Graph(graph, shape[-1])
    if graph is not None and graph.vertices != shape[-1]:
        raise ValueError(f"the graph has {graph.vertices} vertices, but costs have {shape[-1]}")
    space = shape[-axes:]

    if costs.element_size() < 4:
        costs = costs.float()
    if terminal is not None:
        terminal = floats(terminal, "terminal", costs)
        _check_shape(terminal, "terminal", (shape[0], *space))
    one_each = (shape[0], 2) if graph is None else (shape[0],)
    if start is None:
        start = torch.zeros(one_each, dtype=torch.int64)
    start = integers(start, "start", one_each)
    if goal is not None:
        goal = _goal(as_tensor(goal, "goal"), one_each, (shape[0], *space), costs)
    problem = Problem(costs, start, goal, terminal, moves, graph, space, backend)

    if graph is None:
        if edge_costs is not None:
            raise ValueError("edge_costs need a graph; a grid takes move_costs")
        if move_costs is not None:
            each = (len(offsets_of(moves)), *space)
            problem.step_costs = _step_costs(problem, move_costs, "move_costs", each)
        if not cut_corners:
            problem.cut_corners = not any(is_diagonal(offset) for offset in offsets_of(moves))
    elif move_costs is not None or not cut_corners or not isinstance(moves, int):
        raise ValueError(
            "move_costs, cut_corners and a list of moves are for grids; a graph takes edge_costs"
        )
    elif edge_costs is not None:
        problem.step_costs = _step_costs(problem, edge_costs, "edge_costs", (len(graph.edges),))
    return problem


def check_backend(backend: str) -> None:
    """Raise a `ValueError` unless `backend` is one of `BACKENDS`."""
    if backend not in BACKENDS:
        raise ValueError(f"backend must be auto, host, torch or triton, got {backend!r}")


def as_tensor(values: Any, name: str, traced_as: torch.dtype | None = None) -> Tensor:
    """A tensor as it is, or a copy of anything else that holds numbers.

    NumPy reads Python's floats in full precision, and copies views that torch cannot take: those
    that are reversed, read-only or in the other byte order. `torch.compile` cannot follow that,
    so under it torch reads the values itself, in the type `traced_as`.
    """
    if isinstance(values, Tensor):
        return values
    if torch.compiler.is_dynamo_compiling():
        return torch.as_tensor(values, dtype=traced_as)
    try:
        array = np.array(values, order="C")
        return torch.from_numpy(array.astype(array.dtype.newbyteorder("="), copy=False))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a tensor or an array of numbers: {error}") from None


def integers(values: Tensor, name: str, shape: Sequence[int]) -> Tensor:
    """`values` as an int64 tensor, if they are integers of that shape."""
    values = as_tensor(values, name)
    if values.dtype != torch.int64:
        if values.dtype not in _INTEGERS:
            raise ValueError(f"{name} must hold integers, got {values.dtype}")
        values = values.long()
    _check_shape(values, name, shape)
    return values


def padded(path: Tensor, length: int) -> Tensor:
    """The first `length` steps of a path that stays on its last cell."""
    return path[torch.arange(length).clamp(max=len(path) - 1)]


def floats(values: Any, name: str, like: Tensor) -> Tensor:
    """`values` as a tensor with the type and device of `like`. Gradients pass through."""
    tensor = as_tensor(values, name, like.dtype)
    if tensor.is_complex():
        raise ValueError(f"{name} must hold real numbers, got {tensor.dtype}")
    return tensor.to(like.dtype).to(like.device)  # In two steps: Apple's GPUs have no float64.


def _free_cells(
    graph: Graph | None, step_costs: Any, start: Any, goal: Any, terminal: Any
) -> Tensor:
    """Costs of zero, with the step costs' device and time axis, in a type that loses no digit."""
    name, axes = ("move_costs", 3) if graph is None else ("edge_costs", 1)
    if step_costs is None:
        raise ValueError("costs can be None only with move_costs, or with a graph and edge_costs")
    steps = as_tensor(step_costs, name)
    dtype = torch.promote_types(_exact_type(step_costs), _exact_type(terminal))
    ends = [
        as_tensor(x, "start, goal and terminal") for x in (start, goal, terminal) if x is not None
    ]
    maps = [x.shape[-2:] for x in (steps, *ends) if x.ndim >= 3]
    if graph is None and not maps:
        raise ValueError(
            "with costs=None, move_costs must be [B, M, H, W] or [B, T - 1, M, H, W], unless a goal"
            " mask or terminal costs give the grid's size"
        )
    samples = (ends[0] if steps.ndim <= 1 else steps).shape[:1] or (1,)
    time = (steps.shape[1] + 1,) if steps.ndim == axes + 2 else ()
    space = maps[0] if graph is None else (graph.vertices,)
    return steps.new_zeros(
        (*samples, *time, *space), dtype=torch.float32 if steps.is_mps else dtype
    )


def _exact_type(costs: Any) -> torch.dtype:
    """float64 for integers. As in torch, Python's floats take the default type."""
    values = torch.empty(0, dtype=torch.float32) if costs is None else as_tensor(costs, "terminal")
    if not values.is_floating_point():
        return torch.float64
    return torch.get_default_dtype() if isinstance(costs, (list, tuple)) else values.dtype


def _goal(goal: Tensor, one_each: Sequence[int], as_mask: Sequence[int], costs: Tensor) -> Tensor:
    if goal.dtype == torch.bool:
        _check_shape(goal, "a goal mask", as_mask)
        return goal.to(costs.device)
    if goal.ndim == len(as_mask) and goal.shape == as_mask:
        raise ValueError(f"a goal mask must be boolean, got {goal.dtype}; pass goal.bool()")
    return integers(goal, "goal", one_each)


def _step_costs(problem: Problem, given: Any, name: str, each: tuple[int, ...]) -> Tensor:
    """`Problem.step_costs`. `each` is the shape for one step of one sample."""
    values, samples = floats(given, name, problem.costs), problem.costs.shape[0]
    shapes = [each[:1], (samples, *each)]
    if problem.timed:
        shapes.append((samples, problem.costs.shape[1] - 1, *each))
    if not any(values.ndim == len(shape) and values.shape == shape for shape in shapes):
        wanted = " or ".join(str(list(shape)) for shape in shapes)
        raise ValueError(f"{name} must have shape {wanted}, got {list(values.shape)}")
    if values.ndim == 1:
        values = values if len(each) == 1 else values[:, None, None]
        return values.expand(samples, 1, *values.shape)
    return values[:, None] if values.ndim == 1 + len(each) else values


def _check_shape(values: Tensor, name: str, shape: Sequence[int]) -> None:
    if values.shape != tuple(shape):
        raise ValueError(f"{name} must have shape {list(shape)}, got {list(values.shape)}")
