"""What a rule can say: the features that its tests read, and the effects that it has."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wayfox.networks.rules import states
from wayfox.networks.rules.looks import Flags
from wayfox.networks.rules.states import MANY, OLDEST, REACH, SIDE, Layout

BEFORE, MOVED, AFTER = 0, 1, 2 + 64
"""When a feature is known: before the step, once the agent has moved, or after it. Plane p of the
new board is known at `MOVED + 1 + p`."""

MEMORY = ("previous", "age", "quiet", "due", "rested")
"""The sources that tell of earlier steps. In a game that repeats itself they predict by chance."""

_NEAR = 3
"""From this distance on, an edge is just far away."""

_EDGES = ("top", "bottom", "left", "right")
_WORDS = {
    "board": "plane {index} at {place}",
    "next": "plane {index} at {place} afterwards",
    "previous": "plane {index} at {place} a step earlier",
    "age": "the age of plane {index} at {place}",
    "quiet": "the time on clock {index}",
    "due": "clock {index} beside its last period (0 early, 1 due, 2 late)",
    "rested": "the time since plane {index} grew",
    "standing": "the agent's pose at {place}",
    "landing": "the agent's landing at {place}",
    "edge": "the distance from {place} to the {edge} edge",
    "margin": "the gap between plane {index} and the {edge} edge",
    "next margin": "the gap between plane {index} and the {edge} edge afterwards",
    "count": "the count of {value} in plane {index}",
    "left": "the count of {value} in plane {index} afterwards",
    "lack": "the number of {value} gone from plane {index}",
    "held": "plane {index} of the thing last taken",
    "change": "the change in the count of {value} in plane {index} (0 fewer, 1 none, 2 more)",
    "action": "the action",
    "move": "the move's number",
    "pose": "the agent's pose",
    "last action": "the last action",
    "last move": "the last move's number",
    "waited": "the time since the agent moved",
}
_ORDERED = {"age", "quiet", "due", "rested", "waited", "edge", "margin", "next margin"}
_ORDERED |= {"count", "left", "lack"}


class Feature(NamedTuple):
    """One byte of a step.

    Attributes:
        source: one of the keys of `_WORDS`.
        index: the plane.
        value: the one that is counted, or the edge.
        offset: rows and columns from the rule's cell, or None if no cell is meant.
        from_agent: whether the offset is from the agent's cell before the step instead.
    """

    source: str
    index: int = 0  # type: ignore[assignment]
    value: int = 0
    offset: tuple[int, int] | None = None
    from_agent: bool = False

    def __str__(self) -> str:
        origin = "the agent" if self.from_agent else "the cell"
        place = origin if self.offset == (0, 0) else f"{list(self.offset or ())} from {origin}"
        words = _WORDS[self.source]
        return words.format(place=place, edge=_EDGES[self.value % 4], **self._asdict())


class Condition(NamedTuple):
    """It holds if the feature lies from `low` to `high`, or if it does not and `is_negated`."""

    feature: Feature
    low: int
    high: int
    is_negated: bool = False

    def holds(self, value: float) -> bool:
        """Whether it does for this value of the feature."""
        return (self.low <= value <= self.high) != self.is_negated

    def __str__(self) -> str:
        if self.low != self.high:
            bound = f"at least {self.low}" if self.high == MANY else f"at most {self.high}"
            return f"{self.feature} is {bound}"
        return f"{self.feature} is {'not ' * self.is_negated}{self.low}"


class Effect(NamedTuple):
    """What happens.

    Attributes:
        kind: the agent makes a `move` or takes a `pose`, a `cell` changes, a plane's only
            `thing` moves, the episode comes to its `end`, the agent is sent `home` to its first
            cell, or a further `reward` is paid.
        value: the move, the pose, the cell's new value, or the reward.
        plane: that of the cell, or the number of the reward among the game's.
    """

    kind: str
    value: float = 0
    plane: int = 0

    def __str__(self) -> str:
        offset = [int(each) - REACH for each in divmod(self.value, SIDE)]
        return {
            "move": f"the agent moves {offset}",
            "home": "the agent is sent back to its first cell",
            "pose": f"the agent takes pose {self.value}",
            "cell": f"plane {self.plane} of the cell becomes {self.value}",
            "thing": f"the thing in plane {self.plane} moves {offset}",
            "end": "the episode ends",
            "reward": f"the reward changes by {self.value:+.3g}",
        }[self.kind]


class Rule(NamedTuple):
    """Of the rules for one effect, the first whose conditions all hold gives its chance.

    The rule's cell is the one that changes, or that a thing leaves. For a move or a pose it is the
    agent's before the step, and for the other effects it is the one that the agent lands on.

    Attributes:
        held: how often the effect followed, of the times that the rule `applied`.
        before: the `boards_of` one such step, cut to a square around that cell, as is `after`.
    """

    effect: Effect
    conditions: tuple[Condition, ...]
    held: int
    applied: int
    before: bytes = b""
    after: bytes = b""

    def __str__(self) -> str:
        conditions = ", and ".join(map(str, self.conditions)) or "no rule above applies"
        return f"If {conditions}, then {self.effect} (held {self.held:,} of {self.applied:,} times)"


class Features(NamedTuple):
    """F features, and where to read them on one board.

    Attributes:
        addresses: `[F, H * W]`, the place in a step, for each cell that the offset starts from.
        from_agent: `[F]`.
        known: `[F]`, when each is known.
        most: `[F]`, the value from which on all count as one.
        costs: `[F]`, how unlikely each is to matter. Near things cost less than far ones.
    """

    names: dict[Feature, int]
    addresses: NDArray[np.int32]
    from_agent: Flags
    known: NDArray[np.int64]
    most: NDArray[np.int64]
    costs: NDArray[np.float64]
    is_ordered: Flags


@lru_cache(maxsize=8)
def features_of(at: Layout, most: int) -> Features:
    """All that rules may read. `most` is the largest action or pose."""
    rows, columns = np.divmod(np.arange(at.rows * at.columns), at.columns)
    found: dict[Feature, tuple[object, int, int, float]] = {}

    def around(
        source: str, plane: int, first: int, reach: int, known: int, top: int, cost: float
    ) -> None:
        # A bullet's direction shows only in where it was, which is two cells from where it goes.
        lines = [each for each in _offsets(REACH) if source == "previous" and not all(each)]
        for offset in dict.fromkeys([*_offsets(reach), *lines]):
            down, right = rows + offset[0], columns + offset[1]
            cells = down % at.rows * at.columns + right % at.columns
            place, far = first + plane * len(rows) + cells, abs(offset[0]) + abs(offset[1])
            far += all(offset)
            if source in ("standing", "landing"):  # The agent does not reach around an edge.
                is_inside = (down == down % at.rows) & (right == right % at.columns)
                place = np.where(is_inside, place, at.numbers)
            found[Feature(source, plane, 0, offset)] = (place, known, top, cost + 0.04 * far)
            if source == "board" and far <= 1:
                found[Feature(source, plane, 0, offset, True)] = (place, known, top, 0.2)

    found[Feature("action")] = (at.action, BEFORE, most, 0)
    found[Feature("move")] = (at.action + 1, MOVED, states.UNKNOWN, 0.01)
    found[Feature("pose")] = (at.agent + states.POSE, BEFORE, most, 0.02)
    around("standing", 0, at.standing, REACH, BEFORE, most, 0.01)
    around("landing", 0, at.landing, 1, MOVED, 1, 0)
    for edge, far in enumerate((rows, rows[::-1], columns, columns[::-1])):
        place = at.numbers + far.clip(max=OLDEST)
        found[Feature("edge", 0, edge, (0, 0))] = (place, BEFORE, _NEAR, 0.2)
        found[Feature("edge", 0, edge, (0, 0), True)] = (place, BEFORE, _NEAR, 0.25)
    for plane in range(at.planes):
        around("board", plane, 0, REACH, BEFORE, at.values - 1, 0.001 * plane)
        around("next", plane, at.size, at.is_moving, MOVED + 1 + plane, at.values - 1, 0.02)
        for value in range(at.values):
            index = plane * at.values + value
            if not at.is_moving:
                found[Feature("count", plane, value)] = (at.count + index, BEFORE, 1, 0.2)
                found[Feature("lack", plane, value)] = (at.lack + index, BEFORE, 1, 0.2)
            found[Feature("left", plane, value)] = (at.size + at.count + index, AFTER, 1, 0.1)
            found[Feature("change", plane, value)] = (at.size + at.change + index, AFTER, 2, 0.05)
        if not at.is_moving:
            found[Feature("held", plane)] = (at.held + plane, BEFORE, at.values - 1, 0.02)
        else:
            around("previous", plane, at.previous, 1, BEFORE, at.values - 1, 0.08)
            around("age", plane, at.age, 1, BEFORE, OLDEST, 0.12)
            found[Feature("rested", plane)] = (at.rested + plane, BEFORE, OLDEST, 0.1)
            for edge in range(4):
                gap = at.margin + 4 * plane + edge
                found[Feature("margin", plane, edge)] = (gap, BEFORE, 1, 0.3)
                found[Feature("next margin", plane, edge)] = (at.size + gap, AFTER, 1, 0.1)
    if at.is_moving:
        for plane in range(at.planes + 1):
            found[Feature("quiet", plane)] = (at.clock + 3 * plane, BEFORE, OLDEST, 0.1)
            found[Feature("due", plane)] = (at.clock + 3 * plane + 2, BEFORE, 2, 0.03)
        found[Feature("last action")] = (at.agent + states.LAST_ACTION, BEFORE, most, 0.1)
        found[Feature("last move")] = (at.agent + states.LAST_MOVE, BEFORE, states.UNKNOWN, 0.05)
        found[Feature("waited")] = (at.agent + states.WAITED, BEFORE, OLDEST, 0.1)
    places, known, tops, costs = zip(*found.values(), strict=True)
    return Features(
        {feature: number for number, feature in enumerate(found)},
        np.array([np.broadcast_to(each, rows.shape) for each in places], np.int32),
        np.array([each.from_agent for each in found]),
        *map(np.array, (known, tops, costs, [each.source in _ORDERED for each in found])),
    )


def as_table(features: Features, conditions: Sequence[Condition]) -> NDArray[np.int32]:
    """`[T, 5]`: each condition's feature, its bounds, whether it is negated, and `from_agent`."""
    rows = [
        (features.names[each.feature], *each[1:], each.feature.from_agent) for each in conditions
    ]
    return np.array(rows, np.int32).reshape(-1, 5)


def _offsets(reach: int) -> list[tuple[int, int]]:
    return list(product(range(-reach, reach + 1), range(-reach, reach + 1)))
