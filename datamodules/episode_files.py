"""Episodes as `.npz` files, one for each. `docs/own-task.md` has the format."""

import lzma
import math
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import ArrayLike, NDArray

from wayfox.datamodules import episodes, minari_sets
from wayfox.envs.episode import Episode
from wayfox.solvers.moves import Moves

_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, TokenError, SyntaxError)
_UNSUPPORTED = (NotImplementedError, RuntimeError)
"""What `zipfile` raises for an unknown compression or a password."""


def read_episode(file: Path, layout: episodes.EpisodeFormat) -> Episode:
    """Check a whole file, and store its pictures. Only one of them is in memory at a time.

    Raises:
        DemonstrationError: naming the file, the step where there is one, and the cause.
    """
    if not file.suffix:
        with episodes.naming(file):
            return minari_sets.read_episode(file, layout)
    with _opened(file) as arrays:
        return layout.episode(file, arrays)


def write_episode(
    file: str | Path,
    frames: ArrayLike,
    cells: ArrayLike | None = None,
    previous: ArrayLike | None = None,
    moves: Moves = 8,
    *,
    actions: ArrayLike | None = None,
    rewards: ArrayLike | None = None,
    terminated: ArrayLike | None = None,
) -> None:
    """Write one episode's file, compressed, and its folder if need be. It never overwrites.

    Each step of `cells` must wait or be one of `moves`, which may be `[M, 2]` offsets.
    An episode of play has `actions` and `rewards`, one for each step between its frames, and says
    whether it `terminated`. Its `cells` may take any step.

    Raises:
        DemonstrationError: before anything is written, if no grid could make the episode valid.
    """
    with episodes.naming(file):
        if Path(file).suffix.lower() != ".npz":
            raise ValueError("the name must end in .npz, or training would not find the file")
        given = (frames, cells, previous, actions, rewards, terminated)
        arrays = episodes.as_arrays(dict(zip(episodes.ARRAYS, given, strict=True)))
        height, width, _ = episodes.checked_pictures(arrays)
        if is_play := any(each is not None for each in (actions, rewards, terminated)):
            episodes.checked_steps(arrays)
        if cells is not None:
            area = f"{height}x{width} picture"
            episodes.checked_cells(arrays, (height, width), area, None if is_play else moves)
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    with Path(file).open("xb") as opened:
        np.savez_compressed(opened, **arrays)


class _StoredArray:
    """An array in an archive. Its header can be checked before any of its values is read."""

    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        self._archive, self._name = archive, name

    shape = property(lambda self: self._header[0])
    dtype = property(lambda self: self._header[2])

    @cached_property
    def _header(self) -> tuple[tuple[int, ...], bool, np.dtype[Any], int]:
        """The shape, whether it is in Fortran's order, the type, and the header's own length."""
        with self._archive.open(self._name) as member:
            is_first = npy.read_magic(member) == (1, 0)
            read = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
            return *read(member), member.tell()

    def __array__(self, *_: Any, **__: Any) -> NDArray[Any]:
        with self._archive.open(self._name) as member:
            return npy.read_array(member, allow_pickle=False)

    def __iter__(self) -> Iterator[NDArray[Any]]:
        shape, in_fortran_order, dtype, first = self._header
        size = math.prod(shape[1:]) * dtype.itemsize
        if self._archive.getinfo(self._name).file_size < first + shape[0] * size:
            raise EOFError(f"{self._name} holds fewer values than its shape says")
        with self._archive.open(self._name) as member:
            member.seek(first)
            if not in_fortran_order:
                for _ in range(shape[0]):
                    yield np.frombuffer(member.read(size), dtype).reshape(shape[1:])
                return
            with tempfile.TemporaryFile() as unpacked:  # Each row is spread over the whole array.
                shutil.copyfileobj(member, unpacked)
                unpacked.flush()
                yield from np.memmap(unpacked, dtype, "r", shape=shape, order="F")


@contextmanager
def _opened(file: Path) -> Iterator[episodes.Arrays]:
    with episodes.naming(file):
        try:
            with zipfile.ZipFile(file) as archive:
                yield {n.removesuffix(".npy"): _StoredArray(archive, n) for n in archive.namelist()}
        except _DAMAGE + _UNSUPPORTED as error:
            raise ValueError(f"cut off, damaged or not an .npz file: {error}") from None
