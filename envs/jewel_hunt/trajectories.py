"""The expert's episodes on Jewel Hunt's levels. Their pictures are drawn when they are needed."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wayfox.envs.episode import Episode, OnDemand, Splits, Start
from wayfox.envs.jewel_hunt.drawing import draw
from wayfox.envs.jewel_hunt.game import JewelHunt
from wayfox.envs.jewel_hunt.generator import level_sets
from wayfox.envs.jewel_hunt.level import Level


class Trajectory(Episode):
    """The expert's episode on a level."""

    __slots__ = ()

    @property
    def level(self) -> Level:
        """What the game takes as `options={"level": level}`."""
        return self.start.options["level"]  # type: ignore[no-any-return,union-attr,index]


def trajectory(level: Level, path: NDArray[np.int16]) -> Trajectory:
    """The episode in which the fox takes the `[L, 2]` cells of `path`."""
    start = Start(0, {"level": level}, _game(level.height, level.width))
    pictures = OnDemand(len(path) + 1, partial(_picture, level, path))
    return Trajectory(pictures, True, path, path[-1], outcome="success", start=start)


def generate_splits(
    height: int, width: int, *, train: int, val: int, test: int, seed: int
) -> Splits:
    """Draw that many distinct levels for each set, each with the expert's episode.

    The test levels depend on the grid alone and the validation levels on the grid and the test
    set. `seed` picks the training levels; a smaller set is the beginning of a larger one.

    Raises:
        LevelError: if the grid does not hold that many levels that can be won.
    """
    sets = level_sets(height, width, train, val, test, seed)
    return Splits(*([trajectory(*solved) for solved in each] for each in sets))


def _picture(level: Level, path: NDArray[np.int16], index: int) -> NDArray[np.uint8]:
    """The first is of step -1, at which the fox is on its start."""
    return draw(level, path[max(index - 1, 0)].tolist(), index - 1).transpose(2, 0, 1)


@cache
def _game(height: int, width: int) -> Callable[..., Any]:
    """One maker for each size, by which a player knows that its environments will do."""
    return partial(JewelHunt, height, width)
