"""The callback that gives a training run its loggers."""

from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.loggers import Logger

from wayfox.conf.loading import to_plain
from wayfox.experiments import components
from wayfox.experiments.fitting.run import Run
from wayfox.experiments.runs.metrics_log import BoardLog, MetricsLog


class Logs(Callback):
    """Logs to `metrics.csv`, to TensorBoard, and to `logger.target` if there is one."""

    def __init__(self, run: Run) -> None:
        self._run, (target, kwargs) = run, vars(run.config.logger).values()
        named = [target] if target else []
        self._further = [
            components.construct("logger", each, kwargs, components.LOGGERS, Logger)
            for each in named
        ]

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        """Open the logs in the run's folder."""
        if stage != "fit":
            return
        run = self._run
        step = run.last.step if run.last else 0
        self._csv, self._board = MetricsLog(run.folder, step), BoardLog(run.folder, step)
        run.held.callback(self._board.close)
        trainer.loggers = [self._csv, self._board, *self._further]
        for logger in trainer.loggers:
            logger.log_hyperparams(to_plain(run.config))

    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Write the test's row."""
        self.write(trainer)

    def write(self, trainer: Trainer) -> None:
        """Bring the files up to date."""
        if trainer.is_global_zero:
            self._csv.write()
            self._board.experiment.flush()
