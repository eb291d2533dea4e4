"""Folders of demonstrations: their splits, and the export of generated levels to one."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from wayfox.datamodules.episode_files import (
    Demonstration,
    read_episode,
    write_episode,
)
from wayfox.envs.demonstrated import LevelSplits
from wayfox.envs.errors import DemonstrationError

SPLITS = ("train", "val", "test")

_HELD_OUT = 0.1


def read_splits(
    folder: Path, grid: tuple[int, int], cell_pixels: int, moves: int
) -> dict[str, list[Demonstration]]:
    """The episodes in the subfolders `train`, `val` and `test`, or else in `folder`, split.

    A plain folder gives a tenth to validation and a tenth to test, by a hash of the files' names,
    so that every seed and method meets the same ones.
    """
    if (folder / "train").is_dir():
        if stray := _listed(folder):
            raise DemonstrationError(f"{stray[0]}: move it into train, val or test")
        files = {split: _files(folder / split) for split in SPLITS}
    else:
        found = _files(folder)
        if len(found) < len(SPLITS):
            raise DemonstrationError(
                f"{folder}: needs at least 3 episodes, one each to train, validate and test;"
                f" it has {len(found)}"
            )
        found.sort(key=lambda file: hashlib.sha256(bytes(Path(file.name))).digest())
        held = max(1, round(_HELD_OUT * len(found)))
        files = {"train": found[2 * held :], "val": found[held : 2 * held], "test": found[:held]}
    return {
        split: [read_episode(file, grid, cell_pixels, moves) for file in files[split]]
        for split in SPLITS
    }


def read_test_set(
    folder: Path, grid: tuple[int, int], cell_pixels: int, moves: int
) -> list[Demonstration]:
    """All episodes of a new folder, or of its subfolder `test` if it has one."""
    chosen = folder / "test" if (folder / "test").is_dir() else folder
    return [read_episode(file, grid, cell_pixels, moves) for file in _files(chosen)]


def moves_in(demonstrations: Sequence[Demonstration]) -> int:
    """8 if any step is diagonal, or else 4."""
    return 8 if any(np.diff(each.path, axis=0).all(axis=1).any() for each in demonstrations) else 4


def export_demonstrations(folder: str | Path, splits: LevelSplits) -> None:
    """Write the levels' trajectories under `folder`, as `data.path` reads them, with no loss."""
    for split in SPLITS:
        for number, each in enumerate(getattr(splits, split)):
            frames = [each.picture(step) for step in range(each.steps + 1)]
            file = Path(folder, split, f"{number:07}.npz")
            write_episode(file, np.stack(frames), each.path, each.picture(-1))


def _listed(folder: Path) -> list[Path]:
    """Hidden files are left out: macOS puts a `._` file beside each one that it copies."""
    found = (file for file in folder.iterdir() if file.suffix.lower() == ".npz")
    return sorted(file for file in found if not file.name.startswith("."))


def _files(folder: Path) -> list[Path]:
    try:
        files = _listed(folder)
    except OSError as error:
        raise DemonstrationError(f"{folder}: {error.strerror}") from None
    if not files:
        raise DemonstrationError(f"{folder}: empty of episodes; it holds no .npz file")
    return files
