"""The DataModules for an expert's episodes, and the export of generated ones to a folder."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wayfox.datamodules import folders
from wayfox.datamodules.batching import Chunk, chunks, level_chunks
from wayfox.datamodules.copies import source_of, unseen, without_copies
from wayfox.datamodules.episode_files import read_episode, write_episode
from wayfox.datamodules.episodes import EpisodeFormat, as_arrays, naming
from wayfox.datamodules.folders import SPLITS
from wayfox.datamodules.samples import ExpertSamples
from wayfox.datamodules.task import EVALUATED_TRAINING_LEVELS, TaskData
from wayfox.envs.episode import Episode, Splits
from wayfox.envs.errors import DemonstrationError
from wayfox.envs.frames import CELL_PIXELS
from wayfox.envs.outcomes import in_comparison
from wayfox.networks.frames import is_alike
from wayfox.solvers.moves import Moves, checked_moves

_CHUNK_DEMONSTRATIONS = 16


class DemonstrationData(TaskData):
    """An expert's episodes, split as `train.py` splits them.

    Args:
        episodes: a folder of episode files; or a list of dicts, each with `frames`, `cells` and
            optionally `previous` and `rewards`; or a dict with such a list for `train`, `val` and
            `test`.
        grid: the rows and columns that are laid over each picture.
        horizon: the number of the expert's cells in a sample; None for all that remain.
        batch_size: as for `TaskData`, as are `seed` and `workers`.
        cell_pixels: the side of a cell once the pictures are resized.
        moves: the steps to accept besides waiting: 4, 8, or `[M, 2]` offsets.
        footage: episodes with no expert, as a folder or a list of dicts with `frames`.

    Attributes:
        splits: the episodes of `train`, `val` and `test`, none of which has a copy in another.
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
        layout = EpisodeFormat(
            (int(grid[0]), int(grid[1])), cell_pixels, moves := checked_moves(moves)
        )
        found = without_losses(read_episodes(episodes, layout))
        parts = folders.split(found, episodes if isinstance(episodes, str | Path) else "episodes")
        self.splits = without_copies({split: [*part.values()] for split, part in parts.items()})
        self.cell_pixels, self.channels = cell_pixels, shape_in([*found.values()])[2]
        self.moves = moves_in(found.values()) if isinstance(moves, int) else moves
        self.footage: list[Episode] = []
        if footage is not None:
            held_out = self.splits["val"] + self.splits["test"]
            self.footage = footage_for(footage, layout, self.splits["train"], held_out)
        samples = ExpertSamples(self.splits["train"], horizon)
        super().__init__(samples, *evaluation_chunks(self.splits), batch_size, seed, workers)


class ExpertData(TaskData):
    """The expert's episodes on generated levels. Evaluation plays the levels.

    Args:
        splits: as from `generate_splits`.
        horizon: the number of cells in each sample's plan; None for all that remain.
        batch_size: as for `TaskData`, as are `seed` and `workers`.
    """

    cell_pixels, moves = CELL_PIXELS, 4

    def __init__(
        self,
        splits: Splits,
        horizon: int | None = 2,
        batch_size: int = 32,
        seed: int = 0,
        workers: int = 0,
    ) -> None:
        trained_on = level_chunks("train", splits.train[:EVALUATED_TRAINING_LEVELS])
        val, test = level_chunks("val", splits.val), level_chunks("test", splits.test) + trained_on
        super().__init__(ExpertSamples(splits.train, horizon), val, test, batch_size, seed, workers)


def read_episodes(given: Any, layout: EpisodeFormat) -> dict[str, Episode]:
    """The episodes of a folder, of a list, or of a dict of lists, by their relative names."""
    if isinstance(given, str | Path):
        files = folders.episode_files(Path(given).expanduser())
        return {name: read_episode(file, layout) for name, file in files.items()}
    groups: Iterable[Any] = given.items() if isinstance(given, Mapping) else [("", given)]
    found, kind = {}, "footage" if layout.needs == "frames" else "episode"
    for group, episodes in groups:
        for number, episode in enumerate(episodes):
            with naming(name := Path(group, f"{kind} {number}").as_posix()):
                found[name] = layout.episode(name, as_arrays(episode))
    return found


