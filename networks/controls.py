"""Policies that learn nothing, to score beside one that does."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from wayfox.envs.episode import Episode
from wayfox.networks.nap.planning import PlanningPolicy
from wayfox.networks.tracks.policy import RoutePolicy
from wayfox.networks.tracks.prior import Habits
from wayfox.solvers import Plan
from wayfox.solvers.moves import Moves


class Straight(PlanningPolicy):
    """Heads for the goal as if nothing were in the way."""

    def __init__(self, horizon: int | None, moves: Moves, cell_pixels: int) -> None:
        super().__init__(nn.Identity(), horizon, moves=moves, cell_pixels=cell_pixels)

    def costs(self, frames: Tensor) -> Tensor:
        """All are 0, so only the goal prior counts."""
        grid = (side // self.cell_pixels for side in frames.shape[2:])
        return self.gain.new_zeros(len(frames), self.horizon or 1, *grid)

    def route(self, frames: Tensor, position: Tensor, goal: Tensor) -> Tensor:
        """A straight line."""
        return torch.stack([position, goal], dim=1)


class Waiting(Straight):
    """Stays where it is."""

    def plan(self, frames: Tensor, position: Any = None, *_: Any, **__: Any) -> tuple[Plan, Tensor]:
        """The plan to its own cell."""
        return super().plan(frames, position, position)

    def route(self, frames: Tensor, position: Tensor, goal: Tensor) -> Tensor:
        """Its own cell."""
        return position[:, None]


class Counts(RoutePolicy):
    """A cell is the cheaper, the more of the `earlier` tracks went through it or near it.

    If it is `smoothed`, it has the habits that `nap_tracks` begins with: a track counts the more,
    the more it is like this trip.
    """

    costs = Straight.costs

    def __init__(
        self,
        earlier: Sequence[Episode],
        horizon: int | None,
        cell_pixels: int,
        smoothed: bool = False,
    ) -> None:
        habits = Habits() if smoothed else Habits(anyone=1.0, alike=0.0, turns=(1.0,) * 5, blur=0.5)
        habits.remember(earlier)
        super().__init__(nn.Identity(), habits, horizon, cell_pixels=cell_pixels)
        self.eval()
