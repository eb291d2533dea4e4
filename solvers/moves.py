"""The moves of a grid, as offsets of row and column."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Offsets = tuple[tuple[int, int], ...]
Moves = int | Sequence[Sequence[int]] | Tensor | NDArray[np.integer[Any]]

EIGHT: Offsets = ((-1, 0), (1, 0), (0, -1), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1))
"""In the order of actions 1 to 8: up, down, left, right, and then the diagonals."""

_LONGEST = 2**31 - 1


def checked_moves(moves: Moves) -> int | Offsets:
    """4, 8 or a tuple of offsets, or a `ValueError` that says what is wrong with `moves`."""
    given: Any = _plain(moves)
    if not isinstance(given, (list, tuple)):
        if given in (4, 8):
            return int(given)
        raise ValueError(f"moves must be 4 or 8, or [M, 2] offsets, got {moves!r}")
    offsets: list[tuple[int, int]] = []
    for move in map(_plain, given):
        pair = [_plain(part) for part in move] if isinstance(move, (list, tuple)) else []
        if len(pair) != 2 or not all(_is_offset(part) for part in pair):
            raise ValueError(f"moves must be [M, 2] integer offsets, but one is {move!r}")
        offset = (int(pair[0]), int(pair[1]))
        if offset == (0, 0):
            raise ValueError("moves must not list [0, 0]: waiting is always allowed")
        if offset in offsets:
            raise ValueError(f"moves lists {pair} twice")
        offsets.append(offset)
    if not offsets:
        raise ValueError("moves must list at least one move")
    return tuple(offsets)


def offsets_of(moves: int | Offsets) -> Offsets:
    """The offsets of moves that have been checked."""
    return EIGHT[:moves] if isinstance(moves, int) else moves


def by_source(offsets: Offsets) -> list[int]:
    """The moves' indices, in ascending order of the cell from which each leads into a given cell.

    That is the order in which ties are broken.
    """
    return sorted(range(len(offsets)), key=lambda move: offsets[move], reverse=True)


def is_diagonal(offset: tuple[int, int]) -> bool:
    """Whether a move passes between two cells that touch at a corner."""
    return abs(offset[0]) == abs(offset[1]) == 1


def moves_taken(cells: Tensor, offsets: Offsets) -> Tensor:
    """`[..., T - 1]`: the index of each move of `[..., T, 2]` paths, or -1 if none fits."""
    steps = cells[..., 1:, None, :] - cells[..., :-1, None, :]
    fits = (steps == torch.tensor(offsets).to(cells.device)).all(dim=-1)
    return (fits * torch.arange(1, len(offsets) + 1, device=cells.device)).sum(dim=-1) - 1


def _plain(value: object) -> Any:
    # A tuple of types, since the compiler of torch 2.9 cannot trace a union.
    return value.tolist() if isinstance(value, (Tensor, np.ndarray)) else value


def _is_offset(value: object) -> bool:
    return (
        isinstance(value, Integral) and not isinstance(value, bool) and abs(int(value)) < _LONGEST
    )
