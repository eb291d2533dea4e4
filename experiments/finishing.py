"""What training and evaluation both do once the module has been tested."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from wayfox.conf import Config
from wayfox.datamodules.task import TaskData
from wayfox.experiments.controls import scored
from wayfox.experiments.recipes import Recipe
from wayfox.experiments.reports.page import write_report
from wayfox.experiments.runs.checkpoints import Saved
from wayfox.experiments.runs.results import Finished, write_episodes, write_results
from wayfox.experiments.tasks import Task
from wayfox.lightning_modules.method import Method


def finish(
    folder: Path,
    recipe: Recipe,
    task: Task,
    module: Method,
    data: TaskData,
    saved: Saved,
    further: Mapping[str, Any],
    started: float,
    trained: Config | None = None,
) -> Finished:
    """Write the episodes, the report and the results. Only the first process calls it.

    Args:
        folder: where to write.
        recipe: the method's.
        task: the one that gave `data`.
        module: it has been tested on `data`.
        data: see above.
        saved: the checkpoint whose weights were tested.
        further: what `results.json` holds besides the figures of the test.
        started: when the work began, by `time.perf_counter`.
        trained: the training run's config, if it is not the task's.
    """
    config, run = task.config, saved.path.parents[1]
    measured = {"experiment": config.experiment, "step": saved.step, **module.results, **further}
    found, shown = task.findings()
    measured |= recipe.results(task, module) | found
    if controls := scored(recipe.controls(task), data, module):
        measured["controls"] = controls
    write_episodes(folder, module)
    sections = recipe.sections(task, module.cpu().float().eval(), data) + shown
    write_report(folder, config, sections, data, measured, run, trained)
    return write_results(folder, measured, time.perf_counter() - started)
