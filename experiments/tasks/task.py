"""What a run needs from the place where its data and episodes come from."""

from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np

from wayfox.conf import Config, ConfigError, Problem
from wayfox.conf.schema import MAX_GRID, refusing
from wayfox.datamodules.batching import Chunk, level_chunks
from wayfox.datamodules.copies import digests
from wayfox.datamodules.demonstrations import evaluation_chunks, footage_for, moves_in, shape_in
from wayfox.datamodules.episodes import EpisodeFormat
from wayfox.datamodules.starts import seeded_starts
from wayfox.datamodules.task import EVALUATED_TRAINING_LEVELS
from wayfox.envs.episode import Episode, Splits
from wayfox.experiments.reports.page import Section
from wayfox.experiments.runs import checkpoints, splits
from wayfox.experiments.runs.folder import has_begun
from wayfox.experiments.tasks import folder
from wayfox.experiments.tasks.environment import Environment, Evaluated, Probed
from wayfox.experiments.tasks.folder import held_out
from wayfox.experiments.tasks.jewel_hunt import JewelHuntLevels, generated_record, plays_jewel_hunt
from wayfox.networks.controls import Straight, Waiting
from wayfox.networks.policies import Policy
from wayfox.rollouts.making import Env
from wayfox.solvers.moves import checked_moves


@dataclass(frozen=True)
class Demonstrations:
    """The expert's episodes to train on, what to evaluate an imitator on, and `data.footage`."""

    train: Sequence[Episode]
    val: list[Chunk]
    test: list[Chunk]
    footage: Sequence[Episode] = ()


