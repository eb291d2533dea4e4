"""What Jewel Hunt has beyond any environment: keys for its size, and sets of levels."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wayfox import envs
from wayfox.conf import Config, ConfigError
from wayfox.conf.schema import JEWEL_HUNT
from wayfox.datamodules.copies import source_of
from wayfox.envs.episode import Splits
from wayfox.envs.jewel_hunt.drawing import draw
from wayfox.experiments.runs.splits import Record
from wayfox.experiments.tasks.environment import Environment, Evaluated, Probed
from wayfox.rollouts import EnvMaker
from wayfox.rollouts.boards.search import Board

_SCENE_PIXELS = 40


def plays_jewel_hunt(config: Config) -> bool:
    """Whether the run is evaluated on Jewel Hunt's levels."""
    return config.env.id == JEWEL_HUNT or not (
        config.env.id or config.data.path or config.data.tracks
    )


def generated_record(config: Config) -> Record:
    """The levels that a run was trained and validated on, which follow from its config."""
    if not plays_jewel_hunt(config):
        return {}
    data = config.data
    sets = JewelHuntLevels(config).level_sets(0 if data.path else data.levels, data.val_levels)
    parts = {"train": sets.train, "val": sets.val}
    return {
        split: {f"level {number}": source_of(each).digest for number, each in enumerate(part)}
        for split, part in parts.items()
    }


def _scene(episode: Any, step: int) -> NDArray[np.uint8]:
    return draw(episode.start.options["level"], episode.path[step].tolist(), step, _SCENE_PIXELS)


class JewelHuntLevels(Environment):
    """The game at `env.height` and `env.width`. A levels file takes the place of its test."""

    ignored_keys = ("env.no_reward", "env.success", "env.pixels", "env.repeat", "data.crop")
    scene = staticmethod(_scene)

    def __init__(self, config: Config, evaluated: Evaluated | None = None) -> None:
        run, file = (evaluated.config, evaluated.levels) if evaluated else (None, None)
        env, data = config.env, config.data
        if env.kwargs:
            raise ConfigError("Jewel Hunt takes no env.kwargs; set env.height and env.width")
        if data.moves not in (None, 4):
            raise ConfigError("to play Jewel Hunt, data.moves must be 4")
        is_own_grid = run and (env.height, env.width) == (run.env.height, run.env.width)
        if run and is_own_grid and data.test_levels > run.data.test_levels:
            raise ConfigError(
                f"data.test_levels must be at most {run.data.test_levels:,} on the run's own grid:"
                " only those were kept out of its training"
            )
        self._size = size = {"height": env.height, "width": env.width}
        plain = replace(env, id=JEWEL_HUNT, kwargs=size, success=None, pixels=False, repeat=1)
        super().__init__(replace(config, env=plain, data=replace(data, crop=None)))
        self.training_env = EnvMaker(
            JEWEL_HUNT, **size, held_out=(data.val_levels, data.test_levels)
        )
        self._sets = Splits([], [], envs.read_levels(Path(file).expanduser()) if file else [])

    def show(self, board: Board) -> None:
        """Its observation is its board already."""

    @cached_property
    def probed(self) -> Probed:
        """The game is known to be sound, so no level is drawn."""
        game = envs.JewelHunt(self._size["height"], self._size["width"])
        return Probed(game.observation_space, game.action_space, has_expert=True)

    def level_sets(self, train: int, val: int) -> Splits:
        """Generated, unless as many are at hand."""
        config, sets = self.config, self._sets
        if not sets.test or train > len(sets.train) or val > len(sets.val):
            counts = {"train": train, "val": val, "test": config.data.test_levels}
            try:
                self._sets = sets = envs.generate_splits(**self._size, **counts, seed=config.seed)
            except envs.LevelError as error:
                keys = "data.levels, data.val_levels and " if val else ""
                raise ConfigError(
                    f"env.height={config.env.height} env.width={config.env.width}: {error};"
                    f" change the grid, or lower {keys}data.test_levels"
                ) from None
        return Splits(sets.train[:train], sets.val[:val], sets.test)
