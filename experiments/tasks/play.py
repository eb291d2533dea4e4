"""The task of learning from play: any environment with pictures, and any recorded episodes."""

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any, NoReturn, cast

import gymnasium as gym
import numpy as np
from pytorch_lightning.utilities import rank_zero_only

from wayfox.conf import Config, ConfigError, Problem
from wayfox.conf.schema import refusing
from wayfox.datamodules import folders
from wayfox.datamodules.copies import source_of
from wayfox.datamodules.episode_files import read_episode
from wayfox.datamodules.episodes import Arrays, EpisodeFormat, checked_pictures, naming
from wayfox.envs.episode import Episode
from wayfox.envs.errors import EnvError
from wayfox.experiments.reports.board import description, grid_png, why_no_agent
from wayfox.experiments.reports.page import Section
from wayfox.experiments.runs import checkpoints
from wayfox.experiments.runs import folder as run_folder
from wayfox.experiments.tasks.environment import Environment
from wayfox.experiments.tasks.task import Task
from wayfox.files import replacing
from wayfox.networks.frames import is_alike
from wayfox.networks.play.policy import GIVEN
from wayfox.rollouts.boards.search import Board, NoAgent, board_like, find_board
from wayfox.rollouts.boards.seeing import has_frames
from wayfox.rollouts.boards.views import View
from wayfox.solvers.moves import checked_moves, offsets_of


