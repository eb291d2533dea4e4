"""Episodes as GIFs: the forecast above what really happened, and below them prices and plan."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from wayfox.experiments.reports import animation
from wayfox.experiments.reports.animation import Moment
from wayfox.networks import ForecastPolicy
from wayfox.networks.frames import as_colour, as_input, as_scene

_AHEAD = (1, 2, 4)
_PANEL_SIDE, _GAP = 176, 8
_BRIGHTEST_PRICE = 30.0


@torch.no_grad()
def animate_forecast(
    policy: ForecastPolicy, moments: Sequence[Moment], grid: Sequence[int]
) -> bytes:
    """A looping GIF of `moments` on a grid of `[rows, columns]`."""
    pixels = max(1, _PANEL_SIDE // max(grid))
    pixels -= pixels % 8 if pixels > 8 else 0
    size, real = (grid[1] * pixels, grid[0] * pixels), {each.step: each.frames for each in moments}
    sheets = []
    for moment in moments:
        scene = _scaled(moment.scene, (2 * size[0], 2 * size[1]))
        moment = animation.with_endpoints(policy, moment, scene, 2 * pixels)
        frames = torch.tensor(moment.frames)[None]
        cells = (torch.tensor(np.array([cell])).long() for cell in (moment.position, moment.goal))
        plan = policy.plan(frames, *cells)[0].cells[0].numpy()
        forecast = policy.forecast(frames)[0].permute(0, 2, 3, 1).numpy()
        prices = policy.network(as_input(frames, policy.frames))[0].numpy()
        columns = []
        for ahead in (each for each in _AHEAD if each < len(forecast)):
            later = real.get(moment.step + ahead)
            priced = _scaled(
                animation.heat(np.log1p(prices[ahead]) / np.log1p(_BRIGHTEST_PRICE)), size
            )
            animation.draw_paths(priced, moment.expert, plan, pixels, dot=ahead)
            panels = {
                f"forecast for +{ahead}": _scaled(as_colour(forecast[ahead]), size),
                f"really at +{ahead}" if later is not None else "not recorded": (
                    Image.new("RGB", size) if later is None else _scaled(as_scene(later), size)
                ),
                f"prices at +{ahead}": priced,
            }
            columns.append([animation.captioned(each, text) for text, each in panels.items()])
        sheets.append(_sheet(animation.captioned(scene, moment.caption), columns))
    return animation.gif(sheets)


def _scaled(picture: NDArray[Any], size: tuple[int, int]) -> Image.Image:
    resampling = Image.Resampling.BOX if len(picture) > size[1] else Image.Resampling.NEAREST
    return Image.fromarray(np.ascontiguousarray(picture)).resize(size, resampling)


def _sheet(scene: Image.Image, columns: list[list[Image.Image]]) -> Image.Image:
    width, height = columns[0][0].size
    size = (scene.width + len(columns) * (_GAP + width), len(columns[0]) * height)
    sheet = Image.new("RGB", size, animation.PAPER)
    sheet.paste(scene, (0, (size[1] - scene.height) // 2))
    for across, column in enumerate(columns):
        for down, panel in enumerate(column):
            sheet.paste(panel, (scene.width + _GAP + across * (_GAP + width), down * height))
    return sheet
