"""Ten times the input must take at most 12 times as long: `python -m benchmarks.scaling`.

Each case runs in a process of its own. Times are CPU time, so that other jobs do not count, and
memory is the rise of the process's peak over that of the smaller input.
"""

import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch

from benchmarks.targets import Targets
from wayfox.conf import load_config
from wayfox.conf.sweep_file import load_sweep
from wayfox.datamodules import DemonstrationData
from wayfox.experiments import train
from wayfox.experiments.sweeps import running

Work = Callable[[], Any]


def write(folder: Path, episodes: int, length: int, side: int, in_fortran_order: bool) -> None:
    """Episodes of noise."""
    rng, shape = np.random.default_rng(0), (length, side, side, 3)
    for number in range(episodes):
        noise = rng.integers(4, size=shape, dtype=np.uint8)
        frames = np.asfortranarray(noise) if in_fortran_order else noise
        np.savez_compressed(folder / f"{number}.npz", frames=frames, cells=[[0, 0]] * length)


def one_pass(folder: Path) -> None:
    """Read a folder, and draw every training sample once."""
    samples = DemonstrationData(folder, (6, 6), horizon=12).samples
    for batch in torch.randperm(len(samples)).split(32):
        samples[batch.tolist()]


def frames(folder: Path, scale: int, in_fortran_order: bool = False) -> tuple[Work, Work]:
    """Ten episodes of 100 frames."""
    return partial(write, folder, 10, 100 * scale, 48, in_fortran_order), partial(one_pass, folder)


def episodes(folder: Path, scale: int) -> tuple[Work, Work]:
    """100 episodes of 10 frames."""
    return partial(write, folder, 100 * scale, 10, 48, False), partial(one_pass, folder)


def grid(folder: Path, scale: int) -> tuple[Work, Work]:
    """A whole short run on a grid of 10x10 cells."""
    keys = ["experiment=nap", f"data.path={folder}", f"data.grid=[10,{10 * scale}]"]
    keys += ["trainer.max_steps=20", "trainer.enable_progress_bar=false", f"out={folder}/run"]
    return partial(write, folder, 10, 10, 80, False), lambda: train(load_config(keys))


def sweep(folder: Path, scale: int) -> tuple[Work, Work]:
    """A sweep of 100 cells, until its first would start."""

    def start() -> None:
        with (
            mock.patch.object(running, "_run", side_effect=StopIteration),
            mock.patch("sys.stdout"),
        ):
            try:
                running.run_sweep(load_sweep([f"sweep={folder}/s.yaml", f"out={folder}/out"]))
            except StopIteration:
                return

    axes = {"nap.lam": [*range(1, 11)], "data.levels": [*range(1, 11)], "seed": [*range(scale)]}
    return partial((folder / "s.yaml").write_text, f"grid: {axes}"), start


_CASES: dict[str, Callable[[Path, int], tuple[Work, Work]]] = {
    "frames in an episode": frames,
    "the same in Fortran order": partial(frames, in_fortran_order=True),
    "episodes": episodes,
    "grid cells": grid,
    "sweep cells": sweep,
}
_MEGABYTES = {"grid cells": 2000}
"""A batch grows with its grid. All else must stay within 100 MB."""


def prepare(name: str, folder: Path, scale: int) -> None:
    """Write a case's input."""
    folder.mkdir()
    _CASES[name](folder, scale)[0]()


def measure(name: str, folders: list[Path]) -> list[tuple[float, float]]:
    """Seconds and peak megabytes for each size, after a first run that loads and compiles."""
    torch.set_num_threads(1)
    found = []
    for folder, scale in zip(folders, (1, 1, 10), strict=True):
        started = time.process_time()
        _CASES[name](folder, scale)[1]()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        found.append((time.process_time() - started, peak))
    return found[1:]


def main() -> int:
    """Print the table. Exit 1 if a target is missed."""
    targets = Targets()
    for name in _CASES:
        with tempfile.TemporaryDirectory() as scratch:
            folders = [Path(scratch, each) for each in ("first", "usual", "tenfold")]
            with ProcessPoolExecutor(1) as writer:
                list(writer.map(partial(prepare, name), folders, (1, 1, 10)))
            with ProcessPoolExecutor(1) as reader:
                (usual, low), (tenfold, high) = reader.submit(measure, name, folders).result()
        targets.note(f"{name}: usual and tenfold", f"{usual:.2f} s and {tenfold:.2f} s")
        targets.check(f"{name}: time", tenfold / usual, "at most", 12, " times")
        targets.check(
            f"{name}: more memory", high - low, "at most", _MEGABYTES.get(name, 100), " MB"
        )
        if name == "sweep cells":
            targets.check("1,000 cells: until the first starts", tenfold, "under", 5, " s")
    return 1 if targets.missed else 0


if __name__ == "__main__":
    raise SystemExit(main())
