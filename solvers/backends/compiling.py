"""Compile kernels with numba, and spread a batch over threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar, cast

import numba
import numpy as np
import torch
from numpy.typing import NDArray

Floats = NDArray[Any]
Ints = NDArray[np.int64]

Given = tuple[Floats, Floats, Ints, Ints]
"""A kernel's costs, `[B, H, W]` terminal costs, starts and goals. The second and the last are empty
where there are none. A graph is a grid of one row, and its endpoints are `[B, 1]`."""

Results = tuple[Ints, Ints, Floats, Ints]
"""`[B, T, 2 or 1]` cells, `[B, T - 1]` moves or edges, and `[B]` totals and lengths. A total is inf
where there is no path, and NaN where the input is not valid. The rest then means nothing."""

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

_CACHE_LINE = 64

_AS_PART = {
    "forceinline": True,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "error_model": "numpy",
}

_WORK_PER_THREAD = 1_000_000
"""Fewer cells than this take little more time to sweep than a thread takes to start."""


def compiled(kernel: Kernel) -> Kernel:
    """Compile on first use, releasing the GIL. No `fastmath`: it assumes there is no infinity."""
    try:
        return cast(Kernel, numba.njit(nogil=True, error_model="numpy", cache=True)(kernel))
    except RuntimeError:  # No folder for the cache is writable, so each process compiles anew.
        return cast(Kernel, numba.njit(nogil=True, error_model="numpy")(kernel))


def inlined(part: Kernel) -> Kernel:
    """Compile a part of a kernel into each of its callers. Python cannot call it.

    It cannot make or return an array, and so it need not count references to those that it gets.
    """
    return cast(Kernel, numba.njit(_nrt=False, **_AS_PART)(part))


def allocating(part: Kernel) -> Kernel:
    """As `inlined`, for a part that makes an array."""
    return cast(Kernel, numba.njit(_nrt=True, **_AS_PART)(part))


@allocating
def aligned(size: int, like: Floats) -> Floats:
    """An empty array that starts on a cache line, so that fewer vectors straddle two."""
    room = np.empty(size + _CACHE_LINE // like.itemsize, like.dtype)
    skip = -np.int64(room.ctypes.data) % _CACHE_LINE // like.itemsize
    return room[skip : skip + size]


def over_samples(
    kernel: Callable[..., Any], samples: int, work: int, unit: int = 1
) -> Callable[..., Any]:
    """`kernel(first, last, *arguments)` as a function of its arguments, for all `samples`.

    Its result is true if that of every slice is. Slices begin at multiples of `unit`. It uses up
    to `torch.get_num_threads()` threads. They end with the call, unlike numba's own pool, so a
    forked data-loader worker inherits none.
    """
    units = -(-samples // unit)
    most = min(units, work // _WORK_PER_THREAD)

    def in_threads(*arguments: Any) -> Any:
        if (threads := min(most, torch.get_num_threads())) < 2:
            return kernel(0, samples, *arguments)
        bounds = [min(units * i // threads * unit, samples) for i in range(threads + 1)]
        with ThreadPoolExecutor(threads) as pool:
            rest = [pool.submit(kernel, *bounds[i : i + 2], *arguments) for i in range(1, threads)]
            return all([kernel(0, bounds[1], *arguments), *(part.result() for part in rest)])

    return partial(kernel, 0, samples) if most < 2 else in_threads
