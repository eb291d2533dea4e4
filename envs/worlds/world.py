"""The rules that all worlds share. A world only says what its scenes hold."""

from abc import ABC, abstractmethod
from itertools import compress
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from wayfox.envs.worlds.expert import shortest_win
from wayfox.envs.worlds.scene import (
    CELL_PIXELS,
    MOVES,
    Cell,
    Picture,
    Scene,
    covered_cells,
    paste,
    sprite,
)

Observation = dict[str, NDArray[Any]]

_SPLITS = ("train", "val", "test")
_SIDES = range(4, 65)
_RENDER_SCALE = 6

_FOX = sprite(
    "o......o oo....oo oooooooo okooooko oooooooo wwooooww .wwwwww. ...kk...",
    o=(240, 116, 32),
    w=(255, 246, 232),
    k=(34, 22, 22),
)
_JEWEL = sprite(
    "........ ..llll.. .llwwll. llwwwwll .bbbbbb. ..bbbb.. ...bb... ........",
    l=(150, 232, 255),
    w=(235, 252, 255),
    b=(60, 190, 250),
)


class World(gym.Env[Observation, int], ABC):
    """Walk the fox to the jewel, and never share a cell with a deadly thing.

    The observation and the actions are Jewel Hunt's. `docs/forecast.md` has the rules.

    Attributes:
        noise: each value of each picture is changed by up to this much, at random.
        steps: `[S]`, the numbers of the steps from -1 to the time limit, for which a scene is made.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012
    noise = 0

    def __init__(self, height: int = 8, width: int = 8, render_mode: str | None = None) -> None:
        for name, side in (("height", height), ("width", width)):
            if not isinstance(side, int | np.integer) or side not in _SIDES:
                raise ValueError(
                    f"{name} must be a whole number from {_SIDES[0]} to {_SIDES[-1]}, got {side!r}"
                )
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise ValueError(f"render_mode must be 'rgb_array' or None, got {render_mode!r}")
        self.height, self.width, self.render_mode = height, width, render_mode
        self.steps = np.arange(-1, 4 * max(height, width) + 1)
        self.observation_space = spaces.Dict(  # type: ignore[assignment]
            frames=spaces.Box(0, 255, (6, CELL_PIXELS * height, CELL_PIXELS * width), np.uint8),
            position=spaces.MultiDiscrete([height, width]),
            goal=spaces.MultiDiscrete([height, width]),
        )
        self.action_space = spaces.Discrete(len(MOVES))  # type: ignore[assignment]
        self._running = False

    @abstractmethod
    def scene(self, rng: np.random.Generator) -> Scene:
        """A random scene. One that cannot be won, or that starts on a deadly cell, is dropped."""

    def left_to_right(self, rng: np.random.Generator) -> tuple[Cell, Cell]:
        """A random start in the first column, and a random goal in the last."""
        start, goal = rng.integers(self.height, size=2).tolist()
        return (start, 0), (goal, self.width - 1)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Start a random scene. Each `options["split"]` draws from a random stream of its own."""
        super().reset(seed=seed)
        split = (options or {}).get("split", _SPLITS[0])
        if split not in _SPLITS:
            raise ValueError(f"split must be one of {', '.join(_SPLITS)}, got {split!r}")
        self._rng = np.random.default_rng(
            [_SPLITS.index(split), int(self.np_random.integers(2**62))]
        )
        path = None
        while path is None:
            self._scene = scene = self.scene(self._rng)
            covered = covered_cells(scene.things, self.height, self.width)
            self._in_sight = np.asarray(covered.any(axis=(2, 3)))
            for cells, thing in zip(covered, scene.things, strict=True):
                cells &= np.reshape(thing.deadly, (-1, 1, 1))
            self._kills, self._deadly = covered, np.asarray(covered.any(axis=0))
            if not self._deadly[1][scene.start]:
                path = shortest_win(self._deadly[1:], scene.start, scene.goal)
        self._fox, self._step, self._running = scene.start, 0, True
        self._picture = self._draw(-1)
        return self._observe(), {}

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Move the fox and all things at once. A deadly thing on the jewel kills too."""
        self._check_running()
        if action not in range(len(MOVES)):
            raise ValueError(f"an action is a whole number from 0 to 4, got {action!r}")
        row, column = (at + by for at, by in zip(self._fox, MOVES[int(action)], strict=True))
        if 0 <= row < self.height and 0 <= column < self.width:
            self._fox = (row, column)
        self._step += 1
        crashed = bool(self._deadly[self._step + 1][self._fox])
        won = not crashed and self._fox == self._scene.goal
        truncated = not (won or crashed) and self._step == int(self.steps[-1])
        self._running = not (won or crashed or truncated)
        return self._observe(), float(won), won or crashed, truncated, {}

    def render(self) -> Any:
        """The current picture at a size for people, if `render_mode` is `rgb_array`."""
        if self.render_mode is None:
            return None
        return self._picture.repeat(_RENDER_SCALE, axis=0).repeat(_RENDER_SCALE, axis=1)

    def expert_path(self) -> NDArray[np.int16]:
        """The `[L, 2]` cells of a shortest win from here. The expert knows the whole future.

        Raises:
            ValueError: if the steps taken since the reset have left no way to win.
        """
        self._check_running()
        path = shortest_win(self._deadly[self._step + 1 :], self._fox, self._scene.goal)
        if path is None:
            raise ValueError(f"the episode cannot be won from {list(self._fox)} any more")
        return path

    def deadly_in_sight(self) -> NDArray[np.bool_]:
        """`[T, H, W]`: where the things now in the picture kill, from now to the time limit.

        It is for reference planners. No learned policy sees it.
        """
        self._check_running()
        now = self._step + 1
        return np.asarray(self._kills[self._in_sight[:, now], now:].any(axis=0))

    def _check_running(self) -> None:
        if not self._running:
            raise gym.error.ResetNeeded("no episode is running: call reset() first")

    def _draw(self, step: int) -> Picture:
        picture = self._scene.ground.copy()
        paste(picture, _JEWEL, self._scene.goal)
        for thing in compress(self._scene.things, self._in_sight[:, step + 1].tolist()):
            look = thing.look if isinstance(thing.look, int) else thing.look[step + 1]
            paste(picture, thing.sprites[look], thing.track[step + 1].tolist())
        paste(picture, _FOX, self._fox)
        if self.noise:
            noise = self._rng.integers(-self.noise, self.noise + 1, picture.shape, dtype=np.int16)
            picture = (picture + noise).clip(0, 255).astype(np.uint8)
        return picture

    def _observe(self) -> Observation:
        previous, self._picture = self._picture, self._draw(self._step)
        return {
            "frames": np.concatenate(
                [each.transpose(2, 0, 1) for each in (previous, self._picture)]
            ),
            "position": np.array(self._fox, dtype=np.int64),
            "goal": np.array(self._scene.goal, dtype=np.int64),
        }
