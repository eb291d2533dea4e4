"""Pick the back end for a problem whose tensors hold real numbers, run it, and report failures."""

import os
from functools import cache
from math import isfinite

import torch
from torch import Tensor

from wayfox.solvers.backends.host import solve_on_host, to_go_on_host
from wayfox.solvers.backends.tensors import solve_with_tensors, to_go_with_tensors
from wayfox.solvers.failures import check_endpoints, check_values, explain_unsolved
from wayfox.solvers.plan import Plan
from wayfox.solvers.problem import Problem


def solve_now(problem: Problem, strict: bool = True) -> Plan:
    """The plan, or a `ValueError` that says why there is none."""
    plan, solved = _run(problem)
    if not solved:
        problem = problem.detached()
        check_endpoints(problem)
        check_values(problem, plan.cost.isnan())
        # With every finite cost at zero no sum overflows, and the same paths are allowed.
        unsolved = (~plan.found).nonzero().flatten()
        has_path = _run(problem.of_samples(unsolved).at_no_cost())[0].found
        explain_unsolved(problem, unsolved, has_path, strict)
    return plan


def to_go_now(problem: Problem) -> Tensor:
    """The cost to go, or a `ValueError` that names the input at fault."""
    check_endpoints(problem)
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
