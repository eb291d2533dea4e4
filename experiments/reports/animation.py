"""Episodes as GIFs: the scene, and beside it what a planning policy expects."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from matplotlib import colormaps
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from wayfox.networks.policies import PlanningPolicy, Policy, finds_endpoints

PLAN_COLOUR, EXPERT_COLOUR = "#00e5ff", "#ffffff"
GOAL_COLOUR = "#ff3df0"

ENDPOINTS_LEGEND = (
    " On the scene, the blue square is where the policy takes the agent to be, and the pink one is"
    " where it takes the goal to be."
)

_AHEAD = (1, 2, 3, 4)
"""The steps ahead whose costs are shown."""

_SCENE_SIDE, _GAP, _CAPTION = 400, 8, 18
_STEP_MS, _END_MS = 450, 1800
_SHADES = 32
_FONT = ImageFont.load_default(12)
PAPER, _INK = "#16201c", "#e8efe9"
_HEAT = colormaps["inferno"](np.linspace(0.05, 0.8, _SHADES), bytes=True)[:, :3]


@dataclass(frozen=True)
class Moment:
    """One step of an episode on a grid.

    Attributes:
        scene: `[height, width, 3]`, for people.
        frames: `[2C, height, width]`, for the policy, as are `position` and `goal`. Those
            two are None if the observation lacks them.
        expert: `[L, 2]`, the expert's cells from this step on; empty if there is no expert.
    """

    caption: str
    scene: NDArray[np.uint8]
    frames: NDArray[np.uint8]
    position: Sequence[int] | None
    goal: Sequence[int] | None
    expert: NDArray[Any]
    step: int = 0


def cell_size(grid: Sequence[int]) -> int:
    """The side in pixels, a multiple of 4, at which the scene shows a cell of this grid."""
    return max(4, min(40, _SCENE_SIDE // max(grid) // 4 * 4))


def animate(policy: Policy, moments: Sequence[Moment], grid: Sequence[int]) -> bytes:
    """A looping GIF of `moments` on a grid of `[rows, columns]`."""
    pixels, pictures = cell_size(grid), []
    for moment in moments:
        size = (grid[1] * pixels, grid[0] * pixels)
        is_larger = len(moment.scene) > size[1]
        resampling = Image.Resampling.BOX if is_larger else Image.Resampling.NEAREST
        scene = Image.fromarray(moment.scene).resize(size, resampling)
        moment = with_endpoints(policy, moment, scene, pixels)
        if isinstance(policy, PlanningPolicy):
            pictures.append(_with_costs(policy, moment, scene, pixels))
        else:
            _draw_path(scene, moment.expert, pixels, EXPERT_COLOUR, width=2)
            pictures.append(captioned(scene, moment.caption))
    return gif(pictures)


@torch.no_grad()
def with_endpoints(policy: Policy, moment: Moment, scene: Image.Image, pixels: int) -> Moment:
    """`moment` with the cells that the policy acts on. Learned ones are drawn on the `scene`."""
    if not finds_endpoints(policy):
        return moment
    position, goal = (
        cell[0].tolist() for cell in policy.located(torch.tensor(moment.frames)[None])
    )
    # The goal's square is the larger, so that both show if they are on one cell.
    for (row, column), colour, rim in ((goal, GOAL_COLOUR, 4), (position, PLAN_COLOUR, 2)):
        top, left, side = row * pixels - rim, column * pixels - rim, pixels + 2 * rim - 1
        square = (left, top, left + side, top + side)
        ImageDraw.Draw(scene).rectangle(square, outline=colour, width=2)
    return replace(moment, position=position, goal=goal)


def film(scenes: Sequence[NDArray[np.uint8]], captions: Sequence[str]) -> bytes:
    """A quick looping GIF of an environment's own pictures."""
    pictures = [Image.fromarray(scene) for scene in scenes]
    for picture in pictures:
        picture.thumbnail((_SCENE_SIDE, _SCENE_SIDE))
    return gif(list(map(captioned, pictures, captions)), _STEP_MS // 3)


@torch.no_grad()
def _costs_and_plan(
    policy: PlanningPolicy, moment: Moment
) -> tuple[dict[int, Any], NDArray[np.int64]]:
    """`[H, W]` costs as shades from 0 to 1, by the steps ahead, and the `[T, 2]` plan."""
    cells = (torch.tensor(np.array([cell])).long() for cell in (moment.position, moment.goal))
    plan, costs = policy.plan(torch.tensor(moment.frames)[None], *cells)
    ahead = list(_AHEAD[: policy.horizon - 1]) if policy.horizon else [0]
    near = (costs[0] if policy.horizon else costs)[ahead].float()
    # Only differences within a step matter to the solver, and they span orders of magnitude.
    above = (near - near.amin(dim=(1, 2), keepdim=True)).nan_to_num(posinf=1e6).log1p()
    shades = (above / above.max().clamp(min=1e-6)).numpy()
    return dict(zip(ahead, shades, strict=True)), plan.cells[0].numpy()


def _with_costs(
    policy: PlanningPolicy, moment: Moment, scene: Image.Image, pixels: int
) -> Image.Image:
    shades, plan = _costs_and_plan(policy, moment)
    across = 2 if policy.horizon else 1
    pixels //= across
    panels = []
    for ahead, shade in shades.items():
        panel = Image.fromarray(heat(shade).repeat(pixels, axis=0).repeat(pixels, axis=1))
        draw_paths(panel, moment.expert, plan, pixels, dot=ahead)
        panels.append(captioned(panel, f"costs at +{ahead}" if ahead else "costs"))

    width, height = panels[0].size
    sheet = Image.new("RGB", (scene.width + across * (_GAP + width), across * height), PAPER)
    sheet.paste(captioned(scene, moment.caption), (0, _CAPTION // 2 * (across - 1)))
    for i, panel in enumerate(panels):
        sheet.paste(panel, (scene.width + _GAP + i % 2 * (width + _GAP), i // 2 * height))
    return sheet


def heat(shades: NDArray[Any]) -> NDArray[np.uint8]:
    """`[H, W, 3]` colours, from dark for a shade of 0 to bright for 1 or more."""
    return np.asarray(_HEAT[np.rint(shades.clip(0, 1) * (_SHADES - 1)).astype(int)])


def draw_paths(
    panel: Image.Image, expert: NDArray[Any], plan: NDArray[Any], pixels: int, dot: int
) -> None:
    """Draw the plan over the expert's path, each with a dot on the cell `dot` steps in."""
    for path, colour, width in ((expert, EXPERT_COLOUR, 5), (plan, PLAN_COLOUR, 2)):
        _draw_path(panel, path, pixels, colour, max(width // 2, width * pixels // 20), dot)


def _draw_path(
    picture: Image.Image,
    cells: NDArray[np.integer],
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


def captioned(picture: Image.Image, caption: str) -> Image.Image:
    """The picture below a line of text."""
    sheet = Image.new("RGB", (picture.width, picture.height + _CAPTION), PAPER)
    sheet.paste(picture, (0, _CAPTION))
    ImageDraw.Draw(sheet).text((3, 2), caption, fill=_INK, font=_FONT)
    return sheet


def gif(pictures: list[Image.Image], step_ms: int = _STEP_MS) -> bytes:
    """One palette for all pictures, so that colours hold still and unchanged pixels are skipped."""
    samples = np.concatenate([np.asarray(pictures[i]) for i in (0, len(pictures) // 2, -1)])
    palette = Image.fromarray(samples).quantize(128, Image.Quantize.FASTOCTREE)
    first, *rest = (each.quantize(palette=palette, dither=Image.Dither.NONE) for each in pictures)
    durations = [step_ms] * len(rest) + [_END_MS]
    file = io.BytesIO()
    first.save(
        file, "GIF", save_all=True, append_images=rest, duration=durations, loop=0, optimize=False
    )
    return file.getvalue()
