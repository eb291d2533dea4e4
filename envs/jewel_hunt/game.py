"""Jewel Hunt as a Gymnasium environment."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from wayfox.envs.errors import LevelError
from wayfox.envs.frames import stack_frames
from wayfox.envs.jewel_hunt.drawing import CELL_PIXELS, draw
from wayfox.envs.jewel_hunt.generator import (
    check_generated_grid,
    held_out_levels,
    random_trajectory,
)
from wayfox.envs.jewel_hunt.level import Level, check_grid
from wayfox.envs.jewel_hunt.rules import MOVES, is_blocked, moved

Observation = dict[str, NDArray[Any]]

_RENDER_PIXELS = 48


class JewelHunt(gym.Env[Observation, int]):
    """Walk the fox to the jewel without touching a box. `docs/jewel-hunt.md` has the rules.

    Args:
        held_out: the numbers of validation and test levels that a random reset never gives.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(
        self,
        height: int = 5,
        width: int = 10,
        render_mode: str | None = None,
        held_out: Sequence[int] = (0, 0),
    ) -> None:
        self._held_out = tuple(held_out)
        self.height, self.width = check_grid(height, width)
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise ValueError(f"render_mode must be 'rgb_array' or None, got {render_mode!r}")
        self.render_mode = render_mode
        picture = (CELL_PIXELS * self.height, CELL_PIXELS * self.width)
        self.observation_space = spaces.Dict(  # type: ignore[assignment]
            frames=spaces.Box(0, 255, (6, *picture), np.uint8),
            position=spaces.MultiDiscrete([self.height, self.width]),
            goal=spaces.MultiDiscrete([self.height, self.width]),
        )
        self.action_space = spaces.Discrete(len(MOVES))  # type: ignore[assignment]
        self._running = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Start `options["level"]`, a JSON object or a `Level`, or else a random level."""
        super().reset(seed=seed)
        self._level = self._choose_level((options or {}).get("level"))
        self._fox, self._step, self._running = self._level.start, 0, True
        self._picture = draw(self._level, self._fox, step=-1)
        return self._observe(), {"level": self._level.to_dict()}

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        """Move the fox and the boxes at once."""
        if not self._running:
            raise gym.error.ResetNeeded("no episode is running: call reset() first")
        if action not in range(len(MOVES)):
            raise ValueError(f"an action is a whole number from 0 to 4, got {action!r}")
        self._fox = moved(self._level, self._fox, int(action))
        self._step += 1
        won = self._fox == self._level.goal
        terminated = won or is_blocked(self._level, self._fox, self._step)
        truncated = not terminated and self._step >= self._level.time_limit
        self._running = not (terminated or truncated)
        return self._observe(), float(won), terminated, truncated, {}

    def render(self) -> Any:
        """The current picture at a size for people, if `render_mode` is `rgb_array`."""
        if self.render_mode is None:
            return None
        return draw(self._level, self._fox, self._step, _RENDER_PIXELS)

    def _choose_level(self, given: Any) -> Level:
        if given is None:
            check_generated_grid(self.height, self.width)
            avoided = set(held_out_levels(self.height, self.width, *self._held_out))
            return random_trajectory(self.np_random, self.height, self.width, avoided).level
        level = given if isinstance(given, Level) else Level.from_dict(given)
        if (level.height, level.width) != (self.height, self.width):
            raise LevelError(
                f"the level is {level.height}x{level.width},"
                f" but this environment is {self.height}x{self.width}"
            )
        return level

    def _observe(self) -> Observation:
        previous, self._picture = self._picture, draw(self._level, self._fox, self._step)
        return {
            "frames": stack_frames(previous, self._picture),
            "position": np.array(self._fox, dtype=np.int64),
            "goal": np.array(self._level.goal, dtype=np.int64),
        }
