"""Whole commands against their targets: `python -m benchmarks.training [PART ...]`.

The parts are `speed`, `forecast_speed`, `resnet_speed`, `nap`, `grids`, `memory`, `ddp`, `rnet`,
`sprl` and `resnet`; the default is all. The first three need the git history and an idle machine.
It exits 1 if a target is missed. Runs are kept under `runs/benchmarks/`. Peak memory is read as
Linux reports it.
"""

import json
import os
import statistics
import subprocess
import sys
import time
import timeit
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np
import torch

from benchmarks.targets import Targets, run_parts
from wayfox.envs import JewelHunt
from wayfox.experiments import load_policy

_ROOT = Path(__file__).resolve().parents[1]
_OUT = Path("runs/benchmarks", time.strftime("%Y-%m-%d_%H-%M-%S")).absolute()
_RELEASE = "1b56c97"


@dataclass(frozen=True)
class Measured:
    """One command: its folder, test shares in percent, wall and CPU time, and peak memory."""

    folder: Path
    test: dict[str, float]
    seconds: float
    cpu_seconds: float
    gigabytes: float


def measure(
    script: str, name: str, *arguments: str, root: Path = _ROOT, threads: int | None = None
) -> Measured:
    """Run `script` on the CPU in a process of its own."""
    folder = _OUT / name
    command = [sys.executable, str(root / script), *arguments, "trainer.accelerator=cpu"]
    env = os.environ | ({"OMP_NUM_THREADS": str(threads)} if threads else {})
    begun = time.perf_counter()
    process = subprocess.Popen([*command, f"out={folder}"], stdout=sys.stderr, env=env)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - begun
    if status:
        raise SystemExit(f"failed: {' '.join(command)}")
    test = json.loads((folder / "results.json").read_text())["test"]
    percents = {name: round(100 * share, 6) for name, share in test.items()}
    return Measured(
        folder, percents, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9
    )


def speed(targets: Targets) -> None:
    """The default command on two threads."""
    _beside_release(targets, "nap", seeds=3, threads=2)


def forecast_speed(targets: Targets) -> None:
    """`nap_forecast` with 30 demonstrations."""
    _beside_release(targets, "nap_forecast", "data.levels=30", seeds=3)


def resnet_speed(targets: Targets) -> None:
    """The paper's two networks with 30 demonstrations. The release takes half an hour."""
    for preset in ("nap_resnet18", "baseline"):
        _beside_release(targets, preset, "data.levels=30", seeds=1)


def _beside_release(
    targets: Targets, preset: str, *keys: str, seeds: int, threads: int = 1
) -> None:
    """Release 0.2.0 and this one run in turns. A short run first fills each one's caches."""
    roots, seconds = {"0.2.0": _release(), "now": _ROOT}, {"0.2.0": 0.0, "now": 0.0}
    brief = ["trainer.max_steps=5", *(f"data.{each}levels=16" for each in ("", "val_", "test_"))]
    for name, root in roots.items():
        measure("train.py", f"{preset}-{name}-brief", f"experiment={preset}", *brief, root=root)
    for seed, (name, root) in product(range(seeds), roots.items()):
        arguments = (f"experiment={preset}", f"seed={seed}", *keys)
        run = measure("train.py", f"{preset}-{name}-{seed}", *arguments, root=root, threads=threads)
        won = f"{run.test['success']:g}% won, {run.test['optimal']:g}% optimal"
        costs = f"{run.seconds:.1f} s, {run.cpu_seconds:.1f} s of CPU, {run.gigabytes:.1f} GB"
        targets.note(f"{preset}, seed {seed}, {name}", f"{costs}, {won}")
        seconds[name] += run.seconds
    share = seconds["now"] / seconds["0.2.0"]
    targets.check(f"{preset}, share of 0.2.0's time", share, "at most", 0.5, "")


