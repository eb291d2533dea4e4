"""The functions that release 0.1 had for building a run, in terms of recipes and tasks.

`wayfox.moved` serves them under their old import paths. New code has no need of them.
"""

from collections.abc import Callable
from contextlib import ExitStack
from copy import deepcopy
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer

from wayfox.conf import Config
from wayfox.datamodules.task import TaskData
from wayfox.envs.jewel_hunt.generator import Trajectory
from wayfox.experiments.fitting import rehearsal
from wayfox.experiments.fitting.logs import Logs
from wayfox.experiments.fitting.run import Run
from wayfox.experiments.fitting.safeguards import StopRequest
from wayfox.experiments.fitting.saving import Saving
from wayfox.experiments.recipes import recipe_of
from wayfox.experiments.recipes.imitation import picture_size as picture_size
from wayfox.experiments.reports import episodes, page
from wayfox.experiments.runs.checkpoints import Saved
from wayfox.experiments.tasks import environment, task_of
from wayfox.experiments.tasks.jewel_hunt import JewelHuntTask
from wayfox.experiments.tasks.jewel_hunt import plays_jewel_hunt as plays_jewel_hunt
from wayfox.lightning_modules.method import Method
from wayfox.rollouts.episodes import Env, Episode


def build_module(config: Config, trains: bool = True) -> Method:
    """`Recipe.module`."""
    return recipe_of(config).module(task_of(config), trains)


def build_policy(config: Config) -> Any:
    """`Recipe.model`."""
    return recipe_of(config).model(config)


def rehearse(module: Method, data: TaskData) -> None:
    """`Recipe.rehearse`."""
    if module.automatic_optimization:
        rehearsal.rehearse(module, data)


def training_data(config: Config) -> tuple[Config, TaskData]:
    """`Recipe.data`, and the config with the keys that were read from the data."""
    task = task_of(deepcopy(config))
    return task.config, recipe_of(config).data(task, trains=True)


def evaluation_data(config: Config, levels: list[Trajectory] | None) -> TaskData:
    """`Recipe.data`, for the test alone."""
    task = task_of(deepcopy(config)) if levels is None else JewelHuntTask(config, levels)
    return recipe_of(config).data(task, trains=False)


def env_maker(config: Config) -> Callable[..., Env] | None:
    """`Task.make_env`."""
    return task_of(config).make_env


def probe(config: Config) -> environment.Probed:
    """The spaces of the config's environment."""
    return environment.probe(task_of(config))


def check_for_imitation(config: Config) -> None:
    """Refuse an environment that an imitator cannot play."""
    environment.EnvironmentTask(config).episodes(0, tell_split=True)


def exhibits(config: Config, module: Method, data: TaskData) -> list[page.Animation]:
    """The animations of `Recipe.sections`."""
    sections = recipe_of(config).sections(task_of(config), module.cpu().eval(), data)
    return [each for section in sections for each in section.animations]


def jewel_hunt_moments(trajectory: Trajectory, episode: Episode) -> list[Any]:
    """The steps of an episode on a level."""
    return episodes.moments(task_of(Config()), None, trajectory, episode)


def write_report(
    folder: Path,
    task: Config,
    module: Method,
    data: TaskData,
    measured: Any,
    run: Path,
    trained: Config | None = None,
) -> None:
    """The report, with the sections of the config's recipe."""
    sections = recipe_of(task).sections(task_of(task), module.cpu().eval(), data)
    page.write_report(folder, task, sections, data, measured, run, trained)


class Recorder(Run):
    """`Run`, which adds `Logs` and `Saving` to its Trainer."""

    def __init__(
        self, config: Config, held: ExitStack, stop: StopRequest, last: Saved | None
    ) -> None:
        super().__init__(config, held, last)
        logs = Logs(self)
        self._parts: list[Callback] = [logs, Saving(self, logs, stop, recipe_of(config).ranked)]

    def setup(self, trainer: Trainer, pl_module: LightningModule, stage: str) -> None:
        """Lightning sets the added callbacks up after this one."""
        super().setup(trainer, pl_module, stage)
        while self._parts:
            trainer.callbacks.append(self._parts.pop(0))  # type: ignore[attr-defined]