def lost_in(episodes: Mapping[str, Episode]) -> set[str]:
    """The names of the demonstrations that were truncated, or whose rewards show a loss."""
    shown = {name: each for name, each in episodes.items() if each.actions is None}
    compared = zip(shown, in_comparison([*shown.values()]), strict=True)
    return {name for name, each in compared if each.outcome in ("crash", "timeout")}


def without_losses(episodes: Mapping[str, Episode]) -> dict[str, Episode]:
    """Leave out lost demonstrations, whose last cell is no goal. A warning gives their count."""
    if lost := lost_in(episodes):
        how = {"lost" if episodes[name].outcome != "timeout" else "truncated" for name in lost}
        said = f"{len(lost):,} of the {len(episodes):,} episodes were {' or '.join(sorted(how))}"
        if len(lost) == len(episodes):
            raise DemonstrationError(f"{min(lost)}: {said}, so there is nothing to imitate")
        warnings.warn(f"{said}, so they are left out; the first is {min(lost)}", stacklevel=1)
    return {name: each for name, each in episodes.items() if name not in lost}


def footage_for(
    given: Any, layout: EpisodeFormat, train: Sequence[Episode], held_out: Iterable[Episode]
) -> list[Episode]:
    """Read footage with pictures like those of `train`, less any that shows what is `held_out`."""
    found = [*read_episodes(given, replace(layout, needs="frames")).values()]
    shapes = {each.source.shape for each in train if each.source} or {source_of(train[0]).shape}
    for odd in (each for each in map(source_of, found) if each.shape not in shapes):
        raise DemonstrationError(
            f"{odd.name}: its pictures are {list(odd.shape)}, but those of the demonstrations are"
            f" {list(min(shapes))}; footage needs the same height, width and channels"
        )
    shown = {source_of(each).pictures_digest for each in held_out}
    return unseen(found, shown, "footage", "validation or the test has a copy")


def evaluation_chunks(splits: Mapping[str, Sequence[Episode]]) -> tuple[list[Chunk], list[Chunk]]:
    """The batches of validation and of the test, which also takes the first training episodes."""
    kept = {**splits, "train": splits.get("train", [])[:EVALUATED_TRAINING_LEVELS]}
    train, val, test = (chunks(each, kept.get(each, []), _CHUNK_DEMONSTRATIONS) for each in SPLITS)
    return val, test + train


def moves_in(demonstrations: Iterable[Episode]) -> int:
    """8 if any step is diagonal, or else 4."""
    return 8 if any(np.diff(each.path, axis=0).all(axis=1).any() for each in demonstrations) else 4


def shape_in(
    episodes: Sequence[Episode], channels: int | None = None, size: tuple[int, int] | None = None
) -> tuple[int, int, int]:
    """The first picture's height, width and channels. The rest may differ only in resolution.

    All must also have the `channels`, and the proportions of the `size`, that a run takes.
    """
    first, *_ = sources = [source_of(each) for each in episodes]
    for each in sources:
        if each.shape[2] != (wanted := channels or first.shape[2]):
            other = "the run takes" if channels else f"{first.name} has"
            raise DemonstrationError(
                f"{each.name}: its pictures have {each.shape[2]} channels, but {other} {wanted}"
            )
        if not is_alike(each.shape[:2], sides := size or first.shape[:2]):
            raise DemonstrationError(
                f"{each.name}: its pictures are {each.shape[0]}x{each.shape[1]}, but those of"
                f" {'the run' if size else first.name} are {sides[0]}x{sides[1]};"
                " one grid cannot fit both"
            )
    return first.shape


def export_demonstrations(folder: str | Path, splits: Splits) -> None:
    """Write the levels' episodes under `folder`, as `data.path` reads them, with no loss."""
    levels = {
        Path(folder, split, f"{number:07}.npz"): each
        for split in SPLITS
        for number, each in enumerate(getattr(splits, split))
    }
    for taken in filter(Path.exists, levels):
        raise FileExistsError(f"{taken} exists; export into a new folder")
    for file, each in levels.items():
        write_episode(file, **as_arrays(each))
