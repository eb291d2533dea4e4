"""A report's figures, as PNG."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from wayfox.envs.episode import Episode
from wayfox.lightning_modules.metric_names import METRICS, metric

_PLOTTED_LEVELS, _FARTHEST = 50, 12
_VALIDATED = ("Validation", "Reward", "Route error")


def panels(count: int, width: float, height: float, columns: int = 99) -> list[Axes]:
    """The axes of a new figure that is so many inches wide, with rows of that `height`."""
    rows = -(-count // (columns := min(count, columns)))
    figure = Figure(figsize=(width, height * rows), layout="constrained")
    made = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for axes in made:
        axes.spines[["top", "right"]].set_visible(False)
    return made


def draw_lines(axes: Axes, lines: Mapping[str, Any], **settings: Any) -> None:
    """Draw each line's x and y under its name, and `set` the axes."""
    for name, (x, y) in lines.items():
        axes.plot(x, y, marker="o" if len(x) < 20 else "", markersize=4, linewidth=1.2, label=name)
    axes.set(**settings)
    if any(lines):
        axes.legend(frameon=False, fontsize=8)


def draw_picture(axes: Axes, picture: Any, title: str, size: float = 9, **options: Any) -> None:
    """Show a picture with no axes."""
    axes.imshow(picture, **options)
    axes.set_title(title, size=size, parse_math=False)
    axes.set_axis_off()


def png(axes: Axes) -> bytes:
    """The whole figure that these axes lie in."""
    figure: Any = axes.figure
    figure.savefig(file := io.BytesIO(), format="png", dpi=110)
    return file.getvalue()


def learning_curves(rows: Sequence[Mapping[str, float]]) -> bytes | None:
    """A panel for each group of metrics that the log's rows have figures for; None if none."""
    groups = dict[str, dict[str, Any]]()
    for name, each in METRICS.items():
        name = f"{'val' if each.panel in _VALIDATED else 'train'}/{name}"
        if each.panel and (points := [(row["step"] + 1, row[name]) for row in rows if name in row]):
            groups.setdefault(each.panel, {})[name] = np.transpose(points)
    if not groups:
        return None
    for axes, (title, lines) in zip(panels(len(groups), 10, 2.8), groups.items(), strict=True):
        are_shares = all(metric(name).style == ".1%" for name in lines)
        draw_lines(
            axes, lines, title=title, xlabel="step", ylim=(-0.03, 1.03) if are_shares else None
        )
    figure: Any = axes.figure
    figure.set_layout_engine(None)  # Every run draws this, and a layout would double its time.
    figure.subplots_adjust(0.05, 0.17, 0.99, 0.9, wspace=0.3)
    return png(axes)


def against_steps(rounds: Sequence[Mapping[str, Any]], name: str, label: str) -> bytes:
    """One figure of each round of play, against the environment steps so far."""
    (axes,), line = panels(1, 7, 2.8), [[each[n] for each in rounds] for n in ("env_steps", name)]
    draw_lines(axes, {"": line}, xlabel="environment steps", ylabel=label, xlim=(0, None))
    return png(axes)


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

    (axes,), distances = panels(1, 7, 3.2), sorted(set(gaps))
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(gaps))
    axes.plot(gaps + jitter, chances, ".", alpha=0.15, markersize=3, label="a pair")
    axes.axvline(k + 0.5, color="0.5", linestyle=":", label=f"k = {k}")
    means = [np.mean(chances, where=np.equal(gaps, distance)) for distance in distances]
    labels = {"xlabel": "true distance, steps", "ylabel": "predicted reachability"}
    draw_lines(axes, {"the mean": (distances, means)}, xticks=distances, **labels)
    return png(axes)
