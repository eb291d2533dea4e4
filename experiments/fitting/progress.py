"""One progress bar for a whole run."""

from typing import Any

from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import ProgressBar
from tqdm import tqdm

from wayfox.lightning_modules.method import Method
from wayfox.lightning_modules.metric_names import METRICS

_SHOWN = ["train/loss", "train/episode_success"]
_SHOWN += [f"val/{name}" for name, each in METRICS.items() if each.headline]


class StepProgress(ProgressBar):
    """Counts optimiser steps. Lightning's bars restart each epoch, which here can be one batch."""

    def __init__(self) -> None:
        super().__init__()
        self._enabled = True
        self._bar: tqdm[Any] | None = None
        self._played = 0

    def disable(self) -> None:
        """Lightning calls this on every process but the first."""
        self._enabled = False

    def enable(self) -> None:
        """Show the bar."""
        self._enabled = True

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Open the bar for training."""
        self._open("training", trainer.estimated_stepping_batches, "step", trainer.global_step)

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        """Advance it, and show the latest metrics."""
        if self._bar is not None:
            metrics = trainer.callback_metrics | trainer.progress_bar_metrics
            shown = {name: f"{metrics[name]:.3f}" for name in _SHOWN if name in metrics}
            self._bar.set_postfix(shown, refresh=False)
            self._bar.update(trainer.global_step - self._bar.n)

    def on_validation_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Show the steps that evaluation plays, since one batch of long episodes takes minutes."""
        self._played = 0
        if isinstance(pl_module, Method):
            pl_module.player.on_steps = self._count

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Leave the module free of the bar, which cannot be copied."""
        if isinstance(pl_module, Method):
            pl_module.player.on_steps = None

    on_test_end = on_validation_end

    def on_test_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Open the bar for the final evaluation."""
        self._open("testing", sum(trainer.num_test_batches), "batch")
        self.on_validation_start(trainer, pl_module)

    def on_test_batch_end(self, *_: Any, **__: Any) -> None:
        """Advance it."""
        if self._bar is not None:
            self._bar.update()

    def teardown(self, *_: Any, **__: Any) -> None:
        """Close the bar."""
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    on_exception = teardown

    def _count(self, steps: int) -> None:
        self._played += steps
        if self._bar is not None:
            self._bar.set_postfix_str(f"{self._played:,} steps played", refresh=False)
            self._bar.update(0)

    def _open(self, title: str, total: float, unit: str, done: int = 0) -> None:
        if self._enabled:
            self._bar = tqdm(
                desc=title,
                total=total,
                unit=unit,
                initial=done,
                miniters=0,
                mininterval=1,
                dynamic_ncols=True,
            )
