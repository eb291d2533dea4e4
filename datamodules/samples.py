"""Episodes as training samples, drawn or read when they are asked for."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.utils.data import Dataset

from wayfox.envs.episode import Episode


class Batch(NamedTuple):
    """What the expert saw at `B` moments, and what it did from there.

    Attributes:
        frames: `[B, 2C, height, width]` uint8, the previous and the current picture.
        position: `[B, 2]`.
        goal: `[B, 2]`.
        expert: `[B, T, 2]`, the expert's cells from `position` on, cut at the horizon or padded
            by waiting on the goal.
    """

    frames: Tensor
    position: Tensor
    goal: Tensor
    expert: Tensor

    def with_horizon(self, horizon: int | None) -> "Batch":
        """The expert's cells cut to `horizon`, or padded to it by waiting on the goal."""
        steps = self.expert.shape[1]
        if horizon is None or horizon <= steps:
            return self._replace(expert=self.expert[:, :horizon])
        if (self.expert[:, -1] != self.goal).any():
            raise ValueError(
                f"the policy plans {horizon} cells, but the batch holds only {steps} of the"
                f" expert's; build the data with horizon={horizon}"
            )
        waiting = self.goal[:, None].expand(-1, horizon - steps, -1)
        return self._replace(expert=torch.cat([self.expert, waiting], dim=1))


def as_batch(given: Any, fields: int = 4) -> Batch:
    """A `Batch` from a dict or a sequence of its first `fields`, as a DataLoader gives it."""
    names = Batch._fields[:fields]
    parts: Any = [given.get(name) for name in names] if isinstance(given, Mapping) else given
    if not isinstance(parts, Sequence) or sum(map(torch.is_tensor, parts[:fields])) < fields:
        raise ValueError(f"a batch is a dict or a tuple of the tensors {', '.join(names)}")
    frames, position, goal, expert = [*parts[:fields], parts[1].unsqueeze(-2)][:4]
    frames = checked_frames(frames)
    for name, cells, axes in zip(names[1:], (position, goal, expert), (2, 2, 3), strict=False):
        fits = cells.ndim == axes and (len(cells), cells.shape[-1]) == (len(frames), 2)
        if cells.is_floating_point() or not fits:
            raise ValueError(
                f"{name} must be integers [B, {'T, ' * (axes - 2)}2],"
                f" got {cells.dtype} {list(cells.shape)}"
            )
    return Batch(frames, position.long(), goal.long(), expert.long())


def checked_frames(frames: Tensor) -> Tensor:
    """A batch's uint8 or bool frames as uint8."""
    if frames.dtype not in (torch.uint8, torch.bool) or frames.ndim != 4:
        raise ValueError(
            "frames must be [B, 2C, height, width], and uint8 from 0 to 255 or bool;"
            f" got {frames.dtype} {list(frames.shape)}"
        )
    return frames.byte() * 255 if frames.dtype == torch.bool else frames


class ExpertSamples(Dataset[Any]):
    """One sample for each step of each episode. A list of indices gives a whole `Batch`.

    With no `horizon`, T fits the longest remaining path in the batch.
    """

    def __init__(self, episodes: Sequence[Episode], horizon: int | None) -> None:
        self.episodes, self.horizon = episodes, horizon
        self.firsts = np.cumsum([0, *(each.steps - self.first_step(each) for each in episodes)])

    def __len__(self) -> int:
        return int(self.firsts[-1])

    def __getitem__(self, indices: Sequence[int]) -> Any:
        moments = self.moments(indices)
        frames = np.stack([each.frames(step) for each, step in moments])
        expert, goal = paths_from(moments, self.horizon)
        return Batch(torch.from_numpy(frames), expert[:, 0].clone(), goal, expert)

    def first_step(self, episode: Episode) -> int:
        """The first of an episode's steps that gives a sample."""
        return 0

    def moments(self, indices: ArrayLike) -> list[tuple[Episode, int]]:
        """The episode and the step of each sample."""
        owners = np.searchsorted(self.firsts, indices, side="right") - 1
        places = zip(owners.tolist(), (indices - self.firsts[owners]).tolist(), strict=True)
        return [(each := self.episodes[i], self.first_step(each) + step) for i, step in places]


def paths_from(
    moments: Sequence[tuple[Episode, int]], horizon: int | None
) -> tuple[Tensor, Tensor]:
    """For each episode and step, its next `[B, T, 2]` cells, and its `[B, 2]` goal."""
    remaining = [each.path[step:] for each, step in moments]
    steps = np.arange(horizon or max(map(len, remaining)))
    cells = np.stack([path.take(steps, axis=0, mode="clip") for path in remaining])
    goal = np.array([each.goal_at(step) for each, step in moments])
    return torch.from_numpy(cells).long(), torch.from_numpy(goal).long()
