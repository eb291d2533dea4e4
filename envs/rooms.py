"""Four rooms and key-and-door on the `minigrid` package, observed as their full symbolic state.

A cell is observed as its number among the cells inside the outer wall, row by row. MiniGrid's own
positions are `(x, y)`, and its headings are right, down, left and up. `minigrid` plays episodes;
each task's `successors` repeats its rules on observations, for exact distances.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
from gymnasium import spaces
from minigrid.core.actions import Actions
from minigrid.core.grid import Grid
from minigrid.core.world_object import Goal
from minigrid.envs import DoorKeyEnv, FourRoomsEnv
from minigrid.minigrid_env import MiniGridEnv

from wayfox.envs.jewel_hunt.level import MAX_SIDE

State = tuple[int, ...]

AHEAD = ((1, 0), (0, 1), (-1, 0), (0, -1))
"""The change of `(x, y)` for each heading."""

_LOCKED, _OPEN, _SHUT = range(3)


@cache
def four_rooms_walls(side: int) -> frozenset[int]:
    """A cross through the middle of `side` by `side` cells, less a doorway in each arm."""
    middle = side // 2
    solid = set(range(side)) - {middle // 2, side - 1 - middle // 2}
    return frozenset({middle * side + i for i in solid} | {i * side + middle for i in solid})


@lru_cache(maxsize=2**15)
def _within(env: Any, start: State, limit: int) -> dict[State, int]:
    """The fewest steps to each state that is at most `limit` away, by breadth-first search."""
    distances, frontier = {start: 0}, {start}
    for steps in range(1, limit + 1):
        frontier = {after for each in frontier for after in env.successors(each)} - distances.keys()
        distances |= dict.fromkeys(frontier, steps)
    return distances


class _Symbolic(MiniGridEnv):
    """What both tasks share. Building MiniGrid's own view would take most of a step's time."""

    own_actions: tuple[Actions, ...]
    _scene: tuple[int, ...] = ()

    def step(self, action: Any) -> Any:
        """Take one of `own_actions`, by its index."""
        if not 0 <= action < len(self.own_actions):
            raise ValueError(f"an action is from 0 to {len(self.own_actions) - 1}, got {action!r}")
        return super().step(self.own_actions[action])

    @property
    def front_pos(self) -> tuple[int, int]:
        """As MiniGrid's, without building an array."""
        across, down = AHEAD[self.agent_dir]
        return int(self.agent_pos[0]) + across, int(self.agent_pos[1]) + down

    def get_full_render(self, highlight: bool, tile_size: int) -> Any:
        """The whole grid. The agent sees all of it, so no field of view is marked."""
        scene = (tile_size, *self.gen_obs()[2:])  # All but the agent, which is drawn on top.
        if scene != self._scene:
            tiles = np.array([Grid.render_tile(c, None, False, tile_size) for c in self.grid.grid])
            shaped = tiles.astype(np.uint8).reshape(self.height, self.width, *tiles.shape[1:])
            self._scene, self._drawn = scene, shaped.swapaxes(1, 2).copy()
        (x, y), picture = self.agent_pos, self._drawn.copy()
        picture[y, :, x] = Grid.render_tile(self.grid.get(x, y), self.agent_dir, False, tile_size)
        return picture.reshape(self.height * tile_size, -1, 3)

    def distance(self, first: Sequence[int], second: Sequence[int], limit: int) -> int:
        """The fewest steps from one observation to another, or `limit + 1` if it takes more."""
        return _within(self, tuple(first), limit).get(tuple(second), limit + 1)

    def _turns_and_ahead(self, state: State) -> tuple[list[State], int]:
        """The states after both turns, and the cell in front, or its own at the outer wall."""
        (cell, heading, *rest), side = state, self.width - 2
        x, y = cell % side + AHEAD[heading][0], cell // side + AHEAD[heading][1]
        turns = [(cell, (heading + turn) % 4, *rest) for turn in (-1, 1)]
        return turns, y * side + x if 0 <= x < side and 0 <= y < side else cell

    def _number(self, position: Any) -> int:
        return int((position[1] - 1) * (self.width - 2) + position[0] - 1)


