"""The callback that saves a training run's checkpoints, and stops it on a signal."""

import time
from collections.abc import Sequence
from signal import Signals
from typing import Any, cast

import torch
from pytorch_lightning import Callback, LightningModule, Trainer

from wayfox.experiments import components
from wayfox.experiments.errors import Interrupted, resume_command
from wayfox.experiments.fitting.logs import Logs
from wayfox.experiments.fitting.run import Run
from wayfox.experiments.fitting.safeguards import StopRequest, check_weights
from wayfox.experiments.runs import checkpoints
from wayfox.experiments.runs.resuming import continue_at
from wayfox.lightning_modules.method import Method
from wayfox.lightning_modules.metric_names import metric

SAVE_SECONDS = 30.0


class Saving(Callback):
    """Saves `last.ckpt` at both ends, at each validation, every 30 seconds and on a signal.

    Args:
        run: gives the folder.
        logs: are written with each `last.ckpt`.
        stop: tells of a signal.
        ranked: the validation metrics that pick `best.ckpt`, as in `Recipe`.
    """

    def __init__(self, run: Run, logs: Logs, stop: StopRequest, ranked: Sequence[str]) -> None:
        self.run, self._logs, self._stop, self._ranked = run, logs, stop, ranked
        self._saved_at = time.perf_counter()
        self._best: dict[str, float] | None = None
        self._stamped: dict[str, float] | None = None
        if run.last and (best := run.last.path.with_name("best.ckpt")).exists():
            self._best = checkpoints.read(best).val

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        """Make every save whole or absent."""
        trainer.strategy.checkpoint_io = checkpoints.WholeCheckpointIO()

    def on_load_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        """Go on from the checkpoint's step."""
        continue_at(trainer, checkpoint["global_step"], checkpoint["epoch"])

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Save a new run at once."""
        if self.run.last is None:
            self._save(trainer, "last")

    def on_train_batch_start(
        self, trainer: Trainer, pl_module: LightningModule, batch: Any, batch_idx: int
    ) -> None:
        """Here the previous step is logged and validated, and this one has not begun."""
        if batch_idx % trainer.accumulate_grad_batches == 0:
            is_due, signal = self._agree(trainer)
            if is_due or signal:
                self._save(trainer, "last")
            self._stop_for(signal, trainer)

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        """Lightning validates when it is told to stop, so the final weights always compete."""
        if trainer.global_step >= trainer.estimated_stepping_batches:
            trainer.should_stop = True

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Save. The best goes first, so that `last.ckpt` is never ahead of a lost `best.ckpt`."""
        if trainer.sanity_checking:
            return
        results = cast(Method, pl_module).results["val"]
        if self._best is None or self._rank(results) >= self._rank(self._best):
            self._best = results
            self._save(trainer, "best")
        if (trainer.fit_loop.batch_idx + 1) % trainer.accumulate_grad_batches:
            self._saved_at = -SAVE_SECONDS  # Half a step cannot be resumed; save after it.
        else:
            self._save(trainer, "last")

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Save the final weights, which are the best if none were validated."""
        if self._best is None:
            self._save(trainer, "best")
        self._save(trainer, "last")

    def on_test_batch_start(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        """All is saved by now, so a signal only has to stop the run."""
        self._stop_for(self._agree(trainer)[1], trainer)

    def on_save_checkpoint(
        self, trainer: Trainer, pl_module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        """Make the checkpoint stand alone."""
        steps = self.run.config.optimizer.schedule_steps or int(trainer.estimated_stepping_batches)
        checkpoints.stamp(checkpoint, self.run.config, self._stamped, steps, self.run.seconds)

    def _agree(self, trainer: Trainer) -> list[int]:
        """Whether a save is due, and a signal's number or 0, if any process says so."""
        is_due = time.perf_counter() - self._saved_at >= SAVE_SECONDS
        mine = [int(is_due), self._stop.received(trainer)]
        if trainer.world_size == 1:
            return mine
        flags = torch.tensor(mine, device=trainer.strategy.root_device)
        return cast(list[int], trainer.strategy.reduce(flags, reduce_op="max").tolist())

    def _stop_for(self, signal: int, trainer: Trainer) -> None:
        if signal:
            # Lightning's launcher would kill this process on seeing another one exit with 143.
            getattr(trainer.strategy.launcher, "procs", []).clear()
            command = resume_command(self.run.folder, bool(components.named_code(self.run.config)))
            stopped = f"stopped by {Signals(signal).name} and saved at step {trainer.global_step:,}"
            raise Interrupted(
                signal, f"{stopped}; to go on, run: {command}" * trainer.is_global_zero
            )

    def _save(self, trainer: Trainer, which: str) -> None:
        """The logs go first: a resumed run drops rows that are ahead, but cannot add lost ones."""
        check_weights(trainer.lightning_module)
        if which == "last":
            self._logs.write(trainer)
            self._saved_at = time.perf_counter()
        self._stamped = self._best if which == "best" else None
        trainer.save_checkpoint(checkpoints.checkpoint_path(self.run.folder, which))
        self._stamped = None

    def _rank(self, results: dict[str, float]) -> list[float]:
        return [metric(name).better * results[name] for name in self._ranked if name in results]
