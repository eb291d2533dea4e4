"""The rules that Jewel Hunt and the small worlds share."""

from abc import ABC, abstractmethod
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from wayfox.envs.expert import MOVES, Cell, shortest_win
from wayfox.envs.frames import CELL_PIXELS, stack_frames

Observation = dict[str, NDArray[Any]]

SPLITS = ("train", "val", "test")


class GridGame(gym.Env[Observation, int], ABC):
    """Walk the fox to the jewel in time, and never be in a deadly cell.

    A subclass's `reset` picks a level and calls `_begin`, and its `_draw` gives the pictures.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012
    _fox: Cell
    _goal: Cell
    _step: int

    def __init__(self, height: int, width: int, render_mode: str | None) -> None:
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise ValueError(f"render_mode must be 'rgb_array' or None, got {render_mode!r}")
        self.height, self.width, self.render_mode = height, width, render_mode
        self.observation_space = spaces.Dict(  # type: ignore[assignment]
            frames=spaces.Box(0, 255, (6, CELL_PIXELS * height, CELL_PIXELS * width), np.uint8),
            position=spaces.MultiDiscrete([height, width]),
            goal=spaces.MultiDiscrete([height, width]),
        )
        self.action_space = spaces.Discrete(len(MOVES))  # type: ignore[assignment]
        self._running = False

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Move the fox and all things at once. A move off the grid stays."""
        self._check_running()
        if action not in range(len(MOVES)):
            raise ValueError(f"an action is a whole number from 0 to 4, got {action!r}")
        row, column = (at + by for at, by in zip(self._fox, MOVES[int(action)], strict=True))
        if 0 <= row < self.height and 0 <= column < self.width:
            self._fox = (row, column)
        self._step += 1
        crashed = bool(self._deadly[self._step][self._fox])
        won = not crashed and self._fox == self._goal
        truncated = not (won or crashed) and self._step == len(self._deadly) - 1
        self._running = not (won or crashed or truncated)
        info = {} if self._running else {"is_success": won}
        return self._observe(), float(won), won or crashed, truncated, info

    def expert_path(self) -> NDArray[np.int16]:
        """The `[L, 2]` cells of a shortest win from here. The expert knows the whole future.

        Raises:
            ValueError: if the steps taken since the reset have left no way to win.
        """
        self._check_running()
        path = shortest_win(self._deadly[self._step :], self._fox, self._goal)
        if path is None:
            raise ValueError(f"the episode cannot be won from {list(self._fox)} any more")
        return path

    @abstractmethod
    def _draw(self, step: int) -> NDArray[np.uint8]:
        """`[8H, 8W, 3]`: the level at `step`, which may be -1, with the fox where it is now."""

    def _split_stream(self, split: str) -> np.random.Generator:
        """A random stream that no other split has."""
        if split not in SPLITS:
            raise ValueError(f"split must be one of {', '.join(SPLITS)}, got {split!r}")
        return np.random.default_rng([SPLITS.index(split), int(self.np_random.integers(2**62))])

    def _begin(self, deadly: NDArray[np.bool_], start: Cell, goal: Cell) -> Observation:
        """`deadly` is `[T, H, W]`, from step 0 to the time limit."""
        self._deadly, self._fox, self._goal = deadly, start, goal
        self._step, self._running = 0, True
        self._picture = self._draw(-1)
        return self._observe()

    def _check_running(self) -> None:
        if not self._running:
            raise gym.error.ResetNeeded("no episode is running: call reset() first")

    def _observe(self) -> Observation:
        planes = self._draw(self._step).transpose(2, 0, 1).copy()  # Both uses then copy it whole.
        previous, self._picture = self._picture, planes.transpose(1, 2, 0)
        return {
            "frames": stack_frames(previous, self._picture),
            "position": np.array(self._fox, dtype=np.int64),
            "goal": np.array(self._goal, dtype=np.int64),
        }
