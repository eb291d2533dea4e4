"""What networks assume of their input: the previous and the current picture, of C channels each."""

import math
from collections.abc import Sequence
from colorsys import hsv_to_rgb
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor
from torch.nn import functional

from wayfox.envs.episode import Episode, OnDemand, Pictures

MAX_CHANNELS = 32

_MOST_STRETCH = 1.15


def standardised(frames: Tensor) -> Tensor:
    """`[B, C, height, width]` frames in [0, 1], centred and laid out for fast convolutions."""
    return (frames - 0.4).mul_(4).contiguous(memory_format=torch.channels_last)


def gain_of(peak: int) -> int:
    """The factor that brings pictures whose largest value is `peak` near to 255."""
    return 255 // (peak or 255)


def has_channels_first(shape: Sequence[int], grid: Sequence[int]) -> bool:
    """Whether a picture of this shape clearly fits the `grid` better as `[C, height, width]`."""

    def distortion(height: int, width: int) -> float:
        fits = height >= grid[0] and width >= grid[1]
        return abs(math.log(height * grid[1] / width / grid[0])) if fits else math.inf

    if len(shape) != 3 or shape[0] > MAX_CHANNELS or shape[2] in (1, 3):
        return False
    last, first = distortion(*shape[:2]), distortion(*shape[1:])
    if shape[2] > MAX_CHANNELS or (shape[0] <= 4 and shape[0] % grid[0]):
        return True
    return first < last and (shape[0] <= 4 or first == 0 or last == math.inf)


def picture_shape(
    shape: Sequence[int], dtype: np.dtype[Any], name: str, where: str = ""
) -> tuple[int, int, int]:
    """The height, width and channels of a picture as `as_picture` gives it, or a `ValueError`."""
    if dtype not in (np.uint8, np.bool_):
        raise ValueError(
            f"{name} is {dtype}{where}, so its range is unclear (0 to 1? 0 to 255?);"
            f" {name} must be uint8 from 0 to 255, or bool"
        )
    if len(shape) not in (2, 3) or not 1 <= (*shape, 1)[2] <= MAX_CHANNELS:
        raise ValueError(
            f"{name}: a picture must be [height, width, C] with C up to {MAX_CHANNELS}, or grey"
            f" [height, width], got {list(shape)}"
        )
    return shape[0], shape[1], 3 if (*shape, 1)[2] == 1 else shape[2]


def as_picture(given: ArrayLike, name: str) -> NDArray[np.uint8]:
    """A uint8 or bool picture as uint8 `[height, width, C]`. True is 255, and grey gets C = 3."""
    picture = np.asarray(given)
    shape = picture_shape(picture.shape, picture.dtype, name)
    picture = picture * np.uint8(255) if picture.dtype == np.bool_ else picture
    return np.broadcast_to(np.atleast_3d(picture), shape)


def as_frames(given: ArrayLike) -> NDArray[np.uint8]:
    """A copy of `[2C, height, width]` frames, with both pictures converted as by `as_picture`."""
    frames = np.asarray(given)
    if frames.ndim != 3 or len(frames) % 2 or not 2 <= len(frames) <= 2 * MAX_CHANNELS:
        raise ValueError(
            f"frames must be [2C, height, width] with C up to {MAX_CHANNELS}, the previous and the"
            f" current picture, got {list(frames.shape)}"
        )
    channels = picture_shape((*frames.shape[1:], len(frames) // 2), frames.dtype, "frames")[2]
    values = frames * np.uint8(255) if frames.dtype == np.bool_ else frames
    return values.repeat(2 * channels // len(frames), axis=0)


def as_colour(picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Any picture as `[height, width, 3]`, for people. Unless C is 3, each channel gets a hue."""
    picture = as_picture(picture, "the picture")
    if (count := picture.shape[2]) == 3:
        return picture
    hues = np.array([hsv_to_rgb(channel / count, 0.8, 1) for channel in range(count)])
    return np.uint8((picture @ hues).clip(max=255))  # type: ignore[return-value]


def tiles_of(board: NDArray[Any], tile: Sequence[int]) -> NDArray[Any]:
    """`[H * W, height, width, C]`: the tiles of a board, row by row."""
    rows, columns = board.shape[0] // tile[0], board.shape[1] // tile[1]
    tiles = board.reshape(rows, tile[0], columns, tile[1], -1).swapaxes(1, 2)
    return tiles.reshape(rows * columns, *tiles.shape[2:])


def is_alike(size: Any, other: Sequence[int]) -> Any:
    """Whether two heights and widths have about the same proportions, so one grid fits both."""
    one, two = size[0] * other[1], size[1] * other[0]
    return (one <= _MOST_STRETCH * two) & (two <= _MOST_STRETCH * one)


def at_size(episode: Episode, size: tuple[int, int] | None) -> Episode:
    """The episode, with each picture `resized` when it is read."""
    reading = partial(_resized_at, episode.pictures, size)
    return replace(episode, pictures=OnDemand(len(episode.pictures), reading))


def _resized_at(pictures: Pictures, size: tuple[int, int] | None, index: int) -> NDArray[np.uint8]:
    return resized(pictures[index], size)


def resized(frames: NDArray[np.uint8], size: tuple[int, int] | None) -> NDArray[np.uint8]:
    """`[N, height, width]` planes at `size`, each new pixel the mean of those that it covers."""
    if size is None or frames.shape[1:] == size:
        return frames
    return functional.adaptive_avg_pool2d(torch.tensor(frames).float(), size).round().byte().numpy()
