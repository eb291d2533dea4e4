"""Say why a sample was not solved. This runs only after a back end has reported one."""

from torch import Tensor

from wayfox.solvers.problem import Problem, check_inside


def check_endpoints(problem: Problem) -> None:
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


def explain_unsolved(problem: Problem, unsolved: Tensor, has_path: Tensor, strict: bool) -> None:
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
