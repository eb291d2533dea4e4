"""The callback that saves a training run's checkpoints, and stops it on a signal."""

import signal
import threading
import time
from collections.abc import Sequence
from typing import Any, cast

import torch
from pytorch_lightning import Callback, LightningModule, Trainer

from wayfox.experiments.errors import Interrupted
from wayfox.experiments.fitting import internals
from wayfox.experiments.fitting.run import Run
from wayfox.experiments.runs import checkpoints
from wayfox.lightning_modules import Method, Optimization
from wayfox.lightning_modules.metric_names import metric
from wayfox.rollouts.children import STOP_SIGNALS

SAVE_SECONDS = 30.0


class Saving(Callback):
    """Saves `last.ckpt` at both ends, at each validation, every 30 seconds and on a signal.

    A signal is only noted, so that the run can save between two steps. A second Ctrl-C stops it
    at once.

    Args:
        run: gives the folder, and the logs that are written with each `last.ckpt`.
        ranked: the validation metrics that pick `best.ckpt`, as in `Recipe`.
    """

    def __init__(self, run: Run, ranked: Sequence[str]) -> None:
        self.run, self._ranked, self._signal = run, ranked, 0
        self._saved_at = time.perf_counter()
        self._best: dict[str, float] | None = None
        self._stamped: dict[str, float] | None = None
        self._validated = -1
        if run.last and (best := run.last.path.with_name("best.ckpt")).exists():
            saved = checkpoints.read(best)
            self._best, self._validated = saved.val, saved.step

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        """Make every save whole or absent, and take the signals before any worker starts."""
        trainer.strategy.checkpoint_io = checkpoints.WholeCheckpointIO()
        if threading.current_thread() is threading.main_thread():
            for number in STOP_SIGNALS:
                signal.signal(number, self._note)

    def on_load_checkpoint(self, trainer: Trainer, _: Any, checkpoint: dict[str, Any]) -> None:
        """Go on from the checkpoint's step."""
        internals.continue_at(trainer, checkpoint["global_step"], checkpoint["epoch"])

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Save a new run at once."""
        if self.run.last is None:
            self._save(trainer, "last")

    def on_train_batch_start(self, trainer: Trainer, _: Any, batch: Any, batch_idx: int) -> None:
        """Here the previous step is logged and validated, and this one has not begun."""
        if batch_idx % trainer.accumulate_grad_batches == 0:
            is_due, number = self._agree(trainer)
            if is_due or number:
                self._save(trainer, "last")
            self._stop_for(number, trainer)

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        """Lightning validates when it is told to stop, so the final weights always compete."""
        if trainer.global_step >= trainer.estimated_stepping_batches >= 0:
            trainer.should_stop = True

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Save. The best goes first, so that `last.ckpt` is never ahead of a lost `best.ckpt`."""
        if trainer.sanity_checking:
            return
        results = cast(Method, pl_module).results["val"]
        if self._best is None or self._rank(results) >= self._rank(self._best):
            self._best, self._validated = results, trainer.global_step
            self._save(trainer, "best")
        if (trainer.fit_loop.batch_idx + 1) % trainer.accumulate_grad_batches:
            self._saved_at = -SAVE_SECONDS  # Half a step cannot be resumed; save after it.
        else:
            self._save(trainer, "last")

    def save_final(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Save the final weights, which are the best if none were validated, or none are ranked.

        It must come before the users' `on_train_end`, where an average replaces the weights that
        a longer run would go on from.
        """
        if self._best is None or not (self._ranked or self._validated == trainer.global_step):
            self._best = None
            self._save(trainer, "best")
        self._save(trainer, "last")

    def on_test_batch_start(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        """All is saved by now, so a signal only has to stop the run."""
        self._stop_for(self._agree(trainer)[1], trainer)

    on_test_end = on_test_batch_start

    def on_save_checkpoint(self, _: Trainer, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        """Make the checkpoint stand alone."""
        config, facts = self.run.config, {"val": self._stamped, "seconds": self.run.seconds}
        facts["schedule_steps"] = Optimization(**vars(config.optimizer)).steps(pl_module)
        checkpoints.stamp(checkpoint, config, **facts)

    def _note(self, number: int, _: object) -> None:
        if number == self._signal == signal.SIGINT:
            raise KeyboardInterrupt
        self._signal = number

    def _agree(self, trainer: Trainer) -> list[int]:
        """Whether a save is due, and a signal's number or 0, if any process says so."""
        is_due = time.perf_counter() - self._saved_at >= SAVE_SECONDS
        mine = [int(is_due), self._signal]
        if trainer.world_size == 1:
            return mine
        flags = torch.tensor(mine, device=trainer.strategy.root_device)
        return cast(list[int], trainer.strategy.reduce(flags, reduce_op="max").tolist())

    def _stop_for(self, number: int, trainer: Trainer) -> None:
        """SIGUSR1 ends the run as SIGTERM does, so a job's script has one status to look for."""
        if number:
            message = (
                f"stopped by {signal.Signals(number).name} and saved at step"
                f" {trainer.global_step:,}; to go on, run: {self.run.resume_command}"
            )
            ending = signal.SIGINT if number == signal.SIGINT else signal.SIGTERM
            raise Interrupted(ending, message * trainer.is_global_zero)

    def _save(self, trainer: Trainer, which: str) -> None:
        """The logs go first: a resumed run drops rows that are ahead, but cannot add lost ones."""
        if which == "last":
            self.run.write_logs(trainer)
            self._saved_at = time.perf_counter()
        self._stamped = self._best if which == "best" else None
        trainer.save_checkpoint(checkpoints.checkpoint_path(self.run.folder, which))
        self._stamped = None

    def _rank(self, results: dict[str, float]) -> list[float]:
        return [metric(name).better * results[name] for name in self._ranked if name in results]
