"""Problems for `benchmarks.solver`, each with the same problem set up for the solver's peers."""

import subprocess
import sys
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from time import process_time

import numpy as np
import torch
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from torch import Tensor

from wayfox.solvers import Graph, Plan, shortest_path
from wayfox.solvers.moves import Offsets, offsets_of

_ROUNDS = 25


@dataclass(frozen=True)
class Case:
    """Costs on a grid from corner to corner, or on a graph from its first to its last vertex.

    Attributes:
        step_costs: `move_costs` on a grid, and `edge_costs` on a graph.
    """

    costs: Tensor
    moves: int = 4
    graph: Graph | None = None
    step_costs: Tensor | None = None

    def solver(self, backend: str = "auto") -> partial[Plan]:
        """Ours."""
        space = self.costs.shape[-1:] if self.graph else self.costs.shape[-2:]
        last = torch.tensor(space, device=self.costs.device) - 1
        goal = last.repeat(len(self.costs), 1).squeeze(1)
        solve = partial(shortest_path, self.costs, goal * 0, goal, backend=backend)
        if self.graph:
            return partial(solve, graph=self.graph, edge_costs=self.step_costs)
        return partial(solve, moves=self.moves, move_costs=self.step_costs)

    def scipy(self) -> Callable[[], list[float]]:
        """scipy's Dijkstra, with predecessors, on one prebuilt graph for each sample."""
        graph = self.graph or Graph(
            grid_edges(self.costs.shape[-2], self.costs.shape[-1], offsets_of(self.moves))
        )
        size, count = graph.vertices, self.costs[0].numel()
        real = np.flatnonzero(graph.edges[:, 0] != graph.edges[:, 1])
        edges, steps = graph.edges.numpy()[real].T, max(count // size - 1, 1)
        step_costs = self._by_edge(steps, len(graph.edges))[..., real]
        if count > size:
            edges = np.hstack([edges, np.tile(np.arange(size), (2, 1))]) + np.array([[0], [size]])
            edges = np.hstack([edges + shift for shift in range(0, count - size, size)])
            step_costs = np.pad(step_costs, ((0, 0), (0, 0), (0, size)))
        costs, indices = self.costs.flatten(1).double().numpy(), tuple(edges.astype(np.int32))
        graphs = [
            csr_array((each[edges[1]] + paid.ravel(), indices), shape=(count, count))
            for each, paid in zip(costs, step_costs, strict=True)
        ]
        return lambda: [
            each[0] + dijkstra(matrix, indices=0, return_predecessors=True)[0][-1]
            for each, matrix in zip(costs, graphs, strict=True)
        ]

    def pyastar(self) -> Callable[[], list[float]]:
        """pyastar2d's A*, for a grid with no time axis whose costs are at least 1."""
        import pyastar2d

        grids, goal = self.costs.numpy(), tuple(side - 1 for side in self.costs.shape[1:])
        find = partial(pyastar2d.astar_path, start=(0, 0), goal=goal, allow_diagonal=self.moves > 4)
        return lambda: [grid[tuple(find(grid).T)].sum() for grid in grids]

    def reads(self) -> list[Callable[[], object]]:
        """Ways to read each cost once. The fastest is a floor for a solver that checks them all."""
        given = [self.costs] if self.step_costs is None else [self.costs, self.step_costs]

        def read(reduce: Callable[[Tensor], object]) -> list[object]:
            return [reduce(each) for each in given]

        ways: list[Callable[[Tensor], object]] = [Tensor.min, Tensor.amin, Tensor.sum]
        ways.append(lambda x: x.numpy().min())
        return [partial(read, way) for way in ways]

    def _by_edge(self, steps: int, edges: int) -> np.ndarray:
        """`[B, steps, E]` step_costs, in the order of the graph's edges."""
        step_costs = torch.zeros(1) if self.step_costs is None else self.step_costs
        if step_costs.ndim == 1:
            step_costs = step_costs.repeat_interleave(edges // len(step_costs))[None]
        return (
            step_costs.view(len(step_costs), -1, edges).expand(len(self.costs), steps, -1).numpy()
        )


def grid_edges(height: int, width: int, offsets: Offsets) -> np.ndarray:
    """`[M·H·W, 2]` edges, in the order of `move_costs`. A move off the grid becomes a loop."""
    rows, columns = np.indices((height, width))
    down, across = np.array(offsets).T[..., None, None]
    row, column = rows + down, columns + across
    inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
    sources = np.broadcast_to(rows * width + columns, inside.shape)
    return np.stack([sources, np.where(inside, row * width + column, sources)], -1).reshape(-1, 2)


def random_costs(*shape: int) -> Tensor:
    """Costs from 0.1 to 1.1."""
    return torch.rand(shape) + 0.1


def random_graph(vertices: int, edges_each: int) -> Graph:
    """Each vertex has edges to so many different vertices."""
    targets = torch.rand(vertices, vertices).topk(edges_each).indices.flatten()
    return Graph(torch.stack([torch.arange(vertices).repeat_interleave(edges_each), targets], 1))


def rooms(side: int, room: int = 32) -> Tensor:
    """`[1, side, side]`: square rooms at a cost of 1, and a narrow corridor through each wall.

    Walls are a quarter of a room thick, and cost inf.
    """
    costs, inside = torch.ones(side, side), room * 3 // 4
    for view in (costs, costs.T):
        for wall in range(inside, side - room, room):
            view[wall : wall + room - inside] = torch.inf
    for view in (costs, costs.T):
        for wall in range(inside, side - room, room):
            for left in range(0, side, room):
                door = left + int(torch.randint(inside - 1, ()))
                view[wall : wall + room - inside, door : door + 2] = 1
    return costs[None]


def solver_of(commit: str, folder: Path) -> Callable[..., Plan]:
    """`shortest_path` as of a commit of this repository. It is unpacked into `folder`."""
    archive = subprocess.check_output(["git", "archive", "--prefix=earlier/", commit, "solvers"])
    subprocess.run(["tar", "x", "-C", folder], input=archive, check=True)
    for file in folder.rglob("*.py"):
        file.write_text(file.read_text().replace("wayfox", "earlier"))
    sys.path.append(str(folder))
    return import_module("earlier.solvers").shortest_path  # type: ignore[no-any-return]


def seconds(*calls: Callable[[], object], clock: Callable[[], float] = process_time) -> list[float]:
    """Each call's best time. The rounds are interleaved, so a busy spell hits all alike."""

    def best(timer: timeit.Timer, count: int) -> float:
        """A virtual machine's CPU clock can stand still for a whole call."""
        return min(filter(None, timer.repeat(count, 1)), default=float("inf"))

    timers = [timeit.Timer(call, timer=clock) for call in calls]
    once = [best(timer, 2) for timer in timers]
    counts = [max(2, int(0.02 / each)) if each < 0.05 else 1 for each in once]
    rounds = [
        [best(timer, count) for timer, count in zip(timers, counts, strict=True)]
        for _ in range(_ROUNDS if sum(once) < 0.1 else _ROUNDS // 4)
    ]
    return [min(times) for times in zip(*rounds, strict=True)]