@cache
def _release() -> Path:
    _OUT.mkdir(parents=True, exist_ok=True)
    archive = subprocess.check_output(["git", "archive", "--prefix=release/", _RELEASE], cwd=_ROOT)
    subprocess.run(["tar", "x", "-C", _OUT], input=archive, check=True)
    return _OUT / "release"


def nap(targets: Targets) -> None:
    """The default command on three seeds, and seed 0's policy on larger grids."""
    runs = [measure("train.py", f"nap-{seed}", f"seed={seed}") for seed in range(3)]
    for seed, run in enumerate(runs):
        targets.check(f"seed {seed}, success", run.test["success"], "at least", 99.5, "%")
        targets.check(f"seed {seed}, optimal", run.test["optimal"], "at least", 98, "%")
        targets.check(f"seed {seed}, time", run.seconds, "under", 90, " s")
        targets.check(f"seed {seed}, memory", run.gigabytes, "under", 2, " GB")
    for height in (5, 10):
        grid = [f"run={runs[0].folder}", f"env.height={height}", "env.width=20"]
        played = measure("evaluate.py", f"nap-0-at-{height}x20", *grid)
        targets.check(
            f"seed 0 at {height}x20, not retrained", played.test["success"], "at least", 97, "%"
        )
    targets.check("seed 0, a decision on one core", latency(runs[0].folder), "under", 5, " ms")


def latency(run: Path) -> float:
    """The median milliseconds of `plan` on raw pictures, with a mask."""
    torch.set_num_threads(1)
    policy, (seen, _) = load_policy(run), JewelHunt().reset(seed=0)
    pictures = [part.transpose(1, 2, 0) for part in np.split(seen["frames"], 2)]
    plan = partial(policy.plan, *pictures, seen["position"], seen["goal"], np.zeros((5, 10), bool))
    return 1000 * statistics.median(timeit.repeat(plan, number=1, repeat=500))


def grids(targets: Targets) -> None:
    """The time to train on the largest grid of the `grid_size` sweep."""
    run = measure("train.py", "nap-10x20", "env.height=10", "env.width=20")
    targets.check("nap at 10x20, time", run.seconds, "under", 300, " s")


def memory(targets: Targets) -> None:
    """100,000 training levels."""
    run = measure("train.py", "nap-100000", "data.levels=100000")
    targets.check("100,000 levels, memory", run.gigabytes, "under", 4, " GB")
    targets.note("100,000 levels, time", f"{run.seconds:.0f} s")


def ddp(targets: Targets) -> None:
    """The default command in two processes."""
    run = measure("train.py", "nap-ddp", "trainer.devices=2", "trainer.strategy=ddp")
    targets.check("two processes, success", run.test["success"], "at least", 99, "%")


def rnet(targets: Targets) -> None:
    """RNet on the expert's trajectories."""
    run = measure("train.py", "rnet", "experiment=rnet")
    targets.check("rnet, accuracy", run.test["accuracy"], "at least", 97, "%")
    targets.note("rnet, triplets with both pairs right", f"{run.test['both_right']:.1f}%")
    targets.check("rnet, time", run.seconds, "under", 120, " s")


def sprl(targets: Targets) -> None:
    """The time of one run; the `sparse_reward` sweep measures how well it learns."""
    targets.check(
        "sprl, time", measure("train.py", "sprl", "experiment=sprl").seconds, "under", 120, " s"
    )


def resnet(targets: Targets) -> None:
    """NAP as published."""
    run = measure("train.py", "nap_resnet18", "experiment=nap_resnet18")
    targets.check("nap_resnet18, success", run.test["success"], "at least", 95, "%")
    targets.check("nap_resnet18, time", run.seconds, "under", 1200, " s")


if __name__ == "__main__":
    parts = [speed, forecast_speed, resnet_speed, nap, grids, memory, ddp, rnet, sprl, resnet]
    raise SystemExit(run_parts(parts, sys.argv[1:]))
