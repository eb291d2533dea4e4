"""From what an environment gives or renders to the picture of its board."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from wayfox.envs.errors import EnvError
from wayfox.networks.arguments import rebuildable
from wayfox.networks.frames import MAX_CHANNELS, as_frames, as_picture, is_alike, resized, tiles_of
from wayfox.reachability.transitions import name_of
from wayfox.rollouts.boards.seeing import Repeated, has_frames, planes_of
from wayfox.rollouts.making import Env, Rendered

Picture = NDArray[np.uint8]

NO_GOAL = (
    "this policy cannot take a goal: it seeks the rewards that it was trained on."
    " experiment=nap_forecast and experiment=nap learn to reach a goal that is given"
)

_WIDEST_INTEGERS, _WIDEST_FLOATS = 2**16, 1e6


@rebuildable
@dataclass(frozen=True)
class View:
    """Call it with an observation to get the board, as uint8 or bool `[height, width, C]`.

    A dict with `frames` stays one, and its frames are cropped.

    Attributes:
        shape: the whole picture's height, width and channels.
        key: the entry of a dict that holds the picture.
        channels_first: how a picture is read if both of its ends have C entries.
        bounds: the least and the largest value, unless the values are uint8 or bool already.
        is_one_hot: each of the integers within `bounds` gets a plane.
        is_bool: the game gives boolean planes, and so the board is bool too.
        rendered_with: the arguments of an environment that renders the picture; None if the
            observation holds it.
        has_goal: the observation holds a `goal`.
        crop: the board's top, left, height and width; None for the whole picture.
        tile: the height and width of the tiles, if the board is made of tiles that repeat exactly.
        known_tiles: the checksums of the commonest of them.
        stride: every so many rows and columns are kept, which still tells large tiles apart.
    """

    shape: Sequence[int]
    key: str | None = None
    channels_first: bool = False
    bounds: Sequence[float] | None = None
    is_one_hot: bool = False
    is_bool: bool = False
    rendered_with: Mapping[str, Any] | None = None
    has_goal: bool = False
    crop: Sequence[int] | None = None
    tile: Sequence[int] | None = None
    known_tiles: Sequence[int] = ()
    stride: int = 1

    @property
    def window(self) -> tuple[int, int, int, int]:
        """The `crop`, also if it is the whole picture."""
        top, left, height, width = self.crop or (0, 0, *self.shape[:2])
        return top, left, height, width

    @property
    def size(self) -> tuple[int, int]:
        """The height and width of what a call gives."""
        return self.window[2] // self.stride, self.window[3] // self.stride

    def __call__(self, observation: Any) -> Any:
        """The board. One of the same tiles may have more or fewer of them than the run's had.

        Raises:
            ValueError: if the observation is not of the run's kind, or has a goal to no purpose.
        """
        if isinstance(observation, Mapping) and "goal" in observation and not self.has_goal:
            raise ValueError(NO_GOAL)
        if has_frames(observation):
            frames = as_frames(observation["frames"]).transpose(1, 2, 0)
            return {**observation, "frames": self._board(frames, 2).transpose(2, 0, 1)}
        board = self._board(self.whole(observation), 1)
        return board.astype(bool) if self.is_bool else np.ascontiguousarray(board)

    def whole(self, observation: Any) -> Picture:
        """The current picture as uint8 `[height, width, C]`, before it is cropped."""
        if has_frames(observation):
            return planes_of(observation)[1].transpose(1, 2, 0)
        is_dict = isinstance(observation, Mapping)
        values = np.asarray(observation.get(self.key) if is_dict else observation)
        if values.ndim not in (2, 3, 4) or values.dtype.kind not in "biuf":
            raise ValueError(f"the observation is no picture{self._advice}")
        values = values[-1] if values.ndim == 4 else values
        if values.dtype.kind == "f" and not np.isfinite(values).all():
            raise ValueError("the picture holds NaN or infinity")
        if self.is_one_hot and self.bounds and values.ndim == 2:
            values = values[..., None] == np.arange(self.bounds[0], self.bounds[1] + 1)
        elif values.ndim == 3:
            first, last = (each in (1, self.shape[2]) for each in values.shape[::2])
            is_first = first and (self.channels_first or not last)
            values = values.transpose(1, 2, 0) if is_first else values
        if self.bounds and values.dtype != bool:
            values = np.interp(values, self.bounds, (0, 255)).round().astype(np.uint8)
        elif self.rendered_with is not None and values.dtype.kind == "f":  # As `rendered` does.
            values = (255 * values.clip(0, 1)).round().astype(np.uint8)
        return as_picture(values, "the observation")

    def cropped(self, picture: Picture) -> Picture:
        """The board in a whole picture."""
        top, left, height, width = self.window
        first = self.stride // 2
        board = picture[top : top + height, left : left + width]
        return board[first :: self.stride, first :: self.stride]

    def for_picture(self, picture: Picture) -> "View | None":
        """The view of a board with the same tiles and margins, if the `picture` shows one."""
        top, left, *inner = self.window
        size = np.add(inner, picture.shape[:2]) - self.shape[:2]
        if self.tile is None or (size < 1).any() or (size % self.tile).any():
            return None
        crop = (top, left, *size.tolist())
        view = replace(self, shape=picture.shape, crop=self.crop and crop)
        tiles = tiles_of(picture[top : top + size[0], left : left + size[1]], self.tile)
        found = set(map(checksum, tiles))  # Larger tiles would be cut into pieces that are new.
        return view if 3 * len(found.intersection(self.known_tiles)) >= len(found) else None

    def _board(self, picture: Picture, count: int) -> Picture:
        """`picture` holds `count` pictures, one after the other in its channels."""
        size, channels = picture.shape[:2], picture.shape[2] // count
        if channels == self.shape[2]:
            if size == tuple(self.shape[:2]):
                return self.cropped(picture)
            if view := self.for_picture(picture[..., -channels:]):
                return view.cropped(picture)
            if 0 not in size and is_alike(size, self.shape) and not self.rendered_with:
                planes = resized(picture.transpose(2, 0, 1), (self.shape[0], self.shape[1]))
                return self.cropped(planes.transpose(1, 2, 0))
        raise ValueError(
            f"this run was trained on pictures of {list(self.shape)}, got {[*size, channels]}"
            + self._advice
        )

    @property
    def _advice(self) -> str:
        if self.rendered_with is None:
            return ""
        named = {"render_mode": "rgb_array", **self.rendered_with}
        arguments = ", ".join(f"{name}={value!r}" for name, value in named.items())
        return f"; pass env.render(), from an environment that was made with {arguments}"


def checksum(picture: NDArray[Any]) -> int:
    """The same number for the same pixels, on any machine."""
    return zlib.crc32(picture.tobytes())


def views_in(space: spaces.Space[Any]) -> list[View]:
    """The ways to read a space's picture: with its channels last, first, or both.

    Raises:
        ValueError: if it holds no picture, several, or one whose range is unclear.
    """
    parts: dict[Any, Any] = dict(space) if isinstance(space, spaces.Dict) else {None: space}
    if has_frames(parts):
        channels, *size = as_frames(np.zeros(parts["frames"].shape, parts["frames"].dtype)).shape
        return [View((*size, channels // 2), has_goal="goal" in parts)]
    found = {key: part for key, part in parts.items() if len(part.shape or ()) in (2, 3, 4)}
    if len(found) != 1:
        raise ValueError(
            f"the observation {'holds several pictures' if found else 'is no picture'}"
        )
    ((key, part),) = found.items()
    low, high = _bounds(part)
    shape, is_whole = part.shape[-3:], part.dtype.kind != "f"
    is_ready = part.dtype == bool or (part.dtype == np.uint8 and high > 1)
    view = View((), key, bounds=None if is_ready else (low, high), has_goal="goal" in parts)
    if len(shape) == 2:
        if is_whole and 1 < high - low < MAX_CHANNELS:
            planes = int(high - low) + 1
            return [replace(view, shape=(*shape, planes), bounds=(low, high), is_one_hot=True)]
        shape = (*shape, 1)
    layouts = [shape, (*shape[1:], shape[0])] if len(part.shape) > 2 else [shape]
    views = [
        replace(
            view,
            shape=(height, width, 3 if channels == 1 else channels),
            channels_first=bool(place),
            is_bool=is_whole and (low, high) == (0, 1) and channels > 1,
        )
        for place, (height, width, channels) in enumerate(layouts)
        if channels <= MAX_CHANNELS
    ]
    if not views:
        raise ValueError(f"a picture has up to {MAX_CHANNELS} channels, first or last")
    return views


def _bounds(space: Any) -> tuple[float, float]:
    if isinstance(space, spaces.MultiDiscrete):
        return float(space.start.min()), float((space.start + space.nvec).max() - 1)
    low, high = float(np.min(getattr(space, "low", 0))), float(np.max(getattr(space, "high", 1)))
    if not 0 < high - low < (_WIDEST_FLOATS if space.dtype.kind == "f" else _WIDEST_INTEGERS):
        raise ValueError("the picture's range is unclear, so give its Box the true bounds")
    return low, high


@rebuildable
class Seen:
    """Makes environments that hold each action for `repeat` frames, and then show their board."""

    def __init__(self, make_env: Callable[..., Env], view: View, repeat: int = 1) -> None:
        self.make_env, self.view, self.repeat = make_env, view, repeat

    def __call__(self, **further: Any) -> Env:
        """A new environment."""
        view, make_env = self.view, Repeated(self.make_env, self.repeat)
        env = whole_env(make_env, view.rendered_with, **further)
        space: Any = env.observation_space
        if has_frames(space):
            if view.size == tuple(view.shape[:2]):
                return env
            frames = spaces.Box(0, 255, (2 * view.shape[2], *view.size), np.uint8)
            space = spaces.Dict({**space, "frames": frames})
        else:
            kind: Any = bool if view.is_bool else np.uint8
            space = spaces.Box(0, 1 if view.is_bool else 255, (*view.size, view.shape[2]), kind)
        return _Showing(env, view, space)


class _Showing(gym.ObservationWrapper[Any, Any, Any]):
    def __init__(self, env: Env, view: View, space: spaces.Space[Any]) -> None:
        super().__init__(env)
        self._view, self.observation_space = view, space

    def observation(self, observation: Any) -> Any:
        try:
            return self._view(observation)
        except ValueError as error:
            raise EnvError(f"the environment {name_of(self)}: {error}") from None


def whole_env(
    make_env: Callable[..., Env], rendered_with: Mapping[str, Any] | None, **further: Any
) -> Env:
    """A new environment. It observes what it renders, unless `rendered_with` is None."""
    if rendered_with is None:
        return make_env(**further)
    return Rendered(make_env)(**{**rendered_with, **further})
