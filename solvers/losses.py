"""Losses that teach costs from an expert's paths.

Y is a path as an indicator of the costs, and Y* is the expert's. The margin, the perturbation and
the noise act on `costs`, `move_costs` and `edge_costs`. The paths that they lead to give the
gradients of those and of `terminal`.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from wayfox.solvers.arguments import checked
from wayfox.solvers.experts import as_expert
from wayfox.solvers.graph import Graph
from wayfox.solvers.indicators import indicators, needs_gradient, with_gradients
from wayfox.solvers.layer import check_lam
from wayfox.solvers.moves import Moves
from wayfox.solvers.operators import checked_expert, solve
from wayfox.solvers.problem import Plan, Problem

_ByKind = dict[str, Tensor]
"""A tensor for each of `Problem.all_costs`, or for some of them."""


def hamming_loss(
    costs: Tensor | None,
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
    cells_only: bool = False,
) -> tuple[Tensor, Plan]:
    """The batch's mean Hamming distance between the cheapest path and the expert's, and that path.

    `Y_λ` is solved on `costs + lam·(1 - 2Y*)`, after the margin, and `(Y_λ - Y) / lam` is scaled
    by the incoming gradient afterwards. So each sample is perturbed alike, whatever the batch
    size, gradient accumulation, process count or loss scaling.

    Args:
        costs: as for `shortest_path`, as are `start`, `goal` and the keyword-only arguments.
        expert: `[B, T, 2]` cells or `[B, T]` vertices. With no time axis T is any length. In a
            list, shorter paths are padded with their last cell. Or a 0/1 mask in the shape of
            `costs`; or of the edges or moves, `[B, E]` or `[B, M, H, W]`, with any T - 1 after B.
        lam: the perturbation. A sample gives no gradient if its path beats the expert's by more
            than `2·lam` for each step at which they differ.
        margin: by how much for each such step the expert's path must win. The returned plan is
            the one under the margin.
        cells_only: whether the distance, the margin and the perturbation leave moves and edges
            out. Two paths through the same cells then count as one.

    Raises:
        ValueError: as `shortest_path` does; for an empty batch; and, naming the sample and the
            step, for an expert's path that the problem does not allow.
    """
    given = checked(
        costs, start, goal, moves, graph, terminal, backend, move_costs, edge_costs, cut_corners
    )
    given, wanted, sides = _compared(given, expert, lam, margin, costs is not None, cells_only)
    problem = given.detached()
    handicapped = _shifted(problem.all_costs(), sides, margin)
    plan = solve(problem.perturbed(handicapped))
    found, samples = indicators(problem, plan.cells, plan.steps), problem.costs.shape[0]
    differences = [(found[kind] - wanted[kind]).abs_().sum() for kind in sides]
    distance = torch.stack(differences).sum() / samples
    if not needs_gradient(given):
        return distance, plan
    pulled = solve(problem.perturbed(_shifted(handicapped, sides, -2 * lam)))
    after = indicators(problem, pulled.cells, pulled.steps)
    gradients = {kind: (after[kind] - found[kind]).div_(lam * samples) for kind in found}
    return with_gradients(distance, given, gradients), plan


def fenchel_young_loss(
    costs: Tensor | None,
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
    cells_only: bool = False,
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
    if not isinstance(draws, int) or draws < 1:
        raise ValueError(f"draws must be a positive whole number, got {draws!r}")
    given = checked(
        costs, start, goal, moves, graph, terminal, backend, move_costs, edge_costs, cut_corners
    )
    given, wanted, sides = _compared(given, expert, lam, margin, costs is not None, cells_only)
    problem = given.detached()
    handicapped = _shifted(problem.all_costs(), sides, margin)
    plan = solve(problem.perturbed(handicapped))

    regret, gradients = problem.costs.new_zeros(()), {k: draws * x for k, x in wanted.items()}
    for _ in range(draws):
        drawn = {k: x + torch.randn_like(x).mul_(lam) for k, x in handicapped.items()}
        best = solve(noisy := problem.perturbed(drawn))
        # A cost that the expert never pays may be inf.
        paid = sum((x * wanted[kind]).nansum() for kind, x in noisy.all_costs().items())
        regret = regret + (paid - best.cost.sum())
        for kind, ours in indicators(problem, best.cells, best.steps).items():
            gradients[kind].sub_(ours)
    count = draws * problem.costs.shape[0]
    gradients = {kind: each.div_(count) for kind, each in gradients.items()}
    return with_gradients(regret / count, given, gradients), plan


def _compared(
    given: Problem, expert: Tensor, lam: float, margin: float, has_costs: bool, cells_only: bool
) -> tuple[Problem, _ByKind, _ByKind]:
    """The problem, the expert's indicators, and `_shifted`'s sides for the costs that are compared.

    Step costs that are compared get an entry for each step and cell, to be perturbed on its own.
    """
    check_lam(lam)
    if not 0 <= margin < math.inf:
        raise ValueError(f"margin must be finite and not negative, got {margin}")
    if cells_only and not has_costs:
        raise ValueError("cells_only=True needs costs; give zeros to compare paths by their cells")
    compared = ["costs"] if has_costs else []
    if given.step_costs is not None and not cells_only:
        steps = given.costs.shape[1] - 1 if given.timed else 1
        cells = given.space if given.graph is None else ()
        given = given.with_costs({"step_costs": given.step_costs.expand(-1, steps, -1, *cells)})
        compared.append("step_costs")
    wanted = checked_expert(given.detached(), as_expert(given, expert, compared))
    return given, wanted, {kind: wanted[kind] - 0.5 for kind in compared}


def _shifted(costs: _ByKind, sides: _ByKind, by: float) -> _ByKind:
    """Raise the costs on the expert's path by `by / 2`, and lower all others by as much.

    `sides` is 1/2 on that path and -1/2 elsewhere. The result has only the kinds that it has.
    """
    return {kind: costs[kind].add(side, alpha=by) for kind, side in sides.items()}
