"""One training run, from its config to its folder."""

import time
from contextlib import ExitStack
from pathlib import Path

import torch
from pytorch_lightning.callbacks import LambdaCallback

from wayfox.conf import Config
from wayfox.datamodules.task import TaskData
from wayfox.experiments import components
from wayfox.experiments.errors import RunError
from wayfox.experiments.evaluation import judged
from wayfox.experiments.fitting.callbacks import SeedEachBatch, users_callbacks
from wayfox.experiments.fitting.failures import supervised
from wayfox.experiments.fitting.run import Run
from wayfox.experiments.fitting.saving import Saving
from wayfox.experiments.fitting.trainer import build_trainer, check_for_training, quiet_lightning
from wayfox.experiments.preparing import warn_of_lost_keys, with_typed_arguments
from wayfox.experiments.recipes import Recipe, recipe_of
from wayfox.experiments.runs import checkpoints
from wayfox.experiments.runs import folder as run_folder
from wayfox.experiments.runs.checkpoints import Saved
from wayfox.experiments.runs.results import Finished, read_results, write_results
from wayfox.experiments.runs.resuming import is_over, resumed
from wayfox.experiments.runs.splits import check_unchanged
from wayfox.experiments.tasks import Task, task_of


def train(config: Config) -> Finished | None:
    """Train or resume, evaluate the best checkpoint on the test set once, and write the run folder.

    Returns:
        The folder and the results; None in every process but the first.

    Raises:
        ConfigError, DemonstrationError: before any file is written, if the config cannot be run.
        RunError: if the disk, the memory, the numbers or another process fail.
        Interrupted: after saving, on SIGTERM, SIGUSR1 or Ctrl-C.
    """
    with quiet_lightning(), ExitStack() as held:
        folder, last = Path(config.resume or "").expanduser(), None
        components.check_trust(config, folder, config.trust_code or config.resume is None)
        config = with_typed_arguments(config)
        recipe = recipe_of(config)
        recipe.check(config)
        is_first = check_for_training(config, "play" in recipe.needs).is_global_zero
        if config.resume is None:
            run_folder.check_free(config.out)
        else:
            if is_first:
                held.enter_context(run_folder.locked(folder))
            config, last = resumed(config, folder, recipe.is_offline)
            if last and is_over(config, last) and (done := read_results(folder)):
                path = config.data.path or config.data.tracks
                if path and Path(path).exists():  # It may have changed.
                    checked_data(recipe, task_of(config, recipe.needs))
                return Finished(folder, done) if is_first else None
        return _fit(recipe, config, held, last)


def _fit(recipe: Recipe, given: Config, held: ExitStack, last: Saved | None) -> Finished | None:
    started = time.perf_counter() - (last.seconds if last else 0)
    task, users = task_of(given, recipe.needs), users_callbacks(given)
    first = checkpoints.of_run(given.init, key="init") if given.init and not last else None
    data = checked_data(recipe, task)
    config = task.config  # With what the task has read from the data.
    torch.manual_seed(config.seed)
    module = recipe.module(task, trains=True)
    recipe.rehearse(config, module, data)
    if last is not None:
        last.fill(module.model)
        data.first_step = last.step
    elif first is not None:
        recipe.start_from(first, module)
    if config.resume is None:
        warn_of_lost_keys(recipe, task, given)
    held.callback(module.teardown, "fit")  # Lightning skips that after an error or a signal.
    run = Run(task, held, last, started)
    saving = Saving(run, recipe.ranked)
    final = LambdaCallback(on_train_end=saving.save_final)
    callbacks = [run, final, *users, saving, SeedEachBatch(config.seed)]
    trainer = build_trainer(config.trainer, callbacks)

    torch.set_flush_denormal(True)  # Gradients that have all but vanished slow a CPU down.
    held.callback(torch.set_flush_denormal, False)
    with supervised(trainer):
        trainer.fit(module, datamodule=data, ckpt_path=last.path if last else None)
        if cause := module.unfinished():
            raise RunError(
                f"training stopped at step {trainer.global_step:,} and is saved, but the model is"
                f" of no use yet: {cause}. Lift the limit or drop the callback that stopped it, and"
                f" run: {run.resume_command}"
            )
        best = checkpoints.of_run(run.folder)
        best.fill(module.model)
        trainer.test(module, datamodule=data, verbose=False)
        if not trainer.is_global_zero:
            return None
        further = {"val": best.val} if best.val else {}
        measured = judged(run.folder, recipe, task, module, data, best, further)
        return write_results(run.folder, measured, run.seconds)


def checked_data(recipe: Recipe, task: Task) -> TaskData:
    """The data to train on. For a run that resumes, it must be what that began with."""
    data = recipe.data(task, trains=True)
    if task.config.resume:
        check_unchanged(task.config.resume, task.record)
    return data
