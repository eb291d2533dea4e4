"""All animations and videos: the scene, and beside it columns of smaller panels."""

import io
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import Any, BinaryIO

import numpy as np
from matplotlib import colormaps
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

PLAN_COLOUR, EXPERT_COLOUR, GOAL_COLOUR = "#00e5ff", "#ffffff", "#ff3df0"

Columns = Sequence[Sequence[tuple[str, Image.Image]]]
"""Panels of one size, each with its caption."""

SCENE_SIDE, STEP_MS, SHOWN_STEPS = 400, 450, 60

_GAP, _CAPTION, _END_MS, _SHADES = 8, 18, 1800, 32
_FONT = ImageFont.load_default(12)
_PAPER, _INK = "#16201c", "#e8efe9"
_HEAT = colormaps["inferno"](np.linspace(0.05, 0.8, _SHADES), bytes=True)[:, :3]


def cell_size(grid: Sequence[int]) -> int:
    """The side in pixels, a multiple of 4, of a cell in the scene. In a panel it is half that."""
    return max(4, min(40, SCENE_SIDE // max(grid) // 4 * 4))


def scaled(picture: NDArray[Any], grid: Sequence[int], pixels: int) -> Image.Image:
    """A `[height, width, 3]` picture, with so many pixels for each cell of the grid."""
    is_larger = len(picture) > grid[0] * pixels
    resampling = Image.Resampling.BOX if is_larger else Image.Resampling.NEAREST
    size = (grid[1] * pixels, grid[0] * pixels)
    return Image.fromarray(np.ascontiguousarray(picture)).resize(size, resampling)


def at_scene_size(picture: NDArray[np.uint8]) -> Image.Image:
    """A `[height, width, 3]` picture, shrunk, or enlarged by a whole factor."""
    factor = max(SCENE_SIDE // max(picture.shape[:2]), 1)
    scene = Image.fromarray(picture.repeat(factor, axis=0).repeat(factor, axis=1))
    scene.thumbnail((SCENE_SIDE, SCENE_SIDE))
    return scene


def heat(shades: NDArray[Any], pixels: int) -> Image.Image:
    """`[H, W]` cells, from dark for a shade of 0 to bright for 1 or more."""
    colours = _HEAT[np.rint(shades.clip(0, 1) * (_SHADES - 1)).astype(int)]
    return scaled(colours, shades.shape, pixels)


def draw_path(
    picture: Image.Image,
    cells: NDArray[Any],
    pixels: int,
    colour: str,
    width: int,
    dot: int | None = None,
) -> None:
    """Draw `[L, 2]` cells as a line, with a dot on the one `dot` steps in."""
    points = [((column + 0.5) * pixels, (row + 0.5) * pixels) for row, column in cells.tolist()]
    pen = ImageDraw.Draw(picture)
    if len(points) > 1:
        pen.line(points, fill=colour, width=width, joint="curve")
    if points and dot is not None:
        pen.circle(points[min(dot, len(points) - 1)], pixels / 6 + width / 2, fill=colour)


def draw_square(picture: Image.Image, cell: Any, pixels: int, colour: str, rim: int) -> None:
    """Mark a cell, `rim` pixels outside it."""
    top, left, side = cell[0] * pixels - rim, cell[1] * pixels - rim, pixels + 2 * rim - 1
    ImageDraw.Draw(picture).rectangle((left, top, left + side, top + side), None, colour, width=2)


def sheet(caption: str, scene: Image.Image, columns: Columns = ()) -> Image.Image:
    """One picture of an animation."""
    width, height = columns[0][0][1].size if columns else (0, 0)
    rows, pitch = max(map(len, columns), default=0), (width + _GAP, height + _CAPTION)
    size = (scene.width + len(columns) * pitch[0], max(rows * pitch[1], scene.height + _CAPTION))
    placed = [(caption, scene, 0, (size[1] - scene.height - _CAPTION) // 2)]
    for across, column in enumerate(columns):
        left = scene.width + _GAP + across * pitch[0]
        placed += [(*panel, left, down * pitch[1]) for down, panel in enumerate(column)]
    whole = Image.new("RGB", size, _PAPER)
    for text, picture, left, top in placed:
        whole.paste(picture, (left, top + _CAPTION))
        whole.paste(_INK, (left, top), _lettering(text))
    return whole


def write(file: BinaryIO, sheets: Iterable[Image.Image], step_ms: int, kind: str = "gif") -> None:
    """Write the sheets as a looping GIF, or as a video of that `kind`, which needs PyAV."""
    first = next(sheets := iter(sheets))
    size = (first.width + first.width % 2, first.height + first.height % 2)  # As codecs need it.
    sheets = (each.resize(size, Image.Resampling.NEAREST) for each in chain([first], sheets))
    if kind == "gif":
        # With one palette, colours hold still and unchanged pixels are skipped.
        early = list(islice(sheets, SHOWN_STEPS + 1))
        samples = np.concatenate([np.asarray(early[i]) for i in (0, len(early) // 2, -1)])
        palette = Image.fromarray(samples).quantize(128, Image.Quantize.FASTOCTREE)
        first, *rest = (
            e.quantize(palette=palette, dither=Image.Dither.NONE) for e in chain(early, sheets)
        )
        options = {"duration": [step_ms] * len(rest) + [_END_MS], "loop": 0, "optimize": False}
        first.save(file, "GIF", save_all=True, append_images=rest, **options)
        return
    import av

    with av.open(file, "w", format=kind) as container:
        stream: Any = container.add_stream(container.default_video_codec, 1000 // step_ms)
        (stream.width, stream.height), stream.pix_fmt = size, "yuv420p"
        for each in sheets:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(each), "rgb24")))
        container.mux(stream.encode())


def gif(sheets: Iterable[Image.Image], step_ms: int = STEP_MS) -> bytes:
    """The content of what `write` writes."""
    write(file := io.BytesIO(), sheets, step_ms)
    return file.getvalue()


@lru_cache(256)
def _lettering(text: str) -> Image.Image:
    """A caption as a mask. Most recur in each sheet, and a font is slow to draw."""
    mask = Image.new("L", (round(_FONT.getlength(text)) + 4, _CAPTION))
    ImageDraw.Draw(mask).text((3, 2), text, fill=255, font=_FONT)
    return mask
