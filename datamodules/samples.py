"""Trajectories as training samples, drawn or read when they are asked for."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from wayfox.envs.demonstrated import Demonstrated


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


class ExpertSamples(Dataset[Batch]):
    """One sample for each step of each trajectory. A list of indices gives a whole batch.

    With no `horizon`, T fits the longest remaining path in the batch.
    """

    def __init__(self, trajectories: Sequence[Demonstrated], horizon: int | None) -> None:
        self.trajectories = trajectories
        self.horizon = horizon
        self._firsts = np.cumsum([0, *(len(each.path) - 1 for each in trajectories)])

    def __len__(self) -> int:
        return int(self._firsts[-1])

    def __getitem__(self, indices: Sequence[int]) -> Batch:
        frames, remaining = [], []
        for index in indices:
            owner = int(np.searchsorted(self._firsts, index, side="right")) - 1
            step = int(index - self._firsts[owner])
            frames.append(self.trajectories[owner].frames(step))
            remaining.append(self.trajectories[owner].path[step:])
        steps = np.arange(self.horizon or max(map(len, remaining)))
        expert = torch.from_numpy(np.stack([p.take(steps, axis=0, mode="clip") for p in remaining]))
        goal = torch.from_numpy(np.stack([path[-1] for path in remaining]))
        return Batch(
            torch.from_numpy(np.stack(frames)), expert[:, 0].long(), goal.long(), expert.long()
        )
