"""Load a stored run's policy, or evaluate it on its own test or on another."""

import time
from pathlib import Path
from typing import Any

import torch

from wayfox.conf import ConfigError, EvaluationConfig
from wayfox.conf.merging import with_values
from wayfox.datamodules import TaskData
from wayfox.datamodules.batching import level_sizes
from wayfox.experiments import components
from wayfox.experiments.controls import scored
from wayfox.experiments.fitting.failures import supervised
from wayfox.experiments.fitting.trainer import build_trainer, quiet_lightning
from wayfox.experiments.preparing import typed_for_environment
from wayfox.experiments.recipes import Recipe, recipe_of
from wayfox.experiments.reports.episodes import video_path, write_video
from wayfox.experiments.reports.page import curves_of, write_report
from wayfox.experiments.runs import checkpoints
from wayfox.experiments.runs import folder as run_folder
from wayfox.experiments.runs.checkpoints import Saved
from wayfox.experiments.runs.results import Finished, write_episodes, write_results
from wayfox.experiments.tasks import Evaluated, Task, evaluation_config, task_of
from wayfox.lightning_modules import Method


def load_policy(run: str | Path, *, checkpoint: str = "best", trust_code: bool = False) -> Any:
    """The policy of a run folder, on the CPU. For a built-in method it is a `LoadedPolicy`.

    Args:
        run: the folder.
        checkpoint: `best` or `last`.
        trust_code: allow importing a method, a network or an RL environment named `module:Name`.
    """
    saved = checkpoints.of_run(run, checkpoint)
    components.check_trust(saved.config, Path(run), trust_code, ["method"])
    recipe = recipe_of(saved.config)
    components.check_trust(saved.config, Path(run), trust_code, recipe.policy_code)
    with torch.random.fork_rng(devices=[]):
        model = recipe.model(saved.config)
    saved.fill(model.eval())
    return recipe.policy(saved.config, model)


def evaluate(config: EvaluationConfig) -> Finished | None:
    """Evaluate, and write the results, the episodes and a report into a folder of their own.

    Returns:
        The folder and the results; None in every process but the first.

    Raises:
        ConfigError, LevelError, DemonstrationError: before any file is written.
    """
    started = time.perf_counter()
    if config.run is None:
        raise ConfigError("run is required: pass run=DIR, the folder of a training run")
    run_folder.check_free(config.out)
    run, saved = Path(config.run).expanduser(), checkpoints.of_run(config.run, config.checkpoint)
    keys = ["method", "network.target", *["env.id"] * ("env.id" not in config.changes)]
    asked = evaluation_config(config, saved.config)
    components.check_trust(asked, run, config.trust_code, keys)
    typed = typed_for_environment(asked.env.id, config.changes.get("env.kwargs", {}))
    recipe = recipe_of(asked := with_values(asked, {"env.kwargs": asked.env.kwargs | typed}))
    recipe.check(asked)
    task = task_of(asked, recipe.needs, Evaluated(config.run, saved.config, config.levels))
    if config.video and task.environment is None:
        raise ConfigError("video= shows episodes that are played, so it needs an env.id")
    video = config.video and video_path(config.video)

    with quiet_lightning():
        trainer, data = build_trainer(config.trainer, []), recipe.data(task, trains=False)
        with torch.random.fork_rng(devices=[]):
            module = recipe.module(task, trains=False)
        saved.fill(module.model)
        with supervised(trainer):
            trainer.test(module, datamodule=data, verbose=False)
    if not trainer.is_global_zero:
        return None
    further = {"run": config.run, "levels_file": config.levels}
    if video:
        write_video(video, module)
        further["video"] = str(video)
    with run_folder.claim(config.out, "evaluation") as folder, task.shown_in(folder):
        measured = judged(folder, recipe, task, module, data, saved, further)
        return write_results(folder, measured, time.perf_counter() - started)


def judged(
    folder: Path,
    recipe: Recipe,
    task: Task,
    module: Method,
    data: TaskData,
    saved: Saved,
    further: Any,
) -> dict[str, Any]:
    """Score the controls, and write the episodes and the report. Gives the results.

    The `module` was tested on `data` with the `saved` weights. Only the first process calls it.
    """
    measured = {"experiment": task.config.experiment, "step": saved.step, **module.results}
    found, sections = task.findings()
    measured |= further | recipe.results(task, module) | found
    if controls := scored(recipe.controls(task), data, module):
        measured["controls"] = controls
    write_episodes(folder, module)
    own = recipe.sections(task, module.cpu().float().eval(), data)
    sections = [curves_of(saved.path.parents[1]), *own, *sections]
    trained = saved.config if task.evaluated else task.config
    write_report(folder, measured, sections, task.config, trained, level_sizes(data.test))
    return measured
