"""Short clips of episodes to learn a forecast from, batched with the expert's steps."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from wayfox.datamodules.demonstrations import DemonstrationData
from wayfox.datamodules.samples import ExpertSamples, paths_from
from wayfox.envs.episode import Episode

CLIP_STEPS = 8
"""A training clip holds this many pictures after the two that the forecast is given."""

_BYTES_IN_MEMORY = 2**27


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
        shown: from demonstrations alone, for the costs.
        expert: `[B, T, 2]`, the expert's cells in those, padded by waiting on the goal.
        goal: `[B, 2]`.
    """

    clips: Clips
    shown: Clips
    expert: Tensor
    goal: Tensor


def first_step(episode: Episode) -> int:
    """The first step at which two pictures show motion, or 0 if no other has a later picture."""
    return int(not episode.has_previous and episode.steps > 1)


def clips_at(moments: Sequence[tuple[Episode, int]], steps: int) -> Clips:
    """For each episode and step, the clip of the `steps` pictures that follow."""
    ahead = np.arange(-1, steps + 1)
    times = [(each, np.minimum(now + ahead, each.steps).tolist()) for each, now in moments]
    pictures = [[*map(each.picture, own)] for each, own in times]
    is_real = [now + ahead[2:] <= each.steps for each, now in moments]
    agent = np.array([each.path[own[1:]] for each, own in times], np.int64)
    return Clips(*(torch.from_numpy(np.asarray(each)) for each in (pictures, is_real, agent)))


class ForecastSamples(ExpertSamples):
    """Each index gives one clip and one of the expert's steps. A list gives a `ForecastBatch`.

    Args:
        demonstrations: give both.
        footage: gives clips alone.
        horizon: the number of the expert's cells in a sample.
    """

    first_step = staticmethod(first_step)

    def __init__(
        self, demonstrations: Sequence[Episode], footage: Sequence[Episode], horizon: int
    ) -> None:
        shown = [*demonstrations, *footage]
        size = sum(each.picture(0).size for each in shown[:1]) * sum(e.steps + 2 for e in shown)
        if size <= _BYTES_IN_MEMORY:  # Each picture is read hundreds of times.
            shown = [replace(e, pictures=e.clip(-e.has_previous, e.steps + 1)) for e in shown]
        super().__init__(shown, horizon)
        self._shown, self._clips = self.firsts[[len(demonstrations), -1]].tolist()

    def __len__(self) -> int:
        """The clips, rounded up so that each of the expert's steps comes equally often."""
        return int(self._shown * math.ceil(self._clips / max(self._shown, 1)))

    def __getitem__(self, indices: Sequence[int]) -> ForecastBatch:
        moments = self.moments(np.mod(indices, self._shown))
        clips = shown = clips_at(moments, CLIP_STEPS)
        if self._clips > self._shown:
            clips = clips_at(self.moments(np.mod(indices, self._clips)), CLIP_STEPS)
        return ForecastBatch(clips, shown, *paths_from(moments, self.horizon))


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
