"""The test episodes and demonstrations that a report animates, the worst first."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np

from wayfox.datamodules.episode_files import Demonstration
from wayfox.datamodules.task import TaskData
from wayfox.envs.demonstrated import SolvedLevel
from wayfox.experiments.reports.animation import Moment, animate, film
from wayfox.experiments.reports.page import Animation
from wayfox.experiments.tasks import Task
from wayfox.lightning_modules.agreement import Agreement
from wayfox.lightning_modules.method import Method
from wayfox.networks.frames import as_frames, as_scene, resized
from wayfox.rollouts.episodes import Env, Episode, Start, as_start

_MOST_FAILURES, _MOST_EPISODES, _MOST_DEMONSTRATIONS = 4, 6, 3

_MOST_PICTURES = 60
"""A longer episode is shown at every few steps."""

Draw = Callable[[Any, Sequence[Moment], Sequence[int]], bytes]
"""Makes a GIF from a policy, an episode's moments, and the grid's rows and columns."""


def imitation_animations(
    task: Task, module: Any, data: TaskData, draw: Draw = animate
) -> list[Animation]:
    """The worst test episodes of an `Imitation` module, then its worst test demonstrations."""

    picture = module.picture

    def gif(steps: Sequence[Moment]) -> bytes:
        grid = [side // task.config.data.cell_pixels for side in steps[0].frames.shape[1:]]
        return draw(module.model, steps, grid)

    found = _episodes(task, module, data, lambda *played: gif(moments(task, picture, *played)))
    shown = items_of(data, Demonstration)
    shares = [fmean(each.first_moves) for each in module.outcomes.get(("test", Agreement), [])]
    for i in np.argsort(shares, kind="stable")[:_MOST_DEMONSTRATIONS].tolist():
        detail = f"the first move is the expert's at {shares[i]:.0%} of its steps."
        found.append(Animation(shown[i].file.name, "", detail, gif(_demonstrated(shown[i]))))
    return found


def agent_animations(task: Task, module: Method, data: TaskData) -> list[Animation]:
    """The worst test episodes, as the environment renders them."""
    return _episodes(task, module, data, partial(_filmed, task))


def items_of(data: TaskData, kind: Any) -> dict[int, Any]:
    """The test set's items of one kind, by their place in it."""
    pairs = (pair for chunk in data.test if chunk.split == "test" for pair in chunk.items.items())
    return {index: item for index, item in pairs if isinstance(item, kind)}


def worst_first(episodes: Sequence[Episode]) -> list[int]:
    """Which episodes to show: the first failures, then slow wins, then optimal ones."""
    failures = [i for i, episode in enumerate(episodes) if episode.outcome != "success"]
    wins = [i for i, episode in enumerate(episodes) if episode.outcome == "success"]
    wins.sort(key=lambda i: len(episodes[i].actions) == episodes[i].shortest)
    room = max(_MOST_FAILURES, _MOST_EPISODES - len(wins))
    return (failures[:room] + wins)[:_MOST_EPISODES]


def moments(task: Task, picture: Any, item: Any, episode: Episode) -> list[Moment]:
    """Play an imitator's episode again, on its `Start` or `SolvedLevel`, at the size `picture`."""
    found, is_level = [], not isinstance(item, Start)
    with item.make_env(render_mode="rgb_array") if is_level else task.make_env() as env:
        for step, seen in _replay(env, item, episode):
            frames = as_frames(seen["frames"])
            scene = np.array(env.render()) if is_level else as_scene(frames)
            frames = resized(frames, picture or frames.shape[1:])
            position, goal = (np.array(seen.get(name)).tolist() for name in ("position", "goal"))
            expert = item.path[min(step, item.steps) :] if is_level else np.empty((0, 2), int)
            caption = _caption(step, episode)
            found.append(Moment(caption, scene, frames, position, goal, expert, step))
    return found


def _episodes(
    task: Task, module: Method, data: TaskData, gif_of: Callable[[Any, Episode], bytes]
) -> list[Animation]:
    episodes, found = module.outcomes.get(("test", Episode), []), []
    played = items_of(data, Start | SolvedLevel)
    for i in worst_first(episodes):
        episode, gif = episodes[i], None
        detail = f"at step {len(episode.actions):,}"
        if episode.shortest is not None:
            detail += f"; the expert needs {episode.shortest}"
        try:
            gif = gif_of(played[i], episode) if task.config.env.render else None
        except Exception as error:  # A missing display must not cost a run its results.
            detail += f"; it could not be drawn: {error}"
        found.append(Animation(f"Level {i + 1}", episode.outcome, f"{detail}.", gif))
    return found


def _filmed(task: Task, item: Any, episode: Episode) -> bytes:
    with task.make_env(render_mode="rgb_array") as env:
        drawn = {step: np.array(env.render()) for step, _ in _replay(env, item, episode)}
    return film(list(drawn.values()), [_caption(step, episode) for step in drawn])


def _replay(env: Env, item: Any, episode: Episode) -> Iterator[tuple[int, Any]]:
    """Take the episode's actions again, and yield the steps to show with their observations."""
    chosen, start = _shown_steps(len(episode.actions)), as_start(item, 0)
    yield 0, env.reset(seed=start.seed, options=start.options and dict(start.options))[0]
    for step, action in enumerate(episode.actions, start=1):
        observation = env.step(np.array(action, env.action_space.dtype)[()])[0]
        if step in chosen:
            yield step, observation


def _demonstrated(shown: Demonstration) -> list[Moment]:
    found, path = [], shown.path
    for step in sorted(_shown_steps(len(path) - 1)):
        frames, ends = shown.frames(step), (path[step].tolist(), path[-1].tolist())
        found.append(Moment(f"step {step}", as_scene(frames), frames, *ends, path[step:], step))
    return found


def _shown_steps(last: int) -> set[int]:
    return {*range(0, last, last // _MOST_PICTURES + 1), last}


def _caption(step: int, episode: Episode) -> str:
    return f"step {step}" + f": {episode.outcome}" * (step == len(episode.actions))