class Task:
    """A source of demonstrations, of episodes to play, or of both. It reads each at most once.

    Nothing that the weights have been trained on is scored as unseen.

    Args:
        given: the config, as it was loaded.
        needs: the method's, as in `Recipe`.
        evaluated: the run to evaluate; None in training. It is an attribute.

    Attributes:
        environment: the one to play in, if there is any.
        ignored_keys: those of `env` and `data` that have no effect on this task.
    """

    def __init__(self, given: Config, needs: Collection[str], evaluated: Evaluated | None) -> None:
        self._given, self._needs, self.evaluated = given, needs, evaluated
        with refusing("data."):
            moves = checked_moves(4 if given.data.moves is None else given.data.moves)
            if np.abs(moves).max() >= MAX_GRID:
                raise ValueError(f"moves must be shorter than {MAX_GRID} cells")
        self.environment: Environment | None = None
        if plays_jewel_hunt(given):
            self.environment = JewelHuntLevels(given, evaluated)
        elif given.env.id:
            self.environment = Environment(given)
        unplayed = ("env.", "data.val_levels", "data.test_levels")
        self.ignored_keys = self.environment.ignored_keys if self.environment else unplayed

    @staticmethod
    def serves(config: Config, needs: Collection[str]) -> bool:
        """Whether this kind of task is the one for a run. It refuses keys that do not fit it."""
        return True

    @cached_property
    def record(self) -> splits.Record:
        """For `splits.json`: what `init` was trained on, and the episodes read so far."""
        given = self._given
        if "init" in (stored := splits.read_record(given.resume)):
            return {"init": stored["init"]}
        if self.evaluated or has_begun(given.resume) or not self._initial:
            return {}
        record = generated_record(self._initial) | splits.read_record(given.init)
        listed = (pair for s in ("init", "train", "footage") for pair in record.get(s, {}).items())
        return {"init": {f"{n}: {name}": digest for n, (name, digest) in enumerate(listed)}}

    @cached_property
    def config(self) -> Config:
        """The run's. It holds the `problem`, also in those keys of `data` that were left open."""
        given, data = self._given, self._given.data
        if not ("grid" in self._needs or data.path):
            return given
        problem = self.problem
        is_resized = problem.picture != tuple(data.cell_pixels * side for side in problem.grid)
        data = replace(
            data,
            grid=data.grid or (list(problem.grid) if is_resized else None),
            moves=data.moves or (8 if problem.moves == 8 else None),
            channels=data.channels if problem.channels == 3 else problem.channels,
        )
        return replace(given, data=data, problem=problem)

    @cached_property
    def problem(self) -> Problem:
        """The grid, channels, moves and picture size, from the folder or else the environment."""
        data, run = self._given.data, self.evaluated
        moves, channels = data.moves, data.channels
        if run:  # Its keys were filled in, unless they had the usual values.
            moves, channels = moves or 4, channels or 3
        if data.path:
            shown = [each for part in self._in_folder.values() for each in part]
            stored = run.config.problem if run else None
            size = stored.picture if stored and stored.grid == self._layout().grid else None
            height, width, found = shape_in(shown, channels, size)
            moves = checked_moves(moves or moves_in(shown))
            problem = Problem(self._layout().grid, found, moves, (height, width))
            if self.environment:
                self.environment.problem(found, moves, problem.picture)
            return problem
        environment = cast(Environment, self.environment)
        problem = environment.problem(channels, moves or 4)
        if not moves and environment.may_show_diagonals:
            return replace(problem, moves=moves_in(self._recorded(problem, 8)))
        return problem

    def demonstrations(self, trains: bool) -> Demonstrations:
        """The data for imitation. Unless it `trains`, only the test set is filled."""
        data, problem, train = self._given.data, self.problem, list[Episode]()
        if trains and not data.path:
            train = list(self._recorded(problem, problem.moves))
        val, test = self.episodes(data.val_levels * trains, tell_split=True)
        test += level_chunks("train", [e for e in train[:EVALUATED_TRAINING_LEVELS] if e.start])
        if data.path:
            train = self._in_folder.get("train", [])[: data.levels * trains]
            compared = evaluation_chunks({**self._in_folder, "train": train})
            val, test = val + compared[0], test + compared[1]
        return Demonstrations(train, val, test, self._footage(train, val + test) if trains else ())

    def episodes(self, val: int, tell_split: bool) -> tuple[list[Chunk], list[Chunk]]:
        """`val` episodes to play in validation, and those of the test.

        With `tell_split`, `reset` gets the split's name in its options.
        """
        if self.environment is None:
            return [], []
        if sets := self.levels(trains=False, val=val):
            return level_chunks("val", sets.val), level_chunks("test", sets.test)
        test = self._given.data.test_levels
        return seeded_starts("val", val, tell_split), seeded_starts("test", test, tell_split)

    def simple_policies(self, horizon: int | None) -> dict[str, Policy]:
        """The controls for an imitator with this horizon: they wait, or head for the goal."""
        planning = (horizon, self.config.data.moves or 4, self.config.data.cell_pixels)
        return {"waiting": Waiting(*planning), "straight": Straight(*planning)}

    def findings(self) -> tuple[dict[str, Any], list[Section]]:
        """What `results.json` and the report say of the data. A finding's `note` is printed."""
        return {}, []

    def shown_in(self, folder: Path) -> AbstractContextManager[None]:
        """Held while a run works in `folder`, where the task may write what it has found out."""
        return nullcontext()

    @property
    def make_env(self) -> Callable[..., Env]:
        """Makes one environment; None if there is none."""
        return cast(Callable[..., Env], self.environment and self.environment.make_env)

    @property
    def probed(self) -> Probed:
        """The environment's spaces."""
        return cast(Environment, self.environment).probed

    def training_env(self) -> Callable[..., Env]:
        """Makes an environment for RL, which never plays a level of validation or test."""
        return cast(Environment, self.environment).training_env

    def env_for(self, trains: bool) -> Callable[..., Env]:
        """`training_env()` for a module that `trains`, and else `make_env`."""
        return self.training_env() if trains else self.make_env

    def levels(self, trains: bool, val: int | None = None) -> Splits | None:
        """The environment's sets of levels, if it has any, less those that the weights have seen.

        Unless it `trains`, only the test set is filled, and `val` levels if that is given.
        """
        data = self._given.data
        counts = (data.levels * trains, data.val_levels * trains if val is None else val)
        if not self.environment or not (sets := self.environment.level_sets(*counts)):
            return None
        seen = self._seen | digests(self._in_folder.get("train", ()) if data.path else ())
        return Splits(
            sets.train, held_out(sets.val, seen, "val"), held_out(sets.test, seen, "test")
        )

    @cached_property
    def _initial(self) -> Config | None:
        """The config of the run that `init` names."""
        return checkpoints.of_run(self._given.init, key="init").config if self._given.init else None

    @cached_property
    def _seen(self) -> set[str]:
        """The digests of what the first weights were trained on, or the evaluated run's."""
        if not (run := self.evaluated):
            return splits.digests(self.record, "init")
        # The generated test levels are kept apart from the start.
        generated = generated_record(run.config) if run.levels or self._given.data.path else {}
        record = generated | splits.read_record(run.run)
        return splits.digests(record, "train", "val", "footage", "init")

    @cached_property
    def _in_folder(self) -> dict[str, list[Episode]]:
        """The episodes of `data.path`, by split."""
        given, run, path = self._given, self.evaluated, Path(str(self._given.data.path))
        if run:
            found = folder.test_set(path, self._layout(), run.run, run.config.data.path)
            return {"test": held_out(found, self._seen, "test")}
        kept, record = folder.training_sets(path, self._layout(), given.resume, self._seen)
        self.record.update(record, init=self.record.get("init", {}))
        return kept

    def _footage(self, train: Sequence[Episode], scored: Sequence[Chunk]) -> Sequence[Episode]:
        """The episodes of `data.footage`, less those that validation or the test has too."""
        if (path := self._given.data.footage) is None:
            return ()
        items = (each for c in scored if c.split != "train" for each in c.items.values())
        experts = filter(None, (getattr(each, "expert", each) for each in items))
        footage = footage_for(path, self._layout(self.problem), train, experts)
        named = folder.record_of(footage).items()
        self.record["footage"] = {Path(n).relative_to(path).as_posix(): each for n, each in named}
        return footage

    def _recorded(self, problem: Problem, moves: Any) -> Sequence[Episode]:
        """The environment's expert's episodes."""
        shown = cast(Environment, self.environment).demonstrations(self._layout(problem, moves))
        if shown[0].source:
            self.record["train"] = folder.record_of(shown)
        return shown

    def _layout(self, problem: Problem | None = None, moves: Any = None) -> EpisodeFormat:
        data = self._given.data
        if not (grid := problem.grid if problem else data.grid):
            raise ConfigError(
                "data.path needs data.grid=[rows,columns], the grid over its pictures"
            )
        rows, columns = grid
        moves = moves or data.moves or (4 if self.evaluated else 8)
        return EpisodeFormat((rows, columns), data.cell_pixels, moves)
