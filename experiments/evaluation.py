"""Evaluate a stored run on test levels, a levels file, demonstrations or another environment."""

import time
from pathlib import Path
from typing import Any

import torch

from wayfox.conf import ConfigError, EvaluationConfig
from wayfox.experiments import components
from wayfox.experiments.finishing import finish
from wayfox.experiments.fitting.failures import supervised
from wayfox.experiments.fitting.trainer import build_trainer, quiet_lightning
from wayfox.experiments.preparing import with_typed_evaluation
from wayfox.experiments.recipes import recipe_of
from wayfox.experiments.reports.episodes import video_path, write_video
from wayfox.experiments.runs import checkpoints
from wayfox.experiments.runs import folder as run_folder
from wayfox.experiments.runs.results import Finished
from wayfox.experiments.tasks import evaluation_config, task_of
from wayfox.experiments.tasks.task import Evaluated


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
    asked = evaluation_config(with_typed_evaluation(config, asked.env.id), saved.config)
    recipe = recipe_of(asked)
    recipe.check(asked)
    task = task_of(asked, recipe.needs, Evaluated(config.run, saved.config, config.levels))
    if config.video and task.environment is None:
        raise ConfigError("video= shows episodes that are played, so it needs an env.id")
    video = config.video and video_path(config.video)

    with quiet_lightning():
        trainer = build_trainer(config.trainer, [])
        data = recipe.data(task, trains=False)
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
        return finish(folder, recipe, task, module, data, saved, further, started, saved.config)
