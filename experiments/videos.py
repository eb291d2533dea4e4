"""Test episodes, played again and written as one video."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from wayfox.conf import ConfigError
from wayfox.envs.episode import Episode
from wayfox.experiments.reports import animation
from wayfox.experiments.reports.episodes import scenes
from wayfox.experiments.runs.folder import replacing
from wayfox.experiments.tasks import Task

_FORMATS = ("gif", "mp4", "mov", "webm", "avi")

_MOST_EPISODES, _ENOUGH_STEPS = 8, 2000
"""Each episode is shown whole, but none is begun after so many steps."""

_SLOW, _FAST, _LONG_EPISODE = 4, 15, 200
"""Pictures a second, and the steps from which an episode is shown fast."""


def video_path(name: str, task: Task) -> Path:
    """The file that `video=` names, if it can be written."""
    path = Path(name).expanduser()
    if task.environment is None:
        raise ConfigError("video= shows episodes that are played, so it needs an env.id")
    if (kind := path.suffix.lower()[1:]) not in _FORMATS:
        raise ConfigError(f"video={name}: the name must end in .{', .'.join(_FORMATS)}")
    if kind != "gif" and not find_spec("av"):
        raise ConfigError(f"video={name}: write a .gif, or pip install 'wayfox[video]'")
    if path.exists():
        raise ConfigError(f"video={name} exists already; choose another name")
    if not (folder := next(each for each in path.parents if each.exists())).is_dir():
        raise ConfigError(f"video={name}: {folder} is a file, not a folder")
    return path


def write_video(path: Path, task: Task, episodes: Sequence[Episode]) -> None:
    """The first of the `episodes`, with one picture for each step, and one for the end."""
    if not episodes:
        raise ConfigError(f"video={path}: {task.config.method} plays no episodes")
    shown: list[Episode] = []
    for episode in episodes[:_MOST_EPISODES]:
        shown += [episode] * (sum(each.steps for each in shown) < _ENOUGH_STEPS)
    rate = _FAST if shown[0].steps > _LONG_EPISODE else _SLOW
    sheets = (
        animation.sheet(f"{number}: {caption}", scene)
        for number, episode in enumerate(shown, start=1)
        for caption, scene in scenes(task, episode)
    )
    try:
        first = next(sheets)
    except ValueError as error:
        raise ConfigError(f"video={path}: {error}") from None
    size = (first.width + first.width % 2, first.height + first.height % 2)  # As codecs need it.
    pictures = (each.resize(size, Image.Resampling.NEAREST) for each in chain([first], sheets))
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        if (kind := path.suffix.lower()[1:]) == "gif":
            options = {"append_images": pictures, "duration": 1000 // rate, "loop": 0}
            next(pictures).save(file, "GIF", save_all=True, **options)
        else:
            _encode(file, kind, pictures, size, rate)


def _encode(
    file: BinaryIO, kind: str, pictures: Iterator[Image.Image], size: tuple[int, int], rate: int
) -> None:
    import av

    with av.open(file, "w", format=kind) as container:
        stream = container.add_stream(container.default_video_codec, rate)
        assert isinstance(stream, av.VideoStream)
        (stream.width, stream.height), stream.pix_fmt = size, "yuv420p"
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(picture), "rgb24")))
        container.mux(stream.encode())
