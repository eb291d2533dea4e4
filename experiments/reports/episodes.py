"""Test episodes, played again for the report's animations, the worst first, or for a video."""

from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import closing
from importlib.util import find_spec
from itertools import accumulate
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from wayfox.conf import ConfigError
from wayfox.conf.schema import refusing
from wayfox.datamodules import TaskData
from wayfox.envs.episode import Episode
from wayfox.experiments.reports import animation
from wayfox.experiments.reports.page import Animation, Section
from wayfox.files import replacing
from wayfox.lightning_modules import Method
from wayfox.lightning_modules.measures import shortest
from wayfox.networks.frames import as_colour
from wayfox.rollouts.boards.views import views_in
from wayfox.rollouts.making import Checked, Env, rendered

Item = TypeVar("Item")
Sheets = Iterable[Image.Image]

_SHOWN_EPISODES, _MOST_FAILURES = 6, 4
_FORMATS = ("gif", "mp4", "mov", "webm", "avi")

_MOST_EPISODES, _ENOUGH_STEPS = 8, 2000
"""Each episode is shown whole, but none is begun after so many steps."""

_SLOW_MS, _FAST_MS, _LONG_EPISODE = 250, 66, 200
"""How long a video shows a step, and the steps from which an episode is shown fast."""


def items_of(data: TaskData, kind: type[Item]) -> dict[int, Item]:
    """The test set's items of one kind, by their place in it."""
    pairs = (pair for chunk in data.test if chunk.split == "test" for pair in chunk.items.items())
    return {index: item for index, item in pairs if isinstance(item, kind)}


def worst_first(episodes: Mapping[int, Episode]) -> list[int]:
    """Which episodes to show: the first failures, then slow wins, then optimal ones."""
    failures = [i for i, episode in episodes.items() if episode.outcome != "success"]
    wins = [i for i, episode in episodes.items() if episode.outcome == "success"]
    wins.sort(key=lambda i: episodes[i].steps == shortest(episodes[i]))
    room = max(_MOST_FAILURES, _SHOWN_EPISODES - len(wins))
    return (failures[:room] + wins)[:_SHOWN_EPISODES]


def worst_episodes(
    module: Method, draw: Callable[[Episode], Sheets] | None = None, note: str = ""
) -> Section:
    """The worst test episodes, as the generator `draw` shows them, or else as the game does."""
    played, shown = module.played("test"), []
    for i in worst_first(dict(enumerate(played))):
        episode, fewest = played[i], shortest(played[i])
        detail = f"at step {episode.steps:,}" + f"; the expert needs {fewest}" * (
            fewest is not None
        )
        every = episode.steps // animation.SHOWN_STEPS + 1
        sheets = draw(episode) if draw else scenes(module, episode, every)
        step_ms = animation.STEP_MS // (1 if draw else 3)
        shown.append(Animation(f"Level {i + 1}", str(episode.outcome), detail, sheets, step_ms))
    return Section("Episodes, failures first", note, animations=shown)


def replay(
    module: Method, episode: Episode, **arguments: Any
) -> Generator[tuple[Env, Any], None, None]:
    """Take an episode's actions again. Gives the environment and its observation at each moment.

    To keep the pictures of every test episode would take too long, and too much memory.
    """
    start: Any = episode.start
    make_env: Any = start.make_env or module.player.make_env
    with closing(Checked(lambda: make_env(**arguments))) as env:
        yield env, env.reset(seed=start.seed, options=start.options and dict(start.options))[0]
        for action in np.asarray(episode.actions):
            seen, _, terminated, truncated, _ = env.step(action)
            yield env, seen
            if terminated or truncated:
                return


def scenes(module: Method, episode: Episode, every: int = 1, title: str = "") -> Sheets:
    """A sheet for `every` so many steps, and for the end: what is rendered, or else observed."""
    with closing(moments := replay(module, episode)):
        env = next(moments)[0]
    renders, view = "rgb_array" in env.metadata.get("render_modes", ()), None
    if not renders:
        try:
            view = min(views_in(env.observation_space), key=lambda v: v.shape[0] != v.shape[1])
        except ValueError as error:
            raise ValueError(f"the game renders no rgb_array, and {error}") from None
    arguments = {"render_mode": "rgb_array"} if renders else {}
    for step, (env, seen) in enumerate(replay(module, episode, **arguments)):
        if (is_last := step == episode.steps) or step % every == 0:
            picture = animation.at_scene_size(
                as_colour(view.whole(seen) if view else rendered(env))
            )
            yield animation.sheet(f"{title}step {step}" + f", {episode.outcome}" * is_last, picture)


def video_path(name: str) -> Path:
    """The file that `video=` names, if it can be written."""
    path = Path(name).expanduser()
    if (kind := path.suffix.lower()[1:]) not in _FORMATS:
        raise ConfigError(f"video={name}: the name must end in .{', .'.join(_FORMATS)}")
    if kind != "gif" and not find_spec("av"):
        raise ConfigError(f"video={name}: write a .gif, or pip install 'wayfox[video]'")
    if path.exists():
        raise ConfigError(f"video={name} exists already; choose another name")
    if not (folder := next(each for each in path.parents if each.exists())).is_dir():
        raise ConfigError(f"video={name}: {folder} is a file, not a folder")
    return path


def write_video(path: Path, module: Method) -> None:
    """The first test episodes, with one picture for each step, and one for the end."""
    if not (played := module.played("test")[:_MOST_EPISODES]):
        raise ConfigError(f"video={path}: this run plays no episodes")
    begun = accumulate((each.steps for each in played), initial=0)
    shown = [each for each, steps in zip(played, begun, strict=False) if steps < _ENOUGH_STEPS]
    sheets = (s for n, each in enumerate(shown, 1) for s in scenes(module, each, title=f"{n}: "))
    step_ms = _FAST_MS if shown[0].steps > _LONG_EPISODE else _SLOW_MS
    path.parent.mkdir(parents=True, exist_ok=True)
    with refusing(f"video={path}: "), replacing(path) as file:
        animation.write(file, sheets, step_ms, path.suffix.lower()[1:])
