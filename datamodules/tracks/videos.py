"""The pictures behind tracks: a video, or a still picture."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from wayfox.datamodules.episodes import MAX_PICTURE_SIDE, naming
from wayfox.envs.episode import Pictures
from wayfox.networks.frames import resized
from wayfox.rollouts.picture_store import PictureStore, StoredPictures

Size = tuple[int, int]
Picture = NDArray[np.uint8]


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
