"""The callback that gives a training run its loggers."""

from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer

from wayfox.conf.storing import to_plain
from wayfox.experiments.fitting.run import Run
from wayfox.experiments.fitting.services import open_logger
from wayfox.experiments.runs.metrics_log import BoardLog, MetricsLog


class Logs(Callback):
    """Logs to `metrics.csv`, to TensorBoard, and to `logger.target` if there is one."""

    def __init__(self, run: Run) -> None:
        self._run, target, kwargs = run, run.config.logger.target, run.config.logger.kwargs
        stored = run.last.content.get("callbacks", {}).get(self.state_key, {}) if run.last else {}
        self._run_id = stored.get(target)
        self._further = [open_logger(target, kwargs, self._run_id, run.held)] if target else []

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        """Open the logs in the run's folder."""
        if stage != "fit":
            return
        run = self._run
        step = run.last.step if run.last else 0
        self._csv, self._board = MetricsLog(run.folder, step), BoardLog(run.folder, step)
        run.held.callback(self._board.close)
        trainer.loggers = [self._csv, self._board, *self._further]
        is_fixed = self._run_id and run.config.logger.target == "mlflow"  # It refuses new values.
        for logger in [self._board] if is_fixed else trainer.loggers:
            logger.log_hyperparams(to_plain(run.config))

    def state_dict(self) -> dict[str, Any]:
        """The id of the run in the logger's service, so that resuming continues it."""
        return {str(self._run.config.logger.target): str(each.version) for each in self._further}

    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Write the test's row."""
        self.write(trainer)

    def write(self, trainer: Trainer) -> None:
        """Bring the files up to date."""
        if trainer.is_global_zero:
            self._csv.write()
            self._board.experiment.flush()
