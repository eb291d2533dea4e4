"""Where a run's data and episodes come from: an environment, a folder, or both."""

from collections.abc import Collection
from typing import Any

from wayfox.conf import Config, ConfigError, EvaluationConfig
from wayfox.conf.merging import with_values
from wayfox.conf.schema import JEWEL_HUNT
from wayfox.experiments.tasks.environment import Evaluated as Evaluated
from wayfox.experiments.tasks.jewel_hunt import plays_jewel_hunt
from wayfox.experiments.tasks.play import PlayTask
from wayfox.experiments.tasks.task import Demonstrations, Task
from wayfox.experiments.tasks.tracks import TracksTask

__all__ = ["Demonstrations", "Task"]

TASKS = (PlayTask, TracksTask, Task)
"""A run gets the first that `serves` it."""


def task_of(
    config: Config, needs: Collection[str] = (), evaluated: Evaluated | None = None
) -> Task:
    """The task that the `env.*` and `data.*` keys name. Nothing is read or made yet."""
    return next(each for each in TASKS if each.serves(config, needs))(config, needs, evaluated)


def evaluation_config(given: EvaluationConfig, run: Config) -> Config:
    """The run's config, with its environment and data replaced by those that were given."""
    asked, implied = given.changes, dict[str, Any](problem=None)
    is_sized = bool({"env.height", "env.width"} & asked.keys())
    is_elsewhere = is_sized or "env.id" in asked or "data.path" in asked
    if given.levels and (is_elsewhere or "data.test_levels" in asked):
        raise ConfigError(
            "levels= plays a file as it is; drop env.height, env.width, env.id, data.path and"
            " data.test_levels"
        )
    recording = dict.fromkeys(("data.tracks", "data.video", "data.picture"))
    if recording.keys() & asked.keys():
        if is_elsewhere or given.levels or not (run.data.tracks and "data.tracks" in asked):
            raise ConfigError(
                "data.tracks, with its data.video or data.picture, is for a run that was trained on"
                " tracks, and takes no data.path, levels or env"
            )
        implied |= recording
    if is_elsewhere or given.levels:
        name = asked.get("env.id", None if "data.path" in asked else JEWEL_HUNT)
        if is_sized and name != JEWEL_HUNT:
            raise ConfigError(
                "env.height and env.width are Jewel Hunt's; use data.grid or env.kwargs"
            )
        implied |= recording | {"data.path": None, "data.columns": {}, "env.id": name}
        implied |= {} if name == run.env.id else {"env.kwargs": {}, "env.success": None}
        if "data.path" not in asked:
            implied |= {"data.grid": None} if name == JEWEL_HUNT else {}
        elif plays_jewel_hunt(run):
            implied["data.grid"] = run.data.grid or [run.env.height, run.env.width]
    kwargs = implied.get("env.kwargs", run.env.kwargs) | asked.get("env.kwargs", {})
    return with_values(run, implied | asked | {"env.kwargs": kwargs})
