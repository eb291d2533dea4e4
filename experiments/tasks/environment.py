"""Any Gymnasium environment as the place to play, and its expert as a source of demonstrations."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from wayfox.conf import Config, ConfigError, Problem
from wayfox.datamodules.episodes import EpisodeFormat, as_arrays, naming
from wayfox.envs import pools
from wayfox.envs.episode import Episode, Splits, Start
from wayfox.envs.errors import EnvError
from wayfox.experiments.components import search_working_folder
from wayfox.networks.frames import as_frames, at_size, is_alike
from wayfox.networks.observations import some_member
from wayfox.reachability.streaming import Distance
from wayfox.rollouts.boards.search import Board
from wayfox.rollouts.boards.seeing import Repeated
from wayfox.rollouts.episodes import TRAINING_SEEDS, demonstrate
from wayfox.rollouts.making import Checked, Env, EnvMaker, Rendered, WinsOn
from wayfox.solvers.moves import Moves, checked_moves, offsets_of

_DOCUMENTED_WINS = dict.fromkeys(("MountainCar-v0", "Acrobot-v1", "CliffWalking-v1"), "terminated")
"""Gymnasium's tasks that terminate only at their goal, and do not say so in `info`."""


@dataclass(frozen=True)
class Evaluated:
    """The run that `evaluate.py` was given: its folder and its config, and any `levels` file."""

    run: str
    config: Config
    levels: str | None


@dataclass(frozen=True)
class Probed:
    """An environment's spaces, and its `distance`, `expert_path` and `grid_shape` if it has any."""

    observation_space: gym.Space[Any]
    action_space: gym.Space[Any]
    distance: Distance | None = None
    has_expert: bool = False
    grid: Any = None


