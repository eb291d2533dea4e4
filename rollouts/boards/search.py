"""Find a game's board from its id alone: the picture, its margins, the grid and the repeat."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from wayfox.envs.errors import EnvError
from wayfox.networks.frames import is_alike, tiles_of
from wayfox.rollouts.boards import motion
from wayfox.rollouts.boards.seeing import Repeated, has_frames
from wayfox.rollouts.boards.tiling import Changes, board_within, looks_in
from wayfox.rollouts.boards.views import Picture, Seen, View, checksum, views_in, whole_env
from wayfox.rollouts.boards.walks import Walk, random_walk
from wayfox.rollouts.episodes import TRAINING_SEEDS
from wayfox.rollouts.making import Checked, Env, EnvMaker

_WHOLE_MINIGRID = {"highlight": False, "tile_size": 8}
"""MiniGrid observes 7x7 cells, and renders all of them with those seven by seven lit up."""

_MOST_TILES, _MOST_COLOURED_PIXELS = 64, 32
"""Along one side. Any picture is made of pixels, so single ones are tiles only in a small one."""

_KEPT_TILES = 64

_LEAST_STEP = 0.6
"""An agent glides if one frame takes it less than this share of a cell."""

_USUAL_CELLS, _LEAST_TILE_PIXELS = 16, 12
"""On the longer side of a picture with no tiles, and on a side of a tile that is shrunk."""


class NoAgent(EnvError):
    """Play has shown nothing that the actions move by about one cell."""


@dataclass(frozen=True)
class Board:
    """How a game is seen and played.

    Attributes:
        game: makes the environment as its author wrote it.
        view: turns what that gives or renders into the board's picture.
        grid: the rows and columns of that picture.
        repeat: the frames for which one action is held.
        origin: where the grid comes from: `given`, `declared`, `tiles`, `motion`, `guess` or `run`.
        picture: one whole picture.
        camera_moves: whether the whole picture moves with the actions.
        mover: the thing that the actions move, if one was found. Its speed is per frame.
    """

    game: Callable[..., Env]
    view: View
    grid: tuple[int, int]
    repeat: int
    origin: str
    picture: Picture
    camera_moves: bool = False
    mover: motion.Mover | None = None

    @property
    def make_env(self) -> Callable[..., Env]:
        """Makes environments that show the board, at the repeat."""
        return Seen(self.game, self.view, self.repeat)

    @property
    def is_tiled(self) -> bool:
        """Whether the board is made of tiles that repeat exactly."""
        return self.view.tile is not None

    @property
    def cell(self) -> tuple[float, float]:
        """A cell's height and width in the whole picture."""
        return self.view.window[2] / self.grid[0], self.view.window[3] / self.grid[1]


def find_board(
    game: Callable[..., Env] | str,
    grid: Sequence[int] | None = None,
    crop: Sequence[int] | None = None,
    repeat: int | None = None,
    pixels: bool | None = None,
    channels_first: bool | None = None,
) -> Board:
    """Take a few hundred random steps, and find all that is not given. They are always the same.

    Args:
        game: a Gymnasium id, or a function that makes an environment with `Discrete` actions.
            To be rendered, that must pass its keywords on to the environment.
        grid: rows and columns.
        crop: the board's top, left, height and width in pixels.
        repeat: the frames for which one action is held.
        pixels: whether to use what it renders. By default that is used if the observation is no
            picture, or shows only the agent's surroundings.
        channels_first: whether a picture is `[C, height, width]`.

    Raises:
        ValueError: if it gives no picture, or one that does not fit the arguments.
    """
    game = EnvMaker(game) if isinstance(game, str) else game
    search = partial(_search, game, grid, crop, repeat, channels_first)
    with closing(game()) as env:
        space, renders = env.observation_space, "rgb_array" in env.metadata.get("render_modes", ())
        is_minigrid = any(each.__name__ == "MiniGridEnv" for each in type(env.unwrapped).mro())
    rendered_with: dict[str, Any] = {}
    if is_minigrid and pixels is not False:
        given = getattr(game, "kwargs", {})
        whole = {name: given.get(name, each) for name, each in _WHOLE_MINIGRID.items()}
        with suppress(TypeError), closing(game(**whole)):  # A subclass may not take them.
            rendered_with = whole
        pixels = True
    if pixels is not None:
        return search(rendered_with if pixels else None)
    try:
        views_in(space)
    except ValueError as error:
        if not renders:
            raise ValueError(f"{error}; it is {space}, and the game renders no rgb_array") from None
        return search(rendered_with)
    board = search(None)
    if board.camera_moves and renders:
        with suppress(ValueError):
            return search(rendered_with)
    return board


