"""Exact distances between the states of a deterministic task."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

State = TypeVar("State", bound=Hashable)


def distances_from(
    start: State, successors: Callable[[State], Iterable[State]], limit: int
) -> dict[State, int]:
    """The fewest steps to each state that is at most `limit` away, by breadth-first search."""
    distances, frontier = {start: 0}, [start]
    for steps in range(1, limit + 1):
        reached = (after for state in frontier for after in successors(state))
        frontier = [state for state in dict.fromkeys(reached) if state not in distances]
        distances.update(dict.fromkeys(frontier, steps))
        if not frontier:
            break
    return distances
