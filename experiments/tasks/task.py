"""What a run needs from the place where its data and episodes come from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from wayfox.conf import Config
from wayfox.datamodules.batching import Chunk
from wayfox.datamodules.demonstrations import channels_in, footage_for, moves_in
from wayfox.envs.demonstrated import Filmed
from wayfox.experiments.runs.splits import Record
from wayfox.rollouts.episodes import Env


@dataclass(frozen=True)
class Demonstrations:
    """The expert's episodes to train on, what to evaluate an imitator on, and `data.footage`."""

    train: Sequence[Any]
    val: list[Chunk]
    test: list[Chunk]
    footage: Sequence[Filmed] = ()


class Task:
    """A source of demonstrations, of episodes to play, or of both.

    Attributes:
        config: the run's. A task fills in the keys that it reads from the data.
        make_env: makes one environment, or is None if there is none.
        record: the episodes that have been read or recorded, for `splits.json`.
        ignored_keys: those of `env` and `data` that have no effect on this task.
    """

    ignored_keys: tuple[str, ...] = ("env.", "data.val_levels", "data.test_levels")

    def __init__(self, config: Config, make_env: Callable[..., Env] | None = None) -> None:
        self.config, self.make_env = config, cast(Callable[..., Env], make_env)
        self.record: Record = {}

    def episodes(self, val: int, tell_split: bool) -> tuple[list[Chunk], list[Chunk]]:
        """`val` episodes to play in validation, and those of the test.

        With `tell_split`, `reset` gets the split's name in its options.
        """
        return [], []

    def demonstrations(self, trains: bool) -> Demonstrations:
        """The data for imitation. Unless it `trains`, only the test set is filled."""
        shown, data = self._training_set() if trains else self._test_set(), self.config.data
        if not trains or data.footage is None:
            return shown
        held_out = [item for chunk in shown.val + shown.test for item in chunk.items.values()]
        trained_on = set(map(id, shown.train))
        known = {"train": shown.train, "test": [e for e in held_out if id(e) not in trained_on]}
        footage = footage_for(data.footage, known, shown.train[0].frames(0).shape[1:])
        names = (each.file.relative_to(data.footage).as_posix() for each in footage)
        self.record["footage"] = {n: each.digest for n, each in zip(names, footage, strict=True)}
        return replace(shown, footage=footage)

    def check_unseen_by(self, earlier: Config) -> None:
        """Refuse if the run with the config `earlier` trained on this one's test levels."""

    def training_env(self) -> Callable[..., Env]:
        """Makes an environment for RL, which never plays a level of validation or test."""
        return self.make_env

    def levels(self, trains: bool) -> Any:
        """Generated `LevelSplits`, or None if this task has none."""
        return None

    def _training_set(self) -> Demonstrations:
        raise NotImplementedError

    def _test_set(self) -> Demonstrations:
        return Demonstrations([], *self.episodes(0, tell_split=True))


def fill_in_from(shown: Sequence[Any], config: Config, trains: bool) -> None:
    """Set `data.moves` and `data.channels` from demonstrations. Null stays for 3 channels."""
    data = config.data
    data.moves = data.moves or moves_in(shown)
    if (channels := channels_in(shown, data.channels or (None if trains else 3))) != 3:
        data.channels = channels