def board_like(
    game: Callable[..., Env],
    view: View,
    cells: Sequence[int],
    repeat: int,
    grid: Sequence[int] | None = None,
    crop: Sequence[int] | None = None,
) -> Board:
    """A game's board as a run saw it, through `view` and with a grid of `cells`. It may be larger.

    `grid` and `crop` are those that are given. No step is taken.
    """
    with closing(Checked(lambda: whole_env(game, view.rendered_with))) as env:
        first, declared = env.reset(seed=TRAINING_SEEDS[0])[0], _declared(env)
    picture, before = view.whole(first), view
    if picture.shape[2] != view.shape[2]:
        raise ValueError(f"its pictures have {picture.shape[2]} channels, not {view.shape[2]}")
    scale = np.ones(2)
    if picture.shape != tuple(view.shape):
        if larger := view.for_picture(picture):
            view, scale = larger, np.divide(larger.size, view.size)
        else:
            growth = np.divide(picture.shape[:2], view.shape[:2])
            scale = scale if is_alike(picture.shape, view.shape) else growth
            moved = view.crop and (np.tile(growth, 2) * view.crop).astype(int).tolist()
            view = replace(view, shape=picture.shape, crop=moved, tile=None, stride=1)
    rows, columns = grid or declared or np.rint(scale * cells).clip(1).astype(int).tolist()
    view = replace(view, crop=crop or view.crop, has_goal=has_frames(first) and "goal" in first)
    if before.tile and view.window[2:] != (rows * before.tile[0], columns * before.tile[1]):
        view = replace(view, tile=None, stride=1)
    origin = "given" if grid else "declared" if declared else "run"
    return _checked(Board(game, view, (rows, columns), repeat, origin, picture))


def _search(
    game: Callable[..., Env],
    grid: Sequence[int] | None,
    crop: Sequence[int] | None,
    repeat: int | None,
    channels_first: bool | None,
    rendered_with: Mapping[str, Any] | None,
) -> Board:
    with closing(Checked(lambda: whole_env(Repeated(game, repeat or 1), rendered_with))) as env:
        views = [
            replace(each, rendered_with=rendered_with) for each in views_in(env.observation_space)
        ]
        if len(views) > 1 and channels_first is not None:
            views = [views[channels_first]]
        declared = None if grid else _declared(env)
        origin, grid = "declared" if declared else "given", grid or declared
        view = views[0] if len(views) == 1 else _layout(env, views, grid)
        walk = random_walk(env, view.whole)
    rows, columns = grid or (1, 1)
    view = replace(view, crop=crop)
    board = _checked(Board(game, view, (rows, columns), repeat or 1, origin, walk.pictures[0]))
    return _with_cells(board, walk, has_grid=bool(grid), has_repeat=bool(repeat))


