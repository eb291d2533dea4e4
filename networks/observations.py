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

from wayfox.envs.errors import EnvError

States = NDArray[np.void]
Path = tuple[str | int, ...]

MEMORY_BYTES = 10**9
"""The most that each store of states may take."""

_ARRAYS = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
_LARGEST = float(np.finfo(np.float32).max)


class ObservationLayout:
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
        self.dtype, self._categories = np.dtype(fields), [categories(p) for p in self.parts]

    def pack(self, observations: Any, count: int | None = None) -> States:
        """Records: a copy of one observation, or of a vector environment's batch of `count`."""
        states = np.empty(count or 1, self.dtype)
        for name, value in zip(self._names, self.checked(observations, count), strict=True):
            states[name] = value
        return states

    def pack_each(self, observations: Sequence[Any]) -> States:
        """One record for each of several single observations, which `Checked` has given."""
        states = np.empty(len(observations), self.dtype)
        columns = [states[name] for name in self._names]
        for row, each in enumerate(observations):
            for column, value in zip(columns, self.arrays(each), strict=True):
                column[row] = value
        return states

    def has(self, key: str) -> bool:
        """Whether the space is a dict with this entry."""
        return any(path[:1] == (key,) for path in self._paths)

    def field(self, key: str) -> str | None:
        """The records' field for that entry of a dict, if it has one and that is an array."""
        return self._names[self._paths.index((key,))] if (key,) in self._paths else None

    def arrays(self, observations: Any) -> list[Any]:
        """The arrays of one observation or of a batch, in the order of `parts`."""
        return [reduce(getitem, path, observations) for path in self._paths]

    def checked(self, observations: Any, count: int | None = None) -> list[NDArray[Any]]:
        """`arrays`, or an `EnvError` if a network would misread one of them."""
        try:
            arrays = [np.asarray(each) for each in self.arrays(observations)]
        except (LookupError, TypeError, ValueError) as error:
            raise EnvError(f"the observation lacks its space's structure: {error!r}") from None
        for place, (array, part) in enumerate(zip(arrays, self.parts, strict=True)):
            shape = part.shape if count is None else (count, *part.shape)
            if fault := _fault(array, shape, part.dtype, self._categories[place]):
                name = "observation" + "".join(f"[{key!r}]" for key in self._paths[place])
                raise EnvError(f"the {name} {fault}, but its space is {part}")
            arrays[place] = array.reshape(shape)
        return arrays


def categories(space: Any) -> tuple[NDArray[np.int64], NDArray[np.int64]] | None:
    """The first value and the number of values of each entry, if the space is one of categories."""
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return None
    counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
    return np.array(space.start, np.int64), np.array(counts, np.int64)


def _fault(array: NDArray[Any], shape: tuple[int, ...], dtype: Any, kinds: Any) -> str | None:
    """A `Box`'s bounds are not checked: many environments overstep them, and no harm follows."""
    if array.shape != shape and array.squeeze().shape != tuple(n for n in shape if n != 1):
        return f"has the shape {array.shape}"
    if array.dtype.kind not in "biuf":
        return "does not hold numbers"
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        return "holds NaN or infinity"
    if array.dtype != dtype and dtype.kind != "f" and (array.astype(dtype) != array).any():
        return f"holds {array.dtype} values that {dtype} cannot hold"
    # As an unsigned number, a value below the first is larger than any count.
    if kinds and np.count_nonzero((array.reshape(shape) - kinds[0]).astype(np.uint64) >= kinds[1]):
        return f"holds a value outside its categories, in {np.array2string(array, threshold=16)}"
    return None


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
