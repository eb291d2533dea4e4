"""Try a training step before a run begins, so that a misfit is refused before any work."""

import warnings
from copy import deepcopy

import torch

from wayfox.conf import ConfigError
from wayfox.datamodules.task import TaskData
from wayfox.lightning_modules.method import Method


def rehearse(module: Method, data: TaskData) -> None:
    """Pass a first batch through a copy of the module."""
    copy = deepcopy(module)
    with torch.random.fork_rng(devices=[]), torch.no_grad(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*self.log")  # No Trainer is there to log to.
        try:
            copy.training_step(data.samples[[0] * min(data.batch_size, 2)])
        except (TypeError, ValueError, RuntimeError, AttributeError, FloatingPointError) as error:
            raise ConfigError(f"network or nap.loss: failed on a first sample: {error}") from None
