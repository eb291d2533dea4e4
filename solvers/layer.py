"""The solver as a layer, with the blackbox gradient of Vlastelica et al.

The backward pass solves again on perturbed costs, and takes the difference of the two paths.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from wayfox.solvers.graph import Graph
from wayfox.solvers.indicators import indicators, visits
from wayfox.solvers.moves import Moves, checked_moves
from wayfox.solvers.operators import solve
from wayfox.solvers.problem import Problem, check_backend, checked


class ShortestPathLayer(nn.Module):
    """Costs in, the cheapest path's indicator Y out, with the published backward pass.

    The gradient is `(Y_λ - Y) / λ`, with `Y_λ` solved on `costs + λ·∇L`. The same two paths give
    the gradients of `terminal`, `move_costs` and `edge_costs`. The perturbation grows and shrinks
    with the loss, so choose `lam` for its scale: 20 suits a sum over cells and a mean over 32
    samples. `hamming_loss` has no such dependence.

    Args:
        lam: λ.
        moves: as for `shortest_path`, as are the other keyword-only arguments.
    """

    def __init__(
        self,
        lam: float = 20.0,
        *,
        moves: Moves = 4,
        graph: Graph | None = None,
        cut_corners: bool = True,
        backend: str = "auto",
    ) -> None:
        super().__init__()
        check_lam(lam)
        check_backend(backend)
        self.lam, self.moves, self.graph = lam, checked_moves(moves), graph
        self.cut_corners, self.backend = cut_corners, backend

    def forward(
        self,
        costs: Tensor,
        start: Tensor,
        goal: Tensor | None = None,
        *,
        terminal: Tensor | None = None,
        move_costs: Tensor | Sequence[float] | None = None,
        edge_costs: Tensor | None = None,
    ) -> Tensor:
        """1 on the path and 0 elsewhere, of the costs' shape. See `shortest_path`."""
        problem = checked(
            *(costs, start, goal, self.moves, self.graph, terminal, self.backend),
            *(move_costs, edge_costs, self.cut_corners),
        )
        cells = solve(problem).cells
        tensors = (problem.costs, problem.terminal, problem.step_costs, problem.start, problem.goal)
        rules = _Rules(problem, self.lam)
        path: Tensor = _Blackbox.apply(*tensors, cells, rules)
        return path.to(costs.dtype)


def check_lam(lam: float) -> None:
    """Raise a `ValueError` unless `lam` can be the size of a perturbation."""
    if not 0 < lam < math.inf:
        raise ValueError(f"lam must be positive and finite, got {lam}")


def with_costs(problem: Problem, costs: Tensor) -> Problem:
    """The problem on perturbed costs. With no time axis they are clamped at zero, for Dijkstra."""
    return replace(problem, costs=costs if problem.timed else costs.clamp(min=0))


class _Rules:
    """All of a problem but its tensors, which `torch.func` must see as separate arguments."""

    def __init__(self, problem: Problem, lam: float) -> None:
        self.fields = (problem.moves, problem.graph, problem.space, problem.backend)
        self.cut_corners, self.lam = problem.cut_corners, lam

    def problem(self, costs: Any, terminal: Any, step_costs: Any, start: Any, goal: Any) -> Problem:
        return Problem(costs, start, goal, terminal, *self.fields, step_costs, self.cut_corners)


class _Blackbox(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(
        costs: Tensor,
        terminal: Tensor | None,
        step_costs: Tensor | None,
        start: Tensor,
        goal: Tensor | None,
        cells: Tensor,
        rules: _Rules,
    ) -> Tensor:
        return visits(rules.problem(costs, terminal, step_costs, start, goal), cells)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs[:-1])
        ctx.rules = inputs[-1]

    @staticmethod
    def backward(ctx: Any, incoming: Tensor) -> tuple[Tensor | None, ...]:
        *tensors, cells = ctx.saved_tensors
        problem, lam = ctx.rules.problem(*tensors).detached(), ctx.rules.lam
        # An overflow gives NaN and no error, so that a gradient scaler sees it and skips the step.
        nudge = lam * incoming.detach()
        finite = (0 * nudge).sum() == 0
        perturbed = solve(with_costs(problem, problem.costs + nudge.nan_to_num_(0, 0, 0))).cells
        divisor = torch.where(finite, problem.costs.new_full((), lam), torch.nan)
        pairs = zip(indicators(problem, perturbed), indicators(problem, cells), strict=True)
        gradients = [(after - before).div_(divisor) for after, before in pairs]
        by_terminal = None if problem.terminal is None else gradients[1]
        by_steps = None if problem.step_costs is None else gradients[-1]
        return gradients[0], by_terminal, by_steps, None, None, None, None
