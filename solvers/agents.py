"""Plan around other agents, whose paths are known."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from wayfox.solvers.moves import Moves, moves_taken, offsets_of
from wayfox.solvers.problem import as_tensor, checked, integers, is_inside, numbered


def avoid_others(
    costs: Tensor,
    others: Tensor | Sequence[Any],
    moves: Moves = 4,
    move_costs: Tensor | Sequence[float] | None = None,
) -> tuple[Tensor, Tensor]:
    """Costs and move costs on which no path shares a cell with another agent, or swaps with one.

    Args:
        costs: `[B, T, H, W]`. Every sample avoids the same agents.
        others: `[N, L, 2]` cells from step 0 on, or a list of N paths of any lengths. An agent
            stays on its last cell, and steps beyond T are ignored.
        moves: as for `shortest_path`, as is `move_costs`.

    Returns:
        `[B, T, H, W]` costs and `[B, T - 1, M, H, W]` move costs, with `inf` for what is forbidden.
    """
    if not isinstance(costs, Tensor) or costs.ndim != 4:
        raise ValueError("avoiding others needs costs with a time axis, [B, T, H, W]")
    samples, horizon, height, width = costs.shape
    anywhere = torch.zeros(samples, 2, dtype=torch.int64)
    problem = checked(costs, anywhere, None, moves, None, None, "auto", move_costs)
    paths, offsets = _padded(others, horizon, problem.space), offsets_of(problem.moves)

    cells, steps = numbered(paths, problem.space), torch.arange(horizon).expand(len(paths), -1)
    taken = torch.zeros(horizon, height * width, dtype=torch.bool)
    taken[steps, cells] = True
    # A swap leaves the cell that the other enters, by the reverse of the other's move.
    back = moves_taken(-paths, offsets)
    swaps = torch.zeros(horizon - 1, len(offsets), height * width, dtype=torch.bool)
    swaps[steps[:, :-1][back >= 0], back[back >= 0], cells[:, 1:][back >= 0]] = True

    taken, swaps = (each.unflatten(-1, problem.space).to(costs.device) for each in (taken, swaps))
    prices = problem.costs.new_zeros(()) if problem.step_costs is None else problem.step_costs
    prices = torch.where(swaps, torch.inf, prices).expand(samples, *swaps.shape)
    return costs.masked_fill(taken, torch.inf), prices


def _padded(others: Any, horizon: int, space: tuple[int, ...]) -> Tensor:
    """`[N, horizon, 2]` on the CPU, or a `ValueError` that names the path at fault."""
    if not hasattr(others, "__len__") or getattr(others, "ndim", 1) == 0:
        raise ValueError(f"others must be [N, T, 2] paths, got {others!r}")
    paths = torch.empty(len(others), horizon, 2, dtype=torch.int64)
    for n, given in enumerate(others):
        path = as_tensor(given, f"others[{n}]").cpu()
        if path.ndim != 2 or path.shape[1] != 2 or len(path) == 0:
            raise ValueError(
                f"others must be [N, T, 2] paths, but others[{n}] has shape {list(path.shape)}"
            )
        path = integers(path, f"others[{n}]", path.shape)
        for (step,) in (~is_inside(path, space)).nonzero().tolist():
            raise ValueError(
                f"others[{n}], step {step}: {path[step].tolist()} is off the"
                f" {space[0]}x{space[1]} grid"
            )
        paths[n] = path[torch.arange(horizon).clamp(max=len(path) - 1)]
    return paths
