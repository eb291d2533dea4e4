"""What the rest of Wayfox needs from an expert's episode, whichever task it comes from."""

from collections.abc import Sequence
from typing import Any, Protocol, runtime_checkable

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray


class Filmed(Protocol):
    """The L pictures of an episode, with or without an expert."""

    def __len__(self) -> int: ...

    @property
    def has_previous(self) -> bool:
        """Whether the picture at step -1 is known. If it is not, the first stands in for it."""

    def pictures(self, first: int, last: int) -> NDArray[np.uint8]:
        """`[last - first, C, height, width]`. `first` may be -1, and `last` is at most L."""


class Demonstrated(Filmed, Protocol):
    """What an expert saw and did."""

    @property
    def path(self) -> NDArray[Any]:
        """`[steps + 1, 2]` cells, ending on the goal."""

    def frames(self, step: int) -> NDArray[np.uint8]:
        """`[2C, height, width]`, the previous and the current picture at `step`."""


@runtime_checkable
class SolvedLevel(Demonstrated, Protocol):
    """A generated level with its expert's episode. It can be drawn, and played again."""

    @property
    def level(self) -> Any:
        """What the environment takes as `options={"level": level}`."""

    @property
    def steps(self) -> int:
        """The fewest steps in which the level can be won."""

    @property
    def grid(self) -> tuple[int, int]:
        """The level's rows and columns."""

    def picture(self, step: int) -> NDArray[np.uint8]:
        """`[height, width, C]` at `step`, which may be -1."""

    def make_env(self, render_mode: str | None = None) -> gym.Env[Any, Any]:
        """An environment that can play the level."""


class LevelSplits(Protocol):
    """Three sets of levels with none in common."""

    @property
    def train(self) -> Sequence[SolvedLevel]:
        """The training levels."""

    @property
    def val(self) -> Sequence[SolvedLevel]:
        """The validation levels."""

    @property
    def test(self) -> Sequence[SolvedLevel]:
        """The test levels."""