class PlayTask(Task):
    """It takes no expert, and asks nothing of the actions but that they are discrete."""

    environment: Environment

    @staticmethod
    def serves(config: Config, needs: Collection[str]) -> bool:
        """The methods that learn from play."""
        return "play" in needs

    @cached_property
    def config(self) -> Config:
        """The run's, with all that was found. A cell has no more pixels than the picture has."""
        given, problem, board = self._given, self.problem, self.board
        if given.resume and self._earlier:
            return replace(given, problem=problem)
        own = max(-(-side // n) for side, n in zip(board.view.size, board.grid, strict=True))
        pixels = given.data.cell_pixels
        if not (given.resume or self.evaluated):
            pixels = self._initial.data.cell_pixels if self._initial else min(pixels, own)
        crop = None if "data.crop" in self.ignored_keys else list(board.view.window)
        data = replace(given.data, grid=list(board.grid), crop=crop, cell_pixels=pixels)
        env = replace(given.env, repeat=board.repeat, pixels=board.view.rendered_with is not None)
        return replace(given, env=env, data=data, problem=problem)

    @cached_property
    def problem(self) -> Problem:
        """The board's."""
        view, actions = self.board.view, cast(Any, self.probed.action_space).n
        return Problem(self.board.grid, view.shape[2], 8, view.size, int(actions), asdict(view))

    @cached_property
    def board(self) -> Board:
        """Found from random steps, unless the weights know one. The environment then shows it."""
        name, space = self.environment.name, self.probed.observation_space
        actions = self.probed.action_space
        if not isinstance(actions, gym.spaces.Discrete) or actions.n < 2 or actions.start:
            raise ConfigError(
                f"{name}: {self._given.method} needs Discrete actions from 0 on, got {actions};"
                " experiment=ppo and experiment=sprl take others"
            )
        parts = dict(cast(Any, space)) if has_frames(space) else {}
        with refusing(f"{name}: "):
            if any(parts[each].shape != (2,) for each in GIVEN if each in parts):
                raise ValueError(f"position and goal must be [row, column]; it is {space}")
            board = self._like(self._earlier) if self._earlier else self._found()
        cells = getattr(parts.get("position"), "nvec", board.grid)
        is_given = board.view.rendered_with is None and not self._given.play.pictures_only
        if is_given and tuple(cells) != board.grid:
            raise ConfigError(
                f"{name}: its positions lie on a {cells[0]}x{cells[1]} grid; drop data.grid,"
                " or set play.pictures_only=true"
            )
        if board.camera_moves:
            self._refuse(
                board,
                "its camera moves with the actions, so there is no agent that the actions move"
                " across a board, which nap_play and rules need. Try experiment=sprl or"
                " experiment=ppo",
            )
        if "tiles" in self._needs and not board.is_tiled:
            same = "the run's tiles" if self._earlier else "tiles that repeat exactly"
            self._refuse(board, f"its board is not made of {same}; experiment=nap_play needs none")
        self.environment.show(board)
        return board

    def findings(self) -> tuple[dict[str, Any], list[Section]]:
        """The board."""
        board, note = self.board, description(self.board)
        found = {"grid": board.grid, "crop": board.view.window, "repeat": board.repeat}
        found |= {"rendered": board.view.rendered_with is not None, "tiles": board.is_tiled}
        return {"board": found | {"note": note}}, [Section("The board", png=grid_png(board))]

    @contextmanager
    def shown_in(self, folder: Path) -> Iterator[None]:
        """Print the board and draw it, and give the cause if no agent is found on it."""
        path = self._drawn(self.board, folder)
        print(f"{description(self.board)} See {path}", file=sys.stderr)
        try:
            yield
        except NoAgent as error:
            raise EnvError(f"{error}. {why_no_agent(self.board)}. {path} shows the grid") from None

    @cached_property
    def _earlier(self) -> Config | None:
        """The config of the run whose way of seeing this game must be kept, if there is one."""
        if self.evaluated:
            return self.evaluated.config
        last = checkpoints.checkpoint_path(Path(self._given.resume or "").expanduser(), "last")
        if self._given.resume and last.exists():
            return checkpoints.read(last).config
        first, env = self._initial, self._given.env
        if not (first and first.problem and first.problem.actions):
            return None
        return first if env.id == first.env.id and env.pixels in (None, first.env.pixels) else None

    def _found(self) -> Board:
        env, data = self.environment.config.env, self.environment.config.data
        given = (data.grid, data.crop, env.repeat, env.pixels, data.channels_first)
        return find_board(self.environment.game, *given)

    def _like(self, run: Config) -> Board:
        """The `run`'s board, or the larger one of another game, with the keys that were changed."""
        problem, config = cast(Problem, run.problem), self.environment.config
        view = View(**problem.view or {})
        grid = None if config.data.grid == run.data.grid else config.data.grid
        crop = None if config.data.crop == run.data.crop else config.data.crop
        repeat = config.env.repeat or run.env.repeat or 1
        game = attrgetter("id", "kwargs", "height", "width")
        is_kept = not grid and game(self._given.env) == game(run.env)
        cells = problem.grid if is_kept else grid
        board = board_like(self.environment.game, view, problem.grid, repeat, cells, crop)
        return replace(board, origin="run") if is_kept else board

    def _refuse(self, board: Board, cause: str) -> NoReturn:
        if not self._earlier and getattr(rank_zero_only, "rank", 0) == 0:
            given = self._given
            with run_folder.claim(given.out, given.experiment) as folder:
                cause += f". {self._drawn(board, folder)} shows its picture"
        raise ConfigError(f"{self.environment.name}: {cause}")

    def _drawn(self, board: Board, folder: Path) -> Path:
        with replacing(folder / run_folder.GRID) as file:
            file.write(grid_png(board))
        return folder / run_folder.GRID

    @cached_property
    def recordings(self) -> list[Episode]:
        """All episodes in `data.path`. None is held out, since the test is played."""
        config, problem, found = self.config, self.problem, []
        moves, has_expert = config.data.moves or 8, self.probed.has_expert
        reading = (problem.grid, config.data.cell_pixels, moves, "actions")
        layout = _Recordings(*reading, has_expert, self.board.view)
        files = folders.episode_files(Path(config.data.path)) if config.data.path else {}
        for name, file in files.items():
            episode = read_episode(file, layout)
            source, actions = source_of(episode), np.asarray(episode.actions)
            with naming(file):
                picture = cast(tuple[int, int], problem.picture)
                if source.shape[2] != problem.channels or not is_alike(source.shape, picture):
                    raise ValueError(
                        f"its pictures are {list(source.shape)}, but the environment's are"
                        f" {[*picture, problem.channels]}"
                    )
                for step in np.flatnonzero((actions < 0) | (actions >= problem.actions)):
                    raise ValueError(f"step {step}: the environment has no action {actions[step]}")
            self.record.setdefault("train", {})[name] = source.digest
            found.append(episode)
        return found

    @cached_property
    def _in_folder(self) -> dict[str, list[Episode]]:
        return {"train": self.recordings}


@dataclass(frozen=True)
class _Recordings(EpisodeFormat):
    """A file with `cells` and no `actions` is a demonstration, and a win unless it has `rewards`.

    Attributes:
        has_expert: whether the environment has `expert_path()`, and so NAP's order of actions.
        view: a file's pictures are whole, so they are cropped as the environment's are.
    """

    has_expert: bool = False
    view: View | None = None

    def episode(self, name: str | Path, arrays: Arrays) -> Episode:
        if (view := self.view) and (view.bounds or view.size != tuple(view.shape[:2])):
            checked_pictures(arrays)
            seen = {"frames": np.stack([view(each) for each in arrays["frames"]])}
            seen |= {"previous": view(arrays["previous"])} if "previous" in arrays else {}
            arrays = {**arrays, **seen}
        if "actions" in arrays or "cells" not in arrays:
            return super().episode(name, arrays)
        if not self.has_expert:
            raise ValueError(
                "it has no array named actions. Cells alone tell them only in an environment with"
                " expert_path(), whose order of actions is known"
            )
        shown = EpisodeFormat(self.grid, self.cell_pixels, self.moves).episode(name, arrays)
        offsets = [(0, 0), *offsets_of(checked_moves(self.moves))]
        actions = [offsets.index(tuple(each)) for each in np.diff(shown.path, axis=0).tolist()]
        return replace(shown, actions=np.array(actions), outcome=shown.outcome or "success")
