"""Episodes that have been checked and stored, whether they came from files or from memory."""

import hashlib
from array import array
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wayfox.datamodules.picture_store import PictureStore
from wayfox.envs.errors import DemonstrationError
from wayfox.networks.frames import as_picture, picture_shape, resized
from wayfox.solvers.moves import Moves, checked_moves, offsets_of

MAX_STEPS = 100_000
MAX_PICTURE_SIDE = 8192

Arrays = Mapping[str, Any]
"""`frames`, `cells` and `previous`. Each has a `shape` and a `dtype`, and yields its rows."""


class Footage:
    """An episode's L pictures. They are read once, resized, and kept in a `PictureStore`.

    Attributes:
        file: where they came from, or a name for an episode that came from memory.
        size: the height and width to which they are resized.
        shape: a picture's height, width and channels before that.
        has_previous: whether the picture before the first is known.
        digest: of the L pictures' values, however they were saved.
        previous_digest: the same for the picture before them.
    """

    def __init__(self, file: Path, arrays: Arrays, size: tuple[int, int]) -> None:
        self.file, self.size, self.shape = file, size, checked_pictures(arrays)
        self.has_previous = "previous" in arrays
        self._store, self._places = PictureStore.shared(), array("q")
        previous = [arrays["previous"]] if self.has_previous else []
        self.previous_digest, self.digest = self._add(previous), self._add(arrays["frames"])

    def __len__(self) -> int:
        return len(self._places) // 2 - self.has_previous

    def pictures(self, first: int, last: int) -> NDArray[np.uint8]:
        """`[last - first, C, *size]`. Step -1 is the previous picture, or else the first again."""
        stored = (max(step + self.has_previous, 0) for step in range(first, last))
        values = [self._store.get(self._places[2 * i], self._places[2 * i + 1]) for i in stored]
        return np.stack(values).reshape(last - first, -1, *self.size)

    def _add(self, pictures: Iterable[ArrayLike]) -> str:
        digest = hashlib.sha256(repr(self.shape).encode())
        for picture in pictures:
            planes = np.ascontiguousarray(as_picture(picture, "frames").transpose(2, 0, 1))
            digest.update(planes.data)
            self._places.extend(self._store.add(resized(planes, self.size)))
        return digest.hexdigest()[:32]


class Demonstration:
    """An expert's episode.

    Attributes:
        file: where it came from.
        path: `[steps + 1, 2]` cells.
        size: the height and width to which its pictures are resized.
        footage: its pictures; by default those of `file`.
    """

    def __init__(
        self,
        file: Path,
        path: NDArray[np.int16],
        size: tuple[int, int],
        footage: Footage | None = None,
    ) -> None:
        self.file, self.path, self.size = file, path, size
        self.footage = footage or Footage(file, np.load(file), size)
        self.pictures, self.has_previous = self.footage.pictures, self.footage.has_previous
        self.shape = self.footage.shape

    def __len__(self) -> int:
        return len(self.path)

    @property
    def digest(self) -> str:
        """Of the pictures and the cells."""
        pictures = (self.footage.previous_digest + self.footage.digest).encode()
        return hashlib.sha256(pictures + self.path.astype("<i2").tobytes()).hexdigest()[:32]

    def frames(self, step: int) -> NDArray[np.uint8]:
        """`[2C, *size]`, the previous and the current picture."""
        return self.pictures(step - 1, step + 1).reshape(-1, *self.size)


@dataclass(frozen=True)
class Grid:
    """The rows and columns laid over each picture, a cell's side once resized, and the moves."""

    cells: tuple[int, int]
    cell_pixels: int
    moves: Moves

    @property
    def size(self) -> tuple[int, int]:
        """A resized picture's height and width."""
        return self.cells[0] * self.cell_pixels, self.cells[1] * self.cell_pixels

    def demonstration(self, file: Path, arrays: Arrays) -> Demonstration:
        """Check an episode's arrays, and store its pictures."""
        *sides, channels = checked_pictures(arrays)
        has_few_rows = sides[0] <= 4 and sides[0] % self.cells[0]
        if channels != 3 and (has_few_rows or np.less(sides, self.cells).any()):
            raise ValueError(
                "frames must be [L, height, width, 3] or [L, height, width, C]. With the channels"
                f" last, {list(arrays['frames'].shape)} does not fit the grid"
            )
        area = "{}x{} grid; cells are [row, column], and data.grid is [rows, columns]"
        path = checked_cells(arrays, self.cells, area.format(*self.cells), self.moves)
        return Demonstration(file, path, self.size, Footage(file, arrays, self.size))


@contextmanager
def naming(file: str | Path) -> Iterator[None]:
    """Raise a `ValueError` or an `OSError` as a `DemonstrationError` that names the episode."""
    try:
        yield
    except (OSError, ValueError) as error:
        raise DemonstrationError(f"{file}: {getattr(error, 'strerror', None) or error}") from None


def as_arrays(episode: Any) -> Arrays:
    """A dict of arrays, lists or CPU tensors as NumPy arrays, without the entries that are None."""
    if not isinstance(episode, Mapping):
        raise ValueError(f"an episode is a dict of frames and cells, got {type(episode).__name__}")
    names = ("frames", "cells", "previous")
    return {n: np.asarray(a) if n in names else a for n, a in episode.items() if a is not None}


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
    arrays: Arrays, limits: tuple[int, int], area: str, moves: Moves
) -> NDArray[np.int16]:
    """The cells, if there is one for each frame, below `limits` and one move from the last."""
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
    offsets = offsets_of(moves := checked_moves(moves))
    is_move = (np.diff(cells, axis=0)[:, None] == [(0, 0), *offsets]).all(axis=2).any(axis=1)
    named = f"{moves} moves" if isinstance(moves, int) else f"moves {list(map(list, offsets))}"
    for step in np.flatnonzero(~is_move) + 1:
        raise ValueError(
            f"step {step}: a jump from {cells[step - 1].tolist()} to {cells[step].tolist()},"
            f" which is none of the {named}"
        )
    return cells


def _required(arrays: Arrays, name: str) -> Any:
    if name not in arrays:
        raise ValueError(f"it has no array named {name}, only: {', '.join(map(str, arrays))}")
    if arrays[name].dtype.hasobject and name != "cells":
        raise ValueError(f"{name} holds Python objects, which are never unpickled; save one array")
    return arrays[name]
