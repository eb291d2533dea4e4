"""Callbacks that make a run safe to stop: signals, repeatable noise, and a check for NaN."""

import signal
import threading
from types import FrameType
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor, nn

_SIGNALS = (signal.SIGTERM, signal.SIGINT)


class StopRequest(Callback):
    """Notes SIGTERM and Ctrl-C, so that the run can save between two steps before it stops.

    Lightning's own handlers exit 0 or 1 at once, with nothing saved. A second Ctrl-C does that.
    """

    def __init__(self) -> None:
        self._signal = 0

    def received(self, trainer: Trainer) -> int:
        """The signal's number, or 0."""
        return self._signal

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        """Take over before any worker starts. Lightning restores the old handlers at its end."""
        connector: Any = trainer._signal_connector
        type(connector).register_signal_handlers(connector)
        connector.register_signal_handlers = lambda: None  # It would replace ours later.
        for number in _SIGNALS if threading.current_thread() is threading.main_thread() else ():
            signal.signal(number, self._note)

    def _note(self, number: int, frame: FrameType | None) -> None:
        if number == self._signal == signal.SIGINT:
            raise KeyboardInterrupt
        self._signal = number


class SeedEachBatch(Callback):
    """Makes torch's noise a function of the seed, the rank and the batch: no state to save."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_batch_start(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        """Seed the generators."""
        entropy = [self.seed, trainer.global_rank, trainer.fit_loop.total_batch_idx]
        seed = int(np.random.SeedSequence(entropy).generate_state(1)[0])
        if trainer.strategy.root_device.type == "cpu":
            torch.default_generator.manual_seed(seed)  # Far faster than seeding every back end.
        else:
            torch.manual_seed(seed)


class StopOnNaN(Callback):
    """Raises a `FloatingPointError` before a bad loss can reach the weights."""

    def on_before_backward(
        self, trainer: Trainer, pl_module: LightningModule, loss: Tensor
    ) -> None:
        """Check the loss."""
        if not loss.isfinite():
            raise FloatingPointError("the loss is NaN" if loss.isnan() else "the loss is infinite")


def check_weights(module: nn.Module) -> None:
    """Raise a `FloatingPointError` if a weight is NaN or infinite."""
    if not all(weight.isfinite().all() for weight in module.parameters()):
        raise FloatingPointError("the weights are NaN or infinite")
