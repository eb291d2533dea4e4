"""Observations of any Gymnasium space as NumPy records, and records as tensors.

A record array holds a dict observation as one element, so it is sliced, stacked and shuffled like
any other array.
"""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import reduce
from operator import getitem
from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces
from numpy.typing import NDArray
from torch import Tensor

States = NDArray[np.void]
Path = tuple[str | int, ...]

_ARRAYS = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
_LARGEST = float(np.finfo(np.float32).max)


class Layout:
    """The arrays in an observation space, in the space's own order. Text is left out.

    Attributes:
        parts: the space of each array.
    """

    def __init__(self, space: Space[Any]) -> None:
        leaves = dict(_leaves(space, ()))
        if not leaves:
            raise ValueError(f"the observation space holds no numbers: {space}")
        self._paths, self.parts = list(leaves), list(leaves.values())
        self._names = [f"part{i}" for i in range(len(leaves))]
        fields = [(n, p.dtype, p.shape) for n, p in zip(self._names, self.parts, strict=True)]
        self.dtype = np.dtype(fields)

    def pack(self, observations: Any, count: int = 1) -> States:
        """`[count]` records: a copy of one observation, or of a vector environment's batch."""
        states = np.empty(count, self.dtype)
        for name, value in zip(self._names, self.arrays(observations), strict=True):
            states[name] = value
        return states

    def arrays(self, observations: Any) -> list[Any]:
        """The arrays of one observation or of a batch, in the order of `parts`."""
        return [reduce(getitem, path, observations) for path in self._paths]

    def pack_each(self, observations: Sequence[Any]) -> States:
        """One record for each of several single observations."""
        states = np.empty(len(observations), self.dtype)
        columns = [states[name] for name in self._names]
        for row, each in enumerate(observations):
            for column, value in zip(columns, self.arrays(each), strict=True):
                column[row] = value
        return states


def as_tensors(states: States, device: torch.device) -> list[Tensor]:
    """A `[B, ...]` tensor for each array in `[B]` records."""
    parts = (np.array(states[name], order="C") for name in states.dtype.names or ())
    # Apple's GPUs have no float64.
    narrowed = (
        part.clip(-_LARGEST, _LARGEST).astype(np.float32) if part.dtype == np.float64 else part
        for part in parts
    )
    return [torch.from_numpy(part).to(device) for part in narrowed]


def some_member(space: Any) -> Any:
    """One that is always the same. `Box.sample` overflows if the bounds are the type's largest."""
    if isinstance(space, spaces.Box):
        return np.zeros(space.shape, space.dtype).clip(space.low, space.high)
    (seeded := deepcopy(space)).seed(0)
    return seeded.sample()


def _leaves(space: Space[Any], path: Path) -> Iterator[tuple[Path, Any]]:
    if isinstance(space, spaces.Dict):
        for name, child in space.items():
            yield from _leaves(child, (*path, name))
    elif isinstance(space, spaces.Tuple):
        for index, child in enumerate(space):
            yield from _leaves(child, (*path, index))
    elif isinstance(space, _ARRAYS):
        yield path, space
    elif space.dtype is None or space.dtype.kind != "U":
        raise ValueError(f"observations of a {type(space).__name__} space are not supported")
