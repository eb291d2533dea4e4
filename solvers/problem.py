"""A batch of shortest-path problems, and the plan that solves it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, Self

import torch
from torch import Tensor

from wayfox.solvers.graph import Graph
from wayfox.solvers.moves import Offsets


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


@dataclass(slots=True)
class Problem:
    """Arguments whose shapes and types fit together. The back ends check the values as they read.

    Attributes:
        costs: `[B, T, *space]` or `[B, *space]`, float32 or float64.
        start: `[B, 2]` on a grid and `[B]` on a graph, int64.
        goal: as `start`, or a boolean `[B, *space]` mask on the costs' device.
        terminal: `[B, *space]`, of the costs' type and on their device.
        space: `(H, W)` or `(V,)`.
        step_costs: `move_costs` as `[B, T - 1, M, H, W]`, or `edge_costs` as `[B, T - 1, E]`, of
            the costs' type and on their device. The axes T - 1, H and W may have size 1.
        cut_corners: true, too, if there is no diagonal move.
    """

    costs: Tensor
    start: Tensor
    goal: Tensor | None
    terminal: Tensor | None
    moves: int | Offsets
    graph: Graph | None
    space: tuple[int, ...]
    backend: str
    step_costs: Tensor | None = None
    cut_corners: bool = True

    @property
    def timed(self) -> bool:
        """Whether the costs have a time axis."""
        return self.costs.ndim == 2 + len(self.space)

    @property
    def advice(self) -> str:
        """The end of an error's message, if a convolution's channel seems to be the time axis."""
        advice = "; the costs' axis 1 is time, so remove a channel axis with costs.squeeze(1)"
        return advice if self.timed and self.costs.shape[1] == 1 else ""

    @property
    def floor(self) -> float:
        """With a time axis, every cost must be above this, so that no sum overflows to -inf."""
        return -torch.finfo(self.costs.dtype).max / 4 / self.costs.shape[1]

    @property
    def goal_is_mask(self) -> bool:
        """Whether the goal is a set of cells."""
        return self.goal is not None and self.goal.dtype == torch.bool

    @property
    def step_name(self) -> str:
        """The argument that `step_costs` came from."""
        return "move_costs" if self.graph is None else "edge_costs"

    def all_costs(self) -> dict[str, Tensor]:
        """`costs`, `terminal` and `step_costs` by their names, apart from those that are None."""
        named = {"costs": self.costs, "terminal": self.terminal, "step_costs": self.step_costs}
        return {name: values for name, values in named.items() if values is not None}

    def valid_samples(self) -> Tensor:
        """`[B]`: whether the solver can take all costs of a sample. It cannot take NaN."""
        verdicts = []
        for name, values in self.all_costs().items():
            lowest = self.floor if self.timed else -torch.inf if name == "terminal" else None
            verdicts.append((values >= 0 if lowest is None else values > lowest).flatten(1).all(1))
        return torch.stack(verdicts).all(dim=0)

    def goal_mask(self) -> Tensor:
        """`[B, V]`, on the costs' device: where a path may end."""
        cells = torch.arange(prod(self.space), device=self.costs.device)
        if self.goal is None:
            return (cells >= 0).expand(self.costs.shape[0], -1)
        if self.goal_is_mask:
            return self.goal.flatten(1)
        goal = self.goal.to(cells.device)
        return cells == numbered(goal, self.space).where(is_inside(goal, self.space), -1)[:, None]

    def without_mask(self) -> Self:
        """The same problem, in which terminal costs of inf stand for a goal that is a mask."""
        if self.goal is None or self.goal.dtype != torch.bool:
            return self
        barred = self.costs.new_zeros(()).where(self.goal, torch.inf)
        terminal = barred if self.terminal is None else barred + self.terminal
        return replace(self, goal=None, terminal=terminal)

    def plan(self, cells: Tensor, cost: Tensor, length: Tensor, steps: Tensor) -> Plan:
        """A plan whose `steps` are its moves or its edges, whichever this problem has."""
        if self.graph is None:
            return Plan(cells, cost, length, steps)
        return Plan(cells, cost, length, None, steps)

    def with_costs(self, costs: dict[str, Any]) -> Self:
        """The same problem, with some of `all_costs` replaced."""
        return replace(self, **costs)

    def perturbed(self, costs: dict[str, Tensor]) -> Self:
        """As `with_costs`. With no time axis the new costs are clamped at zero, for Dijkstra."""
        return self.with_costs({k: x if self.timed else x.clamp(min=0) for k, x in costs.items()})

    def detached(self) -> Self:
        """The same problem with no gradients."""
        return self.with_costs({name: x.detach() for name, x in self.all_costs().items()})

    def at_no_cost(self) -> Self:
        """The same problem, in which whatever is allowed costs zero."""
        return self.with_costs({k: x.where(x == torch.inf, 0) for k, x in self.all_costs().items()})

    def of_samples(self, samples: Tensor) -> Self:
        """The problem of some of the samples."""
        given = (self.all_costs() | {"start": self.start, "goal": self.goal}).items()
        return self.with_costs({k: x[samples.to(x.device)] for k, x in given if x is not None})


def check_inside(cells: Tensor, name: str, space: Sequence[int]) -> None:
    """Raise a `ValueError` for the first sample with a cell off the grid or graph."""
    if not (inside := is_inside(cells, space)).all():
        first = tuple((~inside).nonzero()[0].tolist())
        where = f"{space[0]}x{space[1]} grid" if len(space) == 2 else f"{space[0]}-vertex graph"
        raise ValueError(f"sample {first[0]}: {name} {cells[first].tolist()} is off the {where}")


def is_inside(cells: Tensor, space: Sequence[int]) -> Tensor:
    """`[...]`: whether each of `[..., 2]` cells is on the grid, or each vertex in the graph."""
    if len(space) == 1:
        return (cells >= 0) & (cells < space[0])
    return is_inside(cells[..., 0], space[:1]) & is_inside(cells[..., 1], space[1:])


def numbered(cells: Tensor, space: Sequence[int]) -> Tensor:
    """`[..., 2]` cells as their numbers, row by row. A graph's vertices stay as they are."""
    return cells[..., 0] * space[1] + cells[..., 1] if len(space) == 2 else cells
