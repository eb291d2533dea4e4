"""Check an episode's arrays and store its pictures, whether they came from a file or memory."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wayfox.datamodules.copies import source_from
from wayfox.envs.episode import Episode
from wayfox.envs.errors import DemonstrationError
from wayfox.envs.outcomes import outcome_of
from wayfox.networks.frames import as_picture, has_channels_first, picture_shape, resized
from wayfox.rollouts.picture_store import PictureStore, StoredPictures
from wayfox.solvers.moves import Moves, checked_moves, offsets_of

MAX_STEPS = 100_000
MAX_PICTURE_SIDE = 8192

ARRAYS = ("frames", "cells", "previous", "actions", "rewards", "terminated")

Arrays = Mapping[str, Any]
"""Some of `ARRAYS`. Each has a `shape` and a `dtype`, and yields its rows."""


@dataclass(frozen=True)
class EpisodeFormat:
    """How episodes are read.

    Attributes:
        grid: the rows and columns that are laid over each picture.
        cell_pixels: a cell's side once the pictures are resized.
        moves: the steps that `cells` may take besides waiting.
        needs: `cells` for a demonstration, `actions` for an episode of play, or `frames` alone.
            Play also takes any `cells`, and a demonstration any `rewards`. The rest is ignored.
    """

    grid: tuple[int, int]
    cell_pixels: int
    moves: Moves = 8
    needs: str = "cells"

    @property
    def size(self) -> tuple[int, int]:
        """A resized picture's height and width."""
        return self.grid[0] * self.cell_pixels, self.grid[1] * self.cell_pixels

    def episode(self, name: str | Path, arrays: Arrays) -> Episode:
        """Check the arrays, and store the pictures. Only a few are in memory at a time."""
        shape, cells = checked_pictures(arrays), None
        if has_channels_first(shape, self.grid):
            raise ValueError(
                "frames must be [L, height, width, 3] or [L, height, width, C]. With the channels"
                f" last, {list(arrays['frames'].shape)} does not fit the grid"
            )
        area = "{}x{} grid; cells are [row, column], and data.grid is [rows, columns]"
        if self.needs == "cells" or (self.needs == "actions" and "cells" in arrays):
            moves = self.moves if self.needs == "cells" else None
            cells = checked_cells(arrays, self.grid, area.format(*self.grid), moves)
        steps = checked_steps(arrays) if self.needs == "actions" else {}
        if self.needs == "cells" and "rewards" in arrays:  # Some recorders keep one for each frame.
            rewards = _checked_rewards(arrays, arrays["frames"].shape[:1])
            steps = {"rewards": rewards, "outcome": outcome_of(rewards, True, False, {})}
        pictures = StoredPictures(PictureStore.shared())

        def stored(given: Iterable[ArrayLike]) -> Iterator[NDArray[np.uint8]]:
            for each in given:
                planes = np.ascontiguousarray(as_picture(each, "frames").transpose(2, 0, 1))
                pictures.append(resized(planes, self.size))
                yield planes

        previous = stored([arrays["previous"]] if "previous" in arrays else [])
        source = source_from(str(name), shape, previous, stored(arrays["frames"]), cells)
        goal = cells[-1] if cells is not None and self.needs == "cells" else None
        return Episode(pictures, "previous" in arrays, cells, goal, source=source, **steps)


@contextmanager
def naming(file: str | Path) -> Iterator[None]:
    """Raise a `ValueError` or an `OSError` as a `DemonstrationError` that names the episode."""
    try:
        yield
    except (OSError, ValueError) as error:
        raise DemonstrationError(f"{file}: {getattr(error, 'strerror', None) or error}") from None


def as_arrays(episode: Any) -> Arrays:
    """A dict of arrays, lists or CPU tensors as NumPy arrays, without the entries that are None."""
    if isinstance(episode, Episode):
        pictures = episode.clip(-1, episode.steps + 1).transpose(0, 2, 3, 1)
        previous = pictures[0] if episode.has_previous else None
        episode = {"frames": pictures[1:], "cells": episode.positions, "previous": previous}
    if not isinstance(episode, Mapping):
        raise ValueError(f"an episode is a dict of frames and cells, got {type(episode).__name__}")
    return {n: np.asarray(a) if n in ARRAYS else a for n, a in episode.items() if a is not None}


