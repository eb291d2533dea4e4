"""Run a sweep's cells, skipping those that are finished."""

import sys
import traceback
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from wayfox.conf import Config, ConfigError
from wayfox.conf.sweep_file import Cell, Sweep
from wayfox.experiments.fitting.trainer import check_for_training, quiet_lightning
from wayfox.experiments.preparing import with_typed_arguments
from wayfox.experiments.recipes import recipe_of
from wayfox.experiments.runs import folder as run_folder
from wayfox.experiments.runs.results import read_results
from wayfox.experiments.sweeps import checking
from wayfox.experiments.sweeps.summary import write_summary
from wayfox.experiments.tasks import task_of
from wayfox.experiments.training import train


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
    while cell := next((each for each in waiting if not checking.waits(each.config)), None):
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
    checked_data: set[str] = set()
    for cell in (each for each in sweep.cells if results[each.name] is not None):
        folder = sweep.out / cell.name
        if cause := checking.mismatch(with_typed_arguments(cell.config), folder, checked_data):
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
        cause = checking.mismatch(config, folder, set()) if has_begun else None
        if has_begun and not cause:
            print("  unfinished; resuming it")
            train(checking.resuming(config, folder))
        else:
            if cause:
                print(f"  an unfinished run with {cause} was moved to {_set_aside(folder)}")
            checking.note_init(config, folder)
            train(replace(config, out=str(folder)))
    except Exception as error:
        run_folder.write_text(_error_log(folder), traceback.format_exc())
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
