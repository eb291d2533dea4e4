"""Planners that are told a world's true state, to compare learned policies with."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wayfox.envs.expert import MOVES, Cell, shortest_win
from wayfox.envs.worlds.world import World

Planner = Callable[[NDArray[np.bool_], Cell, Cell], int]
"""Gives an action from `World.deadly_in_sight()`, the position and the goal."""


def with_true_motion(deadly: NDArray[np.bool_], position: Cell, goal: Cell) -> int:
    """Follow a shortest win among the things in sight, or else the best safe step."""
    path = shortest_win(deadly, position, goal)
    if path is not None:
        return MOVES.index(tuple((path[1] - path[0]).tolist()))
    cells, unsafe = np.add(position, MOVES), np.pad(deadly[1], 1, constant_values=True)
    return int(np.lexsort([abs(cells - goal).sum(axis=1), unsafe[*(cells + 1).T]])[0])


def ignoring_time(deadly: NDArray[np.bool_], position: Cell, goal: Cell) -> int:
    """Plan as if all that is deadly now stayed where it is, and plan again at every step."""
    return with_true_motion(np.broadcast_to(deadly[0], deadly.shape), position, goal)


def as_act(planner: Planner, world: World) -> Callable[[dict[int, Any]], list[int]]:
    """The planner as a policy that plays in `world` alone."""

    def act(observations: dict[int, Any]) -> list[int]:
        (seen,) = observations.values()
        position, goal = (tuple(seen[name].tolist()) for name in ("position", "goal"))
        return [planner(world.deadly_in_sight(), position, goal)]

    return act