def checked_pictures(arrays: Arrays) -> tuple[int, int, int]:
    """A picture's height, width and channels, found without reading any."""
    frames = _required(arrays, "frames")
    shape = picture_shape(frames.shape[1:], frames.dtype, "frames", " from step 0 on")
    if not 1 <= min(shape[:2]) <= max(shape[:2]) <= MAX_PICTURE_SIDE:
        raise ValueError(f"a picture's sides are 1 to {MAX_PICTURE_SIDE:,}, got {list(shape[:2])}")
    if not 2 <= frames.shape[0] <= MAX_STEPS:
        raise ValueError(f"an episode has 2 to {MAX_STEPS:,} frames, got {frames.shape[0]:,}")
    if "previous" in arrays:
        previous = _required(arrays, "previous")
        if picture_shape(previous.shape, previous.dtype, "previous") != shape:
            raise ValueError(
                f"previous is {list(previous.shape)}, but a frame is {list(frames.shape[1:])}"
            )
    return shape


def checked_cells(
    arrays: Arrays, limits: tuple[int, int], area: str, moves: Moves | None
) -> NDArray[np.int16]:
    """The cells, if each frame has one below `limits`, and with `moves` one move from the last."""
    stored, pictures = _required(arrays, "cells"), arrays["frames"].shape[0]
    if stored.dtype.kind not in "iu" or stored.shape[1:] != (2,):
        raise ValueError(f"cells must be integers [L, 2], got {stored.dtype} {list(stored.shape)}")
    if (count := stored.shape[0]) != pictures:
        raise ValueError(
            f"step {min(count, pictures)} has no {'cell' if count < pictures else 'frame'}:"
            f" the lengths are unequal, {pictures} frames and {count} cells"
        )
    cells = np.asarray(stored)
    for step in np.flatnonzero(((cells < 0) | (cells >= limits)).any(axis=1)):
        raise ValueError(f"step {step}: the cell {cells[step].tolist()} is off the {area}")
    cells = cells.astype(np.int16)
    if moves is None:
        return cells
    offsets = offsets_of(moves := checked_moves(moves))
    is_move = (np.diff(cells, axis=0)[:, None] == [(0, 0), *offsets]).all(axis=2).any(axis=1)
    named = f"{moves} moves" if isinstance(moves, int) else f"moves {list(map(list, offsets))}"
    for step in np.flatnonzero(~is_move) + 1:
        raise ValueError(
            f"step {step}: a jump from {cells[step - 1].tolist()} to {cells[step].tolist()},"
            f" which is none of the {named}"
        )
    return cells


def checked_steps(arrays: Arrays) -> dict[str, Any]:
    """An episode's `actions`, `rewards` and `outcome`. With no rewards, all are 0."""
    actions = _per_step(arrays, "actions", "iu", "integers").astype(np.int64)
    rewards = _checked_rewards(arrays) if "rewards" in arrays else np.zeros(len(actions))
    ends: Any = False
    if "terminated" in arrays:
        ends = _per_step(arrays, "terminated", "biu", "true or false, or", ())
    for step in np.flatnonzero(np.ravel(ends)[:-1]):
        raise ValueError(f"step {step}: the episode terminates before its end; write one per file")
    outcome = outcome_of(rewards, bool(np.any(ends)), False, {})
    return {"actions": actions, "rewards": rewards, "outcome": outcome}


def _checked_rewards(arrays: Arrays, *shapes: tuple[int, ...]) -> NDArray[np.float64]:
    rewards = _per_step(arrays, "rewards", "biuf", "numbers", *shapes).astype(np.float64)
    for step in np.flatnonzero(~np.isfinite(rewards)):
        raise ValueError(f"step {step}: the reward is {rewards[step]}")
    return rewards[1 - arrays["frames"].shape[0] :]


def _per_step(
    arrays: Arrays, name: str, kinds: str, meaning: str, *shapes: tuple[int, ...]
) -> NDArray[Any]:
    stored, steps = _required(arrays, name), arrays["frames"].shape[0] - 1
    if stored.dtype.kind not in kinds or stored.shape not in ((steps,), *shapes):
        raise ValueError(
            f"{name} must be {meaning}, one for each of the {steps:,} steps between the frames;"
            f" got {stored.dtype} {list(stored.shape)}"
        )
    return np.asarray(stored)


def _required(arrays: Arrays, name: str) -> Any:
    if name not in arrays:
        raise ValueError(f"it has no array named {name}, only: {', '.join(map(str, arrays))}")
    if arrays[name].dtype.hasobject and name != "cells":
        raise ValueError(f"{name} holds Python objects, which are never unpickled; save one array")
    return arrays[name]
