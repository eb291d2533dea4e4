"""Pick the back end for a problem whose tensors hold real numbers, run it, and report failures."""

import os
import shutil
import sysconfig
import warnings
from functools import cache
from importlib.util import find_spec
from math import isfinite
from pathlib import Path

import torch
from torch import Tensor

from wayfox.solvers.backends.host import solve_on_host, to_go_on_host
from wayfox.solvers.backends.tensors import solve_with_tensors
from wayfox.solvers.backends.tensors_to_go import to_go_with_tensors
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
    return device.type == "cuda" or _interprets_triton()


def check_triton(device: torch.device) -> None:
    """Raise a `ValueError` that says what the Triton back end lacks for costs on that device."""
    compilers = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
    if not runs_triton(device):
        lacks = f"CUDA costs, got {device}"
    elif not find_spec("triton"):
        lacks = "the package triton, which comes with torch's CUDA builds for Linux"
    elif _interprets_triton():
        return
    elif not any(map(shutil.which, compilers)):
        lacks = f"a C compiler, and found no {' or '.join(compilers)}; install one or set CC"
    elif not Path(sysconfig.get_path("include"), "Python.h").exists():
        lacks = "Python's C headers, which Debian and Ubuntu have in python3-dev"
    else:
        return
    raise ValueError(f"the triton backend needs {lacks}. The host and torch backends do not.")


def _interprets_triton() -> bool:
    return os.environ.get("TRITON_INTERPRET") == "1"


@cache
def _triton_works(device: torch.device) -> bool:
    """Triton also needs a recent GPU and a folder that it can write to, so only a trial tells."""
    costs = torch.zeros(1, 2, 2, 2, device=device)
    try:
        _run(Problem(costs, torch.tensor([[0, 0]]), None, None, 4, None, (2, 2), "triton"))
    except Exception as error:
        warnings.warn(
            f"the solver copies costs to the host, as Triton failed: {error}", stacklevel=1
        )
        return False
    return True


def _run(problem: Problem) -> tuple[Plan, bool]:
    """The plan, and whether every sample was solved. Only the host does without a time axis."""
    problem, backend, costs = problem.without_mask(), problem.backend, problem.costs
    if backend == "auto":
        backend = (
            "triton" if costs.is_cuda and problem.timed and _triton_works(costs.device) else "host"
        )
    elif backend == "triton" and problem.timed:
        check_triton(costs.device)
    if backend == "host" or not problem.timed:
        return solve_on_host(problem)
    if backend == "triton":
        from wayfox.solvers.backends.triton_kernel import solve_with_triton
    plan = (solve_with_triton if backend == "triton" else solve_with_tensors)(problem.detached())
    return plan, all(map(isfinite, plan.cost.tolist()))
