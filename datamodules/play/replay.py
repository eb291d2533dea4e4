"""Played steps as the environment gave them, in one table with a row for each picture."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from wayfox.envs.episode import Episode


class Replay(NamedTuple):
    """N rows. An episode has one for each of its moments, after one for the previous picture.

    Attributes:
        pictures: `[N, C, height, width]` uint8.
        actions: `[N]`, the action taken at the picture, or -1 if there was none.
        rewards: `[N]` float64, what that step paid; NaN if a recording does not say.
        terminated: `[N]`, as the step returned it, and so is `truncated`.
        success: `[N]`, whether its `info` said that the episode is won.
        positions: `[N, 2]`, the agent's row and column; NaN if they are not known.
        goals: `[N, 2]`, or -1 if none is given.
        rounds: `[N]`, the round of play that the step belongs to, or -1.
        found: `[N, 2]`, for a learner's own estimate of the position; NaN in new rows.
    """

    pictures: Tensor
    actions: Tensor
    rewards: Tensor
    terminated: Tensor
    truncated: Tensor
    success: Tensor
    positions: Tensor
    goals: Tensor
    rounds: Tensor
    found: Tensor

    @classmethod
    def of(cls, episode: Episode, **given: ArrayLike) -> "Replay":
        """An episode with pictures and actions. Its outcome gives the flags that are not `given`.

        Args:
            episode: see above.
            given: by the name of a column, its values for the episode's steps.
        """
        count, outcome = episode.steps + 2, episode.outcome
        is_last = np.arange(count) == count - 2
        columns = {
            "pictures": episode.clip(-1, count - 1),
            "actions": np.full(count, -1),
            "rewards": np.zeros(count),
            "terminated": is_last & (outcome not in (None, "timeout")),
            "truncated": is_last & (outcome == "timeout"),
            "success": is_last & (outcome == "success"),
            "positions": np.full((count, 2), np.nan, np.float32),
            "goals": np.full((count, 2), -1),
            "rounds": np.full(count, -1),
            "found": np.full((count, 2), np.nan, np.float32),
        }
        rewards = np.nan if episode.rewards is None else episode.rewards
        for name, values in {"actions": episode.actions, "rewards": rewards, **given}.items():
            columns[name][1:-1] = values
        for name, cells in (("positions", episode.positions), ("goals", episode.goal)):
            if cells is not None:
                columns[name][1:] = cells
        return cls(**{name: torch.from_numpy(each) for name, each in columns.items()})

    @classmethod
    def joined(cls, parts: Iterable["Replay"]) -> "Replay":
        """One after the other."""
        return cls(*map(torch.cat, zip(*parts, strict=True)))

    def rows(self, first: int, last: int | None = None) -> "Replay":
        """A view of those rows."""
        return Replay(*(column[first:last] for column in self))

    def latest(self, steps: int) -> "Replay":
        """Only that many steps. The oldest episode may lose its beginning."""
        if len(self.steps) <= steps:
            return self
        kept = Replay.joined([self.rows(int(self.steps[-steps]) - 1)])
        kept.actions[0] = -1
        return kept

    @property
    def steps(self) -> Tensor:
        """The rows at which an action was taken. The next row has the picture after it."""
        return (self.actions >= 0).nonzero()[:, 0]

    def grid(self, cell_pixels: int) -> list[int]:
        """The rows and columns of its pictures."""
        return [side // cell_pixels for side in self.pictures.shape[2:]]

    def ahead(self, rows: Tensor, steps: int) -> tuple[Tensor, Tensor]:
        """`[B, 2 + steps]` rows from the previous one on, and which `[B, steps]` were taken."""
        later = (rows[:, None] + torch.arange(-1, steps + 1)).clamp(max=len(self.actions) - 1)
        return later, (self.actions[later[:, 1:-1]] >= 0).cumprod(dim=1).bool()
