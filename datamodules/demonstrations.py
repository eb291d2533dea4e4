"""The DataModule for demonstrations in a folder or in memory, and the export of levels to one."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from wayfox.datamodules import folders
from wayfox.datamodules.batching import Chunk, chunks
from wayfox.datamodules.episode_files import read_episode, read_footage, write_episode
from wayfox.datamodules.episodes import Demonstration, Footage, Grid, as_arrays, naming
from wayfox.datamodules.folders import SPLITS as SPLITS
from wayfox.datamodules.samples import ExpertSamples
from wayfox.datamodules.task import EVALUATED_TRAINING_LEVELS, TaskData
from wayfox.envs.demonstrated import LevelSplits
from wayfox.envs.errors import DemonstrationError
from wayfox.networks.frames import CELL_PIXELS
from wayfox.solvers.moves import Moves, checked_moves

_CHUNK_DEMONSTRATIONS = 16


class DemonstrationData(TaskData):
    """An expert's episodes, split as `train.py` splits them.

    Args:
        episodes: a folder of episode files; or a list of dicts, each with `frames`, `cells` and
            optionally `previous`; or a dict with such a list for `train`, `val` and `test`.
        grid: the rows and columns that are laid over each picture.
        horizon: the number of the expert's cells in a sample; None for all that remain.
        batch_size: as for `TaskData`, as are `seed` and `workers`.
        cell_pixels: the side of a cell once the pictures are resized.
        moves: the steps to accept besides waiting: 4, 8, or `[M, 2]` offsets.
        footage: episodes with no expert, as a folder or a list of dicts with `frames`.

    Attributes:
        splits: the demonstrations of `train`, `val` and `test`.
        footage: the episodes with no expert.
        moves: the offsets if they were given; or else 8 if any step is diagonal, or else 4.
        channels: those of one picture.
    """

    def __init__(
        self,
        episodes: Any,
        grid: Sequence[int],
        horizon: int | None = None,
        batch_size: int = 32,
        seed: int = 0,
        workers: int = 0,
        *,
        cell_pixels: int = CELL_PIXELS,
        moves: Moves = 8,
        footage: Any = None,
    ) -> None:
        if np.shape(grid) != (2,) or min(*grid, cell_pixels) < 1:
            raise ValueError("grid is (rows, columns), and cell_pixels is positive")
        layout = Grid((int(grid[0]), int(grid[1])), cell_pixels, moves := checked_moves(moves))
        if isinstance(episodes, str | Path):
            self.splits = read_splits(Path(episodes).expanduser(), layout.cells, cell_pixels, moves)
        else:
            self.splits = _from_memory(episodes, layout)
        shown = [each for part in self.splits.values() for each in part]
        self.moves = moves_in(shown) if isinstance(moves, int) else moves
        self.channels = channels_in(shown)
        self.footage = [] if footage is None else footage_for(footage, self.splits, layout.size)
        samples = ExpertSamples(self.splits["train"], horizon)
        super().__init__(samples, *evaluation_chunks(self.splits), batch_size, seed, workers)


def read_splits(
    folder: Path, grid: tuple[int, int], cell_pixels: int, moves: Moves
) -> dict[str, list[Demonstration]]:
    """The episodes of a folder, split by `folders.split`."""
    return {
        split: [read_episode(file, grid, cell_pixels, moves) for file in files.values()]
        for split, files in folders.split(folders.episode_files(folder), folder).items()
    }


def read_test_set(
    folder: Path, grid: tuple[int, int], cell_pixels: int, moves: Moves
) -> list[Demonstration]:
    """All episodes of a new folder, or those of its test split if it has one."""
    files = folders.episode_files(folder)
    tested = [file for name, file in files.items() if folders.split_of(name) == "test"]
    return [read_episode(file, grid, cell_pixels, moves) for file in tested or files.values()]


def footage_for(
    source: Any, splits: Mapping[str, Sequence[Any]], size: tuple[int, int]
) -> list[Footage]:
    """Read a folder or a list of footage, whose pictures must be like those of `splits`."""
    if isinstance(source, str | Path):
        files = folders.episode_files(Path(source).expanduser())
        found = [read_footage(file, size) for file in files.values()]
    else:
        found = []
        for number, episode in enumerate(source):
            with naming(name := f"footage {number}"):
                found.append(Footage(Path(name), as_arrays(episode), size))
    shapes = {each.shape for each in splits["train"]}
    for odd in (each for each in found if each.shape not in shapes):
        raise DemonstrationError(
            f"{odd.file}: its pictures are {list(odd.shape)}, but those of the demonstrations are"
            f" {list(min(shapes))}; footage needs the same height, width and channels"
        )
    unseen = (each for split in SPLITS[1:] for each in splits.get(split, ()))
    held_out = {each.footage.digest for each in unseen if isinstance(each, Demonstration)}
    if copies := [each.file for each in found if each.digest in held_out]:
        warnings.warn(
            f"{len(copies)} episodes of footage, such as {copies[0]}, are left out, because they"
            " are also validation or test episodes",
            stacklevel=1,
        )
    return [each for each in found if each.digest not in held_out]


def evaluation_chunks(splits: Mapping[str, Sequence[Any]]) -> tuple[list[Chunk], list[Chunk]]:
    """The batches of validation and of the test, which also takes the first training episodes."""
    kept = {**splits, "train": splits.get("train", [])[:EVALUATED_TRAINING_LEVELS]}
    train, val, test = (chunks(each, kept.get(each, []), _CHUNK_DEMONSTRATIONS) for each in SPLITS)
    return val, test + train


def moves_in(demonstrations: Sequence[Demonstration]) -> int:
    """8 if any step is diagonal, or else 4."""
    return 8 if any(np.diff(each.path, axis=0).all(axis=1).any() for each in demonstrations) else 4


def channels_in(demonstrations: Sequence[Demonstration], wanted: int | None = None) -> int:
    """The channels of a picture, which must be the same in all, and `wanted` if that is given."""
    channels = wanted or demonstrations[0].shape[2]
    for odd in (each for each in demonstrations if each.shape[2] != channels):
        other = "the run takes" if wanted else f"{demonstrations[0].file} has"
        raise DemonstrationError(
            f"{odd.file}: its pictures have {odd.shape[2]} channels, but {other} {channels}"
        )
    return channels


def export_demonstrations(folder: str | Path, splits: LevelSplits) -> None:
    """Write the levels' trajectories under `folder`, as `data.path` reads them, with no loss."""
    levels = {
        Path(folder, split, f"{number:07}.npz"): each
        for split in SPLITS
        for number, each in enumerate(getattr(splits, split))
    }
    for taken in filter(Path.exists, levels):
        raise FileExistsError(f"{taken} exists; export into a new folder")
    for file, each in levels.items():
        frames = [each.picture(step) for step in range(each.steps + 1)]
        write_episode(file, np.stack(frames), each.path, each.picture(-1))


def _from_memory(given: Any, layout: Grid) -> dict[str, list[Demonstration]]:
    groups: Iterable[Any] = given.items() if isinstance(given, Mapping) else [("", given)]
    found = {}
    for group, episodes in groups:
        for number, episode in enumerate(episodes):
            with naming(name := Path(group, f"episode {number}")):
                found[name.as_posix()] = layout.demonstration(name, as_arrays(episode))
    return {each: list(part.values()) for each, part in folders.split(found, "episodes").items()}
