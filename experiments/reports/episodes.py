"""The test episodes and demonstrations that a report animates, the worst first."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any, TypeVar, cast

import numpy as np
from PIL import Image

from wayfox.datamodules.copies import source_of
from wayfox.datamodules.task import TaskData
from wayfox.envs.episode import Episode, Start
from wayfox.experiments.reports import animation
from wayfox.experiments.reports.page import Animation
from wayfox.experiments.reports.panels import animate
from wayfox.experiments.tasks import Task
from wayfox.lightning_modules.imitation.module import SHOWN_EPISODES, SHOWN_STEPS
from wayfox.lightning_modules.measures import named, shortest
from wayfox.lightning_modules.method import Method
from wayfox.networks.frames import as_colour, at_size
from wayfox.rollouts.boards.views import View, views_in
from wayfox.rollouts.making import rendered

Item = TypeVar("Item")

_MOST_FAILURES, _MOST_DEMONSTRATIONS = 4, 3


def imitation_animations(task: Task, module: Any, data: TaskData) -> list[Animation]:
    """The worst test episodes of an `Imitation` module, then its worst test demonstrations."""
    found = [each for each in module.outcomes.get("test", ()) if isinstance(each, dict)]
    endings: list[Any] = [each.get("ending") for each in found if "played" in each]
    played = {i: each for i, each in enumerate(module.played("test")) if endings[i]}
    draw = partial(animate, module.model, cell_pixels=task.config.data.cell_pixels)

    def gif_of(number: int) -> bytes:
        ending = replace(endings[number], outcome=played[number].outcome)
        first, scene = played[number].steps - ending.steps, cast(Any, task.environment).scene
        drawn = scene and partial(scene, ending, first=first)
        return draw(at_size(ending, module.picture), scene=drawn, first=first)

    animations = worst_animations(task, played, gif_of)
    shown, shares = items_of(data, Episode), [fmean(each) for each in named(found, "first_move")]
    for i in np.argsort(shares, kind="stable")[:_MOST_DEMONSTRATIONS].tolist():
        detail = f"the first move is the expert's at {shares[i]:.0%} of its steps."
        gif = draw(ending := shown[i].last(SHOWN_STEPS), first=shown[i].steps - ending.steps)
        animations.append(Animation(Path(source_of(shown[i]).name).name, "", detail, gif))
    return animations


def agent_animations(task: Task, module: Method) -> list[Animation]:
    """The worst test episodes, as the environment renders them."""
    played = dict(enumerate(module.played("test")))
    return worst_animations(task, played, lambda number: _rendered(task, played[number]))


def items_of(data: TaskData, kind: type[Item]) -> dict[int, Item]:
    """The test set's items of one kind, by their place in it."""
    pairs = (pair for chunk in data.test if chunk.split == "test" for pair in chunk.items.items())
    return {index: item for index, item in pairs if isinstance(item, kind)}


def worst_first(episodes: Mapping[int, Episode]) -> list[int]:
    """Which episodes to show: the first failures, then slow wins, then optimal ones."""
    failures = [i for i, episode in episodes.items() if episode.outcome != "success"]
    wins = [i for i, episode in episodes.items() if episode.outcome == "success"]
    wins.sort(key=lambda i: episodes[i].steps == shortest(episodes[i]))
    room = max(_MOST_FAILURES, SHOWN_EPISODES - len(wins))
    return (failures[:room] + wins)[:SHOWN_EPISODES]


def worst_animations(
    task: Task, episodes: Mapping[int, Episode], gif_of: Callable[[int], bytes]
) -> list[Animation]:
    """The episodes to show, each with the GIF that `gif_of` draws for its number."""
    found = []
    for i in worst_first(episodes):
        episode, gif = episodes[i], None
        detail = f"at step {episode.steps:,}"
        if shortest(episode) is not None:
            detail += f"; the expert needs {shortest(episode)}"
        try:
            gif = gif_of(i) if task.config.env.render else None
        except Exception as error:  # A missing display must not cost a run its results.
            detail += f"; it could not be drawn: {error}"
        found.append(Animation(f"Level {i + 1}", str(episode.outcome), f"{detail}.", gif))
    return found


def scenes(task: Task, episode: Episode, every: int = 1) -> Iterator[tuple[str, Image.Image]]:
    """The caption and the picture of `every` so many steps, and of the end.

    Rendering each test episode would take too long, so this one takes its actions again. A game
    that renders nothing is shown by its observations.

    Raises:
        ValueError: if those are no pictures either.
    """
    start = cast(Start, episode.start)
    make_env = start.make_env or task.make_env
    with make_env() as env:
        renders = "rgb_array" in env.metadata.get("render_modes", ())
    with make_env(render_mode="rgb_array") if renders else make_env() as env:
        view = None if renders else _view_in(env.observation_space)
        seen = env.reset(seed=start.seed, options=start.options and dict(start.options))[0]
        for step, action in enumerate([*np.asarray(episode.actions), None]):
            if action is None or step % every == 0:
                picture = as_colour(view.whole(seen) if view else rendered(env))
                ending = f", {episode.outcome}" * (action is None)
                yield f"step {step}{ending}", animation.at_scene_size(picture)
            if action is not None:
                seen = env.step(action)[0]


def _view_in(space: Any) -> View:
    try:
        return min(views_in(space), key=lambda view: view.shape[0] != view.shape[1])
    except ValueError as error:
        raise ValueError(f"the game renders no rgb_array, and {error}") from None


def _rendered(task: Task, episode: Episode) -> bytes:
    shown = scenes(task, episode, every=episode.steps // SHOWN_STEPS + 1)
    return animation.gif([animation.sheet(*each) for each in shown], animation.STEP_MS // 3)
