"""What the solver returns."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Plan:
    """The cheapest path of each of `B` samples. Only `cost` has a gradient, which is the path.

    Attributes:
        cells: `[B, T, 2]` rows and columns, or `[B, T]` vertices on a graph, from the start to the
            last cell. With no time axis, T fits the longest path and the others repeat their end.
        cost: `[B]`, the sum of the visited entries and the terminal cost; inf if there is no path.
        length: `[B]`, the steps taken before the path comes to rest on its last cell.
        moves: `[B, T - 1]`, the index of the move at each step, and -1 for a wait or for padding.
            It is None on a graph.
        edges: the same for a graph, in the order in which it was given its edges; None on a grid.
    """

    cells: Tensor
    cost: Tensor
    length: Tensor
    moves: Tensor | None = None
    edges: Tensor | None = None

    @property
    def steps(self) -> Tensor:
        """`moves` on a grid, and `edges` on a graph."""
        steps = self.edges if self.moves is None else self.moves
        if steps is None:
            raise ValueError("this plan was made without its moves or edges")
        return steps

    @property
    def found(self) -> Tensor:
        """`[B]`: whether there is a path. A sample without one stays on its start."""
        return torch.isfinite(self.cost)
