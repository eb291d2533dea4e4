"""Every line that touches Lightning's private attributes. Check each against a new release."""

from typing import Any

from pytorch_lightning import Trainer
from pytorch_lightning.strategies.launchers import _SubprocessScriptLauncher


def continue_at(trainer: Trainer, step: int, epoch: int) -> None:
    """Set Lightning's counters as if `step` optimiser steps had been taken in this process.

    Its own restart from mid-epoch can repeat or skip a validation. Here a new epoch begins instead,
    and the stream of batches goes on from `step` whatever the epoch.
    """
    loop = trainer.fit_loop.epoch_loop
    loop.automatic_optimization.optim_progress.optimizer.step.total.increment_by(step)
    loop.manual_optimization.optim_step_progress.total.increment_by(step)
    loop.batch_progress.total.increment_by(step * trainer.accumulate_grad_batches)
    loop._batches_that_stepped = step
    trainer.fit_loop.epoch_progress.increment_by(epoch)


def leave_signals_alone(trainer: Trainer) -> None:
    """Lightning installs no handlers in this stage, but restores the present ones at its end."""
    connector: Any = trainer._signal_connector
    connector.register_signal_handlers = lambda: None
    connector._original_handlers = connector._get_current_signal_handlers()


def forks_or_spawns(trainer: Trainer) -> bool:
    """Whether `fit` would run in copies of this process, which give no callback's state back."""
    return not isinstance(trainer.strategy.launcher, _SubprocessScriptLauncher | None)


def let_processes_end(trainer: Trainer) -> None:
    """Keep Lightning's launcher from killing all processes once one has a non-zero exit status."""
    getattr(trainer.strategy.launcher, "procs", []).clear()
