"""Try a training step before a run begins, so that a misfit is refused before any work."""

import os
import resource
import sys
import warnings
from collections.abc import Iterable
from copy import deepcopy
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from wayfox.conf import Config, ConfigError
from wayfox.datamodules.task import TaskData
from wayfox.lightning_modules.method import Method

_CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")


def rehearse(module: Method, data: TaskData, config: Config) -> None:
    """Refuse a module that fails on its data, or a batch that the CPU's memory cannot hold."""
    if not any(each.requires_grad for each in module.parameters()):
        raise ConfigError("network.target has no weights to train")
    accelerator = config.trainer.get("accelerator", "auto")
    on_the_cpu = accelerator == "cpu" or (accelerator == "auto" and not torch.cuda.is_available())
    memory = _memory() if on_the_cpu else sys.maxsize
    if (needed := step_memory(module, data, memory)) > memory:
        raise ConfigError(
            f"a batch needs {needed / 1e9:.1f} GB or more, and this process may use"
            f" {memory / 1e9:.1f} GB; lower data.batch_size to"
            f" {max(1, data.batch_size * memory // needed // 2)}, or lower data.cell_pixels"
        )


def step_memory(module: Method, data: TaskData, limit: int = sys.maxsize) -> int:
    """The bytes that the heaviest step needs, from two samples through a copy of the module.

    Once a batch is sure to pass `limit`, it may give up with what it has counted so far.
    """
    copy, size = deepcopy(module), min(data.batch_size, 2)
    counter = _PeakMemory(copy.parameters(), max(limit * size // data.batch_size, limit // 8))
    with torch.random.fork_rng(devices=[]), torch.enable_grad(), warnings.catch_warnings(), counter:
        warnings.filterwarnings("ignore", ".*self.log")  # No Trainer is there to log to.
        try:
            for loss in copy.rehearsal_losses(data.samples[[0] * size]):
                if isinstance(loss, Tensor) and loss.requires_grad:
                    loss.backward()
        except _TooMuchError:
            pass
        except (TypeError, ValueError, RuntimeError, AttributeError, FloatingPointError) as error:
            keys = "data.batch_size=1, " * (size == 1) + "network or nap.loss"
            raise ConfigError(f"{keys}: failed on a first sample: {error}") from None
    return counter.peak * data.batch_size // size


class _TooMuchError(Exception):
    """The rehearsal itself might run out of memory."""


class _PeakMemory(TorchDispatchMode):
    """The most bytes that the operators' results have held at once.

    Those with the shape of a weight are left out, since they do not grow with the batch.
    """

    def __init__(self, weights: Iterable[Tensor], most: int) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.peak, self._most = 0, most
        self._fixed = {tuple(sorted(each.shape)) for each in weights}
        self._alive: WeakKeyDictionary[torch.UntypedStorage, int] = WeakKeyDictionary()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        for each in result if isinstance(result, tuple | list) else [result]:
            is_dense = isinstance(each, Tensor) and each.layout == torch.strided
            if is_dense and tuple(sorted(each.shape)) not in self._fixed:
                self._alive[each.untyped_storage()] = each.untyped_storage().nbytes()
        self.peak = max(self.peak, sum(self._alive.values()))
        if self.peak > self._most:
            raise _TooMuchError
        return result


def _memory() -> int:
    """The machine's, unless a container or `ulimit` allows less."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    limits += [resource.getrlimit(each)[0] for each in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    if _CGROUP_LIMIT.is_file() and (limit := _CGROUP_LIMIT.read_text().strip()).isdecimal():
        limits.append(int(limit))
    return min(each for each in limits if each != resource.RLIM_INFINITY)
