"""Sokoban, with the rewards and the time limit of the Boxoban papers."""

from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from wayfox.envs.errors import LevelError
from wayfox.envs.frames import CELL_PIXELS
from wayfox.envs.worlds.scene import Picture, paste, plain, sprite

_OWN_LEVELS = Path(__file__).with_name("boxoban.txt")
_MOVES = ((-1, 0), (1, 0), (0, -1), (0, 1))
_TIME_LIMIT, _MAX_SIDE = 120, 64
_STEP, _BOX, _WIN = -0.1, 1.0, 10.0

_SYMBOLS = {"#": "#", "$": "$*", ".": ".*+", "@": "@+"}
"""Walls, boxes, targets and the player, each with all the characters that show one."""

_FLOOR = " -_"

_SPRITES = {
    "#": sprite(" ".join(["mmmmmmmm sssmssss"] * 4), s=(150, 84, 60), m=(96, 90, 88)),
    ".": sprite(" ".join(["rr....rr", *["r......r"] * 6, "rr....rr"]), r=(220, 50, 50)),
    "$": sprite(
        " ".join(["........", ".bbbbbb.", *[".byyyyb."] * 4, ".bbbbbb.", "........"]),
        b=(140, 96, 24),
        y=(230, 180, 70),
    ),
    "@": sprite(
        "........ .o....o. .oooooo. .okooko. .oooooo. ..wwww.. ...kk... ........",
        o=(240, 116, 32),
        w=(255, 246, 232),
        k=(34, 22, 22),
    ),
}

Level = dict[str, set[tuple[int, int]]]
"""The cells of each of `_SYMBOLS`."""


class Boxoban(gym.Env[Picture, int]):
    """Push every box onto a target in 120 steps. The actions are up, down, left and right.

    A step pays -0.1, a box 1 when it comes onto a target and -1 when it leaves, and the last 10.
    A reset with a seed starts the level of that number, modulo the number of levels.

    Args:
        levels: a file of levels in the usual text form. None is a few levels of our own.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 8}  # noqa: RUF012

    def __init__(self, levels: str | Path | None = None, render_mode: str | None = None) -> None:
        self.levels, self.grid_shape = _read(Path(levels or _OWN_LEVELS).expanduser())
        rows, columns = (CELL_PIXELS * side for side in self.grid_shape)
        self.observation_space = spaces.Box(0, 255, (rows, columns, 3), np.uint8)
        self.action_space = spaces.Discrete(len(_MOVES))  # type: ignore[assignment]
        self.render_mode, self._steps_left = render_mode, 0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        """Start a level."""
        super().reset(seed=seed)
        count = len(self.levels)
        level = self.levels[self.np_random.integers(count) if seed is None else seed % count]
        self.walls, self.targets, self.boxes = level["#"], level["."], set(level["$"])
        (self.player,) = level["@"]
        self._ground, self._steps_left = plain(*self.grid_shape, (24, 24, 28)), _TIME_LIMIT
        for symbol in "#.":
            for cell in level[symbol]:
                paste(self._ground, _SPRITES[symbol], cell)
        return self._picture(), {}

    def step(self, action: int) -> Any:
        """Walk, or push one box. The edge of the board is a wall."""
        if not self._steps_left:
            raise gym.error.ResetNeeded("no episode is running: call reset() first")
        if action not in range(len(_MOVES)):
            raise ValueError(f"an action is a whole number from 0 to 3, got {action!r}")
        (row, column), (down, right), reward = self.player, _MOVES[action], _STEP
        ahead, beyond = (row + down, column + right), (row + 2 * down, column + 2 * right)
        if ahead in self.boxes and self._is_free(beyond):
            self.boxes ^= {ahead, beyond}
            reward += _BOX * ((beyond in self.targets) - (ahead in self.targets))
        if self._is_free(ahead):
            self.player = ahead
        won = self.boxes == self.targets
        self._steps_left = 0 if won else self._steps_left - 1
        info = {} if self._steps_left else {"is_success": won}
        return self._picture(), reward + _WIN * won, won, not (won or self._steps_left), info

    def render(self) -> Any:
        """The current picture, if `render_mode` is `rgb_array`."""
        return None if self.render_mode is None else self._picture()

    def _is_free(self, cell: tuple[int, int]) -> bool:
        is_inside = all(0 <= at < side for at, side in zip(cell, self.grid_shape, strict=True))
        return is_inside and cell not in self.walls and cell not in self.boxes

    def _picture(self) -> Picture:
        picture = self._ground.copy()
        for box in self.boxes:
            paste(picture, _SPRITES["$"], box)
        paste(picture, _SPRITES["@"], self.player)
        return picture


def _read(path: Path) -> tuple[list[Level], tuple[int, int]]:
    """The levels, and the grid that holds the largest. Smaller ones are filled up with walls.

    Every row of a level has a wall. Other lines, such as titles and comments, separate levels.
    """
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise LevelError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise LevelError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    blocks: dict[int, list[str]] = {}
    first, known = 0, set(_FLOOR).union(*_SYMBOLS.values())
    for number, line in enumerate(map(str.rstrip, lines), start=1):
        if not ("#" in line and (line.lstrip().startswith("#") or set(line) <= known)):
            first = 0
        elif unknown := [each for each in line if each not in known]:
            raise LevelError(
                f"{path}, line {number}: {unknown[0]!r} is not one of # $ . * @ + and the space."
                " A comment begins with a semicolon"
            )
        else:
            first = first or number
            blocks.setdefault(first, []).append(line)
    if not blocks:
        raise LevelError(f"{path}: holds no level")
    rows = max(map(len, blocks.values()))
    columns = max(len(line) for block in blocks.values() for line in block)
    if max(rows, columns) > _MAX_SIDE:
        raise LevelError(f"{path}: a level has at most {_MAX_SIDE} rows and columns")
    levels = []
    for first, block in blocks.items():
        text = "".join(line.ljust(columns, "#") for line in block).ljust(rows * columns, "#")
        level = {
            name: {divmod(cell, columns) for cell, each in enumerate(text) if each in shown}
            for name, shown in _SYMBOLS.items()
        }
        players, boxes, targets = (len(level[name]) for name in "@$.")
        if players != 1 or boxes != targets or level["$"] == level["."]:
            raise LevelError(
                f"{path}, line {first}: a level needs one player, and as many boxes as targets with"
                f" one off them. It has {players} players, {boxes} boxes and {targets} targets"
            )
        levels.append(level)
    return levels, (rows, columns)
