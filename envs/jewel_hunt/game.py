"""Jewel Hunt as a Gymnasium environment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wayfox.envs.errors import LevelError
from wayfox.envs.grid_game import GridGame, Observation
from wayfox.envs.jewel_hunt.drawing import draw
from wayfox.envs.jewel_hunt.generator import check_generated_grid, held_out_levels, random_level
from wayfox.envs.jewel_hunt.level import Level, blocked_cells, check_grid

_RENDER_PIXELS = 48


class JewelHunt(GridGame):
    """Walk the fox to the jewel without touching a box. `docs/jewel-hunt.md` has the rules.

    Args:
        held_out: the numbers of validation and test levels that a random reset never gives.
    """

    def __init__(
        self,
        height: int = 5,
        width: int = 10,
        render_mode: str | None = None,
        held_out: Sequence[int] = (0, 0),
    ) -> None:
        super().__init__(*check_grid(height, width), render_mode)
        self._held_out = tuple(held_out)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Start `options["level"]`, a JSON object or a `Level`, or else a random level.

        Each `options["split"]` draws from a random stream of its own.
        """
        super().reset(seed=seed)
        self._level = level = self._chosen(options or {})
        seen = self._begin(blocked_cells(level), level.start, level.goal)
        return seen, {"level": level.to_dict()}

    def render(self) -> Any:
        """The current picture at a size for people, if `render_mode` is `rgb_array`."""
        if self.render_mode is None:
            return None
        return draw(self._level, self._fox, self._step, _RENDER_PIXELS)

    def _chosen(self, options: dict[str, Any]) -> Level:
        if (given := options.get("level")) is None:
            check_generated_grid(self.height, self.width)
            rng = self._split_stream(options["split"]) if "split" in options else self.np_random
            avoided = set(held_out_levels(self.height, self.width, *self._held_out))
            return random_level(rng, self.height, self.width, avoided)[0]
        level = given if isinstance(given, Level) else Level.from_dict(given)
        if (level.height, level.width) != (self.height, self.width):
            raise LevelError(
                f"the level is {level.height}x{level.width},"
                f" but this environment is {self.height}x{self.width}"
            )
        return level

    def _draw(self, step: int) -> NDArray[np.uint8]:
        return draw(self._level, self._fox, step)
