"""Run a sweep's cells, but for those whose folders hold the run that it asks for."""

import hashlib
import sys
import traceback
from dataclasses import replace
from itertools import count
from operator import attrgetter
from pathlib import Path
from typing import Any

from wayfox.conf import Config, ConfigError, load_config
from wayfox.conf.merging import keys_of, with_values
from wayfox.conf.storing import differences
from wayfox.conf.sweep_file import Cell, Sweep
from wayfox.experiments.fitting.trainer import check_for_training, quiet_lightning
from wayfox.experiments.preparing import read_keys, with_typed_arguments
from wayfox.experiments.recipes import recipe_of
from wayfox.experiments.runs import folder as run_folder
from wayfox.experiments.runs.checkpoints import checkpoint_path
from wayfox.experiments.runs.results import read_results
from wayfox.experiments.runs.splits import ChangedData, read_record
from wayfox.experiments.sweeps.summary import write_summary
from wayfox.experiments.tasks import task_of
from wayfox.experiments.training import checked_data, train
from wayfox.files import write_text

_INIT = "init.sha256"
_WHERE = (
    *("trainer.accelerator", "trainer.devices", "trainer.enable_progress_bar", "logger."),
    *("data.workers", "nap.backend", "ppo.asynchronous", "env.render"),
)
"""The keys that say where a cell runs and what it shows. Shards may differ in them."""

_READ_FROM_THE_TASK = (
    *("data.moves", "data.channels", "data.grid", "data.crop"),
    *("env.pixels", "env.repeat"),
)


def run_sweep(sweep: Sweep) -> list[Cell]:
    """Run this shard's cells in turn, and summarise all shards'. Returns those left unfinished."""
    run_folder.check_free(str(sweep.out))
    results = _checked_results(sweep)
    todo = [
        replace(cell, config=with_typed_arguments(cell.config))
        for cell in sweep.shard
        if results[cell.name] is None
    ]
    _check_configs([cell.config for cell in todo])
    sweep.out.mkdir(parents=True, exist_ok=True)
    if skipped := len(sweep.shard) - len(todo):
        print(f"{skipped:,} of {len(sweep.shard):,} cells finished before; skipped")

    failed, waiting = [], list(todo)
    while cell := next((each for each in waiting if not _waits(each.config)), None):
        waiting.remove(cell)
        print(f"[{len(sweep.shard) - len(waiting)}/{len(sweep.shard)}] {cell.name}", flush=True)
        if not _run(cell.config, sweep.out / cell.name):
            failed.append(cell)

    results = _checked_results(sweep) if todo else results  # Other shards have gone on meanwhile.
    print(write_summary(sweep, list(results.values())))
    print(f"Files are in {sweep.out}")
    for cell in failed:
        print(f"failed: {cell.name}; see {_error_log(sweep.out / cell.name)}", file=sys.stderr)
    for cell in waiting:
        advice = "run the sweep again once that is finished"
        print(f"waiting: {cell.name} starts from {cell.config.init}; {advice}", file=sys.stderr)
    return failed + waiting


def _checked_results(sweep: Sweep) -> dict[str, dict[str, Any] | None]:
    """Those of every shard's cells, or None if unfinished. Another run in its place is refused."""
    results = {cell.name: read_results(sweep.out / cell.name) for cell in sweep.cells}
    unchanged: set[str] = set()
    for cell in (each for each in sweep.cells if results[each.name] is not None):
        folder = sweep.out / cell.name
        if cause := _mismatch(with_typed_arguments(cell.config), folder, unchanged):
            raise ConfigError(
                f"{folder} holds a run with {cause}; choose another out=, or remove that folder"
            )
    return results


def _check_configs(configs: list[Config]) -> None:
    for config in configs:
        (recipe := recipe_of(config)).check(config)
        task_of(config, recipe.needs)
    with quiet_lightning():
        for config in {repr(config.trainer): config for config in configs}.values():
            if check_for_training(config, "play" in recipe_of(config).needs).world_size > 1:
                raise ConfigError(
                    "trainer.devices: a cell runs on one device; use shard=i/n for several"
                )


def _run(config: Config, folder: Path) -> bool:
    if read_results(folder) is not None:  # By another process. It is checked before the summary.
        return True
    try:
        has_begun = (folder / run_folder.CONFIG).exists()
        cause = _mismatch(config, folder, set()) if has_begun else None
        if has_begun and not cause:
            print("  unfinished; resuming it")
            train(_resuming(config, folder))
        else:
            if cause:
                print(f"  an unfinished run with {cause} was moved to {_set_aside(folder)}")
            if digest := _init_digest(config):
                folder.mkdir(exist_ok=True)
                write_text(folder / _INIT, digest)
            train(replace(config, out=str(folder)))
    except Exception as error:
        write_text(_error_log(folder), traceback.format_exc())
        print(f"  failed: {error}", file=sys.stderr)
        return False
    _error_log(folder).unlink(missing_ok=True)
    return True


def _set_aside(folder: Path) -> Path:
    spare = (folder.with_name(f"{folder.name}.unfinished-{i}") for i in count(1))
    with run_folder.locked(folder):
        return folder.rename(next(path for path in spare if not path.exists()))


def _error_log(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.error.txt")


def _waits(config: Config) -> bool:
    """Whether it starts from a run that is not finished."""
    return config.init is not None and read_results(Path(config.init)) is None


def _resuming(config: Config, folder: Path) -> Config:
    """`config` with the values of the run in `folder`, but for where it runs, and its secrets."""
    stored = load_config([f"resume={folder}"])
    changed = [f"{key}." for key in differences(stored, config) if not key.startswith(_WHERE)]
    keys = [key for key in keys_of(Config) if any(c.startswith(f"{key}.") for c in changed)]
    values = {key: attrgetter(key)(stored) for key in keys}
    return with_values(config, values | {"resume": str(folder), "trust_code": True})


def _mismatch(config: Config, folder: Path, unchanged: set[str]) -> str | None:
    """How the run in `folder` differs from `config` in its settings, first weights or data.

    `unchanged` collects the data that was found unchanged, so that cells read it only once.
    """
    stored, recipe = _resuming(config, folder), recipe_of(config)
    noted = (folder / _INIT).read_text() if config.init and (folder / _INIT).is_file() else None
    known = [key for key in _READ_FROM_THE_TASK if attrgetter(key)(config) is None]
    known += ["init"] if noted else []  # It is known by its content, so a sweep may move.
    if stored.data.cell_pixels < config.data.cell_pixels and not _waits(config):
        pixels = task_of(config, recipe.needs).config.data.cell_pixels  # A small picture lowers it.
        config = with_values(config, {"data.cell_pixels": pixels})
    for key in read_keys(recipe, config, differences(stored, config)):
        if key not in known and not key.startswith(_WHERE):
            return f"another {key}"
    if _waits(config):
        return f"first weights from {config.init}, which is not a finished run"
    if noted and _init_digest(config) not in (noted, None):
        return f"other first weights than {config.init} has now"

    paths = [path for path in (config.data.path, config.data.footage, config.data.tracks) if path]
    data = repr((stored.data, read_record(folder)))
    if paths and all(Path(path).exists() for path in paths) and data not in unchanged:
        try:
            checked_data(recipe, task_of(stored, recipe.needs))
        except ChangedData as error:
            return f"other data: {error.cause}"
        unchanged.add(data)
    return None


def _init_digest(config: Config) -> str | None:
    if config.init is None or not (best := checkpoint_path(Path(config.init), "best")).is_file():
        return None
    with best.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
