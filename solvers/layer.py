"""The solver as a layer, with the blackbox gradient of Vlastelica et al.

The backward pass solves again on perturbed costs, and takes the difference of the two paths.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from wayfox.solvers.arguments import as_tensor, check_backend, checked
from wayfox.solvers.graph import Graph
from wayfox.solvers.indicators import indicators
from wayfox.solvers.moves import Moves, checked_moves
from wayfox.solvers.operators import solve
from wayfox.solvers.problem import Problem


class ShortestPathLayer(nn.Module):
    """Costs in, the cheapest path's indicator Y out, with the published backward pass.

    The gradient is `(Y_λ - Y) / λ`, with `Y_λ` solved after adding `λ·∇L` to the costs that Y
    belongs to. The same two paths give the gradients of the other costs. The perturbation grows
    and shrinks with the loss, so choose `lam` for its scale: 20 suits a sum over cells and a mean
    over 32 samples. `hamming_loss` has no such dependence.

    Args:
        lam: λ.
        returns: `cells`, for Y in the shape of `costs`; or `edges` or `moves`, for Y in the shape
            of `edge_costs` or `move_costs`. By default it is `cells`, unless `costs` is None.
        moves: as for `shortest_path`, as are the other keyword-only arguments.
    """

    def __init__(
        self,
        lam: float = 20.0,
        *,
        returns: str | None = None,
        moves: Moves = 4,
        graph: Graph | None = None,
        cut_corners: bool = True,
        backend: str = "auto",
    ) -> None:
        super().__init__()
        check_lam(lam)
        check_backend(backend)
        steps = "moves" if graph is None else "edges"
        if returns not in (None, "cells", steps):
            raise ValueError(f"returns must be 'cells' or {steps!r}, got {returns!r}")
        self.lam, self.returns, self.moves, self.graph = lam, returns, checked_moves(moves), graph
        self.cut_corners, self.backend = cut_corners, backend

    def forward(
        self,
        costs: Tensor | None,
        start: Tensor,
        goal: Tensor | None = None,
        *,
        terminal: Tensor | None = None,
        move_costs: Tensor | Sequence[float] | None = None,
        edge_costs: Tensor | None = None,
    ) -> Tensor:
        """How often the path pays each cost: 1 on the path and 0 elsewhere. See `shortest_path`.

        For `[E]` or `[M]` costs, which all samples share, it is `[B, E]` or `[B, M]`.
        """
        problem = checked(
            *(costs, start, goal, self.moves, self.graph, terminal, self.backend),
            *(move_costs, edge_costs, self.cut_corners),
        )
        on_cells = self.returns == "cells" or (self.returns is None and costs is not None)
        if not on_cells and problem.step_costs is None:
            raise ValueError(f"returns={self.returns!r} needs {problem.step_name}; zeros will do")
        plan, output = solve(problem), "costs" if on_cells else "step_costs"
        path: Tensor = _Blackbox.apply(
            *(problem.costs, problem.terminal, problem.step_costs, problem.start, problem.goal),
            *(plan.cells, plan.steps, problem, output, self.lam),
        )
        if on_cells:
            return path if costs is None else path.to(costs.dtype)
        given = as_tensor(edge_costs if move_costs is None else move_costs, problem.step_name)
        return path.flatten(1) if given.ndim == 1 else path.view(given.shape)


def check_lam(lam: float) -> None:
    """Raise a `ValueError` unless `lam` can be the size of a perturbation."""
    if not 0 < lam < math.inf:
        raise ValueError(f"lam must be positive and finite, got {lam}")


class _Blackbox(torch.autograd.Function):
    """Gives the indicator of the costs named `output`.

    `torch.func` must see each tensor as an argument, so those of the `problem` come first, and then
    its plan's cells and steps.
    """

    generate_vmap_rule = True

    @staticmethod
    def forward(*arguments: Any) -> Tensor:
        *tensors, cells, steps, problem, output, _ = arguments
        return indicators(_with(problem, tensors), cells, steps)[output]

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs[:-3])
        ctx.rules = inputs[-3:]

    @staticmethod
    def backward(ctx: Any, incoming: Tensor) -> tuple[Tensor | None, ...]:
        (*tensors, cells, steps), (problem, output, lam) = ctx.saved_tensors, ctx.rules
        problem = _with(problem, tensors).detached()
        # An overflow gives NaN and no error, so that a gradient scaler sees it and skips the step.
        nudge = lam * incoming.detach()
        divisor = torch.where((0 * nudge).sum() == 0, problem.costs.new_full((), lam), torch.nan)
        nudged = problem.all_costs()[output] + nudge.nan_to_num_(0, 0, 0)
        plan = solve(problem.perturbed({output: nudged}))
        before = indicators(problem, cells, steps)
        after = indicators(problem, plan.cells, plan.steps)
        by = {name: (after[name] - before[name]).div_(divisor) for name in after}
        return by["costs"], by.get("terminal"), by.get("step_costs"), *[None] * 7


def _with(problem: Problem, tensors: Sequence[Any]) -> Problem:
    names = ("costs", "terminal", "step_costs", "start", "goal")
    return problem.with_costs(dict(zip(names, tensors, strict=True)))
