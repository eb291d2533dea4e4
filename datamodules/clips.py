"""Short clips of episodes to learn a forecast from, batched with the expert's steps."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset

from wayfox.datamodules.demonstrations import DemonstrationData
from wayfox.envs.demonstrated import Demonstrated, Filmed

CLIP_STEPS = 8
"""A training clip holds this many pictures after the two that the forecast is given."""


class Clips(NamedTuple):
    """`B` clips, each with K pictures to predict.

    Attributes:
        pictures: `[B, 2 + K, C, height, width]` uint8, from the previous picture on.
        is_real: `[B, K]`, false past an episode's end, where its last picture is repeated.
        agent: `[B, 1 + K, 2]`, the agent's cells from now on; -1 where they are not known.
    """

    pictures: Tensor
    is_real: Tensor
    agent: Tensor


class ForecastBatch(NamedTuple):
    """What both stages of training need.

    Attributes:
        clips: from demonstrations and footage, for the forecast.
        shown: from demonstrations alone, for the prices.
        expert: `[B, T, 2]`, the expert's cells in those, padded by waiting on the goal.
        goal: `[B, 2]`.
    """

    clips: Clips
    shown: Clips
    expert: Tensor
    goal: Tensor


def first_step(episode: Filmed) -> int:
    """The first step at which two pictures show motion, or 0 if no other has a later picture."""
    return int(not episode.has_previous and len(episode) > 2)


def clips_at(moments: Sequence[tuple[Filmed, int]], steps: int) -> Clips:
    """For each episode and step, the clip of the `steps` pictures that follow."""
    pictures, is_real, agent, ahead = [], [], [], np.arange(steps + 2)
    for episode, now in moments:
        shown = episode.pictures(now - 1, min(now + steps + 1, len(episode)))
        pictures.append(shown.take(ahead, axis=0, mode="clip"))
        is_real.append(ahead[2:] < len(shown))
        path = getattr(episode, "path", np.full((1, 2), -1))
        agent.append(path.take(now + ahead[:-1], axis=0, mode="clip").astype(np.int64))
    return Clips(*(torch.from_numpy(np.stack(each)) for each in (pictures, is_real, agent)))


class ForecastSamples(Dataset[ForecastBatch]):
    """Each index gives one clip and one of the expert's steps. A list gives a whole batch.

    Args:
        demonstrations: give both.
        footage: gives clips alone.
        horizon: the number of the expert's cells in a sample.
    """

    def __init__(
        self, demonstrations: Sequence[Demonstrated], footage: Sequence[Filmed], horizon: int
    ) -> None:
        self.episodes, self.horizon = [*demonstrations, *footage], horizon
        self._firsts = np.cumsum([0, *(len(e) - 1 - first_step(e) for e in self.episodes)])
        self._shown_clips = int(self._firsts[len(demonstrations)])

    def __len__(self) -> int:
        """The clips, rounded up so that each of the expert's steps comes equally often."""
        return self._shown_clips * math.ceil(int(self._firsts[-1]) / max(self._shown_clips, 1))

    def __getitem__(self, indices: Sequence[int]) -> ForecastBatch:
        moments = [self._moment(index % self._shown_clips) for index in indices]
        clips = shown = clips_at(moments, CLIP_STEPS)
        if (count := int(self._firsts[-1])) > self._shown_clips:
            clips = clips_at([self._moment(index % count) for index in indices], CLIP_STEPS)
        steps = np.arange(self.horizon)
        expert = [each.path.take(now + steps, axis=0, mode="clip") for each, now in moments]
        cells = (np.stack(expert), np.stack([each.path[-1] for each, _ in moments]))
        return ForecastBatch(clips, shown, *(torch.from_numpy(each).long() for each in cells))

    def _moment(self, clip: int) -> tuple[Any, int]:
        owner = int(np.searchsorted(self._firsts, clip, side="right")) - 1
        episode = self.episodes[owner]
        return episode, int(clip - self._firsts[owner]) + first_step(episode)


class ForecastData(DemonstrationData):
    """The DataModule for `ForecastModule`. It takes the arguments of `DemonstrationData`."""

    def __init__(
        self,
        episodes: Any,
        grid: Sequence[int],
        horizon: int = 12,
        batch_size: int = 8,
        *arguments: Any,
        **keywords: Any,
    ) -> None:
        super().__init__(episodes, grid, horizon, batch_size, *arguments, **keywords)
        self.samples = ForecastSamples(self.splits["train"], self.footage, horizon)
