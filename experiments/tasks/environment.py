"""Any Gymnasium environment as a task."""

from contextlib import closing
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

import gymnasium as gym
from gymnasium import spaces

from wayfox.conf import Config, ConfigError
from wayfox.datamodules.batching import Chunk
from wayfox.datamodules.starts import seeded_starts
from wayfox.experiments.components import search_working_folder
from wayfox.experiments.tasks.task import Demonstrations, Task
from wayfox.reachability.streaming import Distance
from wayfox.rollouts.episodes import Env


@dataclass(frozen=True)
class Probed:
    """An environment's spaces, and its exact distances if it has a `distance` method."""

    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]
    distance: Distance | None


class EnvironmentTask(Task):
    """The environment `env.id`, played from fixed seeds."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.make_env = partial(make_env, str(config.env.id), **config.env.kwargs)

    def episodes(self, val: int, tell_split: bool) -> tuple[list[Chunk], list[Chunk]]:
        """Seeds that depend on the split alone. An imitator's environment is checked first."""
        if tell_split:
            _check_for_imitation(self)
        test = self.config.data.test_levels
        return seeded_starts("val", val, tell_split), seeded_starts("test", test, tell_split)

    def demonstrations(self, trains: bool) -> Demonstrations:
        """There are none to train on."""
        if trains:
            raise ConfigError(
                f"env.id={self.config.env.id}: only Jewel Hunt has an expert here; NAP and the"
                " baseline take demonstrations from data.path, and ppo and sprl need none"
            )
        return Demonstrations([], *self.episodes(0, tell_split=True))


def probe(task: Task) -> Probed:
    """Make and reset one environment, so that a wrong id or argument is refused before any work."""
    try:
        with closing(task.make_env()) as env:
            env.reset(seed=0)
            distance = getattr(env.unwrapped, "distance", None)
            return Probed(
                env.observation_space, env.action_space, distance if callable(distance) else None
            )
    except (gym.error.Error, ImportError, TypeError, ValueError, AssertionError) as error:
        cause = " ".join(str(error).split())
        raise ConfigError(f"env.id={task.config.env.id}: cannot make it: {cause}") from None


def _check_for_imitation(task: Task) -> None:
    """Refuse an environment whose observations or actions are not those of the policies."""
    config = task.config
    probed, name = probe(task), f"env.id={config.env.id}"
    seen, moves = probed.observation_space, config.data.moves or 4
    shapes = {n: part.shape for n, part in seen.items()} if isinstance(seen, spaces.Dict) else {}
    frames = shapes.get("frames") or ()
    has_cells = shapes.get("position") == shapes.get("goal") == (2,)
    if not has_cells or len(frames) != 3 or frames[0] != 6 or seen["frames"].dtype != "uint8":  # type: ignore[index]
        raise ConfigError(
            f"{name}: the observation must be a dict of frames, uint8 [6, height, width],"
            f" position [2] and goal [2]; got {seen}"
        )
    if not isinstance(probed.action_space, spaces.Discrete) or probed.action_space.n <= moves:
        raise ConfigError(
            f"{name}: {moves} moves need Discrete({moves + 1}) actions, got {probed.action_space}"
        )
    if config.data.grid is None and any(side % config.data.cell_pixels for side in frames[1:]):
        raise ConfigError(f"{name}: give data.grid=[rows,columns], the grid over its pictures")


def make_env(name: str, /, **kwargs: Any) -> Env:
    """`gymnasium.make`, for any id that a config may name."""
    if ":" in name:
        search_working_folder()
    elif name.startswith(("MiniGrid-", "BabyAI-")):
        import_module("minigrid")  # That registers them.
    return gym.make(name, **kwargs)