class Environment:
    """The environment `env.id`, played from fixed seeds.

    Attributes:
        game: makes one as its author wrote it.
        make_env: makes one as the policy plays it.
        training_env: the same, but it never plays a level of validation or test.
        blind_env: the same as `make_env`, for a player that does not look at the observations.
        ignored_keys: those of `env` that have no effect on it.
        scene: draws a step of an episode for people, if it can do better than the observation.
    """

    ignored_keys: tuple[str, ...] = ("env.height", "env.width")
    scene: Callable[..., Any] | None = None

    def __init__(self, config: Config) -> None:
        if ":" in str(config.env.id):
            search_working_folder()
        self.game = EnvMaker(str(config.env.id), **config.env.kwargs)
        self.config, self.name = config, f"env.id={self.game.id}"
        self._recorded: list[Episode] = []
        held = Repeated(self.game, repeat) if (repeat := config.env.repeat or 1) > 1 else self.game
        self.make_env = self._judged(Rendered(held) if config.env.pixels else held)
        self.training_env = self.blind_env = self.make_env

    def show(self, board: Board) -> None:
        """From now on, make environments that show this board of the `game`."""
        self.training_env = self.make_env = self._judged(board.make_env)
        self.blind_env = self._judged(Repeated(self.game, board.repeat))

    def _judged(self, make_env: Callable[..., Env]) -> Callable[..., Env]:
        env = self.config.env
        ending = env.success or _DOCUMENTED_WINS.get(self.game.id.removeprefix(pools.PREFIX))
        return WinsOn(make_env, ending, env.no_reward) if ending else make_env

    @cached_property
    def probed(self) -> Probed:
        """Make one and take a step, so that a wrong one is refused before any work."""
        try:
            with closing(Checked(self.make_env)) as env:
                env.reset(seed=0)
                env.step(some_member(env.action_space))
                is_its_own = env.observation_space == env.unwrapped.observation_space
                distance = getattr(env.unwrapped, "distance", None) if is_its_own else None
                has_grid = env.has_wrapper_attr("grid_shape")
                return Probed(
                    env.observation_space,
                    env.action_space,
                    distance if callable(distance) else None,
                    env.has_wrapper_attr("expert_path"),
                    tuple(env.get_wrapper_attr("grid_shape")) if has_grid else None,
                )
        except (gym.error.Error, ImportError, TypeError, ValueError, AssertionError) as error:
            failed = "" if isinstance(error, EnvError) else "cannot make it: "
            raise ConfigError(f"{self.name}: {failed}{' '.join(str(error).split())}") from None

    @property
    def may_show_diagonals(self) -> bool:
        """Whether it has an expert, and the actions for 8 moves."""
        return self.probed.has_expert and getattr(self.probed.action_space, "n", 0) > 8

    def level_sets(self, train: int, val: int) -> Splits | None:
        """So many levels and the test's, each with the expert's episode; None if seeds stand in."""
        return None

    def demonstrations(self, layout: EpisodeFormat) -> Sequence[Episode]:
        """`data.levels` episodes of its expert."""
        if sets := self.level_sets(self.config.data.levels, self.config.data.val_levels):
            is_same = sets.train[0].picture(0).shape[1:] == layout.size
            return sets.train if is_same else [at_size(each, layout.size) for each in sets.train]
        if not self.probed.has_expert:
            raise ConfigError(
                f"{self.name}: it has no expert_path method; NAP and the baseline take"
                " demonstrations from that or from data.path, and ppo and sprl need none"
            )
        if not self._recorded:
            rng = np.random.default_rng(self.config.seed)
            with closing(Checked(self.make_env)) as env:
                for seed in rng.integers(*TRAINING_SEEDS, self.config.data.levels).tolist():
                    with naming(f"{self.name}, seed {seed}"):
                        shown = demonstrate(env, Start(seed, {"split": "train"}), layout.moves)
                        self._recorded.append(layout.episode(f"seed {seed}", as_arrays(shown)))
        return self._recorded

    def problem(
        self, channels: int | None, moves: Moves, picture: tuple[int, int] | None = None
    ) -> Problem:
        """Its own, unless a policy with those `channels`, `moves` and pictures cannot play it."""
        seen, actions = self.probed.observation_space, self.probed.action_space
        parts = dict(seen) if isinstance(seen, gym.spaces.Dict) else {}
        is_given = self.config.nap.endpoints == "given"
        try:
            if any(parts[n].shape != (2,) for n in ("position", "goal") if is_given or n in parts):
                raise ValueError("position and goal are [row, column]")
            frames = as_frames(np.zeros(parts["frames"].shape or (), parts["frames"].dtype))
        except (KeyError, ValueError):
            raise ConfigError(
                f"{self.name}: the observation must be a dict of frames, uint8 or bool [2C, height,"
                " width], position [2] and goal [2], which nap.endpoints=learned does without;"
                f" got {seen}. experiment=sprl takes any observation"
            ) from None
        found, size = len(frames) // 2, (frames.shape[1], frames.shape[2])
        if channels not in (None, found):
            raise ConfigError(f"{self.name}: its pictures have {found} channels, not {channels}")
        if picture and not is_alike(size, picture):
            raise ConfigError(
                "{}: its pictures are {}x{}, but the demonstrations' are {}x{}".format(
                    self.name, *size, *picture
                )
            )
        count = len(offsets_of(moves := checked_moves(moves)))
        if not isinstance(actions, gym.spaces.Discrete) or actions.n <= count or actions.start:
            raise ConfigError(
                f"{self.name}: {count} moves need Discrete({count + 1}) actions, got {actions}"
            )
        return Problem(self._grid(size, parts.get("position")), found, moves, size)

    def _grid(self, size: tuple[int, int], positions: Any) -> tuple[int, int]:
        data, stated = self.config.data, None if positions is not None else self.probed.grid
        if not (data.grid or stated) and any(side % data.cell_pixels for side in size):
            raise ConfigError(
                f"{self.name}: give data.grid=[rows,columns], the grid over its pictures"
            )
        rows, columns = map(int, data.grid or stated or (side // data.cell_pixels for side in size))
        cells = stated or getattr(positions, "nvec", (rows, columns))
        if tuple(cells) != (rows, columns):
            raise ConfigError(
                f"{self.name}: its positions lie on a {cells[0]}x{cells[1]} grid, but the policy's"
                f" is {rows}x{columns}; set data.grid=[{cells[0]},{cells[1]}]"
            )
        return rows, columns
