"""What the report shows of tracks: where they lie, the learned costs, and the planned routes."""

from collections.abc import Mapping
from itertools import chain, islice

import numpy as np
import torch
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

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
    rows, columns = -(-len(shown) // 4), min(len(shown), 4)
    figure = Figure(figsize=(9, 4 * rows), layout="constrained")
    for place, (name, episodes) in enumerate(shown, start=1):
        axes, (height, width, _) = (
            figure.add_subplot(rows, columns, place),
            source_of(episodes[0]).shape,
        )
        axes.imshow(episodes[0].picture(0).transpose(1, 2, 0), extent=(0, width, height, 0))
        lines = [np.asarray(each.route) for each in episodes]
        axes.add_collection(LineCollection(lines, colors=EXPERT_COLOUR, linewidths=0.8), False)
        axes.set_title(name, size=9, parse_math=False)
        axes.set_axis_off()
    return Section("The tracks on the scene", _FIT, plots.png(figure), leads=True)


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
        figure = Figure(figsize=(9, min(3 * height / width, 9) + 0.3), layout="constrained")
        panels = figure.subplots(1, 3)
        for axes, shown in zip(panels, (spread, [own[len(own) // 2]], own[-1:]), strict=True):
            first, area = tracks[shown[0]], (0, width, height, 0)
            axes.imshow(first.picture(0).transpose(1, 2, 0), extent=area)
            if shown is not spread:
                frames, ends = (
                    torch.tensor(first.frames(0))[None],
                    torch.tensor(first.path[[0, -1], None]),
                )
                costs = policy.route_costs(frames, policy.costs(frames), *ends)[0].amin(dim=0).log()
                axes.imshow(costs.numpy(), "inferno", alpha=0.55, extent=area)
            for i in shown:
                axes.plot(*np.transpose(tracks[i].route), color=EXPERT_COLOUR, linewidth=1.5)  # type: ignore[arg-type]
                axes.plot(
                    *found[i]["route"].T, ".-", color=PLAN_COLOUR, linewidth=1, markevery=[-1]
                )
            error = np.mean([found[i]["route_error"] for i in shown])
            axes.set_title(f"{len(shown)} of {len(own)} tracks: {error:.1f} pixels off", size=9)
            axes.set_axis_off()
        sections.append(Section(f"Routes in {group}", _LEGEND * (not sections), plots.png(figure)))
    return sections
