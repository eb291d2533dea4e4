"""A report's figures, as PNG."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure

from wayfox.envs.episode import Episode
from wayfox.lightning_modules.metric_names import METRICS, metric

_PLOTTED_LEVELS, _FARTHEST = 50, 12


def learning_curves(rows: Sequence[Mapping[str, float]]) -> bytes | None:
    """A panel for each group of metrics that the log's rows have figures for; None if none."""
    logged, groups = {name for row in rows for name in row}, dict[str, list[str]]()
    for name, each in METRICS.items():
        name = f"{'val' if each.panel in ('Validation', 'Reward') else 'train'}/{name}"
        if each.panel and name in logged:
            groups.setdefault(each.panel, []).append(name)
    if not groups:
        return None
    figure = Figure(figsize=(10, 2.8), layout="constrained")
    for axes, title in zip(figure.subplots(1, len(groups), squeeze=False)[0], groups, strict=True):
        for name in groups[title]:
            steps, values = np.array([(r["step"] + 1, r[name]) for r in rows if name in r]).T
            marker = "o" if len(steps) < 20 else ""
            axes.plot(steps, values, marker=marker, markersize=4, linewidth=1, label=name)
        low, high = axes.get_ylim()
        if all(metric(name).style == ".1%" for name in groups[title]):
            axes.set_ylim(min(low, -0.03), max(high, 1.03))
        axes.set(title=title, xlabel="step")
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, fontsize=8)
    return png(figure)


def against_steps(rounds: Sequence[Mapping[str, Any]], name: str, label: str) -> bytes:
    """One figure of each round of play, against the environment steps so far."""
    figure = Figure(figsize=(7, 2.8), layout="constrained")
    axes = figure.subplots()
    axes.plot([each["env_steps"] for each in rounds], [each[name] for each in rounds], "o-")
    axes.set(xlabel="environment steps", ylabel=label, xlim=(0, None))
    axes.spines[["top", "right"]].set_visible(False)
    return png(figure)


@torch.no_grad()
def reachability_by_distance(rnet: Any, trajectories: Sequence[Episode], k: int) -> bytes:
    """RNet's output for pairs of pictures from the expert's paths, against their true distance.

    That is the number of steps between them: a shorter way to the same cell in the same scene
    would make a shorter win than the expert's.
    """
    gaps: list[int] = []
    chances: list[float] = []
    for each in trajectories[:_PLOTTED_LEVELS]:
        embedded = rnet.embed(torch.from_numpy(each.clip(0, each.steps + 1)) / 255)
        for gap in range(1, min(each.steps, max(_FARTHEST, 2 * k)) + 1):
            chances += rnet.compare(embedded[:-gap], embedded[gap:]).sigmoid().tolist()
            gaps += [gap] * (len(chances) - len(gaps))

    figure = Figure(figsize=(7, 3.2), layout="constrained")
    axes, distances = figure.subplots(), sorted(set(gaps))
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(gaps))
    axes.plot(gaps + jitter, chances, ".", alpha=0.15, markersize=3, label="a pair")
    means = [np.mean(chances, where=np.equal(gaps, distance)) for distance in distances]
    axes.plot(distances, means, "o-", label="the mean")
    axes.axvline(k + 0.5, color="0.5", linestyle=":", label=f"k = {k}")
    axes.set(xlabel="true distance, steps", ylabel="predicted reachability", xticks=distances)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    return png(figure)


def png(figure: Figure) -> bytes:
    """The file's content."""
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=130)
    return picture.getvalue()
