"""What the report shows of tracks: where they lie, the learned costs, and the planned routes."""

from collections.abc import Mapping, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
import torch
from matplotlib.collections import LineCollection

from wayfox.datamodules.copies import source_of
from wayfox.datamodules.task import TaskData
from wayfox.datamodules.tracks.module import Recorded
from wayfox.envs.episode import Episode
from wayfox.experiments.reports import plots
from wayfox.experiments.reports.animation import EXPERT_COLOUR, PLAN_COLOUR
from wayfox.experiments.reports.episodes import items_of
from wayfox.experiments.reports.page import Section
from wayfox.lightning_modules.method import Method
from wayfox.networks.nap.planning import PlanningPolicy

_MOST_RECORDINGS, _MOST_ROUTES = 8, 12
_LEGEND = (
    "Real routes are white, and planned ones are blue and end in a dot. On the left are test tracks"
    " from the best to the worst. The other two show the median one and the worst, over the costs"
    " that each was planned on, from dark for low to bright for high."
)
_FIT = (
    "The tracks should lie where people can go. If they look shrunk or shifted, the table is not in"
    " this picture's pixels."
)


def scene_section(recordings: Mapping[str, Recorded]) -> Section:
    """All tracks on their pictures, for the recordings in which they span least."""
    ordered = sorted(recordings.items(), key=lambda each: each[1].span[0] * each[1].span[1])
    used = ((name, [*chain(*each.splits.values())]) for name, each in ordered)
    shown = [*islice(((name, own) for name, own in used if own), _MOST_RECORDINGS)]
    for axes, (name, own) in zip(plots.panels(len(shown), 9, 4, columns=4), shown, strict=True):
        _draw_tracks(axes, own, name, 0.8)
    return Section("The tracks on the scene", _FIT, plots.png(axes), leads=True)


@torch.no_grad()
def route_sections(module: Method, data: TaskData) -> list[Section]:
    """One for each of the first recordings, if the module has planned routes in its test."""
    found, policy, sections = module.outcomes["test"], module.model, list[Section]()
    if not isinstance(policy, PlanningPolicy):
        return []
    tracks = {i: each for i, each in items_of(data, Episode).items() if each.route is not None}
    for group in [*dict.fromkeys(each.group for each in tracks.values())][:_MOST_RECORDINGS]:
        own = [i for i, each in tracks.items() if each.group == group]
        own.sort(key=lambda i: found[i]["route_error"])
        spread = [own[i] for i in np.unique(np.linspace(0, len(own) - 1, _MOST_ROUTES, dtype=int))]
        height, width, _ = source_of(tracks[own[0]]).shape
        panels = plots.panels(3, 9, min(3 * height / width, 9) + 0.3)
        for axes, shown in zip(panels, (spread, [own[len(own) // 2]], own[-1:]), strict=True):
            error, first = np.mean([found[i]["route_error"] for i in shown]), tracks[shown[0]]
            title = f"{len(shown)} of {len(own)} tracks: {error:.1f} pixels off"
            _draw_tracks(axes, [tracks[i] for i in shown], title, 1.5)
            for i in shown:
                axes.plot(*found[i]["route"].T, ".-", color=PLAN_COLOUR, lw=1, markevery=[-1])
            if shown is not spread:
                frames, ends = map(torch.tensor, (first.frames(0)[None], first.path[[0, -1], None]))
                costs = policy.route_costs(frames, policy.costs(frames), *ends)[0].amin(dim=0).log()
                axes.imshow(costs.numpy(), "inferno", alpha=0.55, extent=(0, width, height, 0))
        sections.append(Section(f"Routes in {group}", _LEGEND * (not sections), plots.png(axes)))
    return sections


def _draw_tracks(axes: Any, tracks: Sequence[Episode], title: str, width: float) -> None:
    rows, columns, _ = source_of(tracks[0]).shape
    picture = tracks[0].picture(0).transpose(1, 2, 0)
    plots.draw_picture(axes, picture, title, extent=(0, columns, rows, 0))
    lines = [np.asarray(each.route) for each in tracks]
    axes.add_collection(LineCollection(lines, colors=EXPERT_COLOUR, linewidths=width), False)
