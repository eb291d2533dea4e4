"""What networks assume of their input: the previous and the current picture, of C channels each."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

CELL_PIXELS = 8
"""The side of a grid cell in the frames, unless a run says otherwise."""


def as_input(frames: Tensor, count: int = 2) -> Tensor:
    """`[B, 2C, height, width]` uint8 frames as floats in [0, 1].

    With a `count` of 1 the current picture stands in for the previous one, which hides all motion.
    """
    if count == 1:
        frames = frames[:, frames.shape[1] // 2 :].repeat(1, 2, 1, 1)
    return frames.to(torch.get_default_dtype(), copy=True).div_(255)


def as_colour(picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A grey or colour picture as `[height, width, 3]`."""
    return np.broadcast_to(np.atleast_3d(picture), (*picture.shape[:2], 3))


def as_scene(frames: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The current picture of `[2C, height, width]` frames as `[height, width, 3]`, for people."""
    return np.array(frames[len(frames) // 2 :].transpose(1, 2, 0))


def resized(frames: NDArray[np.uint8], size: tuple[int, int]) -> NDArray[np.uint8]:
    """`[N, height, width]` planes at `size`, each new pixel the mean of those that it covers."""
    if frames.shape[1:] == size:
        return frames
    return functional.adaptive_avg_pool2d(torch.tensor(frames).float(), size).round().byte().numpy()
