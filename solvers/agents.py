"""Plan around other agents, whose paths are known."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from wayfox.solvers.arguments import as_tensor, checked, integers, padded
from wayfox.solvers.moves import Moves, offsets_of
from wayfox.solvers.problem import is_inside, numbered


def avoid_others(
    costs: Tensor,
    others: Tensor | Sequence[Any],
    moves: Moves = 4,
    move_costs: Tensor | Sequence[float] | None = None,
) -> tuple[Tensor, Tensor]:
    """Costs and move costs on which no path shares a cell with another agent, or crosses its move.

    Two moves cross if they have the same midpoint: a swap, or the two diagonals of a square.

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
    problem = checked(costs, None, None, moves, None, None, "auto", move_costs)
    paths, offsets = _padded(others, horizon, problem.space), offsets_of(problem.moves)

    taken = torch.zeros(horizon, height * width, dtype=torch.bool)
    taken[torch.arange(horizon).expand(len(paths), -1), numbered(paths, problem.space)] = True
    # [N, T - 1, M, 2]: twice the cell from which each move has the midpoint of the other's.
    doubled = (paths[:, 1:] + paths[:, :-1])[:, :, None] - torch.tensor(offsets)
    has_moved = (paths[:, 1:] != paths[:, :-1]).any(dim=2, keepdim=True)
    meets = has_moved & (doubled % 2 == 0).all(dim=3) & is_inside(doubled // 2, problem.space)
    _, step, move = meets.nonzero().unbind(dim=1)
    crossings = torch.zeros(horizon - 1, len(offsets), height * width, dtype=torch.bool)
    crossings[step, move, numbered(doubled[meets] // 2, problem.space)] = True

    taken, crossings = (x.unflatten(-1, problem.space).to(costs.device) for x in (taken, crossings))
    allowed = problem.costs.new_zeros(()) if problem.step_costs is None else problem.step_costs
    step_costs = torch.where(crossings, torch.inf, allowed).expand(samples, *crossings.shape)
    return costs.masked_fill(taken, torch.inf), step_costs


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
            grid = f"{space[0]}x{space[1]} grid"
            raise ValueError(f"others[{n}], step {step}: {path[step].tolist()} is off the {grid}")
        paths[n] = padded(path, horizon)
    return paths
