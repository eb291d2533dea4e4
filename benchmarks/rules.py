"""The speed and memory of learned rules, on one thread: python -m benchmarks.rules

`WAYFOX_DATA` names a folder that holds `boxoban/`, with files from DeepMind's boxoban-levels.
"""

import os
import sys
import time
import tracemalloc
from functools import cache, partial
from pathlib import Path

import gymnasium as gym
import numpy as np
from pytorch_lightning import Trainer

from benchmarks.targets import Targets, run_parts
from wayfox.lightning_modules.play.rules import RulesModule
from wayfox.networks.rules.planner import Planner
from wayfox.networks.rules.policy import RulesPolicy

_LEVELS = 12


def _boxoban(name: str) -> partial[gym.Env[object, object]]:
    levels = Path(os.environ["WAYFOX_DATA"], "boxoban", f"{name}.txt")
    return partial(gym.make, "wayfox/Boxoban-v0", levels=str(levels))


@cache
def _trained(steps: int) -> tuple[RulesPolicy, float]:
    """The policy, and the processor time that playing and learning took."""
    module, started = RulesModule(_boxoban("unfiltered-train"), steps), time.process_time()
    quiet = {"enable_checkpointing": False, "enable_progress_bar": False, "logger": False}
    Trainer(accelerator="cpu", max_epochs=-1, enable_model_summary=False, **quiet).fit(module)  # type: ignore[arg-type]
    return module.model, time.process_time() - started


def _searched(policy: RulesPolicy, level: int, budget: int) -> Planner:
    looks = policy.looks.read(np.asarray(_boxoban("hard")().reset(seed=level)[0]), policy.cell)
    planner = Planner(policy.learned, looks.shape, budget)
    planner.see(looks)
    return planner


def search(targets: Targets) -> None:
    """Whole searches of hard levels, with their value iteration; and the memory of one."""
    policy = _trained(2000)[0]
    planners = [_searched(policy, level, policy.budget) for level in range(_LEVELS)]
    started = time.process_time()
    for planner in planners:
        planner.choose()
    rate = sum(each.predictions for each in planners) / (time.process_time() - started)
    targets.check("predicted states a second", rate / 1e6, "at least", 2, " million")
    hardest = int(np.argmax([each.predictions for each in planners]))
    for budget in (20_000, 200_000):
        planner = _searched(policy, hardest, budget)
        tracemalloc.start()
        planner.choose()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        targets.check(f"memory for each of {budget:,} states", peak / budget, "at most", 300, " B")


def learning(targets: Targets) -> None:
    """Playing and learning on Boxoban, once the kernels are compiled."""
    _trained(2000)
    short, long = _trained(10_000)[1], _trained(100_000)[1]
    targets.check("10,000 steps", short, "under", 120, " s")
    targets.check("ten times the steps", long / short, "at most", 15, " times as long")


if __name__ == "__main__":
    sys.exit(run_parts([search, learning], sys.argv[1:]))
