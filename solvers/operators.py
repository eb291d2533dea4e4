"""The solver as `torch.library` operators, for `torch.compile`, `torch.export` and `torch.func`.

Those tools call a function with tensors that hold no numbers, or that hide a batch axis. They keep
an operator as one step, and run it later on real tensors, so errors are still raised by name.
An ordinary call skips the operators, whose dispatch takes as long as a small batch does.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wayfox.solvers.backends.tensors import solve_with_tensors, to_go_with_tensors
from wayfox.solvers.dispatch import solve_now, to_go_now
from wayfox.solvers.experts import expert_indicators
from wayfox.solvers.graph import Graph
from wayfox.solvers.problem import Plan, Problem

_PROBLEM = (
    "Tensor costs, Tensor start, Tensor? goal, Tensor? terminal, Tensor? step_costs, Tensor? edges,"
    " int[] moves, bool cut_corners, str backend"
)
"""A `Problem` in an operator's schema. `moves` is `[4]`, `[8]` or the offsets end to end."""

_EDGES = 5
"""The place of `edges`, the one tensor that has no batch axis."""


def solve(problem: Problem, strict: bool = True) -> Plan:
    """`shortest_path` for arguments that have been checked."""
    if not is_traced(problem.costs):
        return solve_now(problem, strict)
    # An exported `backend="torch"` holds no operator of ours, so it runs without Wayfox.
    if problem.backend == "torch" and problem.timed and torch.compiler.is_exporting():
        plan = solve_with_tensors(problem.detached())
        solved = plan.found if strict else ~plan.cost.isnan()
        torch._assert_async(solved.all(), "the solver's input is not valid, or has no path")
        return plan
    return problem.plan(*torch.ops.wayfox.shortest_path(*_arguments(problem), strict))


def solve_to_go(problem: Problem) -> Tensor:
    """`cost_to_go` for arguments that have been checked."""
    if not is_traced(problem.costs):
        return to_go_now(problem.detached())
    if problem.backend == "torch" and torch.compiler.is_exporting():
        return to_go_with_tensors(problem.detached())
    values: Tensor = torch.ops.wayfox.cost_to_go(*_arguments(problem))
    return values


def checked_expert(problem: Problem, expert: Tensor) -> dict[str, Tensor]:
    """`expert_indicators`."""
    if not is_traced(problem.costs):
        return expert_indicators(problem, expert)
    found = torch.ops.wayfox.checked_expert(*_arguments(problem), expert)
    return dict(zip(problem.all_costs(), found, strict=True))


def is_traced(costs: Tensor) -> bool:
    """Whether no code may branch on the values of `costs`."""
    return (
        torch.compiler.is_compiling()
        or torch._C._are_functorch_transforms_active()
        or isinstance(costs, torch._subclasses.FakeTensor)
        or torch.fx.experimental.proxy_tensor.get_proxy_mode() is not None
        or (costs.is_meta and type(costs) is Tensor)
    )


def _arguments(problem: Problem) -> tuple[Any, ...]:
    problem, moves = problem.detached(), problem.moves
    listed = [moves] if isinstance(moves, int) else [part for move in moves for part in move]
    tensors = (problem.costs, problem.start, problem.goal, problem.terminal, problem.step_costs)
    edges = None if problem.graph is None else problem.graph.edges
    return (*tensors, edges, listed, problem.cut_corners, problem.backend)


def _problem(*arguments: Any) -> Problem:
    """The reverse of `_arguments`."""
    costs, start, goal, terminal, step_costs, edges, listed, cut_corners, backend = arguments
    moves = listed[0] if len(listed) == 1 else tuple(zip(listed[::2], listed[1::2], strict=True))
    space = tuple(costs.shape[-2 if edges is None else -1 :])
    graph = None if edges is None else _graph(edges.cpu().numpy().tobytes(), space[0])
    return Problem(
        costs, start, goal, terminal, moves, graph, space, backend, step_costs, cut_corners
    )


@lru_cache(maxsize=8)
def _graph(edges: bytes, vertices: int) -> Graph:
    return Graph(np.frombuffer(edges, np.int64).reshape(-1, 2), vertices)


def _shortest_path(*arguments: Any) -> tuple[Tensor, ...]:
    plan = solve_now(_problem(*arguments[:-1]), strict=arguments[-1])
    return plan.cells.contiguous(), plan.cost, plan.length, plan.steps.contiguous()


def _shape_of_plan(costs: Tensor, start: Tensor, *_: Any) -> tuple[Tensor, ...]:
    timed, samples = costs.ndim == start.ndim + 2, costs.shape[0]
    steps = costs.shape[1] - 1 if timed else torch.library.get_ctx().new_dynamic_size()
    cells = costs.new_empty((samples, steps + 1, *start.shape[1:]), dtype=torch.int64)
    length, taken = cells.new_empty(samples), cells.new_empty(samples, steps)
    return cells, costs.new_empty(samples), length, taken


def _cost_to_go(*arguments: Any) -> Tensor:
    return to_go_now(_problem(*arguments)).contiguous()


def _checked_expert(*arguments: Any) -> list[Tensor]:
    found = expert_indicators(_problem(*arguments[:-1]), arguments[-1])
    return [each.contiguous() for each in found.values()]


def _shape_of_expert(costs: Tensor, _start: Any, _goal: Any, *rest: Any) -> list[Tensor]:
    return [x.new_empty(x.shape) for x in (costs, *rest[:2]) if x is not None]


def _as_one_batch(operator: Any, info: Any, axes: Any, *arguments: Any) -> tuple[Any, Any]:
    """The rule for `vmap`: merge its axis into the batch's, and split it off the results."""
    merged = list(arguments)
    for place, (value, axis) in enumerate(zip(arguments, axes, strict=True)):
        if isinstance(value, Tensor) and place != _EDGES:
            mapped = value.expand(info.batch_size, *value.shape) if axis is None else value
            merged[place] = mapped.movedim(axis or 0, 0).flatten(0, 1)
    results = operator(*merged)
    if isinstance(results, Tensor):
        return results.unflatten(0, (info.batch_size, -1)), 0
    return type(results)(each.unflatten(0, (info.batch_size, -1)) for each in results), 0


def _register(name: str, rest: str, real: Callable[..., Any], fake: Callable[..., Any]) -> None:
    qualified, tags = f"wayfox::{name}", (torch.Tag.pt2_compliant_tag, torch.Tag.cudagraph_unsafe)
    torch.library.define(qualified, f"({_PROBLEM}{rest}", lib=_LIBRARY, tags=tags)
    _LIBRARY.impl(name, real, "CompositeExplicitAutograd")
    torch.library.register_fake(qualified, fake, lib=_LIBRARY)
    rule = partial(_as_one_batch, getattr(torch.ops.wayfox, name))
    torch.library.register_vmap(qualified, rule, lib=_LIBRARY)


_LIBRARY = torch.library.Library("wayfox", "FRAGMENT")
_PLAN = "(Tensor, Tensor, Tensor, Tensor)"
_register("shortest_path", f", bool strict) -> {_PLAN}", _shortest_path, _shape_of_plan)
_register("cost_to_go", ") -> Tensor", _cost_to_go, lambda costs, *_: costs.new_empty(costs.shape))
_register("checked_expert", ", Tensor expert) -> Tensor[]", _checked_expert, _shape_of_expert)
