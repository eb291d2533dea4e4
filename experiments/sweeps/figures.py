"""A sweep's figure: final figures over x, or for RL the curves over training."""

from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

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


def sweep_figure(groups: list[Group], x_label: str, measure: str) -> Figure:
    """The figure for groups that each have a finished cell."""
    is_rl = [("env_steps" in each) for group in groups for each in group.results.values()]
    if is_rl and all(is_rl) and len(_x_values(groups)) <= _MOST_PANELS:
        return _curves(groups)

    series = _series(groups)
    as_lines = len(series) <= _MOST_LINES and len(_x_values(groups)) > 1
    height = 3.6 if as_lines else min(1.6 + 0.4 * len(series), 100)
    figure = Figure(figsize=(9, height), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    for axes, split, title in zip(panels, ("test", "train"), ("test", "training"), strict=True):
        (_draw_lines if as_lines else _draw_rows)(axes, groups, f"{split}.{measure}")
        axes.set(title=f"{title} levels", xlabel=_plain(x_label) if as_lines else f"{measure}, %")
        _tidy(axes)
    panels[0].set_ylabel(f"{measure}, %" if as_lines else "")
    names = series if as_lines else [f"{x_label} = {x}" for x in _x_values(groups)]
    _finish(figure, names, "dots: seeds; bars: one standard deviation")
    return figure


def _curves(groups: list[Group]) -> Figure:
    """From the validations: among training episodes, the short and successful ones end first."""
    xs, series = _x_values(groups), _series(groups)
    figure = Figure(figsize=(max(7, 3 * len(xs)), 5.4), layout="constrained")
    panels = figure.subplots(2, len(xs), squeeze=False, sharex="col")
    for group in groups:
        logs = [(read_rows(folder), found["env_steps"]) for folder, found in group.results.items()]
        column, colour = panels[:, xs.index(group.x)], f"C{series.index(group.series)}"
        for axes, name in zip(column, ("reward", "success"), strict=True):
            seeds = [validation_curve(rows, env_steps, name) for rows, env_steps in logs]
            steps = sorted(set.intersection(*map(set, seeds)))
            values = np.array([[each[step] for step in steps] for each in seeds])
            mean, thousands = values.mean(0), np.divide(steps, 1000)
            error = values.std(0, ddof=1) / np.sqrt(len(seeds)) if len(seeds) > 1 else 0
            axes.plot(thousands, mean, ".-", color=colour, linewidth=1.4, markersize=3)
            axes.fill_between(thousands, mean - error, mean + error, color=colour, alpha=0.2, lw=0)
            axes.set_ylabel(name if group.x == xs[0] else "")
            _tidy(axes)
        column[0].set_title(_plain(group.x), fontsize=10)
        column[1].set(xlabel="thousands of environment steps", ylim=(-0.03, 1.03))
    note = "fixed validation episodes; lines: mean over seeds; bands: one standard error"
    _finish(figure, series, note)
    return figure


def validation_curve(rows: list[dict[str, float]], env_steps: int, name: str) -> dict[int, float]:
    """A validation figure by environment steps, from the log of a run that took `env_steps`."""
    validations = {row["step"]: row[f"val/{name}"] for row in rows if f"val/{name}" in row}
    logged = {row["step"]: row["env_steps"] for row in rows if "env_steps" in row}
    known = {-1: 0, max([0, *validations, *logged]): env_steps} | logged
    steps = np.interp(list(validations), sorted(known), [known[step] for step in sorted(known)])
    return dict(zip(steps.round().astype(int).tolist(), validations.values(), strict=True))


def _draw_lines(axes: Axes, groups: list[Group], name: str) -> None:
    xs = _x_values(groups)
    for i, series in enumerate(_series(groups)):
        found = {xs.index(g.x): g.percent(name) for g in groups if g.series == series}
        points = {place: found[place] for place in sorted(found) if found[place]}
        means, spreads = (list(map(f, points.values())) for f in (fmean, _spread))
        axes.errorbar(list(points), means, yerr=spreads, color=f"C{i}", capsize=3)
        for place, values in points.items():
            axes.plot([place] * len(values), values, "o", color=f"C{i}", alpha=0.5, markersize=4)
    axes.set_xticks(range(len(xs)), map(_plain, xs))
    axes.set(ylim=(-3, 103))


def _draw_rows(axes: Axes, groups: list[Group], name: str) -> None:
    series, xs = _series(groups), _x_values(groups)
    for i, (x, shift) in enumerate(zip(xs, np.linspace(-0.5, 0.5, len(xs) + 2)[1:-1], strict=True)):
        found = {series.index(g.series) + shift: g.percent(name) for g in groups if g.x == x}
        points = {place: values for place, values in found.items() if values}
        means, spreads = (list(map(f, points.values())) for f in (fmean, _spread))
        axes.errorbar(means, list(points), xerr=spreads, fmt="|", color=f"C{i}", markersize=10)
        for place, values in points.items():
            axes.plot(values, [place] * len(values), "o", color=f"C{i}", alpha=0.5, markersize=4)
    axes.set_yticks(range(len(series)), map(_plain, series))
    axes.set(xlim=(-3, 103), ylim=(max(len(series), 1) - 0.5, -0.5))


def _finish(figure: Figure, names: list[str], note: str) -> None:
    if len(names) > 1:
        handles = [Line2D([], [], color=f"C{i}") for i in range(len(names))]
        figure.legend(
            handles, map(_plain, names), loc="outside upper center", ncols=4, frameon=False
        )
    figure.supxlabel(note, fontsize=8, color="0.4")


def _tidy(axes: Axes) -> None:
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def _series(groups: list[Group]) -> list[str]:
    return list(dict.fromkeys(group.series for group in groups))


def _x_values(groups: list[Group]) -> list[str]:
    """The values of x, by size if they are numbers or grid sizes, or else as they were listed."""
    values = list(dict.fromkeys(group.x for group in groups))
    try:
        return sorted(values, key=lambda text: [float(part) for part in text.split("x")])
    except ValueError:
        return values


def _spread(values: list[float]) -> float:
    return stdev(values) if len(values) > 1 else 0.0


def _plain(text: str) -> str:
    """Keep matplotlib from reading `text` as mathematics."""
    return text.replace("$", r"\$")
