"""Compile kernels with numba, and spread a batch over threads."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numba
import numpy as np
import torch
from numpy.typing import NDArray

Floats = NDArray[Any]
Ints = NDArray[np.int64]
Kernel = TypeVar("Kernel", bound=Callable[..., Any])
Result = TypeVar("Result")

_WORK_PER_THREAD = 1_000_000
"""Fewer table entries than this take less time to fill than a thread takes to start."""


def compiled(kernel: Kernel) -> Kernel:
    """Compile on first use, releasing the GIL. No `fastmath`: it assumes there is no infinity."""
    try:
        return cast(Kernel, numba.njit(nogil=True, cache=True)(kernel))
    except RuntimeError:  # No folder for the cache is writable, so each process compiles anew.
        return cast(Kernel, numba.njit(nogil=True)(kernel))


def over_samples(
    kernel: Callable[..., Result], samples: int, work: int, *arguments: Any
) -> list[Result]:
    """Call `kernel(first, last, *arguments)` on slices that cover `samples`, in order.

    It uses up to `torch.get_num_threads()` threads. They end with the call, unlike numba's own
    pool, so a forked data-loader worker inherits none.
    """
    if work < 2 * _WORK_PER_THREAD:
        return [kernel(0, samples, *arguments)]
    threads = min(torch.get_num_threads(), samples, work // _WORK_PER_THREAD)
    bounds = [samples * i // threads for i in range(threads + 1)]
    with ThreadPoolExecutor(threads) as pool:
        rest = [pool.submit(kernel, *bounds[i : i + 2], *arguments) for i in range(1, threads)]
        return [kernel(0, bounds[1], *arguments), *(part.result() for part in rest)]
