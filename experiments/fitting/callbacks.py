"""The callbacks that a config lists, the progress bar, and the seeding of each batch."""

from typing import Any

from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import StochasticWeightAveraging
from tqdm import tqdm

from wayfox.conf import Config, ConfigError
from wayfox.conf.merging import unknown
from wayfox.experiments import components
from wayfox.lightning_modules.metric_names import METRICS
from wayfox.rollouts.repeatability import seed_globally

_SHOWN = ["train/loss", "train/episode_success"]
_SHOWN += [f"val/{name}" for name, each in METRICS.items() if each.headline]


class StepProgress(Callback):
    """One bar for all optimiser steps. Lightning's restart each epoch, which can be one batch.

    It also counts the steps that evaluation plays, since one batch of long episodes takes minutes.
    """

    def __init__(self) -> None:
        self._bar, self._played = tqdm(disable=True), 0

    def on_train_start(self, trainer: Trainer, *_: Any) -> None:
        """Open the bar for training."""
        self._open(trainer, "training", trainer.estimated_stepping_batches, trainer.global_step)

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        """Advance it, and show the latest metrics."""
        metrics = trainer.callback_metrics
        self._bar.set_postfix({n: f"{metrics[n]:.3f}" for n in _SHOWN if n in metrics}, False)
        self._bar.update(trainer.global_step - self._bar.n)

    def on_validation_start(self, trainer: Trainer, pl_module: Any) -> None:
        """A function, unlike a bound method, lets the module be copied without the bar."""

        def count(steps: int) -> None:
            self._played += steps
            self._bar.set_postfix_str(f"{self._played:,} steps played", refresh=False)
            self._bar.update(0)

        self._played, pl_module.player.on_steps = 0, count

    def on_test_start(self, trainer: Trainer, pl_module: Any) -> None:
        """Open the bar for the final evaluation."""
        self._open(trainer, "testing", sum(trainer.num_test_batches), 0)
        self.on_validation_start(trainer, pl_module)

    def on_test_batch_end(self, *_: Any, **__: Any) -> None:
        """Advance it."""
        self._bar.update()

    def teardown(self, *_: Any, **__: Any) -> None:
        """Close it."""
        self._bar.close()

    on_exception = teardown

    def _open(self, trainer: Trainer, title: str, total: float, done: int) -> None:
        if trainer.is_global_zero:
            options: dict[str, Any] = {"miniters": 0, "mininterval": 1, "dynamic_ncols": True}
            self._bar = tqdm(desc=title, total=total, unit="step", initial=done, **options)


class SeedEachBatch(Callback):
    """Makes all noise a function of the seed, the rank and the batch: no state to save."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_batch_start(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        """Seed the generators."""
        self._seed(trainer, trainer.fit_loop.total_batch_idx)

    def on_train_start(self, trainer: Trainer, *_: Any) -> None:
        """Environments are made and reset before the first batch."""
        self._seed(trainer, trainer.global_step, 1)

    def _seed(self, trainer: Trainer, *moment: int) -> None:
        on_gpu = trainer.strategy.root_device.type != "cpu"
        seed_globally([self.seed, trainer.global_rank, *moment], on_gpu)


def users_callbacks(config: Config) -> list[Callback]:
    """Those that the key `callbacks` lists. One that monitors an unknown metric is refused."""
    made = [
        components.construct(f"callbacks[{number}]", each["target"], each["kwargs"], {}, Callback)
        for number, each in enumerate(config.callbacks)
    ]
    known = ["step", "epoch", *(f"{each}/{name}" for each in ("val", "train") for name in METRICS)]
    for each in [] if components.named_code(config, ["method", "callbacks"]) else made:
        if (name := getattr(each, "monitor", None)) not in (None, *known):
            raise ConfigError(f"callbacks: {unknown('metric', str(name), known)}")
    if any(isinstance(each, StochasticWeightAveraging) for each in made):
        raise ConfigError(
            "callbacks: StochasticWeightAveraging averages only after the last validation, so"
            " best.ckpt would not hold its weights; use pytorch_lightning.callbacks:WeightAveraging"
        )
    return made
