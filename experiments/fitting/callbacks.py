"""The callbacks that a config lists, and the one that makes a run's noise repeatable."""

from typing import Any

from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import StochasticWeightAveraging

from wayfox.conf import Config, ConfigError
from wayfox.conf.merging import unknown
from wayfox.experiments import components
from wayfox.experiments.fitting import internals
from wayfox.lightning_modules.metric_names import METRICS
from wayfox.rollouts.repeatability import seed_globally


class SeedEachBatch(Callback):
    """Makes all noise a function of the seed, the rank and the batch: no state to save."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_batch_start(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        """Seed the generators."""
        self._seed(trainer, internals.batch_in_run(trainer))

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
    known = [
        "step",
        "epoch",
        *(f"{split}/{name}" for split in ("val", "train") for name in METRICS),
    ]
    for each in [] if components.named_code(config, ["method", "callbacks"]) else made:
        if (name := getattr(each, "monitor", None)) not in (None, *known):
            raise ConfigError(f"callbacks: {unknown('metric', str(name), known)}")
    if any(isinstance(each, StochasticWeightAveraging) for each in made):
        raise ConfigError(
            "callbacks: StochasticWeightAveraging averages only after the last validation, so"
            " best.ckpt would not hold its weights; use pytorch_lightning.callbacks:WeightAveraging"
        )
    return made