def _with_cells(board: Board, walk: Walk, has_grid: bool, has_repeat: bool) -> Board:
    """The board with its tiles if it has any, and else with the cell and repeat of its agent."""
    view, (height, width) = board.view, board.view.size
    inside = walk.mapped(view.cropped) if view.crop else walk
    changes, mover = Changes(inside), motion.find_mover(inside)
    by_frame = mover and replace(mover, speed=mover.speed / board.repeat)
    board = replace(board, camera_moves=motion.camera_moves(inside), mover=by_frame)

    def glides(cell: Sequence[float]) -> bool:
        return mover is not None and mover.speed < _LEAST_STEP * min(cell)

    if lines := changes.best_lines():
        tile = (lines[0].side, lines[1].side)
        window = view.window if view.crop else board_within(walk, *lines)
        grid = (window[2] // tile[0], window[3] // tile[1])
        most = _MOST_COLOURED_PIXELS if (*tile, view.shape[2]) == (1, 1, 3) else _MOST_TILES
        is_wanted = grid == board.grid if has_grid else max(grid) <= most
        if is_wanted and not glides(tile) and not np.remainder(window[2:], tile).any():
            cropped = view if window == view.window else replace(view, crop=window)
            origin = board.origin if has_grid else "tiles"
            return _tiled(replace(board, view=cropped, grid=grid, origin=origin), walk)

    if not has_grid:
        side = max(height, width) / _USUAL_CELLS
        if mover:  # A cell is a whole number of the agent's steps, and can hold the agent.
            frames = max(math.ceil(side / mover.speed - 0.1), round(mover.side / mover.speed), 1)
            side = mover.speed * (1 if has_repeat else frames)
        rows, columns = (max(round(each / max(side, 1)), 1) for each in (height, width))
        board = replace(board, grid=(rows, columns), origin="motion" if mover else "guess")
    elif not glides(board.cell) and changes.fits(board.cell):
        return _tiled(board, walk)
    if mover and glides(board.cell) and not has_repeat:
        return replace(board, repeat=round(min(board.cell) / mover.speed))
    return board


def _declared(env: Env) -> tuple[int, int] | None:
    """The grid of `grid_shape`, or of the `position` beside the observation's `frames`."""
    space: Any = env.observation_space
    cells = getattr(space.get("position"), "nvec", None) if has_frames(space) else None
    cells = env.get_wrapper_attr("grid_shape") if env.has_wrapper_attr("grid_shape") else cells
    return None if cells is None or len(cells) != 2 else (int(cells[0]), int(cells[1]))


def _checked(board: Board) -> Board:
    (top, left, height, width), size = board.view.window, board.view.shape
    if min(height, width) < 1 or top + height > size[0] or left + width > size[1]:
        raise ValueError(
            f"data.crop={[top, left, height, width]} is no part of its {size[0]}x{size[1]} pictures"
        )
    if min(board.cell) < 1:
        rows, columns = board.grid
        raise ValueError(f"a grid of {rows}x{columns} is finer than its {height}x{width} pictures")
    return board


def _layout(env: Env, views: Sequence[View], grid: Sequence[int] | None) -> View:
    """Which end of a small picture holds its channels.

    The agent keeps to its plane as it moves, so that plane changes more often than any row does.
    """
    if grid:
        errors = [abs(math.log(v.shape[0] * grid[1] / v.shape[1] / grid[0])) for v in views]
        errors = [
            e if min(np.subtract(v.shape[:2], grid)) >= 0 else math.inf
            for e, v in zip(errors, views, strict=True)
        ]
        if errors[0] != errors[1]:
            return views[errors[1] < errors[0]]
    shares = []
    for view in views:
        walk = random_walk(env, view.whole)
        pairs = ((walk.pictures[one], walk.pictures[other]) for one, other in walk.changes())
        changed = [(one != other).any(axis=(0, 1)) for one, other in pairs]
        shares.append(np.mean(changed or [0], axis=0).max())
    shown = [view for view, own in zip(views, shares, strict=True) if own > max(shares) - 0.25]
    # A square is the likelier picture, and else the layout with the fewer channels.
    ranks = [(view.shape[0] != view.shape[1], view.shape[2]) for view in views]
    likely = [view for view, rank in zip(views, ranks, strict=True) if rank == min(ranks)]
    if len(agreed := [view for view in likely if view in shown]) == 1:
        return agreed[0]
    raise ValueError(
        "its pictures do not show whether their channels come first or last;"
        " set data.channels_first to true or false"
    )


def _tiled(board: Board, walk: Walk) -> Board:
    """The board with its tiles noted. Large ones are shrunk, if all still look different."""
    view, tile = board.view, (int(board.cell[0]), int(board.cell[1]))
    looks = looks_in(walk, view.window, tile)
    _, places, counts = np.unique(looks, return_index=True, return_counts=True)
    usual = (
        divmod(int(each), looks.shape[1]) for each in places[np.argsort(-counts)[:_KEPT_TILES]]
    )
    known = [checksum(tiles_of(view.cropped(walk.pictures[n]), tile)[cell]) for n, cell in usual]
    strides = range(min(tile) // _LEAST_TILE_PIXELS, 1, -1)
    for stride in (each for each in strides if math.gcd(*tile) % each == 0):
        if len(np.unique(looks_in(walk, view.window, tile, stride))) == len(counts):
            view = replace(view, stride=stride)
            break
    return replace(board, view=replace(view, tile=tile, known_tiles=known))
