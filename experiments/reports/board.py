"""What a run says and shows of the board that it has found."""

import io

import numpy as np
from PIL import Image, ImageDraw

from wayfox.experiments.reports.animation import GOAL_COLOUR, PLAN_COLOUR
from wayfox.networks.frames import as_colour
from wayfox.rollouts.boards.search import Board

_SIDE = 640

_ORIGINS = {
    "given": "was given",
    "declared": "is the environment's own",
    "tiles": "is that of its tiles",
    "motion": "is estimated from how the agent moves",
    "guess": "is a guess, since the random steps showed neither tiles nor an agent",
    "run": "follows from the run's",
}


def description(board: Board) -> str:
    """What is used, in the keys that would change it."""
    (rows, columns), view = board.grid, board.view
    source = "observation" if view.rendered_with is None else "rendered picture"
    return (
        f"The board is in the {source}: data.grid=[{rows},{columns}]"
        f" data.crop=[{','.join(map(str, view.window))}] env.repeat={board.repeat}."
        f" The grid {_ORIGINS[board.origin]}."
    )


def why_no_agent(board: Board) -> str:
    """The likeliest cause, if a method has found nothing that the actions move by a cell."""
    if board.mover and not 0.5 < board.repeat * board.mover.speed / min(board.cell) < 1.5:
        return (
            f"The cause is the grid: a step takes the agent {board.repeat * board.mover.speed:.3g}"
            f" pixels, and a cell has {min(board.cell):.3g}. Change data.grid or env.repeat"
        )
    if board.origin == "given" and not (board.mover or board.is_tiled):
        return (
            "The cause may be the grid, which is not that of any tiles; drop data.grid to have it"
            " found. Else this is a game of another kind, for experiment=ppo or experiment=sprl"
        )
    other = "experiment=rules" if board.is_tiled else "experiment=ppo or experiment=sprl"
    return (
        "The camera stands still, so this is likely a game of another kind, in which an action does"
        f" not move one thing in one direction. Try {other}"
    )


def grid_png(board: Board) -> bytes:
    """A whole picture, with the grid over it and a frame around the board."""
    colours = as_colour(board.picture)
    colours = colours * np.uint8(255 // max(colours.max(), 1))  # Small values would look black.
    scale = max(_SIDE // max(colours.shape), 1)
    size = (scale * colours.shape[1], scale * colours.shape[0])
    picture = Image.fromarray(colours).resize(size, Image.Resampling.NEAREST)
    top, left, height, width = (scale * each for each in board.view.window)
    pen = ImageDraw.Draw(picture)
    for y in np.linspace(top, top + height, board.grid[0] + 1).tolist():
        pen.line((left, y, left + width, y), PLAN_COLOUR)
    for x in np.linspace(left, left + width, board.grid[1] + 1).tolist():
        pen.line((x, top, x, top + height), PLAN_COLOUR)
    pen.rectangle((left, top, left + width - 1, top + height - 1), None, GOAL_COLOUR, width=2)
    picture.save(file := io.BytesIO(), "PNG")
    return file.getvalue()
