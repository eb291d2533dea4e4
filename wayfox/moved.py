"""Keeps the import paths of earlier releases working."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_SAME_NAME = {
    ("envs", "envs.jewel_hunt"): "drawing expert generator level level_file rules sprites",
    ("envs", "envs.rooms"): "distances",
    ("experiments", "experiments.fitting"): "safeguards trainer",
    ("experiments", "experiments.reports"): "animation plots",
    ("experiments", "experiments.runs"): "checkpoints metrics_log results resuming",
    ("solvers", "solvers.backends"): "compiling dijkstra host",
}

MOVED = {
    **{f"{old}.{n}": f"{new}.{n}" for (old, new), ns in _SAME_NAME.items() for n in ns.split()},
    "envs.room_rules": "envs.rooms.rules",
    "experiments.building": "experiments.released",
    "experiments.environments": "experiments.released experiments.tasks.environment",
    "experiments.exhibits": "experiments.released experiments.reports.episodes",
    "experiments.recorder": "experiments.released experiments.fitting.saving",
    "experiments.report": "experiments.released",
    "experiments.run_folder": "experiments.runs.folder",
    "experiments.sources": "experiments.released",
    "experiments.sweep_figures": "experiments.sweeps.figures",
    "experiments.sweep_summary": "experiments.sweeps.summary",
    "experiments.sweeping": "experiments.sweeps.running",
    "lightning_modules.episodes": "rollouts.episodes",
    "lightning_modules.progress": "experiments.fitting.progress",
    "lightning_modules.rollouts": "rollouts.collecting rollouts.tally",
    "reachability.charging": "reachability.streaming",
    "solvers.gradients": "solvers.layer solvers.losses",
    "solvers.lanes": "solvers.backends.lanes solvers.backends.grid_step",
    "solvers.sweep": "solvers.backends.timed_grid solvers.backends.timed_graph",
    "solvers.triton_sweep": "solvers.backends.triton_kernel",
}
"""For each old module, the modules that now hold its names. The first that has a name gives it."""

RENAMED = {"Arena": "Player", "Charger": "StreamingCost", "Exhibit": "Animation"}


class MovedModules:
    """An import hook. Python asks it last, so it answers only for modules that have no file."""

    def find_spec(self, name: str, *_: Any, **__: Any) -> ModuleSpec | None:
        """Claim the modules in `MOVED`."""
        is_moved = name.startswith("wayfox.") and name.removeprefix("wayfox.") in MOVED
        return ModuleSpec(name, self) if is_moved else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Let Python make an empty module."""

    def exec_module(self, module: ModuleType) -> None:
        """Fill it with the names from their new places."""
        homes = MOVED[module.__name__.removeprefix("wayfox.")].split()
        found = [vars(import_module(f"wayfox.{home}")) for home in reversed(homes)]
        names = {n: value for each in found for n, value in each.items() if not n.startswith("__")}
        names |= {old: names[new] for old, new in RENAMED.items() if new in names}
        vars(module).update(names)


sys.meta_path.append(MovedModules())
