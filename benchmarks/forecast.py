"""`nap_forecast` against its targets: `python -m benchmarks.forecast [PART ...]`.

The parts are `speed`, `references`, `worlds`, `data`, `footage`, `wider`, `limits` and `figures`;
the default is all. It exits 1 if a target is missed. The runs are kept under `runs/`, and a
finished one is not repeated, except by `speed`. `wider` and `figures` need the runs of `worlds`.
"""

import json
import statistics
import sys
import timeit
from collections import defaultdict
from functools import cache, partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from PIL import Image

from benchmarks.references import Planner, as_act, ignoring_time, with_true_motion
from benchmarks.targets import Targets, run_parts
from benchmarks.training import measure
from wayfox.conf import load_config, load_evaluation_config
from wayfox.conf.sweep_file import load_sweep
from wayfox.datamodules import write_episode
from wayfox.envs import WORLDS, JewelHunt, generate_splits
from wayfox.envs.episode import Start
from wayfox.experiments import evaluate, load_policy, train
from wayfox.experiments.reports.animation import gif
from wayfox.experiments.reports.imitation import animate
from wayfox.experiments.sweeps.running import run_sweep
from wayfox.experiments.tasks import task_of
from wayfox.rollouts.episodes import play

_RUNS, _SEEDS = Path("runs"), range(3)
_TEST_SEEDS = range(1_000_000_000, 1_000_001_000)
"""Those with which a run plays its test episodes."""

_ENTER_UNSEEN = ("Traffic",)
_JEWEL_HUNT = {"3": 92, "10": 98, "1000": 99.5}


def speed(targets: Targets) -> None:
    """A whole default run from 30 demonstrations, and one action of its policy at 10x10."""
    keys = ("experiment=nap_forecast", "env.id=wayfox/Traffic-v0", "data.levels=30")
    run = measure("train.py", "forecast", *keys)
    targets.check("a run from 30 demonstrations", run.seconds, "at most", 180, " s")
    seen = gym.make("wayfox/Traffic-v0", height=10, width=10).reset(seed=0)[0]
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    times = timeit.repeat(partial(load_policy(run.folder), seen), number=1, repeat=300)
    torch.set_num_threads(threads)
    targets.check(
        "an action at 10x10, one core", 1000 * statistics.median(times), "at most", 10, " ms"
    )


def references(targets: Targets) -> None:
    """Planners that are told the true state. One that ignores time must lose most episodes."""
    for name in WORLDS:
        targets.check(f"{name}, ignoring time", _reference(name, ignoring_time), "under", 50, "%")
        targets.note(f"{name}, true motion in sight", f"{_reference(name, with_true_motion):.1f}%")


def worlds(targets: Targets) -> None:
    """30 demonstrations of each world, with the controls."""
    for (series, world), won in _swept("forecast").items():
        if series == "nap_forecast":
            name = world.removeprefix("wayfox/").removesuffix("-v0")
            target = 99 if name == "JewelHunt" else 90 if name in _ENTER_UNSEEN else 95
            targets.check(f"{name}, 30 demonstrations", won, "at least", target, "%")


def data(targets: Targets) -> None:
    """Fewer and more demonstrations."""
    for (series, count), won in _swept("forecast_data").items():
        name = series.title()
        if name in WORLDS:
            target = min(98, _reference(name, with_true_motion) - 2)
        else:
            name, target = "JewelHunt", _JEWEL_HUNT[count]
        targets.check(f"{name}, {count} demonstrations", won, "at least", target, "%")


def footage(targets: Targets) -> None:
    """3 demonstrations of Jewel Hunt, and 30 episodes of random moves on levels not in the test."""
    folder, rng = _RUNS / "forecast_footage/episodes", np.random.default_rng(0)
    levels = (
        []
        if folder.exists()
        else generate_splits(5, 10, train=30, val=64, test=1000, seed=99).train
    )
    starts = [each.start for each in levels if each.start]
    played = play(lambda _: [rng.integers(5)], [JewelHunt()], starts, keep_pictures=True)
    for number, each in enumerate(played):
        write_episode(folder / f"{number}.npz", each.clip(-1, each.steps + 1).transpose(0, 2, 3, 1))
    keys = ("data.levels=3", f"data.footage={folder}")
    won = [_trained(folder.with_name(f"seed{seed}"), *keys, f"seed={seed}") for seed in _SEEDS]
    targets.check("JewelHunt, 3 demonstrations and footage", _percent(won), "at least", 99, "%")


