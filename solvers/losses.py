"""Losses that teach costs from an expert's paths.

Y is a path as an indicator of the costs' shape, and Y* is the expert's. The margin, the
perturbation and the noise act on `costs`. The paths that they lead to also give the gradients of
`terminal`, `move_costs` and `edge_costs`.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from wayfox.solvers.graph import Graph
from wayfox.solvers.indicators import all_costs, indicators, total_cost, visits
from wayfox.solvers.layer import check_lam, with_costs
from wayfox.solvers.moves import Moves
from wayfox.solvers.operators import checked_expert, solve
from wayfox.solvers.plan import Plan
from wayfox.solvers.problem import Problem, as_tensor, checked, integers


def hamming_loss(
    costs: Tensor,
    expert: Tensor,
    start: Tensor,
    goal: Tensor | None = None,
    lam: float = 0.625,
    margin: float = 0.2,
    *,
    moves: Moves = 4,
    graph: Graph | None = None,
    terminal: Tensor | None = None,
    move_costs: Tensor | Sequence[float] | None = None,
    edge_costs: Tensor | None = None,
    cut_corners: bool = True,
    backend: str = "auto",
) -> tuple[Tensor, Plan]:
    """The batch's mean Hamming distance between the cheapest path and the expert's, and that path.

    `Y_λ` is solved on `costs + lam·(1 - 2Y*)`, after the margin, and `(Y_λ - Y) / lam` is scaled
    by the incoming gradient afterwards. So each sample is perturbed alike, whatever the batch
    size, gradient accumulation, process count or loss scaling.

    Args:
        costs: as for `shortest_path`, as are `start`, `goal` and the keyword-only arguments.
        expert: `[B, T, 2]` cells or `[B, T]` vertices. With no time axis T is any length, and a
            shorter path repeats its last cell.
        lam: the perturbation. A sample gives no gradient if its path beats the expert's by more
            than `2·lam` for each step at which they differ.
        margin: by how much for each such step the expert's path must win. The returned plan is
            the one under the margin.

    Raises:
        ValueError: as `shortest_path` does; for an empty batch; and, naming the sample and the
            step, for an expert's path that the problem does not allow.
    """
    _check_strengths(lam, margin)
    given = checked(
        costs, start, goal, moves, graph, terminal, backend, move_costs, edge_costs, cut_corners
    )
    problem = given.detached()
    wanted = visits(problem, _expert(problem, expert))
    sides = wanted - 0.5
    handicapped = _with_margin(problem.costs, sides, margin)
    plan = solve(with_costs(problem, handicapped))
    found, samples = indicators(problem, plan.cells), wanted.shape[0]
    distance = (found[0] - wanted).abs_().sum() / samples
    if not _needs_gradient(given):
        return distance, plan
    perturbed = solve(with_costs(problem, handicapped.add(sides, alpha=-2 * lam)))
    pairs = zip(indicators(problem, perturbed.cells), found, strict=True)
    gradients = [(after - before).div_(lam * samples) for after, before in pairs]
    return _with_gradients(distance, given, gradients), plan


def fenchel_young_loss(
    costs: Tensor,
    expert: Tensor,
    start: Tensor,
    goal: Tensor | None = None,
    lam: float = 0.625,
    margin: float = 0.2,
    *,
    moves: Moves = 4,
    graph: Graph | None = None,
    terminal: Tensor | None = None,
    move_costs: Tensor | Sequence[float] | None = None,
    edge_costs: Tensor | None = None,
    cut_corners: bool = True,
    backend: str = "auto",
    draws: int = 4,
) -> tuple[Tensor, Plan]:
    """The perturbed Fenchel-Young loss of Berthet et al., and the cheapest path.

    On costs with Gaussian noise, the loss is what the expert's path costs above the cheapest, and
    the gradient is `Y* - Y`. Both are averaged over the draws and the batch. The noise comes from
    torch's global generator.

    Args:
        costs: as for `hamming_loss`, as are all arguments but the next two.
        lam: the noise's standard deviation.
        draws: how many noisy copies of each sample to solve.
    """
    _check_strengths(lam, margin)
    if not isinstance(draws, int) or draws < 1:
        raise ValueError(f"draws must be a positive whole number, got {draws!r}")
    given = checked(
        costs, start, goal, moves, graph, terminal, backend, move_costs, edge_costs, cut_corners
    )
    problem = given.detached()
    expert = _expert(problem, expert)
    wanted = indicators(problem, expert)
    handicapped = _with_margin(problem.costs, wanted[0] - 0.5, margin)
    plan = solve(with_costs(problem, handicapped))

    regret, gradients = handicapped.new_zeros(()), [draws * each for each in wanted]
    for _ in range(draws):
        noisy = with_costs(problem, handicapped + torch.randn_like(handicapped).mul_(lam))
        best = solve(noisy)
        regret = regret + (total_cost(noisy, expert, wanted) - best.cost.sum())
        for gradient, ours in zip(gradients, indicators(problem, best.cells), strict=True):
            gradient.sub_(ours)
    count = draws * handicapped.shape[0]
    return _with_gradients(regret / count, given, [each.div_(count) for each in gradients]), plan


class _GivenGradient(torch.autograd.Function):
    """A scalar, with a given derivative by a tensor that it was not computed from."""

    generate_vmap_rule = True

    @staticmethod
    def forward(value: Tensor, costs: Tensor, gradient: Tensor) -> Tensor:
        return value.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        ctx.save_for_backward(inputs[2])

    @staticmethod
    def backward(ctx: Any, incoming: Tensor) -> tuple[Tensor, Tensor, None]:
        return incoming, incoming * ctx.saved_tensors[0], None


def _with_gradients(value: Tensor, problem: Problem, gradients: list[Tensor]) -> Tensor:
    """The scalar `value`, whose derivatives by `all_costs(problem)` are `gradients`."""
    for costs, gradient in zip(all_costs(problem), gradients, strict=True):
        value = _GivenGradient.apply(value, costs, gradient)
    return value


def _needs_gradient(problem: Problem) -> bool:
    if not torch.is_grad_enabled():
        return False
    # Under `vmap` a tensor does not say whether it needs a gradient.
    hidden = torch._C._are_functorch_transforms_active()
    return hidden or any(costs.requires_grad for costs in all_costs(problem))


def _with_margin(costs: Tensor, sides: Tensor, margin: float) -> Tensor:
    """Raise the cost of the expert's path and lower all others, so that it must win by `margin`.

    `sides` is 1/2 on that path and -1/2 elsewhere.
    """
    return costs.add(sides, alpha=margin)


def _expert(problem: Problem, expert: Tensor) -> Tensor:
    """The expert's paths as int64 on the costs' device, if they are valid."""
    expert, samples = as_tensor(expert, "expert"), problem.costs.shape[0]
    if samples == 0:
        raise ValueError("the batch is empty, and a mean over no samples is not defined")
    steps = problem.costs.shape[1] if problem.timed or expert.ndim < 2 else max(1, expert.shape[1])
    expert = integers(expert, "expert", (samples, steps, *problem.start.shape[1:]))
    return checked_expert(problem, expert.to(problem.costs.device))


def _check_strengths(lam: float, margin: float) -> None:
    check_lam(lam)
    if not 0 <= margin < math.inf:
        raise ValueError(f"margin must be finite and not negative, got {margin}")
