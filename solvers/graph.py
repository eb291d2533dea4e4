"""Directed graphs for the solver."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

MAX_VERTICES = 2**31 - 1


class Graph:
    """A directed graph. Build it once, and pass it to each call as `graph=`.

    Args:
        edges: `[E, 2]` integers, each row from a vertex to a vertex. Of repeated edges a path
            takes the cheapest. It never takes a loop, since waiting is always allowed and is free.
        vertices: V. By default it is one more than the highest vertex in `edges`.

    Attributes:
        edges: `[E, 2]` int64, as given. `edge_costs` are in this order.
        keys: `[E]`, `source·V + target` of each edge, in ascending order.
        order: `[E]`, the edge that each key belongs to.
        repeats: the most edges that share one key.
    """

    def __init__(self, edges: Tensor | ArrayLike, vertices: int | None = None) -> None:
        pairs = np.asarray(edges.cpu() if isinstance(edges, Tensor) else edges)
        if pairs.size == 0:
            pairs = np.empty((0, 2), dtype=np.int64)
        if pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.dtype.kind not in "iu":
            raise ValueError(
                f"edges must be integers of shape [E, 2], got {pairs.dtype} of shape"
                f" {list(pairs.shape)}; transpose a [2, E] edge index"
            )
        self.vertices = int(pairs.max(initial=0)) + 1 if vertices is None else vertices
        if not 1 <= self.vertices <= MAX_VERTICES:
            raise ValueError(f"a graph has 1 to {MAX_VERTICES:,} vertices, got {self.vertices}")
        if (outside := ((pairs < 0) | (pairs >= self.vertices)).any(axis=1)).any():
            index = int(outside.argmax())
            raise ValueError(
                f"edge {index}, {pairs[index].tolist()}, is not between vertices 0 to"
                f" {self.vertices - 1}"
            )
        pairs = np.array(pairs, dtype=np.int64, order="C")
        keys = pairs[:, 0] * self.vertices + pairs[:, 1]
        order = np.argsort(keys, kind="stable")
        self.edges, self.keys, self.order = map(torch.from_numpy, (pairs, keys[order], order))
        self.repeats = int(np.unique(keys, return_counts=True)[1].max(initial=1))

    def edges_taken(self, paths: Tensor, edge_costs: Tensor | None) -> Tensor:
        """`[B, T - 1]`: the edge of each step of `[B, T]` paths, or -1 for a wait or no edge.

        Of repeated edges it is the first of the cheapest in the `[B, T - 1 or 1, E]` `edge_costs`.
        """
        sources, targets = paths[:, :-1], paths[:, 1:]
        if len(self.keys) == 0:
            return torch.full_like(sources, -1)
        keys, wanted = self.keys.to(paths.device), sources * self.vertices + targets
        places = torch.searchsorted(keys, wanted.contiguous())[..., None]
        places = (places + torch.arange(self.repeats, device=paths.device)).clamp(max=len(keys) - 1)
        edges, fits = self.order.to(paths.device)[places], keys[places] == wanted[..., None]
        if edge_costs is not None and self.repeats > 1:
            paid = edge_costs.expand(-1, wanted.shape[1], -1).gather(2, edges)
            edges = edges.gather(2, paid.where(fits, torch.inf).argmin(dim=2, keepdim=True))
        return edges[..., 0].where(fits[..., 0] & (sources != targets), -1)