def wider(targets: Targets) -> None:
    """The policies from 30 demonstrations at 5x10, played at 5x20."""
    sweep, folders = load_sweep(["sweep=forecast"]), []
    for cell in sweep.cells:
        if (cell.series, cell.x) == ("nap_forecast", "wayfox/JewelHunt-v0"):
            folders.append(out := _RUNS / f"forecast_wider/seed{cell.config.seed}")
            keys = [f"run={sweep.out / cell.name}", "env.width=20", f"out={out}"]
            if not (out / "results.json").exists():
                evaluate(load_evaluation_config(keys))
    targets.check("JewelHunt 5x20, not retrained", _percent(folders), "at least", 95, "%")


def limits(targets: Targets) -> None:
    """One seed and 300 episodes of each world in `forecast_limits.py`."""
    for name in ("Habit", "Guards", "Shaky"):
        world, folder = f"benchmarks.forecast_limits:{name}-v0", _RUNS / "forecast_limits" / name
        _trained(folder, f"env.id={world}", "data.levels=30", "data.test_levels=300")
        targets.note(f"{name}, won", f"{_percent([folder]):.1f}%")
        if name == "Habit":
            targets.note("Habit, crossed in the top row", _habit(gym.make(world).unwrapped, folder))


def figures(targets: Targets) -> None:
    """The manual's picture of the worlds, and seed 0's first test episode of Traffic."""
    scenes = [gym.make(f"wayfox/{name}-v0").reset(seed=3)[0]["frames"][3:] for name in WORLDS]
    row = np.concatenate([np.pad(e, [(0,), (0,), (2,)], constant_values=255) for e in scenes], 2)
    Image.fromarray(row.transpose(1, 2, 0).repeat(3, 0).repeat(3, 1)).save(_RUNS / "worlds.png")
    sweep = load_sweep(["sweep=forecast"])
    cell = next(each for each in sweep.cells if "Traffic" in each.x)
    policy, task = load_policy(sweep.out / cell.name), task_of(cell.config)
    start = Start(_TEST_SEEDS[0], {"split": "test"})
    (episode,) = play(
        lambda seen: [policy(seen[0])], [task.make_env()], [start], keep_pictures=True
    )
    (_RUNS / "forecast.gif").write_bytes(gif(animate(policy.module, episode, cell_pixels=8)))
    targets.note("figures", f"{_RUNS / 'worlds.png'} and {_RUNS / 'forecast.gif'}")


def _habit(env: Any, run: Path) -> str:
    """How often the expert and the run's test episodes enter the middle column's top cell."""
    lines, ours, experts = (run / "episodes.jsonl").read_text().splitlines(), 0, 0
    for seed, line in zip(_TEST_SEEDS, lines, strict=False):
        env.reset(seed=seed, options={"split": "test"})
        experts += (top := [0, env.width // 2]) in env.expert_path().tolist()
        ours += top in [env.step(a)[0]["position"].tolist() for a in json.loads(line)["actions"]]
    return f"{ours / len(lines):.1%}; the expert {experts / len(lines):.1%}"


@cache
def _reference(name: str, planner: Planner) -> float:
    world: Any = gym.make(f"wayfox/{name}-v0").unwrapped
    episodes = play(
        as_act(planner, world), [world], (Start(s, {"split": "test"}) for s in _TEST_SEEDS)
    )
    return 100 * statistics.fmean(each.outcome == "success" for each in episodes)


def _swept(name: str) -> dict[tuple[str, str], float]:
    """Run a built-in sweep. Returns the mean percent won for each series and x."""
    if failed := run_sweep(sweep := load_sweep([f"sweep={name}"])):
        raise SystemExit(f"failed: {failed[0].name}")
    folders = defaultdict(list)
    for cell in sweep.cells:
        folders[cell.series, cell.x].append(sweep.out / cell.name)
    return {key: _percent(each) for key, each in folders.items()}


def _trained(folder: Path, *keys: str) -> Path:
    if not (folder / "results.json").exists():
        train(load_config(["experiment=nap_forecast", "env.render=false", *keys, f"out={folder}"]))
    return folder


def _percent(folders: list[Path]) -> float:
    results = (json.loads((each / "results.json").read_text()) for each in folders)
    return round(100 * statistics.fmean(each["test"]["success"] for each in results), 6)


def main(names: list[str]) -> int:
    """Run the named parts, or all."""
    return run_parts((speed, references, worlds, data, footage, wider, limits, figures), names)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
