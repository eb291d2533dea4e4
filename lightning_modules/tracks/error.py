"""How far a planned route is from the real one."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from wayfox.envs.episode import Episode
from wayfox.lightning_modules.measures import Findings, Measure, named
from wayfox.networks.nap.planning import PlanningPolicy
from wayfox.networks.tracks.policy import route_in_pixels

_POINTS = 200


def route_errors(policy: Any, device: torch.device) -> Measure:
    """`route_error`, for tracks and a policy that plans. It is given only the first picture."""

    def of(episode: Episode) -> Findings:
        real, source = episode.route, episode.source
        if real is None or source is None or not isinstance(policy, PlanningPolicy):
            return {}
        frames = torch.from_numpy(episode.frames(0)).to(device)
        planned = route_in_pixels(policy, frames, ends := real[[0, -1]], source.shape)
        errors = {"route_error": route_error(planned, real), "line_error": route_error(ends, real)}
        return {"route": planned, **errors}

    return Measure(of, _figures)


def route_error(one: NDArray[Any], other: NDArray[Any]) -> float:
    """The mean distance from each `[L, 2]` line to the other, averaged over both ways.

    The points are evenly spaced along each line, so a place counts no more for standing in it.
    """
    one, other = _evenly(one), _evenly(other)
    return (_mean_distance(one, other) + _mean_distance(other, one)) / 2


def beats_the_line(found: Sequence[Findings]) -> bool:
    """Whether the routes are nearer the real ones than straight lines, by a standard error."""
    gains = np.subtract(named(found, "line_error"), named(found, "route_error"))
    return bool(gains.mean() > gains.std() / np.sqrt(max(len(gains) - 1, 1)))


def _evenly(line: NDArray[Any]) -> NDArray[np.float64]:
    way = np.cumsum([0, *np.linalg.norm(np.diff(line, axis=0), axis=1)])
    spots = np.linspace(0, way[-1], _POINTS)
    return np.stack([np.interp(spots, way, each) for each in line.T], axis=1)


def _mean_distance(points: NDArray[Any], line: NDArray[Any]) -> float:
    # As complex numbers, which makes the nearest place on each segment a single division.
    at, corners = (each[:, 0] + 1j * each[:, 1] for each in (points, line))
    offsets, segments = at[:, None] - corners[:-1], np.diff(corners)
    along = (offsets / np.where(segments == 0, 1, segments)).real.clip(0, 1)
    return float(np.abs(offsets - along * segments).min(axis=1).mean())


def _figures(found: Sequence[Findings]) -> dict[str, Any]:
    errors = named(found, "route_error")
    return {"route_error": fmean(errors), "levels": len(errors)} if errors else {}
