"""An expert's paths as indicators, after checking that the solver could have found them."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from wayfox.solvers.arguments import as_tensor, integers, padded
from wayfox.solvers.dispatch import check_values, solve_now, to_go_now
from wayfox.solvers.indicators import indicators, step_places, steps_taken
from wayfox.solvers.problem import Problem, check_inside, numbered


def as_expert(problem: Problem, given: Any, compared: list[str]) -> Tensor:
    """Paths as int64, or a mask in the type and shape of `costs` or `step_costs`, on their device.

    Integers that could be either are paths. A mask is of the first kind of cost that it fits, out
    of those `compared` and then the cells.
    """
    costs = problem.costs
    if isinstance(given, (list, tuple)) and given:
        each = [as_tensor(path, "expert") for path in given]
        if all(x.ndim == problem.start.ndim and len(x) for x in each):
            steps = max([len(x) for x in each] + [costs.shape[1] * problem.timed])
            each = [padded(x, steps) if _is_integer(x) else x for x in each]
        given = torch.stack(each) if all(x.shape == each[0].shape for x in each) else given
    expert = as_tensor(given, "expert")
    if costs.shape[0] == 0:
        raise ValueError("the batch is empty, and a mean over no samples is not defined")
    length = costs.shape[1] if problem.timed or expert.ndim < 2 else max(1, expert.shape[1])
    as_paths = (costs.shape[0], length, *problem.start.shape[1:])
    masks = []
    for kind in dict.fromkeys([*compared, "costs"]):
        full = problem.all_costs()[kind]
        masks.append(((full if problem.timed or kind == "costs" else full[:, 0]).shape, full.shape))

    if not (_is_integer(expert) and expert.shape == as_paths):
        for as_given, shape in masks:
            if expert.shape == as_given:
                return expert.to(costs.dtype).to(costs.device).reshape(shape)
        shapes = " or ".join(str(list(shape)) for shape, _ in masks)
        raise ValueError(
            f"expert must have shape {list(as_paths)} and hold integers, or be a 0/1 mask of shape"
            f" {shapes}; got {expert.dtype} of shape {list(expert.shape)}{problem.advice}"
        )
    return integers(expert, "expert", as_paths).to(costs.device)


def expert_indicators(problem: Problem, expert: Tensor) -> dict[str, Tensor]:
    """`indicators` for `as_expert`, or a `ValueError` that names the first sample at fault.

    The problem has the costs as they were given, before any margin.
    """
    if not problem.timed:  # The clamp after the margin would hide a negative cost from the solver.
        check_values(problem, ~problem.valid_samples())
    if not expert.is_floating_point():
        return _of_paths(problem, expert)
    for index in ((expert != 0) & (expert != 1)).nonzero()[:1].tolist():
        raise ValueError(f"sample {index[0]}: an expert's mask holds 0 and 1, not {expert[*index]}")
    if not (problem.timed and expert.shape == problem.costs.shape):
        return _of_mask(problem, expert)

    counts = expert.flatten(2).sum(dim=2)
    for sample, step in (counts != 1).nonzero()[:1].tolist():
        raise ValueError(
            f"sample {sample}, step {step}: the expert's mask must mark one cell at each step, but"
            f" marks {int(counts[sample, step])}{problem.advice}"
        )
    cells = expert.nonzero()[:, 2:].reshape(*counts.shape, *problem.start.shape[1:])
    return _of_paths(problem, cells)


def _is_integer(values: Tensor) -> bool:
    return not values.is_floating_point() and values.dtype != torch.bool


def _of_mask(problem: Problem, mask: Tensor) -> dict[str, Tensor]:
    """A mask has no order, so the solver finds the path in it: leaving the mask costs 1."""
    if problem.goal is None and not problem.timed:
        raise ValueError("with no time axis a mask does not say where the expert ends: give a goal")
    kind = "costs" if mask.shape == problem.costs.shape else "step_costs"
    free = problem.at_no_cost()
    # With a time axis a path could wait instead, so there a marked step is also rewarded.
    within = free.with_costs({kind: free.all_costs()[kind] + 1 - (1 + problem.timed) * mask})
    plan = solve_now(within, strict=False)
    steps = steps_taken(problem, plan.cells) if kind == "costs" else plan.steps
    found = indicators(problem, plan.cells, steps)
    wrong = found[kind] != mask
    if wrong.any() and list(found) == ["costs"]:
        # The path may have cut a bend short. With costs on cells alone, their order is not needed.
        astray = (mask == 1) & (within.costs + to_go_now(within) > 0)
        wrong, found = astray | (found[kind] > mask), {kind: mask.clone()}
    for (sample,) in (wrong.flatten(1).any(dim=1) | ~plan.found).nonzero()[:1].tolist():
        place = wrong[sample] if problem.timed or kind == "costs" else wrong[sample, 0]
        raise ValueError(
            f"sample {sample}: the expert's mask is not one allowed path from the start to the goal"
            + "".join(f"; see its entry {index}" for index in place.nonzero()[:1].tolist())
        )
    return found


def _of_paths(problem: Problem, expert: Tensor) -> dict[str, Tensor]:
    """The same for `[B, T, 2]` cells or `[B, T]` vertices."""
    check_inside(expert, "the expert's cell", problem.space)
    steps = steps_taken(problem, expert)
    rules = list(_broken_rules(problem, expert, steps))
    if not torch.cat([broken for broken, _, _ in rules], dim=1).any():
        return indicators(problem, expert, steps)
    sample, step, _, text = min(
        (sample, first + step, order, text)
        for order, (broken, first, text) in enumerate(rules)
        for sample, step in broken.nonzero()[:1].tolist()
    )
    cells = {"cell": expert[sample, step], "previous": expert[sample, step - 1]}
    cells["start"] = problem.start[sample]
    if problem.goal is not None:
        cells["goal"] = problem.goal[sample]
    text = text.format(**{name: cell.tolist() for name, cell in cells.items()})
    if not problem.timed and expert.max() <= 1 and (problem.graph or problem.space[1] == 2):
        text += ". If it is a mask, pass it as booleans or floats"
    raise ValueError(f"sample {sample}, step {step}: the expert {text}")


def _broken_rules(
    problem: Problem, expert: Tensor, steps: Tensor
) -> Iterator[tuple[Tensor, int, str]]:
    """For each rule: `[B, steps]` true where it is broken, the first of those steps, and a text."""
    numbers, last = numbered(expert, problem.space), expert.shape[1] - 1

    def differs(step: int, cells: Tensor) -> Tensor:
        cells = cells.to(expert.device)
        return (expert[:, step] != cells).reshape(len(cells), -1).any(dim=1, keepdim=True)

    yield differs(0, problem.start), 0, "starts on {cell}, but the start is {start}"
    moved = numbers[:, 1:] != numbers[:, :-1]
    kind = "a move" if problem.graph is None else "an edge"
    step = "goes from {previous} to {cell}, which "
    yield moved & (steps < 0), 1, f"{step}is not {kind} of this problem"
    yield _is_forbidden(problem, numbers), 0, "is on {cell}, whose cost is inf"

    if problem.step_costs is not None and problem.step_costs.numel():
        places = step_places(problem, problem.step_costs, expert, steps)
        paid = problem.step_costs.flatten(1).gather(1, places.clamp(min=0))
        yield (places >= 0) & (paid == torch.inf), 1, f"{step}is {kind} whose cost is inf"
    if not problem.cut_corners:
        before = torch.cat([expert[:, :1], expert[:, :-1]], dim=1)
        diagonal = ((expert - before).abs() == 1).all(dim=2)
        for rows, columns in ((before, expert), (expert, before)):
            beside = rows[..., 0] * problem.space[1] + columns[..., 1]
            yield diagonal & _is_forbidden(problem, beside), 0, f"{step}cuts a corner"

    if problem.goal_is_mask:
        is_goal = problem.goal_mask().gather(1, numbers[:, -1:])
        yield ~is_goal, last, "ends on {cell}, which is not in the goal mask"
    elif problem.goal is not None:
        yield differs(last, problem.goal), last, "ends on {cell}, but the goal is {goal}"
    if problem.terminal is not None:
        ending = problem.terminal.flatten(1).gather(1, numbers[:, -1:])
        yield ending == torch.inf, last, "ends on {cell}, whose terminal cost is inf"


def _is_forbidden(problem: Problem, numbers: Tensor) -> Tensor:
    """`[B, T]`: whether the cell with each number costs inf at its step."""
    if problem.timed:
        return problem.costs.flatten(2).gather(2, numbers[..., None])[..., 0] == torch.inf
    return problem.costs.flatten(1).gather(1, numbers) == torch.inf
