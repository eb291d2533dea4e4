"""One training run, from its config to its folder, or from its last checkpoint on."""

import time
from contextlib import ExitStack
from pathlib import Path

import torch
from pytorch_lightning.callbacks import LambdaCallback

from wayfox.conf import Config, ConfigError
from wayfox.conf.merging import with_values
from wayfox.conf.storing import differences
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
from wayfox.experiments.runs.metrics_log import read_rows
from wayfox.experiments.runs.results import Finished, read_results, write_results
from wayfox.experiments.runs.splits import ChangedData, check_unchanged
from wayfox.experiments.tasks import Task, task_of

_FREE = (
    *("trainer.", "logger.", "callbacks", "nap.backend", "ppo.asynchronous", "env.render"),
    *("data.path", "data.footage", "data.tracks", "data.video", "data.picture", "data.workers"),
    "play.steps",
)
"""The keys that a resumed run may change: where and how long it runs, not what it learns."""

_LENGTH = {"trainer.max_steps", "trainer.max_epochs"}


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
            config, last = _resumed(config, folder, recipe.is_offline)
            if last:
                recipe.check_length(config, last)
            if last and _is_over(config, last, recipe) and (done := read_results(folder)):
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


def _resumed(config: Config, folder: Path, is_offline: bool) -> tuple[Config, Saved | None]:
    """The config to continue with, and the last checkpoint; None if the run never reached one.

    If the method is offline, a longer run keeps the length of its learning rate's schedule.
    """
    if config.out is not None and Path(config.out).expanduser().resolve() != folder.resolve():
        raise ConfigError("a run resumes in its own folder; drop out=, or copy the folder first")
    path = checkpoints.checkpoint_path(folder, "last")
    if not path.exists():
        if checkpoints.checkpoint_path(folder, "best").exists():
            raise ConfigError(f"{path} is missing; copy best.ckpt there to resume from that")
        return config, None

    last = checkpoints.read(path)
    read_rows(folder)  # A log that cannot be continued is refused before anything is written.
    changed = differences(last.config, config)
    if config.optimizer.schedule_steps == last.schedule_steps and is_offline:
        changed = [name for name in changed if name != "optimizer.schedule_steps"]
    if (config.data.footage is None) != (last.config.data.footage is None):
        raise ChangedData(folder, "data.footage was added or removed")
    for name in changed:
        if not name.startswith(_FREE):
            shape = ", which would give another network shape" * name.startswith("network.")
            raise ConfigError(
                f"{name} differs from that of {path}{shape}; a resumed run may change only"
                f" {', '.join(each + '*' * each.endswith('.') for each in _FREE)}."
                f" To train its weights with other settings, start a new run with init={folder}"
            )
    if _LENGTH.intersection(changed) and is_offline:
        config = with_values(config, {"optimizer.schedule_steps": last.schedule_steps})
    return config, last


def _is_over(config: Config, last: Saved, recipe: Recipe) -> bool:
    """Whether training has reached its last step, or was stopped early by the same callbacks."""
    states = last.content.get("callbacks", {}).values()
    stopped_early = any(isinstance(each, dict) and each.get("stopping_reason") for each in states)
    same_callbacks = "callbacks" not in differences(last.config, config)
    return recipe.has_ended(config, last) or (stopped_early and same_callbacks)
