"""Take a demonstrator out of a video, so that no policy learns to follow its own image."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from wayfox.datamodules.tracks.paths import at_frames
from wayfox.datamodules.tracks.splits import Period
from wayfox.datamodules.tracks.tables import Track
from wayfox.datamodules.tracks.videos import Picture, Video
from wayfox.envs.episode import OnDemand
from wayfox.rollouts.picture_store import PictureStore, StoredPictures

_BLOCK_STEPS, _BLOCK_PICTURES = 200, 15
_BOX_MARGIN, _BOX_CELLS = 1.3, 3


class Eraser:
    """A video, and its background for each block of steps, since the light may change.

    Args:
        video: its pictures are shared by all tracks.
        everyone: all pieces of tracks, whose boxes are left out of the background.
        periods: those of the splits. No block spans two of them.
        cell: a cell's width and height in the tracks' pixels.
        cell_pixels: its side in the video's stored pictures.
    """

    def __init__(
        self,
        video: Video,
        everyone: Sequence[Track],
        periods: Iterable[Period],
        cell: NDArray[Any],
        cell_pixels: int,
    ) -> None:
        self.video, self._cell, self._scale = video, cell, cell_pixels / cell
        self._firsts: list[int] = []
        self._backgrounds = StoredPictures(PictureStore.shared())
        for period in periods:
            steps = range(*np.ceil(np.clip(period, 0, video.frames) / video.step).astype(int))
            for block in filter(len, np.array_split(steps, len(steps) // _BLOCK_STEPS + 1)):
                chosen = block[:: len(block) // _BLOCK_PICTURES + 1]
                self._backgrounds.append(self._median(chosen, everyone))
                self._firsts.append(block[0])

    def without(self, rows: Track) -> OnDemand:
        """The pictures at a track's rows, one step apart, with the background in its box."""
        first = int(rows[0, 0]) // self.video.step
        return OnDemand(len(rows), partial(self._erased, first, self._boxes(rows)))

    def _erased(self, first: int, boxes: NDArray[np.int64], index: int) -> Picture:
        step, (top, left, bottom, right) = first + index, boxes[index]
        background = self._backgrounds[int(np.searchsorted(self._firsts, step, side="right")) - 1]
        picture = self.video.pictures[step].copy()
        picture[:, top:bottom, left:right] = background[:, top:bottom, left:right]
        return picture

    def _median(self, steps: NDArray[Any], everyone: Sequence[Track]) -> Picture:
        """Each pixel's median over those of the steps at which nobody covers it."""
        whole = torch.from_numpy(np.stack([self.video.pictures[step] for step in steps])).float()
        clear = whole.clone()
        for picture, frame in zip(clear, steps * self.video.step, strict=True):
            for piece in (each for each in everyone if each[0, 0] <= frame <= each[-1, 0]):
                top, left, bottom, right = self._boxes(at_frames(piece, frame[None]))[0]
                picture[:, top:bottom, left:right] = torch.nan
        median = clear.nanmedian(dim=0).values
        usual = whole[0].flatten(1).median(dim=1).values[:, None, None]  # Where someone never left.
        return median.where(~median.isnan(), usual).byte().numpy()

    def _boxes(self, rows: Track) -> NDArray[np.int64]:
        """`[L, 4]`: the top, left, bottom and right in the stored pictures."""
        given = rows[:, 3:]
        sides = np.where(
            np.isfinite(given) & (given > 0), _BOX_MARGIN * given, _BOX_CELLS * self._cell
        )
        low, high = ((rows[:, 1:3] + sign * sides / 2) * self._scale for sign in (-1, 1))
        corners = np.concatenate([np.floor(low)[:, ::-1], np.ceil(high)[:, ::-1]], axis=1)
        return np.asarray(corners.clip(0, 2**31), np.int64)
