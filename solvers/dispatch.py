"""Pick the back end for a problem whose tensors hold real numbers, run it, and name a failure."""

import os
from functools import cache
from math import isfinite

import torch
from torch import Tensor

from wayfox.solvers.backends.host import solve_on_host, to_go_on_host
from wayfox.solvers.backends.tensors import solve_with_tensors, to_go_with_tensors
from wayfox.solvers.problem import Plan, Problem, check_inside


def solve_now(problem: Problem, strict: bool = True) -> Plan:
    """The plan, or a `ValueError` that says why there is none."""
    plan, solved = _run(problem)
    if not solved:
        problem = problem.detached()
        _check_endpoints(problem)
        check_values(problem, plan.cost.isnan())
        # With every finite cost at zero no sum overflows, and the same paths are allowed.
        unsolved = (~plan.found).nonzero().flatten()
        has_path = _run(problem.of_samples(unsolved).at_no_cost())[0].found
        _explain_unsolved(problem, unsolved, has_path, strict)
    return plan


def to_go_now(problem: Problem) -> Tensor:
    """The cost to go, or a `ValueError` that names the input at fault."""
    _check_endpoints(problem)
    check_values(problem, ~problem.valid_samples())
    on_host = problem.backend in ("auto", "host") and not problem.timed
    return to_go_on_host(problem) if on_host else to_go_with_tensors(problem)


def runs_triton(device: torch.device) -> bool:
    """Whether the Triton kernel can take costs on that device."""
    return device.type == "cuda" or os.environ.get("TRITON_INTERPRET") == "1"


def check_triton(device: torch.device) -> None:
    """Raise a `ValueError` that says what the Triton back end lacks for costs on that device."""
    if lacks := _triton_lacks(device):
        raise ValueError(f"the triton backend needs {lacks}. The host and torch backends do not.")


@cache
def _triton_lacks(device: torch.device) -> str:
    """Triton also needs a recent GPU and a folder that it can write to, so only a trial tells."""
    if not runs_triton(device):
        return f"CUDA costs, got {device}"
    try:
        costs, start = torch.zeros(1, 2, 2, 2, device=device), torch.tensor([[0, 0]])
        _with_triton(Problem(costs, start, None, None, 4, None, (2, 2), "triton"))
    except Exception as error:
        return f"the package triton, a C compiler and Python's C headers, and failed with {error!r}"
    return ""


def _with_triton(problem: Problem) -> Plan:
    from wayfox.solvers.backends.triton_kernel import sweep_with_triton

    return solve_with_tensors(problem, sweep_with_triton)


def _run(problem: Problem) -> tuple[Plan, bool]:
    """The plan, and whether every sample was solved. Only the host does without a time axis."""
    problem, backend = problem.without_mask(), problem.backend
    if backend in ("auto", "host") or not problem.timed:
        return solve_on_host(problem)
    if backend == "triton":
        check_triton(problem.costs.device)
    plan = (_with_triton if backend == "triton" else solve_with_tensors)(problem.detached())
    return plan, all(map(isfinite, plan.cost.tolist()))


def _check_endpoints(problem: Problem) -> None:
    """Raise a `ValueError` for the first start or goal that is off the grid or graph."""
    check_inside(problem.start, "start", problem.space)
    if problem.goal is not None and not problem.goal_is_mask:
        check_inside(problem.goal, "goal", problem.space)


def check_values(problem: Problem, suspects: Tensor) -> None:
    """Raise a `ValueError` for the first of `[B]` suspects with a cost that cannot be solved on."""
    for (sample,) in suspects.nonzero().tolist():
        for kind, values in problem.all_costs().items():
            entries, name = values[sample], problem.step_name if kind == "step_costs" else kind
            faults = {"NaN": entries.isnan(), "-inf": entries.isneginf()}
            if problem.timed:
                too_low = f"so low that a sum of such costs overflows {values.dtype}"
                faults[too_low] = entries <= problem.floor
            elif name != "terminal":
                faults["negative, which needs a time axis"] = entries < 0
            for fault, where in faults.items():
                if where.any():
                    index = _index_as_given(problem, name, values, sample, where)
                    raise ValueError(f"sample {sample}: {name}{index} is {fault}")


def _explain_unsolved(problem: Problem, unsolved: Tensor, has_path: Tensor, strict: bool) -> None:
    """Raise a `ValueError` for valid samples that were not solved.

    Args:
        unsolved: `[N]`, their numbers.
        has_path: `[N]`, true where that was only because the sum overflowed.
        strict: whether a sample with no path is an error.
    """
    if has_path.any():
        raise ValueError(
            f"sample {int(unsolved[has_path][0])}: the sum of the costs overflows"
            f" {problem.costs.dtype}; scale the costs down, and use inf to forbid a cell"
        )
    if strict:
        sample, goal = int(unsolved[0]), problem.goal
        if goal is None:
            end = "no end can"
        elif problem.goal_is_mask:
            end = f"none of the {int(goal[sample].sum())} cells of the goal mask can"
        else:
            end = f"the goal {goal[sample].tolist()} cannot"
        limit = f" in {problem.costs.shape[1] - 1} steps" if problem.timed else ""
        advice = problem.advice or "; shortest_path(..., strict=False) reports that in plan.found"
        raise ValueError(
            f"sample {sample}: {end} be reached from {problem.start[sample].tolist()}{limit} at a"
            f" finite cost{advice}"
        )


def _index_as_given(
    problem: Problem, name: str, values: Tensor, sample: int, where: Tensor
) -> list[int]:
    """The first index in `where`, without the axes that `Problem.step_costs` added."""
    index: list[int] = where.nonzero()[0].tolist()
    if name in ("costs", "terminal"):
        return [sample, *index]
    if name == "move_costs" and values.shape[3:] != problem.space:
        return index[1:2]
    return [sample, *index[values.shape[1] == 1 :]]
