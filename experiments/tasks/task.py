"""What a run needs from the place where its data and episodes come from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

from wayfox.conf import Config
from wayfox.datamodules.batching import Chunk
from wayfox.rollouts.episodes import Env


@dataclass(frozen=True)
class Demonstrations:
    """The expert's episodes to train on, and what to evaluate an imitator on."""

    train: Sequence[Any]
    val: list[Chunk]
    test: list[Chunk]


class Task:
    """A source of demonstrations, of episodes to play, or of both.

    Attributes:
        config: the run's. A task fills in the keys that it reads from the data.
        make_env: makes one environment, or is None if there is none.
    """

    def __init__(self, config: Config, make_env: Callable[..., Env] | None = None) -> None:
        self.config, self.make_env = config, cast(Callable[..., Env], make_env)

    def episodes(self, val: int, tell_split: bool) -> tuple[list[Chunk], list[Chunk]]:
        """`val` episodes to play in validation, and those of the test.

        With `tell_split`, `reset` gets the split's name in its options.
        """
        return [], []

    def demonstrations(self, trains: bool) -> Demonstrations:
        """The data for imitation. Unless it `trains`, only the test set is filled."""
        raise NotImplementedError

    def levels(self, trains: bool) -> Any:
        """Generated `LevelSplits`, or None if this task has none."""
        return None
