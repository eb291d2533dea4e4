"""The transitions of four rooms and key-and-door as functions of their observations.

They serve exact distances only: episodes are played by `minigrid`. `side` counts the cells inside
the outer wall, which are numbered row by row.
"""

from dataclasses import dataclass
from functools import cache, lru_cache

from wayfox.envs.rooms.distances import distances_from

State = tuple[int, ...]

AHEAD = ((1, 0), (0, 1), (-1, 0), (0, -1))
"""The change of `(x, y)` for each heading."""

LOCKED, OPEN, SHUT = range(3)


@cache
def four_rooms_walls(side: int) -> frozenset[int]:
    """A cross through the middle, less one doorway in each of its arms."""
    middle = side // 2
    solid = set(range(side)) - {middle // 2, side - 1 - middle // 2}
    return frozenset({middle * side + i for i in solid} | {i * side + middle for i in solid})


@dataclass(frozen=True)
class FourRoomsRules:
    """States are cell, heading and goal."""

    side: int
    rewarding: bool = True

    def __call__(self, state: State) -> list[State]:
        """The state after each action; none once the episode has ended."""
        cell, heading, goal = state
        if cell == goal and self.rewarding:
            return []
        ahead = _ahead(cell, heading, self.side)
        moved = cell if ahead in four_rooms_walls(self.side) else ahead
        return [*_turns(state), (moved, heading, goal)]


@dataclass(frozen=True)
class KeyDoorRules:
    """States are cell, heading, goal, key, door, and the door's state."""

    side: int

    def __call__(self, state: State) -> list[State]:
        """The state after each action; none once the episode has ended."""
        cell, heading, goal, key, door, lock = state
        if cell == goal:
            return []
        ahead, held = _ahead(cell, heading, self.side), self.side**2
        in_wall = ahead % self.side == door % self.side and (ahead, lock) != (door, OPEN)
        facing_door = ahead == door and ahead != cell
        toggled = (SHUT if lock == OPEN else OPEN) if facing_door and key == held else lock
        return [
            *_turns(state),
            (cell if in_wall or ahead == key else ahead, *state[1:]),
            (cell, heading, goal, held if ahead == key else key, door, lock),
            (*state[:5], toggled),
        ]


def distance(rules: FourRoomsRules | KeyDoorRules, first: State, second: State, limit: int) -> int:
    """The fewest steps from `first` to `second`, or `limit + 1` if it takes more."""
    return _within(rules, first, limit).get(second, limit + 1)


@lru_cache(maxsize=2**15)
def _within(rules: FourRoomsRules | KeyDoorRules, start: State, limit: int) -> dict[State, int]:
    return distances_from(start, rules, limit)


def _turns(state: State) -> list[State]:
    return [(state[0], (state[1] + turn) % 4, *state[2:]) for turn in (-1, 1)]


def _ahead(cell: int, heading: int, side: int) -> int:
    """The cell in front, or `cell` itself at the outer wall."""
    x, y = cell % side + AHEAD[heading][0], cell // side + AHEAD[heading][1]
    return y * side + x if 0 <= x < side and 0 <= y < side else cell
