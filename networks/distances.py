"""How far each cell of a grid is from the goal."""

import torch
from torch import Tensor

from wayfox.solvers.moves import Offsets, offsets_of

_COLUMN_WEIGHT = 1.1
"""The expert breaks ties by a distance in which columns weigh this much, and so does the prior."""


def distance_to(goal: Tensor, height: int, width: int, moves: int | Offsets = 4) -> Tensor:
    """`[B, H, W]`: about how many moves each cell is from the goal, with nothing in the way."""
    rows = (torch.arange(height, device=goal.device)[:, None] - goal[:, 0, None, None]).abs()
    columns = (torch.arange(width, device=goal.device) - goal[:, 1, None, None]).abs()
    if moves == 8:
        return torch.maximum(rows, columns) + (_COLUMN_WEIGHT - 1) * torch.minimum(rows, columns)
    straight = rows + _COLUMN_WEIGHT * columns
    if moves == 4:
        return straight
    return cost_to_goal(torch.ones_like(straight), straight == 0, moves)


def cost_to_goal(costs: Tensor, is_goal: Tensor, moves: int | Offsets) -> Tensor:
    """`[B, H, W]`: the least that a path of at most `2 (H + W)` moves to the goal pays.

    Listed moves may leave a cell with no such path. It then pays 1 more than any cell with one,
    so that a plan exists wherever the goal is.

    Args:
        costs: `[B, H, W]`, paid for entering a cell, and not negative.
        is_goal: `[B, H, W]`.
        moves: 4, 8 or offsets.
    """
    _, height, width = costs.shape
    steps = torch.tensor([(0, 0), *offsets_of(moves)], device=costs.device)[..., None, None]
    rows = torch.arange(height, device=costs.device)[:, None] + steps[:, 0]
    columns = torch.arange(width, device=costs.device) + steps[:, 1]
    is_inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    cells = rows * width + columns
    reached = torch.where(is_inside, cells, cells[:1]).flatten()  # A move off the grid waits.
    costs = costs.flatten(1)
    value = unknown = torch.where(is_goal, 0, torch.inf).to(costs.dtype).flatten(1)
    for done in range(2 * (height + width)):
        entered = (value + costs).index_select(1, reached).unflatten(1, (len(steps), -1))
        before, value = value, torch.minimum(entered.amin(dim=1), unknown)
        if done % 4 == 3 and not torch.compiler.is_compiling() and value.equal(before):
            break
    if not isinstance(moves, int):
        has_path = value < torch.inf
        value = torch.where(has_path, value, value.where(has_path, 0).amax(1, keepdim=True) + 1)
    return value.reshape(-1, height, width)