class FourRooms(_Symbolic, FourRoomsEnv):
    """Four rooms with a doorway in the middle of each wall. Observes cell, heading and goal.

    Args:
        size: the side, outer wall included; odd, from 7.
        rewarding: if false, the goal is observed but neither pays nor ends the episode.
        kwargs: for MiniGrid: `max_steps`, and `agent_pos` and `goal_pos` to fix those.
    """

    own_actions = (Actions.left, Actions.right, Actions.forward)

    def __init__(self, size: int = 11, rewarding: bool = True, **kwargs: Any) -> None:
        if size not in range(7, MAX_SIDE, 2):
            raise ValueError(f"size must be odd, from 7 to {MAX_SIDE - 1}, got {size!r}")
        super().__init__(**kwargs)
        self.size = self.width = self.height = size
        self.rewarding = rewarding
        self.action_space = spaces.Discrete(len(self.own_actions))
        self.observation_space = spaces.MultiDiscrete([(size - 2) ** 2, 4, (size - 2) ** 2])
        for name in ("agent_pos", "goal_pos"):
            if (place := kwargs.get(name)) is not None and not self._is_free(*place):
                raise ValueError(f"{name} must be a free [x, y], got {place}")

    def gen_obs(self) -> Any:
        """Cell, heading and the goal's cell."""
        return np.array((self._number(self.agent_pos), self.agent_dir, self._goal))

    def successors(self, state: State) -> list[State]:
        """The state after each action; none once the episode has ended."""
        (cell, heading, goal), (turns, ahead) = state, self._turns_and_ahead(state)
        moved = cell if ahead in four_rooms_walls(self.size - 2) else ahead
        return [] if cell == goal and self.rewarding else [*turns, (moved, heading, goal)]

    def _is_free(self, x: int, y: int) -> bool:
        inside = min(x, y) > 0 and max(x, y) < self.size - 1
        return inside and self._number((x, y)) not in four_rooms_walls(self.size - 2)

    def _gen_grid(self, width: int, height: int) -> None:
        # The stock doorways move with each episode, which the observation would not show.
        self.grid = Grid(width, height)
        self.grid.wall_rect(0, 0, width, height)
        for cell in four_rooms_walls(width - 2):
            self.grid.horz_wall(cell % (width - 2) + 1, cell // (width - 2) + 1, 1)
        goal = Goal()
        if self._agent_default_pos is not None:
            self.agent_pos, self.agent_dir = tuple(self._agent_default_pos), self._rand_int(0, 4)
        if self._goal_default_pos is None:
            self.place_obj(goal)
        else:
            self.put_obj(goal, *self._goal_default_pos)
        if self._agent_default_pos is None:
            self.place_agent()
        self._goal = self._number(goal.cur_pos)
        if not self.rewarding:
            self.grid.set(*goal.cur_pos, None)


class KeyDoor(_Symbolic, DoorKeyEnv):
    """Fetch the key, unlock the door, reach the goal.

    Observes cell, heading, goal, the key's cell or one past the last while it is held, the door's
    cell, and whether it is locked, open or shut. The key cannot be dropped.

    Args:
        size: the side, outer wall included; from 5.
        kwargs: for MiniGrid, whose `max_steps` is `10 * size**2`.
    """

    own_actions = (Actions.left, Actions.right, Actions.forward, Actions.pickup, Actions.toggle)

    def __init__(self, size: int = 11, **kwargs: Any) -> None:
        if size not in range(5, MAX_SIDE + 1):
            raise ValueError(f"size must be from 5 to {MAX_SIDE}, got {size!r}")
        super().__init__(size=size, **kwargs)
        cells = self._cells = (size - 2) ** 2
        self.action_space = spaces.Discrete(len(self.own_actions))
        self.observation_space = spaces.MultiDiscrete([cells, 4, cells, cells + 1, cells, 3])

    def gen_obs(self) -> Any:
        """See the class."""
        key = self._cells if self.carrying else self._places["key"]
        door = _LOCKED if self._door.is_locked else _OPEN if self._door.is_open else _SHUT
        cell, places = self._number(self.agent_pos), self._places
        return np.array((cell, self.agent_dir, places["goal"], key, places["door"], door))

    def successors(self, state: State) -> list[State]:
        """The state after each action; none once the episode has ended."""
        (cell, heading, goal, key, door, lock), side, held = state, self.width - 2, self._cells
        if cell == goal:
            return []
        turns, ahead = self._turns_and_ahead(state)
        in_wall = ahead % side == door % side and (ahead, lock) != (door, _OPEN)
        toggles = ahead == door != cell and key == held
        return [
            *turns,
            (cell if in_wall or ahead == key else ahead, *state[1:]),
            (cell, heading, goal, held if ahead == key else key, door, lock),
            (*state[:5], (_SHUT if lock == _OPEN else _OPEN) if toggles else lock),
        ]

    def _gen_grid(self, width: int, height: int) -> None:
        super()._gen_grid(width, height)
        things = {each.type: each for each in self.grid.grid if each and each.type != "wall"}
        self._door: Any = things["door"]
        self._places = {kind: self._number(each.cur_pos) for kind, each in things.items()}
