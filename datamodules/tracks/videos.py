"""The pictures behind tracks: a still one, or a video with each demonstrator painted out."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps

from wayfox.datamodules.episodes import MAX_PICTURE_SIDE, naming
from wayfox.datamodules.tracks.paths import at_frames
from wayfox.datamodules.tracks.splits import Period
from wayfox.datamodules.tracks.tables import Track
from wayfox.envs.episode import OnDemand, Pictures
from wayfox.networks.frames import resized
from wayfox.rollouts.picture_store import PictureStore, StoredPictures

Size = tuple[int, int]
Picture = NDArray[np.uint8]

_BLOCK_STEPS, _BLOCK_PICTURES = 200, 15
_BOX_MARGIN, _BOX_CELLS = 1.3, 3


@dataclass(frozen=True)
class Video:
    """Every `step`-th of a video's `frames`, as `pictures` that are kept on disk."""

    pictures: Pictures
    step: int
    frames: int


def read_picture(path: Path, size: Size) -> tuple[Picture, Size]:
    """The `[3, height, width]` picture at `size`, and its own size, as a viewer shows it."""
    with naming(path):
        try:
            with Image.open(path) as stored:
                _check_size(stored.size)
                if stored.mode.startswith(("I", "F")):
                    raise ValueError("it has more than 8 bits a channel; save it with 8")
                upright = ImageOps.exif_transpose(stored) or stored
                picture = np.asarray(upright.convert("RGB"))
        except (Image.DecompressionBombError, SyntaxError) as error:
            raise ValueError(error) from None
    return resized(picture.transpose(2, 0, 1), size), (picture.shape[0], picture.shape[1])


def video_size(path: Path) -> Size:
    """The height and width of its frames, as a player shows them."""
    with naming(path):
        for frame in _decoded(path):
            height, width, _ = _upright(frame).shape
            _check_size((height, width))
            return height, width
        raise ValueError("the video has no frames")


def read_video(path: Path, size: Size, step: int) -> Video:
    """Decode all of it, one frame at a time. The pictures are resized to `size`."""
    pictures, count = StoredPictures(PictureStore.shared()), 0
    with naming(path):
        for count, frame in enumerate(_decoded(path), start=1):
            if (count - 1) % step == 0:
                pictures.append(resized(_upright(frame).transpose(2, 0, 1), size))
    return Video(pictures, step, count)


def _decoded(path: Path) -> Iterator[Any]:
    try:
        import av
    except ImportError:
        raise ValueError("a video needs the extra video: pip install 'wayfox[video]'") from None
    path.stat()
    count = 0
    try:
        # A playlist must not make it open anything but files.
        with av.open(str(path.absolute()), options={"protocol_whitelist": "file"}) as container:
            if not container.streams.video:
                raise ValueError("it holds no video")
            for frame in _frames(container):
                count += 1
                yield frame
    except av.FFmpegError as error:
        raise ValueError(f"no video, or damaged at frame {count:,}: {error.strerror}") from None


def _frames(container: Any) -> Iterator[Any]:
    """One for each frame number. The header may count more than FFmpeg gives, in a whole file.

    An AVI keeps a dropped frame's place, and the frame before it is given again there. An MP4 keeps
    the frames that its edit list leaves out, so only its duration shows that it is cut off.
    """
    stream, is_avi = container.streams.video[0], container.format.name == "avi"
    stream.codec_context.options = {"err_detect": "explode"}
    ticks = max(1 / (stream.time_base * (stream.guessed_rate or 1)), 1)  # Of one frame.
    numbers, shown, count, packets, end = deque[int](), None, 0, 0, 0
    for packet in container.demux(stream):
        if packet.size:
            time = (packet.dts if is_avi else packet.pts) or 0
            numbers.append(round(time / ticks) * is_avi)
            packets, end = packets + 1, max(end, time)
        for frame in packet.decode():
            if packet.is_corrupt or frame.is_corrupt:
                raise ValueError(f"the video is damaged at frame {count:,}")
            dropped = max(numbers.popleft() - count, 0) if numbers else 0
            yield from repeat(shown or frame, dropped)
            yield (shown := frame)
            count += dropped + 1
    length = stream.frames if is_avi else (stream.start_time or 0) + (stream.duration or 0)
    if packets < stream.frames and length - end >= 2 * ticks:
        raise ValueError(
            f"the video is damaged: it has {count:,} of {int(length / ticks):,} frames"
        )


def _upright(frame: Any) -> Picture:
    return np.ascontiguousarray(np.rot90(frame.to_ndarray(format="rgb24"), frame.rotation // 90))


def _check_size(size: Sequence[int]) -> None:
    if max(size) > MAX_PICTURE_SIDE:
        raise ValueError(f"a picture's sides are at most {MAX_PICTURE_SIDE:,}, got {max(size):,}")


class Eraser:
    """Takes a demonstrator out of a video, so that no policy learns to follow their image.

    It has a background for each block of steps, since the light may change.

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
