"""Demonstrations as `.npz` files, one for each episode. `docs/own-task.md` has the format."""

import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import ArrayLike, NDArray

from wayfox.envs.errors import DemonstrationError
from wayfox.envs.frames import stack_frames
from wayfox.networks.frames import as_colour, resized

MAX_STEPS = 100_000
MAX_PICTURE_SIDE = 8192


@dataclass(frozen=True, slots=True)
class Demonstration:
    """An episode whose cells are in memory and whose pictures stay in its file.

    Attributes:
        path: `[steps + 1, 2]` cells.
        size: the height and width to which its pictures are resized.
    """

    file: Path
    path: NDArray[np.int16]
    size: tuple[int, int]

    def frames(self, step: int) -> NDArray[np.uint8]:
        """`[6, *size]`, the previous and the current picture. Only those two are held."""
        with _opened(self.file) as archive:
            pictures = list(_pictures(archive, max(step - 1, 0), step + 1))
            if step == 0 and "previous.npy" in archive.namelist():
                pictures.insert(0, _array(archive, "previous"))
        return resized(stack_frames(as_colour(pictures[0]), as_colour(pictures[-1])), self.size)


def read_episode(file: Path, grid: tuple[int, int], cell_pixels: int, moves: int) -> Demonstration:
    """Check a file without reading its pictures.

    Raises:
        DemonstrationError: naming the file, the step where there is one, and the cause.
    """
    with _opened(file) as archive:
        for name in ("frames", "cells"):
            if f"{name}.npy" not in archive.namelist():
                held = ", ".join(each.removesuffix(".npy") for each in archive.namelist())
                raise ValueError(f"it has no array named {name}, only: {held}")
        shape = _check_pictures(archive, "frames", leading=1)
        if "previous.npy" in archive.namelist():
            previous = _check_pictures(archive, "previous", leading=0)
            if previous != shape[1:]:
                raise ValueError(f"previous is {list(previous)}, but a frame is {list(shape[1:])}")
        cells = _checked_cells(archive, shape[0], grid, moves)
    return Demonstration(file, cells, (grid[0] * cell_pixels, grid[1] * cell_pixels))


def write_episode(
    file: str | Path, frames: ArrayLike, cells: ArrayLike, previous: ArrayLike | None = None
) -> None:
    """Write one episode's file, compressed, and its folder if need be. It never overwrites."""
    arrays: dict[str, Any] = {"frames": frames, "cells": cells, "previous": previous}
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    with Path(file).open("xb") as opened:
        np.savez_compressed(opened, **{name: a for name, a in arrays.items() if a is not None})


@contextmanager
def _opened(file: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(file) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise DemonstrationError(f"{file}: cut off, damaged or not an .npz file: {error}") from None
    except OSError as error:
        raise DemonstrationError(f"{file}: {error.strerror}") from None
    except ValueError as error:
        raise DemonstrationError(f"{file}: {error}") from None


def _header(member: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """An array's shape, whether it is in Fortran's order, and its type."""
    is_first_version = npy.read_magic(member) == (1, 0)
    return (npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0)(member)


def _array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with archive.open(f"{name}.npy") as member:
        return npy.read_array(member, allow_pickle=False)


def _pictures(archive: zipfile.ZipFile, first: int, last: int) -> NDArray[np.uint8]:
    with archive.open("frames.npy") as member:
        shape, in_fortran_order, _ = _header(member)
        if in_fortran_order:  # Each picture is spread over the whole array.
            return _array(archive, "frames")[first:last]
        size = math.prod(shape[1:])
        member.seek(first * size, 1)
        content = member.read((last - first) * size)
    return np.frombuffer(content, np.uint8).reshape(last - first, *shape[1:])


def _check_pictures(archive: zipfile.ZipFile, name: str, leading: int) -> tuple[int, ...]:
    with archive.open(f"{name}.npy") as member:
        shape, _, dtype = _header(member)
    if dtype.hasobject:
        raise ValueError(f"{name} holds Python objects, which are never unpickled; save one array")
    if dtype != np.uint8:
        raise ValueError(
            f"{name} is {dtype} from step 0 on, so its range is unclear (0 to 1? 0 to 255?);"
            " save pictures as uint8 from 0 to 255"
        )
    picture = shape[leading:]
    if len(picture) < 2 or picture[2:] not in ((), (1,), (3,)):
        lead = "L, " * leading
        raise ValueError(
            f"{name} must be [{lead}height, width, 3] or grey [{lead}height, width],"
            f" got {list(shape)}"
        )
    if not 1 <= min(picture[:2]) <= max(picture[:2]) <= MAX_PICTURE_SIDE:
        raise ValueError(f"a picture's sides are 1 to {MAX_PICTURE_SIDE:,}, got {list(picture)}")
    return shape


def _checked_cells(
    archive: zipfile.ZipFile, pictures: int, grid: tuple[int, int], moves: int
) -> NDArray[np.int16]:
    with archive.open("cells.npy") as member:
        shape, _, dtype = _header(member)
    if dtype.kind not in "iu" or shape[1:] != (2,):
        raise ValueError(f"cells must be integers [L, 2], got {dtype} {list(shape)}")
    if shape[0] != pictures:
        lacking = "cell" if shape[0] < pictures else "frame"
        raise ValueError(
            f"step {min(shape[0], pictures)} has no {lacking}:"
            f" the lengths are unequal, {pictures} frames and {shape[0]} cells"
        )
    if not 2 <= pictures <= MAX_STEPS:
        raise ValueError(f"an episode has 2 to {MAX_STEPS:,} frames, got {pictures:,}")

    cells = _array(archive, "cells")
    for step in np.flatnonzero(((cells < 0) | (cells >= grid)).any(axis=1)):
        raise ValueError(
            f"step {step}: the cell {cells[step].tolist()} is off the {grid[0]}x{grid[1]} grid;"
            " cells are [row, column], and data.grid is [rows, columns]"
        )
    cells = cells.astype(np.int16)
    change = np.abs(np.diff(cells, axis=0))
    for step in np.flatnonzero((change.max(axis=1) if moves == 8 else change.sum(axis=1)) > 1) + 1:
        raise ValueError(
            f"step {step}: a jump from {cells[step - 1].tolist()} to {cells[step].tolist()},"
            f" which is none of the {moves} moves"
        )
    return cells
