"""Try a training step before a run begins, so that a misfit is refused before any work."""

import os
import resource
import sys
import warnings
from copy import deepcopy
from pathlib import Path

import torch
from torch import Tensor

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

    That is what it keeps for the backward pass, less the weights, and half as much again. Once a
    batch is sure to pass `limit`, it gives up, lest even two samples exhaust the memory.
    """
    copy, size, kept, peak = deepcopy(module), min(data.batch_size, 2), dict[int, int](), 0
    weights = {each.untyped_storage().data_ptr() for each in copy.parameters()}

    def count(tensor: Tensor) -> Tensor:
        nonlocal peak
        if (
            tensor.layout == torch.strided
            and (own := tensor.untyped_storage()).data_ptr() not in weights
        ):
            kept[own.data_ptr()] = own.nbytes()
        if (peak := max(peak, 3 * sum(kept.values()) // 2)) > max(
            limit * size // data.batch_size, limit // 8
        ):
            raise MemoryError
        return tensor.detach()

    counting = torch.autograd.graph.saved_tensors_hooks(count, lambda tensor: tensor)
    with (
        torch.random.fork_rng(devices=[]),
        torch.enable_grad(),
        warnings.catch_warnings(),
        counting,
    ):
        warnings.filterwarnings("ignore", ".*self.log")  # No Trainer is there to log to.
        try:
            for loss in copy.rehearsal_losses(data.samples[[0] * size]):
                if isinstance(loss, Tensor) and loss.requires_grad:
                    loss.backward()
                kept.clear()
        except MemoryError:
            pass
        except (TypeError, ValueError, RuntimeError, AttributeError, FloatingPointError) as error:
            keys = "data.batch_size=1, " * (size == 1) + "network or nap.loss"
            raise ConfigError(f"{keys}: failed on a first sample: {error}") from None
    return peak * data.batch_size // size


def _memory() -> int:
    """The machine's, unless a container or `ulimit` allows less."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    limits += [resource.getrlimit(each)[0] for each in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    if _CGROUP_LIMIT.is_file() and (limit := _CGROUP_LIMIT.read_text().strip()).isdecimal():
        limits.append(int(limit))
    return min(each for each in limits if each != resource.RLIM_INFINITY)
