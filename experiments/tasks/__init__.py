"""Where a run's data and episodes come from: an environment, a folder, or both."""

from dataclasses import replace
from pathlib import Path

from wayfox.conf import Config, ConfigError, EvaluationConfig
from wayfox.conf.loading import input_path
from wayfox.conf.schema import JEWEL_HUNT
from wayfox.experiments.tasks.environment import Environment
from wayfox.experiments.tasks.jewel_hunt import JewelHunt, plays_jewel_hunt
from wayfox.experiments.tasks.play import PlayTask
from wayfox.experiments.tasks.seen import Evaluated
from wayfox.experiments.tasks.task import Demonstrations, Needs, Task
from wayfox.experiments.tasks.tracks import TracksTask

__all__ = ["Demonstrations", "Task"]


def task_of(config: Config, needs: Needs | None = None) -> Task:
    """The task that the `env.*` and `data.*` keys name. Nothing is read or made yet.

    `needs` is the method's recipe.
    """
    return _kind(config, needs)(config, _environment(config), needs)


def evaluation_config(given: EvaluationConfig, run: Config) -> Config:
    """The run's config, with its environment and data replaced by those that were given."""
    env, data, sized = run.env, run.data, given.env.height or given.env.width
    if given.levels is not None and (
        sized or given.data.test_levels or given.env.id or given.data.path
    ):
        raise ConfigError(
            "levels= plays a file as it is; drop env.height, env.width, env.id, data.path and"
            " data.test_levels"
        )
    files = {name: getattr(given.data, name) for name in ("tracks", "video", "picture")}
    is_elsewhere = given.env.id or given.data.path or sized or given.levels
    if any(files.values()) and (is_elsewhere or not (data.tracks and files["tracks"])):
        raise ConfigError(
            "data.tracks, with its data.video or data.picture, is for a run that was trained on"
            " tracks, and takes no data.path, levels or env"
        )
    if files["tracks"] or is_elsewhere:
        tracks, video, picture = (each and str(Path(each).expanduser()) for each in files.values())
        data = replace(data, tracks=tracks, video=video, picture=picture)
    data = replace(
        data, columns=given.data.columns or data.columns, crop=given.data.crop or data.crop
    )
    if is_elsewhere:
        name = given.env.id or (None if given.data.path else JEWEL_HUNT)
        env = env if name == env.id else replace(env, id=name, kwargs={}, success=None)
        path = given.data.path and str(input_path(given.data.path))
        if sized and name != JEWEL_HUNT:
            raise ConfigError(
                "env.height and env.width are Jewel Hunt's; use data.grid or env.kwargs"
            )
        data = replace(data, path=path, grid=data.grid if path or name != JEWEL_HUNT else None)
    height, width = given.env.height or env.height, given.env.width or env.width
    env = replace(env, kwargs=env.kwargs | given.env.kwargs, height=height, width=width)
    grid = given.data.grid or data.grid
    if data.path and grid is None:
        if not plays_jewel_hunt(run):
            raise ConfigError(
                "data.path needs data.grid=[rows,columns], the grid over its pictures"
            )
        grid = [run.env.height, run.env.width]
    data = replace(data, grid=grid, test_levels=given.data.test_levels or data.test_levels)
    rules = replace(run.rules, **{name: each for name, each in vars(given.rules).items() if each})
    return replace(run, env=env, data=data, rules=rules, problem=None)


def evaluation_task(config: Config, given: EvaluationConfig, run: Config, needs: Needs) -> Task:
    """The task for an `evaluation_config`, which scores nothing that the `run` has seen."""
    evaluated = Evaluated(str(given.run), run, given.levels)
    return _kind(config, needs)(config, _environment(config, evaluated), needs, evaluated)


def _kind(config: Config, needs: Needs | None) -> type[Task]:
    if needs and needs.learns_from_play:
        return PlayTask
    return TracksTask if config.data.tracks else Task


def _environment(config: Config, evaluated: Evaluated | None = None) -> Environment | None:
    if plays_jewel_hunt(config):
        return JewelHunt(config, *((evaluated.config, evaluated.levels) if evaluated else ()))
    return Environment(config) if config.env.id else None
