"""Where a run's data and episodes come from: Jewel Hunt, a folder, or a Gymnasium id."""

from copy import deepcopy
from pathlib import Path

from wayfox.conf import Config, ConfigError, EvaluationConfig
from wayfox.conf.schema import JEWEL_HUNT
from wayfox.experiments.tasks.demonstrations import FolderTask
from wayfox.experiments.tasks.environment import EnvironmentTask
from wayfox.experiments.tasks.jewel_hunt import JewelHuntTask, plays_jewel_hunt
from wayfox.experiments.tasks.task import Demonstrations, Task

__all__ = ["Demonstrations", "Task", "evaluation_task", "task_of"]


def task_of(config: Config) -> Task:
    """The task that the `env.*` and `data.*` keys name. Nothing is read or made yet."""
    played = JewelHuntTask(config) if plays_jewel_hunt(config) else _environment(config)
    return FolderTask(config, played) if config.data.path else played


def evaluation_task(given: EvaluationConfig, run: Config) -> Task:
    """The run's task, with its environment and data replaced by those that were given."""
    config, env, data = deepcopy(run), given.env, given.data
    sized = env.height or env.width
    if given.levels is not None and (sized or data.test_levels or env.id or data.path):
        raise ConfigError(
            "levels= plays a file as it is; drop env.height, env.width, env.id, data.path and"
            " data.test_levels"
        )
    if env.id or data.path or sized or given.levels:
        config.env.id = env.id or (None if data.path else JEWEL_HUNT)
        config.env.kwargs = config.env.kwargs if config.env.id == run.env.id else {}
        config.env.success = config.env.success if config.env.id == run.env.id else None
        config.data.path = data.path and str(Path(data.path).expanduser())
        if sized and not plays_jewel_hunt(config):
            raise ConfigError(
                "env.height and env.width are Jewel Hunt's; use data.grid or env.kwargs"
            )
        if plays_jewel_hunt(config) and not data.path:
            config.data.grid = None
    config.env.kwargs |= env.kwargs
    config.env.height, config.env.width = env.height or run.env.height, env.width or run.env.width
    config.data.test_levels = data.test_levels or run.data.test_levels
    config.data.grid = data.grid or config.data.grid
    if config.data.path and config.data.grid is None:
        if not plays_jewel_hunt(run):
            raise ConfigError(
                "data.path needs data.grid=[rows,columns], the grid over its pictures"
            )
        config.data.grid = [run.env.height, run.env.width]
    if plays_jewel_hunt(config):
        played: Task = JewelHuntTask.for_evaluation(config, given, run)
    else:
        played = _environment(config)
    evaluated = (str(given.run), run.data.path)
    return FolderTask(config, played, evaluated) if config.data.path else played


def _environment(config: Config) -> Task:
    return (EnvironmentTask if config.env.id else Task)(config)
