"""Try a training step before a run begins, so that a misfit is refused before any work."""

import os
import warnings
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from wayfox.conf import Config, ConfigError
from wayfox.datamodules.task import TaskData
from wayfox.lightning_modules.method import Method

_PEAK_OVER_ACTIVATIONS = 2
"""A step needs about twice its layers' input and outputs, for copies and for the gradients."""

_CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")


def rehearse(module: Method, data: TaskData, config: Config | None = None) -> None:
    """Pass a batch of two through a copy of the module, and estimate a whole batch's memory."""
    copy, size, inputs, outputs = deepcopy(module), min(data.batch_size, 2), [0], [0]

    def note(layer: nn.Module, given: Any, result: Any) -> None:
        inputs.extend(each.nbytes for each in given if isinstance(each, Tensor))
        outputs.append(result.nbytes if isinstance(result, Tensor) else 0)

    for layer in copy.modules():
        if not list(layer.children()) and not isinstance(layer, torch.jit.ScriptModule):
            layer.register_forward_hook(note)
    with torch.random.fork_rng(devices=[]), torch.no_grad(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*self.log")  # No Trainer is there to log to.
        try:
            copy.training_step(data.samples[[0] * size])
        except (TypeError, ValueError, RuntimeError, AttributeError, FloatingPointError) as error:
            keys = "data.batch_size=1, " * (size == 1) + "network or nap.loss"
            raise ConfigError(f"{keys}: failed on a first sample: {error}") from None
    if config is not None and _runs_on_the_cpu(config):
        activations = max(inputs) + sum(outputs)
        _check_memory(_PEAK_OVER_ACTIVATIONS * activations // size, data.batch_size)


def _runs_on_the_cpu(config: Config) -> bool:
    accelerator = config.trainer.get("accelerator", "auto")
    return accelerator == "cpu" or (accelerator == "auto" and not torch.cuda.is_available())


def _check_memory(per_sample: int, batch_size: int) -> None:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if _CGROUP_LIMIT.is_file() and (limit := _CGROUP_LIMIT.read_text().strip()).isdecimal():
        memory = min(memory, int(limit))
    if per_sample * batch_size > memory:
        raise ConfigError(
            f"a batch needs about {per_sample * batch_size / 1e9:.1f} GB, and this machine has"
            f" {memory / 1e9:.1f} GB; lower data.batch_size to {max(1, memory // per_sample // 2)},"
            " or lower data.cell_pixels"
        )
