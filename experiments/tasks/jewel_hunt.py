"""Jewel Hunt as a task: generated levels or a levels file, each with the expert's path."""

from pathlib import Path
from typing import Self

from wayfox.conf import Config, ConfigError, EvaluationConfig
from wayfox.conf.schema import JEWEL_HUNT
from wayfox.datamodules import ExpertData
from wayfox.datamodules.batching import Chunk, level_chunks
from wayfox.envs import LevelError, generate_splits, read_levels
from wayfox.envs.jewel_hunt.generator import Splits, Trajectory
from wayfox.experiments.tasks.task import Demonstrations, Task
from wayfox.rollouts import EnvMaker


def plays_jewel_hunt(config: Config) -> bool:
    """Whether the run is evaluated on Jewel Hunt's levels."""
    return config.env.id == JEWEL_HUNT or (config.env.id is None and config.data.path is None)


class JewelHuntTask(Task):
    """Generates the levels. `given` levels take the place of the test levels."""

    ignored_keys = ("env.no_reward", "env.success", "env.pixels")

    def __init__(self, config: Config, given: list[Trajectory] | None = None) -> None:
        super().__init__(config)
        env, data, self._given = config.env, config.data, given
        if env.kwargs:
            raise ConfigError("Jewel Hunt takes no env.kwargs; set env.height and env.width")
        if data.grid not in (None, grid := [env.height, env.width]) or data.moves not in (None, 4):
            raise ConfigError(f"to play Jewel Hunt, data.grid must be {grid} and data.moves 4")
        self.make_env = EnvMaker(JEWEL_HUNT, height=env.height, width=env.width)

    @classmethod
    def for_evaluation(cls, config: Config, given: EvaluationConfig, run: Config) -> Self:
        """The task for `evaluate.py`, which must not play a level that `run` trained on."""
        env, data = config.env, config.data
        if not data.path and (data.cell_pixels != 8 or data.moves not in (None, 4)):
            raise ConfigError("Jewel Hunt needs a run with data.cell_pixels=8 and 4 moves")
        is_own_grid = (env.height, env.width) == (run.env.height, run.env.width)
        if is_own_grid and data.test_levels > run.data.test_levels:
            raise ConfigError(
                f"data.test_levels must be at most {run.data.test_levels:,} on the run's own grid:"
                " only those were kept out of its training"
            )
        return cls(config, read_levels(Path(given.levels).expanduser()) if given.levels else None)

    def episodes(self, val: int, tell_split: bool) -> tuple[list[Chunk], list[Chunk]]:
        """The validation and the test levels."""
        if self.config.data.channels not in (None, 3):
            raise ConfigError("to play Jewel Hunt, the policy must take pictures of 3 channels")
        splits = self._splits(0, val)
        return level_chunks("val", splits.val), level_chunks("test", splits.test)

    def check_unseen_by(self, earlier: Config) -> None:
        """Only a run's own test levels were kept out of its training."""
        env, kept_out = self.config.env, earlier.data.test_levels
        is_same_grid = (env.height, env.width) == (earlier.env.height, earlier.env.width)
        if is_same_grid and plays_jewel_hunt(earlier) and self.config.data.test_levels > kept_out:
            trained_on = {each.level for each in JewelHuntTask(earlier).levels(trains=True).train}
            if any(each.level in trained_on for each in self.levels(trains=False).test):
                raise ConfigError(
                    f"init: that run trained on some of this one's test levels; set"
                    f" data.test_levels to at most {kept_out:,}"
                )

    def training_env(self) -> EnvMaker:
        """The game, less the held-out levels."""
        env, data = self.config.env, self.config.data
        held_out = (data.val_levels, data.test_levels)
        return EnvMaker(JEWEL_HUNT, height=env.height, width=env.width, held_out=held_out)

    def levels(self, trains: bool) -> Splits:
        """All three sets, or unless it `trains`, the test levels alone."""
        data = self.config.data
        return self._splits(data.levels, data.val_levels) if trains else self._splits(0, 0)

    def _training_set(self) -> Demonstrations:
        """The expert's trajectories. The test also plays the first training levels."""
        data = ExpertData(splits := self.levels(trains=True))
        return Demonstrations(splits.train, list(data.val), list(data.test))

    def _splits(self, train: int, val: int) -> Splits:
        if self._given is not None:
            return Splits([], [], self._given)
        config = self.config
        height, width, test = config.env.height, config.env.width, config.data.test_levels
        try:
            return generate_splits(height, width, train=train, val=val, test=test, seed=config.seed)
        except LevelError as error:
            counts = "data.levels, data.val_levels and " if val else ""
            raise ConfigError(
                f"env.height={height} env.width={width}: {error};"
                f" change the grid, or lower {counts}data.test_levels"
            ) from None
