"""A sweep's figure: final figures over x, or for RL the curves over training."""

from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from wayfox.experiments.reports import plots
from wayfox.experiments.runs.metrics_log import read_rows

_MOST_LINES = 4
"""With more series than this, lines would hide each other, so each series gets a row of dots."""

_MOST_PANELS = 8


@dataclass
class Group:
    """The cells that differ by seed alone: each finished folder's figures, by dotted name."""

    series: str
    x: str
    planned: int = 0
    results: dict[Path, dict[str, Any]] = field(default_factory=dict)

    def percent(self, name: str) -> list[float]:
        """The value of each seed that has one."""
        return [100 * each[name] for each in self.results.values() if each.get(name) is not None]


def sweep_figure(groups: list[Group], x_label: str, measure: str) -> bytes:
    """The PNG for groups that each have a finished cell."""
    xs, series = _x_values(groups), list(dict.fromkeys(group.series for group in groups))
    is_rl = [("env_steps" in each) for group in groups for each in group.results.values()]
    with rc_context({"text.parse_math": False, "axes.grid": True, "grid.alpha": 0.25}):
        if is_rl and all(is_rl) and len(xs) <= _MOST_PANELS:
            panels, names = _curves(groups, series, xs), series
            note = "fixed validation episodes; lines: mean over seeds; bands: one standard error"
        else:
            as_lines = len(series) <= _MOST_LINES and len(xs) > 1
            panels = _finals(groups, (series, xs) if as_lines else (xs, series), as_lines, measure)
            names = series if as_lines else [f"{x_label} = {x}" for x in xs]
            note = f"{x_label}. " * as_lines + "Dots: seeds; bars: one standard deviation"
        figure, handles = panels[0].figure, [Line2D([], [], c=f"C{i}") for i in range(len(names))]
        if len(names) > 1:
            figure.legend(handles, names, loc="outside upper center", ncols=4, frameon=False)
        figure.supxlabel(note, fontsize=8, color="0.4")
        return plots.png(panels[0])


def _finals(groups: list[Group], names: Any, as_lines: bool, measure: str) -> list[Any]:
    """`names` has those of the colours, and those of the places along the axis."""
    colours, places = names
    panels: list[Any] = plots.panels(2, 9, 3.6 if as_lines else min(1.6 + 0.4 * len(places), 100))
    ours, theirs = "xy" if as_lines else "yx"
    for axes, split in zip(panels, ("test", "train"), strict=True):
        for i, colour in enumerate(colours):
            shift, points = 0 if as_lines else (i + 1) / (len(colours) + 1) - 0.5, []
            for group in groups:
                own, place = (group.series, group.x) if as_lines else (group.x, group.series)
                if own == colour and (values := group.percent(f"{split}.{measure}")):
                    at, spread = places.index(place) + shift, stdev(values) if values[1:] else 0
                    axes.scatter(**{ours: [at] * len(values), theirs: values}, c=f"C{i}", alpha=0.5)
                    points.append((at, fmean(values), spread))
            bars = zip(
                (ours, theirs, f"{theirs}err"), np.reshape(sorted(points), (-1, 3)).T, strict=True
            )
            axes.errorbar(**dict(bars), fmt="-" if as_lines else "|", color=f"C{i}", capsize=3)
        axes.set(title=f"{split}: {measure}, %", **{f"{theirs}lim": (-3, 103)})
        (axes.xaxis if as_lines else axes.yaxis).set_ticks(range(len(places)), places)
        axes.set_ylim((-3, 103) if as_lines else (max(len(places), 1) - 0.5, -0.5))
    return panels


def _curves(groups: list[Group], series: list[str], xs: list[str]) -> list[Axes]:
    """From the validations: among training episodes, the short and successful ones end first."""
    panels = plots.panels(2 * len(xs), max(7, 3 * len(xs)), 2.7, len(xs))
    for group in groups:
        logs = [(read_rows(folder), found["env_steps"]) for folder, found in group.results.items()]
        column, colour = panels[xs.index(group.x) :: len(xs)], f"C{series.index(group.series)}"
        for axes, name in zip(column, ("reward", "success"), strict=True):
            seeds = [validation_curve(rows, env_steps, name) for rows, env_steps in logs]
            steps = sorted(set.intersection(*map(set, seeds)))
            values = np.array([[each[step] for step in steps] for each in seeds])
            mean, thousands = values.mean(0), np.divide(steps, 1000)
            error = values.std(0, ddof=1) / np.sqrt(len(seeds)) if len(seeds) > 1 else 0
            axes.plot(thousands, mean, ".-", color=colour, linewidth=1.4, markersize=3)
            axes.fill_between(thousands, mean - error, mean + error, color=colour, alpha=0.2, lw=0)
            axes.set_ylabel(name if group.x == xs[0] else "")
        column[0].set_title(group.x, fontsize=10)
        column[1].set(xlabel="thousands of environment steps", ylim=(-0.03, 1.03))
    return panels


def validation_curve(rows: list[dict[str, float]], env_steps: int, name: str) -> dict[int, float]:
    """A validation figure by environment steps, from the log of a run that took `env_steps`."""
    validations = {row["step"]: row[f"val/{name}"] for row in rows if f"val/{name}" in row}
    logged = {row["step"]: row["env_steps"] for row in rows if "env_steps" in row}
    known = {-1: 0, max([0, *validations, *logged]): env_steps} | logged
    steps = np.interp(list(validations), sorted(known), [known[step] for step in sorted(known)])
    return dict(zip(steps.round().astype(int).tolist(), validations.values(), strict=True))


def _x_values(groups: list[Group]) -> list[str]:
    """The values of x, by size if they are numbers or grid sizes, or else as they were listed."""
    values = list(dict.fromkeys(group.x for group in groups))
    try:
        return sorted(values, key=lambda text: [float(part) for part in text.split("x")])
    except ValueError:
        return values
