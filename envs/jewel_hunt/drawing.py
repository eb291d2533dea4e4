"""Pictures of a level. The fox, the jewel and the boxes are drawn from polygons at any scale."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from wayfox.envs.expert import Cell
from wayfox.envs.frames import CELL_PIXELS
from wayfox.envs.jewel_hunt.level import Level

Colour = tuple[int, int, int]
Polygon = tuple[Colour, Sequence[tuple[float, float]]]
"""A colour and `(x, y)` corners, in eighths of a cell."""

GRASS: Colour = (38, 70, 56)
_FUR, _WHITE, _DARK = (240, 116, 32), (255, 246, 232), (34, 22, 22)
_FRAME, _PLANK, _BRACE = (122, 78, 38), (206, 160, 96), (160, 110, 56)
_SUPERSAMPLING = 8

_FOX_LEFT_HALF: list[Polygon] = [
    (_FUR, [(0.8, 0), (3.1, 2), (4, 2), (4, 7.9), (0, 4.9), (0.8, 3.2)]),
    (_DARK, [(1.3, 1), (2.3, 2), (1.3, 2.6)]),
    (_WHITE, [(0, 4.9), (2.2, 4.9), (3.3, 6), (4, 7.9), (2.4, 7.1)]),
    (_DARK, [(1.9, 3.8), (3, 4), (3, 5), (2.1, 4.8)]),
    (_DARK, [(3.2, 6.8), (4, 6.8), (4, 7.9), (3.4, 7.6)]),
]
_JEWEL: list[Polygon] = [
    ((60, 190, 250), [(2, 1), (6, 1), (7.7, 3.2), (4, 7.6), (0.3, 3.2)]),
    ((150, 232, 255), [(2, 1), (6, 1), (7.7, 3.2), (0.3, 3.2)]),
    ((235, 252, 255), [(4, 1), (5.4, 3.2), (2.6, 3.2)]),
    ((24, 120, 215), [(5.4, 3.2), (7.7, 3.2), (4, 7.6)]),
    ((105, 214, 255), [(2.6, 3.2), (5.4, 3.2), (4, 7.6)]),
]


def draw(level: Level, at: Cell, step: int, pixels: int = CELL_PIXELS) -> NDArray[np.uint8]:
    """`[pixels * H, pixels * W, 3]`: the level at `step`, with the fox in the cell `at`.

    `pixels`, the side of a cell, is a multiple of 4 so that boxes lie on whole pixels.
    """
    picture = _grass(level.height * pixels, level.width * pixels).copy()
    for (row, column), sprite in ((level.goal, jewel), (at, fox)):
        top, left = row * pixels, column * pixels
        picture[top : top + pixels, left : left + pixels] = sprite(pixels)
    for each in level.boxes:
        top = round((each.top + each.speed * step) % level.height * pixels)
        for place, part in _placed(each.column, top, each.size, level.height, pixels):
            picture[place] = part
    return picture


@lru_cache(2**16)
def _placed(column: int, top: int, size: float, height: int, pixels: int) -> list[tuple[Any, Any]]:
    """Where a box's parts lie. It has a second if it wraps from the bottom to the top."""
    crate, lane = box(pixels, size), slice(column * pixels, (column + 1) * pixels)
    parts = zip((top, 0), np.split(crate, [height * pixels - top]), strict=True)
    return [(np.s_[first : first + len(part), lane], part) for first, part in parts if len(part)]


@cache
def _grass(height: int, width: int) -> NDArray[np.uint8]:
    return np.full((height, width, 3), GRASS, dtype=np.uint8)


@cache
def fox(pixels: int) -> NDArray[np.uint8]:
    """`[pixels, pixels, 3]`: a fox's head on grass."""
    right_half = [(colour, [(8 - x, y) for x, y in corners]) for colour, corners in _FOX_LEFT_HALF]
    return _paint(_FOX_LEFT_HALF + right_half, pixels, rows=1)


@cache
def jewel(pixels: int) -> NDArray[np.uint8]:
    """`[pixels, pixels, 3]`: a cut gem on grass."""
    return _paint(_JEWEL, pixels, rows=1)


@cache
def box(pixels: int, size: float) -> NDArray[np.uint8]:
    """`[size * pixels, pixels, 3]`: a braced wooden crate that fills its cells."""
    bottom = 8 * size
    low = bottom - 1
    crate: list[Polygon] = [
        (_FRAME, _rectangle(0, 0, 8, bottom)),
        (_PLANK, _rectangle(1, 1, 7, low)),
        *[(_BRACE, _rectangle(x - 0.08, 1, x + 0.08, low)) for x in (2.5, 4, 5.5)],
        (_BRACE, [(1, 1), (2, 1), (7, low), (6, low)]),
        (_BRACE, [(6, 1), (7, 1), (2, low), (1, low)]),
    ]
    return _paint(crate, pixels, rows=size)


def _rectangle(left: float, top: float, right: float, bottom: float) -> list[tuple[float, float]]:
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def _paint(polygons: list[Polygon], pixels: int, rows: float) -> NDArray[np.uint8]:
    side = pixels * _SUPERSAMPLING
    canvas = Image.new("RGB", (side, round(side * rows)), GRASS)
    pen = ImageDraw.Draw(canvas)
    for colour, corners in polygons:
        pen.polygon([(x * side / 8 - 0.5, y * side / 8 - 0.5) for x, y in corners], fill=colour)
    return np.asarray(canvas.reduce(_SUPERSAMPLING))
