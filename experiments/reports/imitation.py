"""An imitator's episodes as animations: the scene, and what its policy expects at each step."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from wayfox.datamodules import TaskData
from wayfox.datamodules.copies import source_of
from wayfox.datamodules.samples import paths_from
from wayfox.envs.episode import Episode
from wayfox.experiments.reports import animation
from wayfox.experiments.reports.animation import EXPERT_COLOUR, GOAL_COLOUR, PLAN_COLOUR, Columns
from wayfox.experiments.reports.episodes import Sheets, items_of, worst_episodes
from wayfox.experiments.reports.page import Animation, Section
from wayfox.experiments.reports.routes import route_sections
from wayfox.lightning_modules.measures import named
from wayfox.networks import ForecastPolicy, PlanningPolicy
from wayfox.networks.frames import as_colour, at_size
from wayfox.networks.policies import finds_endpoints, samples_at_once

DrawScene = Callable[[Episode, int], NDArray[np.uint8]]
"""Draws a step of an episode as `[height, width, 3]`."""

_ENDPOINTS_LEGEND = (
    " On the scene, the blue square is where the policy takes the agent to be, and the pink one is"
    " where it takes the goal to be."
)
_COSTS_AHEAD, _FORECAST_AHEAD = (1, 2, 3, 4), (1, 2, 4)
_BRIGHTEST_COST, _MOST_DEMONSTRATIONS = 30.0, 3


def imitation_sections(
    module: Any, data: TaskData, cell_pixels: int, legend: str, scene: DrawScene | None
) -> list[Section]:
    """Any routes, the worst test episodes, and the worst test demonstrations."""

    def draw(episode: Episode) -> Sheets:
        actions = iter(np.asarray(episode.actions))
        with closing(module.player) as player:
            (again,) = player.play(lambda _: [next(actions, None)], [episode.start], True)
        again = replace(at_size(again, module.picture), outcome=episode.outcome)
        yield from animate(module.model, again, cell_pixels, scene)

    section = worst_episodes(
        module, draw, legend + _ENDPOINTS_LEGEND * finds_endpoints(module.model)
    )
    shown, tested = list(section.animations), items_of(data, Episode)
    found = (each for each in module.outcomes["test"] if isinstance(each, dict))
    shares = [fmean(each) for each in named(found, "first_move")]
    for i in np.argsort(shares, kind="stable")[:_MOST_DEMONSTRATIONS].tolist():
        detail = f"the first move is the expert's at {shares[i]:.0%} of its steps"
        sheets = animate(module.model, tested[i], cell_pixels)
        shown.append(Animation(Path(source_of(tested[i]).name).name, "", detail, sheets))
    return route_sections(module, data) + [replace(section, animations=shown)] * bool(shown)


@torch.no_grad()
def animate(
    policy: Any, episode: Episode, cell_pixels: int, scene: DrawScene | None = None
) -> Sheets:
    """The last steps of an episode, whose pictures have `cell_pixels` for each cell.

    The `policy` is asked again at each step. Without `scene`, the episode's pictures are shown.
    """
    grid = [side // cell_pixels for side in episode.picture(0).shape[1:]]
    pixels = animation.cell_size(grid)
    expert = episode if episode.actions is None else episode.start and episode.start.expert
    steps = range(max(episode.steps - animation.SHOWN_STEPS, 0), episode.steps + 1)
    size = samples_at_once(policy, episode.frames(0).shape)
    parts = (_expected(policy, episode, steps[i : i + size]) for i in range(0, len(steps), size))
    for step, (position, goal, *planned) in zip(steps, chain.from_iterable(parts), strict=True):
        picture = scene(episode, step) if scene else _colour(policy, episode.picture(step))
        shown = animation.scaled(picture, grid, pixels)
        if finds_endpoints(policy):
            # The goal's square is the larger, so that both show if they are on one cell.
            animation.draw_square(shown, goal.tolist(), pixels, GOAL_COLOUR, rim=4)
            animation.draw_square(shown, position.tolist(), pixels, PLAN_COLOUR, rim=2)
        path = expert.path[min(step, expert.steps) :] if expert else np.empty((0, 2))
        columns: Columns = ()
        if planned:
            paths = {EXPERT_COLOUR: (path, 5), PLAN_COLOUR: (planned[0].numpy(), 2)}
            columns = _panels(policy, episode, step, paths, pixels // 2, *planned[1:])
        else:
            animation.draw_path(shown, path, pixels, EXPERT_COLOUR, width=2)
        ending = f": {episode.outcome}" if step == episode.steps and expert is not episode else ""
        yield animation.sheet(f"step {step}{ending}", shown, columns)


def _expected(policy: Any, episode: Episode, steps: range) -> Iterator[tuple[Tensor, ...]]:
    """For each step, the position and the goal; then any plan, its costs, and any forecast."""
    frames = torch.from_numpy(np.stack([episode.frames(step) for step in steps]))
    if finds_endpoints(policy):
        found = [*policy.located(frames)]
    else:
        cells, goal = paths_from([(episode, step) for step in steps], horizon=1)
        found = [cells[:, 0], goal]
    if isinstance(policy, PlanningPolicy):
        plan, costs = policy.plan(frames, *found)
        found += [plan.cells, costs.float()]
    if isinstance(policy, ForecastPolicy):
        found.append(policy.forecast(frames))
    return zip(*found, strict=True)


def _panels(
    policy: Any,
    episode: Episode,
    step: int,
    paths: dict[str, Any],
    pixels: int,
    costs: Tensor,
    forecast: Tensor | None = None,
) -> Columns:
    """The `costs` with the `paths`, each a colour's cells and width, below any `forecast`."""
    forecasts, horizon = forecast is not None, policy.horizon or 1
    ahead = [n for n in (_FORECAST_AHEAD if forecasts else _COSTS_AHEAD) if n < horizon] or [0]
    near = costs.reshape(-1, *costs.shape[-2:])[ahead].flatten(1)
    # Only differences within a step matter to the solver, and they span orders of magnitude.
    floor = near.quantile(0.1, dim=1) if forecasts else near.amin(dim=1)  # Its goal is free.
    above = (near - floor[:, None]).relu().nan_to_num(posinf=1e6).log1p()
    shades = above / (np.log1p(_BRIGHTEST_COST) if forecasts else above.max().clamp(min=1e-6))
    panels = []
    for later, each in zip(ahead, shades.view(-1, *costs.shape[-2:]).numpy(), strict=True):
        panels.append((f"costs at +{later}" if later else "costs", animation.heat(each, pixels)))
        for colour, (cells, width) in paths.items():
            width = max(width // 2, width * pixels // 20)
            animation.draw_path(panels[-1][1], cells, pixels, colour, width, dot=later)
    if forecast is None:
        return [column for column in (panels[::2], panels[1::2]) if column]

    def panel(caption: str, picture: NDArray[np.uint8]) -> tuple[str, Image.Image]:
        return caption, animation.scaled(_colour(policy, picture), costs.shape[1:], pixels)

    return [
        [
            panel(f"forecast for +{later}", forecast[later].numpy()),
            panel(f"really at +{later}", episode.picture(step + later))
            if step + later <= episode.steps
            else panel("after the end", 0 * forecast[0].numpy()),
            below,
        ]
        for later, below in zip(ahead, panels, strict=True)
    ]


def _colour(policy: Any, picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A `[C, height, width]` picture as bright as the policy sees it."""
    brighter = np.minimum(picture * (255 / float(getattr(policy, "white", 255))), 255)
    return as_colour(brighter.round().astype(np.uint8).transpose(1, 2, 0))
