"""The one record of an episode. Training data, evaluation and reports all read it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

Outcome = Literal["success", "crash", "timeout", "ended"]
"""`ended` means that it is unknown whether the episode was won."""


class Pictures(Protocol):
    """uint8 `[C, height, width]` pictures: an array, `OnDemand`, or some that are kept on disk."""

    def __len__(self) -> int: ...

    def __getitem__(self, index: int, /) -> NDArray[np.uint8]: ...


@dataclass(frozen=True, slots=True)
class OnDemand:
    """So many `Pictures`, each of which is made from its index whenever it is read."""

    count: int
    make: Callable[[int], NDArray[np.uint8]]

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> NDArray[np.uint8]:
        return self.make(range(self.count)[index])


@dataclass(frozen=True, slots=True)
class Start:
    """How to begin an episode.

    Attributes:
        seed: for the environment's `reset`, as is `options`.
        make_env: makes the environment, if this start needs one of its own.
        expert: a shortest win from this start, if one is known.
    """

    seed: int
    options: dict[str, Any] | None = None
    make_env: Callable[..., gym.Env[Any, Any]] | None = None
    expert: "Episode | None" = None


@dataclass(frozen=True, slots=True)
class Source:
    """What an episode was when it was read, before its pictures were resized.

    Attributes:
        name: its file, or another name to give in messages.
        shape: a picture's height, width and channels.
        digest: of the values of its pictures and cells, however they were saved.
        pictures_digest: of its L pictures alone.
    """

    name: str
    shape: tuple[int, int, int]
    digest: str
    pictures_digest: str


@dataclass(frozen=True, slots=True, eq=False)
class Episode:
    """L moments, and the L - 1 steps between them. Whatever is not known is None.

    Attributes:
        pictures: one for each moment, or none if they were not kept. Read them with `picture`.
        has_previous: whether `pictures` begins with a further one, from before the first moment.
        positions: `[L, 2]`, the agent's row and column. Fractions lie between cells.
        goal: `[2]`, or `[L, 2]` if it may move.
        actions: `[L - 1, ...]`.
        rewards: `[L - 1]`.
        group: episodes with the same name here, such as those of one recording, belong together.
        route: `[N, 2]`, a real track's x and y, in the pixels of the source's pictures.
        metrics: the numbers that the environment gave in its last `info["wayfox_metrics"]`.
    """

    pictures: Pictures = ()
    has_previous: bool = False
    positions: NDArray[Any] | None = None
    goal: NDArray[Any] | None = None
    actions: NDArray[Any] | None = None
    rewards: NDArray[np.float64] | None = None
    outcome: Outcome | None = None
    group: str | None = None
    start: Start | None = None
    source: Source | None = None
    metrics: Mapping[str, float] | None = None
    route: NDArray[np.float64] | None = None

    @property
    def steps(self) -> int:
        """L - 1."""
        if self.actions is not None:
            return len(self.actions)
        return len(self.pictures) - self.has_previous - 1

    @property
    def path(self) -> NDArray[Any]:
        """`[L, 2]`, the cell nearest each position; -1 where the positions are not known."""
        if self.positions is None:
            return np.full((self.steps + 1, 2), -1)
        is_whole = self.positions.dtype.kind != "f"
        return self.positions if is_whole else np.rint(self.positions).astype(np.int64)

    def goal_at(self, step: int) -> NDArray[Any] | None:
        """`[2]`."""
        return self.goal if self.goal is None or self.goal.ndim == 1 else self.goal[step]

    def picture(self, step: int) -> NDArray[np.uint8]:
        """`[C, height, width]`. Step -1 gives the previous picture, or else the first again."""
        return self.pictures[max(step + self.has_previous, 0)]

    def clip(self, first: int, last: int) -> NDArray[np.uint8]:
        """`[last - first, C, height, width]`, the pictures of those steps."""
        return np.array([self.picture(step) for step in range(first, last)])

    def frames(self, step: int) -> NDArray[np.uint8]:
        """`[2C, height, width]`, the previous and the current picture."""
        both = self.clip(step - 1, step + 1)
        return both.reshape(-1, *both.shape[2:])


@dataclass(frozen=True)
class Splits:
    """Three sets of episodes with none in common."""

    train: Sequence[Episode]
    val: Sequence[Episode]
    test: Sequence[Episode]
