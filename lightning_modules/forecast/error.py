"""How far a forecast is from what really happened, beside two guesses that know no motion."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from wayfox.datamodules.clips import Clips, clips_at, first_step
from wayfox.envs.episode import Episode
from wayfox.lightning_modules.forecast.losses import away_from
from wayfox.networks import ForecastPolicy

MEASURED_EPISODES = 16
"""The forecast's error is measured on this many episodes of each split."""

_MOST_CLIPS, _MOST_AVERAGED, _BATCH_CELLS = 8, 64, 1024
_NEAR_STEPS = 3
_NO_BETTER = 0.9
_NO_CHANGE = 1e-7


@dataclass(frozen=True)
class ForecastError:
    """Sums over cells, each `[T - 1]`, by the steps ahead. The agent's own cells are left out.

    Attributes:
        cells: how many were compared.
        forecast: the forecast's squared error, for pictures in [0, 1].
        still: that of the current picture, or "nothing moves".
        averaged: that of the episode's average picture, which has less noise.
        hazards: the cells that really show a hazard.
        missed: those of them in which the forecast shows none.
    """

    cells: NDArray[np.float64]
    forecast: NDArray[np.float64]
    still: NDArray[np.float64]
    averaged: NDArray[np.float64]
    hazards: NDArray[np.float64]
    missed: NDArray[np.float64]

    def mean(self, sums: NDArray[np.float64]) -> list[float]:
        """One of the sums for each cell, as far ahead as any episode reached."""
        return list(map(float, sums[self.cells > 0] / self.cells[self.cells > 0]))

    @property
    def relative(self) -> float | None:
        """The error of the next three steps over that of "nothing moves"; None if nothing does."""
        cells, forecast, still = map(_near, (self.cells, self.forecast, self.still))
        return forecast / still if still > _NO_CHANGE * cells else None

    @property
    def warning(self) -> str | None:
        """What to tell the user if the pictures change and the forecast has not learned how."""
        if self.relative is None:
            return None
        if self.relative >= _NO_BETTER:
            failed = f'"nothing moves": its error is {self.relative:.2f} times as large'
        elif (ratio := _near(self.forecast) / max(_near(self.averaged), _NO_CHANGE)) >= _NO_BETTER:
            failed = f"an episode's average picture: its error is {ratio:.2f} times as large"
        else:
            return None
        return (
            f"The forecast is no better than {failed}, though the pictures change."
            " Train for longer or add data.footage, unless the changes are random."
        )


def total(errors: Sequence[ForecastError]) -> ForecastError | None:
    """The sums over several episodes, if there are any."""
    if not errors:
        return None
    names = [each.name for each in fields(ForecastError)]
    return ForecastError(*(np.sum([getattr(e, name) for e in errors], axis=0) for name in names))


@torch.no_grad()
def forecast_error(policy: ForecastPolicy, episode: Episode) -> ForecastError:
    """Forecast from up to 8 evenly spread steps of `episode`."""
    network, first, length = policy.network, first_step(episode), episode.steps + 1
    sampled = range(0, length, (length - 1) // _MOST_AVERAGED + 1)
    summed = sum(episode.picture(step) / np.float32(policy.white.item()) for step in sampled)
    average = torch.tensor(summed / len(sampled)).to(network.floor)
    starts = range(first, length - 1, (length - 2) // _MOST_CLIPS + 1)
    size = max(1, _BATCH_CELLS * policy.cell_pixels**2 // average[0].numel())
    sums = []
    for i in range(0, len(starts), size):
        clips = clips_at([(episode, step) for step in starts[i : i + size]], network.horizon - 1)
        sums.append(_sums(policy, Clips(*(each.to(average.device) for each in clips)), average))
    cells, forecast, still, averaged, *counts = np.array(torch.stack(sums).sum(dim=0).tolist())
    # The average holds the pictures that it is compared with, which flatters it by this factor.
    averaged *= len(sampled) / (len(sampled) - 1)
    return ForecastError(cells, forecast, still, averaged, *counts)


def _sums(policy: ForecastPolicy, clips: Clips, average: Tensor) -> Tensor:
    """`[6, T - 1]`, in the order of the fields of `ForecastError`."""
    network, pictures = policy.network, policy.scaled(clips.pictures)
    real = pictures[:, 2:]
    forecast = network.pictures(policy.as_input(clips.pictures[:, :2].flatten(1, 2)))[:, 1:]
    errors = [
        functional.avg_pool2d((guess - real).square_().mean(dim=2), policy.cell_pixels)
        for guess in (forecast, pictures[:, 1:2], average)
    ]
    hazards = network.hazards(real)
    missed = hazards & ~network.hazards(forecast)
    away = away_from(clips.agent, *hazards.shape[2:])
    counted = (away[:, :1] & away[:, 1:] & clips.is_real[..., None, None]).to(real.dtype)
    parts = [counted, *errors, hazards, missed]
    return torch.stack([(counted * each).sum(dim=(0, 2, 3)) for each in parts])


def _near(values: NDArray[np.float64]) -> float:
    return float(values[:_NEAR_STEPS].sum())
