"""The callback that gives a training run its folder and its logs."""

import os
import shlex
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.loggers import Logger
from pytorch_lightning.utilities import rank_zero_only

from wayfox.conf import ConfigError
from wayfox.conf.storing import to_plain, to_yaml
from wayfox.experiments import components
from wayfox.experiments.runs import folder as run_folder
from wayfox.experiments.runs.checkpoints import Saved
from wayfox.experiments.runs.metrics_log import BoardLog, MetricsLog
from wayfox.experiments.runs.splits import write_record
from wayfox.experiments.tasks import Task
from wayfox.files import write_text

_ID_ARGUMENT = {"wandb": "id", "mlflow": "run_id", "comet": "experiment_key"}
_ONLINE = "COMET_START_ONLINE"


class Run(Callback):
    """Claims the folder, and logs to `metrics.csv`, to TensorBoard and to `logger.target`.

    Args:
        task: its config and its record of episodes are stored in the folder.
        held: keeps the folder's lock and the logs open until the run is over.
        last: the checkpoint that the run resumes from.
        started: when the run would have begun had it never stopped, by `time.perf_counter`.

    Attributes:
        folder: the run folder, once the Trainer has been set up.
    """

    folder: Path
    state_key = "Logs"  # Its entry in checkpoints.

    def __init__(self, task: Task, held: ExitStack, last: Saved | None, started: float) -> None:
        self.config, self.last = (config := task.config), last
        self._task, self._held, self._started = task, held, started
        target, kwargs = config.logger.target, config.logger.kwargs
        stored = last.content.get("callbacks", {}).get(self.state_key, {}) if last else {}
        self._run_id = stored.get(target)
        service = open_logger(target, kwargs, self._run_id, held) if target else None
        self._services = [] if service is None else [service]

    @property
    def seconds(self) -> float:
        """The time that the run has taken, over all its resumptions."""
        return time.perf_counter() - self._started

    @property
    def resume_command(self) -> str:
        """What to type to continue the run."""
        script, names_code = Path(sys.argv[0]), bool(components.named_code(self.config))
        program = ["python", str(script)] if script.name == "train.py" else ["wayfox-train"]
        return shlex.join([*program, f"resume={self.folder}", *["trust_code=true"] * names_code])

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        """Claim the folder. By now the processes can talk, so the first one chooses for all."""
        if stage != "fit":
            return
        config, step = self.config, self.last.step if self.last else 0
        folder = Path(config.resume or "").expanduser()
        if trainer.is_global_zero:
            if config.resume is None:
                folder = self._held.enter_context(run_folder.claim(config.out, config.experiment))
            write_record(folder, self._task.record)
            self._held.enter_context(self._task.shown_in(folder))
            write_text(folder / run_folder.CONFIG, to_yaml(config))
        self.folder = Path(trainer.strategy.broadcast(str(folder)))
        for each in trainer.checkpoint_callbacks:
            if isinstance(each, ModelCheckpoint) and each.dirpath is None:
                each.dirpath = str(self.folder / run_folder.MORE_CHECKPOINTS)

        self._csv, self._board = MetricsLog(self.folder, step), BoardLog(self.folder, step)
        self._held.callback(self._board.close)
        trainer.loggers = [self._csv, self._board, *self._services]
        is_fixed = self._run_id and config.logger.target == "mlflow"  # It refuses new values.
        for logger in [self._board] if is_fixed else trainer.loggers:
            logger.log_hyperparams(to_plain(config))

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """An extended run sets its earlier results aside."""
        results = self.folder / run_folder.RESULTS
        if self.last and trainer.is_global_zero and results.exists():
            results.replace(results.with_stem(f"results-at-step-{self.last.step}"))

    def on_test_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Write the test's row."""
        self.write_logs(trainer)

    def state_dict(self) -> dict[str, Any]:
        """The id of the run in the logger's service, so that resuming continues it."""
        return {str(self.config.logger.target): str(each.version) for each in self._services}

    def write_logs(self, trainer: Trainer) -> None:
        """Bring the files up to date."""
        if trainer.is_global_zero:
            self._csv.write()
            self._board.experiment.flush()


@rank_zero_only
def open_logger(target: str, given: dict[str, Any], run_id: str | None, held: ExitStack) -> Logger:
    """Begin the service's run, or continue the one with `run_id`. It ends when `held` closes.

    Only the first process does so: MLflow's logger opens its database as soon as it is made.
    """
    kwargs = ({_ID_ARGUMENT[target]: run_id} if run_id and target in _ID_ARGUMENT else {}) | given
    if target == "mlflow" and not ({"tracking_uri", "save_dir"} & set(kwargs)):
        # Lightning's default is a store of plain files, which MLflow now refuses.
        kwargs["tracking_uri"] = os.environ.get("MLFLOW_TRACKING_URI", "sqlite:///mlflow.db")
    # Lightning passes `offline` on as `online`, and `online=False` makes it record nothing.
    if target == "comet" and (kwargs.pop("offline", False) or kwargs.get("online") is False):
        kwargs.pop("online", None)
        held.callback(os.environ.update, {n: v for n, v in os.environ.items() if n == _ONLINE})
        held.callback(os.environ.pop, _ONLINE)
        os.environ[_ONLINE] = "0"
    users_run = getattr(sys.modules.get("wandb"), "run", None)
    try:
        logger: Any = components.construct("logger", target, kwargs, components.LOGGERS, Logger)
        run = logger.experiment if target in _ID_ARGUMENT else None
    except ConfigError:
        raise
    except Exception as error:  # Each service has errors of its own.
        cause = " ".join(str(error).split())
        raise ConfigError(f"logger.target={target}: it cannot start: {cause}") from None
    if target in ("wandb", "comet") and run is not users_run:
        held.callback(run.finish if target == "wandb" else run.end)  # type: ignore[union-attr]
    return logger  # type: ignore[no-any-return]
