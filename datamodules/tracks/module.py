"""A recording's tracks as episodes, split by time and by person."""

import hashlib
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from wayfox.datamodules.demonstrations import evaluation_chunks
from wayfox.datamodules.episodes import EpisodeFormat
from wayfox.datamodules.folders import SPLITS
from wayfox.datamodules.samples import ExpertSamples
from wayfox.datamodules.task import TaskData
from wayfox.datamodules.tracks import paths, videos
from wayfox.datamodules.tracks.splits import (
    SHARES,
    Period,
    by_steps,
    in_turn,
    periods_of,
    recognised,
    sketch,
)
from wayfox.datamodules.tracks.tables import Track, read_tracks
from wayfox.datamodules.tracks.videos import Eraser
from wayfox.envs.episode import Episode, Pictures, Source
from wayfox.envs.errors import DemonstrationError
from wayfox.envs.frames import CELL_PIXELS

USED = "used"

_LEAST_CELLS = 2
_MOST_OUTSIDE, _LEAST_EXTENT, _LEAST_LENGTH = 1 / 3, 0.55, 2 / 3

_OUTSIDE, _SHORT = "never in the picture", f"moving less than {_LEAST_CELLS} cells"
_FAST, _BRIEF = "too fast for the time step", "too brief to be seen at the time step"


@dataclass(frozen=True)
class Recorded:
    """A recording's episodes by split, and what became of its tracks.

    Attributes:
        tracks: how many were `USED`, and how many were left out, by the cause.
        step: the video's frames in one step; None for a still picture.
        span: the shares of the picture's width and height between the outermost positions.
    """

    splits: dict[str, list[Episode]]
    tracks: Counter[str]
    step: int | None
    span: list[float]


class Recording:
    """A table of tracks, with the video or the still picture that they lie on.

    Args:
        columns: as `data.columns`.
        known: the `sketches` of earlier tracks. A track that matches one takes its digest.

    Attributes:
        digests: of each track's rows. Every episode of that person has it as its own.
        sketches: each track's, by its digest.
    """

    def __init__(
        self,
        name: str,
        table: Path,
        scene: Path,
        is_video: bool,
        layout: EpisodeFormat,
        columns: Mapping[str, object] = {},
        known: Mapping[str, str] = {},
    ) -> None:
        self._name, self._table, self._file, self._layout = name, table, scene, layout
        tracks = read_tracks(table, columns)
        self._still: videos.Picture | None = None
        if is_video:
            self._size = videos.video_size(scene)
        else:
            self._still, self._size = videos.read_picture(scene, layout.size)
        self._cell = np.divide(self._size, layout.grid)[::-1]
        self.digests = {person: _digest(track) for person, track in tracks.items()}
        others = {person: t for person, t in tracks.items() if self.digests[person] not in known}
        self.digests |= recognised(others, self._size, known) if known else {}
        self.sketches = {self.digests[p]: sketch(track, self._size) for p, track in tracks.items()}
        # A track's content gives its place, so that neither the rows' order nor the ids matter.
        order = sorted(tracks, key=lambda each: (tracks[each][:1, 0].tolist(), self.digests[each]))
        self._tracks = {person: tracks[person] for person in order}
        self._span = self._checked_span()

    def episodes(self, is_split: bool = True) -> Recorded:
        """One for each leg of each track. Unless it `is_split`, all are for the test."""
        cell, shares = self._cell, SHARES if is_split else {"test": 1.0}
        pieces = {person: paths.pieces(t, self._size, cell) for person, t in self._tracks.items()}
        legs = {person: self._legs(own) for person, own in pieces.items()}
        moving = {person: own for person, own in legs.items() if own}
        counts = Counter(_OUTSIDE if not pieces[p] else _SHORT for p in legs if p not in moving)
        splits = {split: list[Episode]() for split in SPLITS}
        if self._still is not None or not moving:
            owners = in_turn({p: np.concatenate(own) for p, own in moving.items()}, shares)
            for person, split in owners.items():
                splits[split] += [self._static(person, leg) for leg in moving[person]]
            return Recorded(splits, counts + Counter({USED: len(moving)}), None, self._span)

        periods = periods_of(chain(*moving.values()), shares)
        video = self._video(paths.time_step(chain(*moving.values()), cell))
        everyone = [*chain(*pieces.values())]
        eraser = Eraser(video, everyone, periods.values(), cell, self._layout.cell_pixels)
        made = {
            person: {
                s: [self._timed(person, leg, eraser, periods[s]) for leg in own] for s in shares
            }
            for person, own in moving.items()
        }
        steps = {
            person: {split: sum(each.steps for each in _kept(own[split])) for split in shares}
            for person, own in made.items()
        }
        for person, split in by_steps(steps, shares).items():
            splits[split] += (kept := _kept(made[person][split]))
            cause = _FAST if _FAST in chain(*made[person].values()) else _BRIEF
            counts[USED if kept else cause] += 1
        return Recorded(splits, counts, video.step, self._span)

    def _legs(self, pieces: Sequence[Track]) -> list[Track]:
        return [leg for each in pieces for leg in paths.legs(each, self._cell) if self._moves(leg)]

    def _moves(self, rows: Track) -> bool:
        return bool(np.abs((rows[-1, 1:3] - rows[0, 1:3]) / self._cell).max() >= _LEAST_CELLS)

    def _static(self, person: str, leg: Track) -> Episode:
        path = paths.still_path(leg[:, 1:3], self._cell)
        return self._episode(person, [np.asarray(self._still)] * len(path), path, leg)

    def _timed(self, person: str, leg: Track, eraser: Eraser, period: Period) -> Episode | str:
        """The part of the leg that lies in the period, or why that is of no use."""
        step, end = eraser.video.step, min(leg[-1, 0] + 1, period[1], eraser.video.frames)
        first = step * np.ceil(max(leg[0, 0], period[0]) / step)
        rows = paths.at_frames(leg, np.arange(first, end, step))
        if len(rows) < 2 or not self._moves(rows):
            return _BRIEF
        if (path := paths.timed_path(paths.cells_of(rows[:, 1:3], self._cell))) is None:
            return _FAST
        route = paths.at_frames(leg, np.arange(first, rows[-1, 0] + 1))
        return self._episode(person, eraser.without(rows), path, route)

    def _episode(self, person: str, pictures: Pictures, path: NDArray[Any], rows: Track) -> Episode:
        digest = self.digests[person]
        source = Source(f"{self._name}: track {person!r}", (*self._size, 3), digest, digest)
        return Episode(
            pictures, False, path, path[-1], group=self._name, source=source, route=rows[:, 1:3]
        )

    def _video(self, step: int) -> videos.Video:
        video = videos.read_video(self._file, self._layout.size, step)
        last = int(max(track[-1, 0] for track in self._tracks.values() if len(track)))
        # The tracks' frames may count from 1.
        if not _LEAST_LENGTH * video.frames <= last + 1 <= video.frames + 1:
            raise DemonstrationError(
                f"{self._file} has {video.frames:,} frames, but the tracks in {self._table} end at"
                f" frame {last:,}. They must be of the same video, at the same frame rate; if only"
                " its beginning was tracked, cut off the rest"
            )
        return video

    def _checked_span(self) -> list[float]:
        rows = np.concatenate([*self._tracks.values()])
        if not len(rows := rows[np.isfinite(rows[:, 1:3]).all(axis=1)]):
            raise DemonstrationError(f"{self._table}: no row has a position")
        low, high = rows[:, 1:3].min(axis=0), rows[:, 1:3].max(axis=0)
        is_small = (high < _LEAST_EXTENT * np.array(self._size[::-1])).all()
        if is_small or 1 - paths.is_inside(rows, self._size).mean() > _MOST_OUTSIDE:
            raise DemonstrationError(
                f"{self._file} is {self._size[1]} pixels wide and {self._size[0]} high, but the"
                f" tracks in {self._table} have x from {low[0]:g} to {high[0]:g} and y from"
                f" {low[1]:g} to {high[1]:g}. They must be in its pixels; if they are, crop it to"
                " the part that they cover"
            )
        return [*np.ptp(np.clip([low, high] / np.flip(self._size), 0, 1), axis=0).round(3).tolist()]


class TrackData(TaskData):
    """One table of tracks, split as `train.py` splits it, for a `RouteModule`.

    Args:
        tracks: as `data.tracks`. Likewise `grid`, `columns`, and one of `video` and `picture`.
        cell_pixels: the side of a cell once the pictures are resized.
        loading: `batch_size`, `seed` and `workers`, as for `TaskData`.

    Attributes:
        recorded: the episodes, the time step, and how many tracks were left out.
    """

    moves = 8

    def __init__(
        self,
        tracks: str | Path,
        grid: tuple[int, int],
        *,
        video: str | Path | None = None,
        picture: str | Path | None = None,
        columns: Mapping[str, str] = {},
        cell_pixels: int = CELL_PIXELS,
        **loading: Any,
    ) -> None:
        if not (scene := video or picture) or (video and picture):
            raise ValueError("tracks need either a video or a picture")
        table, layout = Path(tracks), EpisodeFormat(grid, cell_pixels)
        recording = Recording(table.name, table, Path(scene), bool(video), layout, columns)
        self.recorded = recording.episodes()
        self.cell_pixels, splits = cell_pixels, self.recorded.splits
        check_counts(tracks, splits, self.recorded.tracks)
        samples = ExpertSamples(splits["train"], None)
        super().__init__(samples, *evaluation_chunks({**splits, "train": []}), **loading)


def counts_note(counts: Counter[str]) -> str:
    """How many tracks are used, and why not the rest."""
    said = f"{counts[USED]:,} of {counts.total():,} tracks are used."
    causes = [f"{count:,} {cause}" for cause, count in sorted(counts.items()) if cause != USED]
    return f"{said} Left out: {'; '.join(causes)}." if causes else said


def check_counts(
    name: object, splits: Mapping[str, Sequence[Episode]], counts: Counter[str]
) -> None:
    """Refuse an empty split, and warn of any track that is left out."""
    for split in (each for each in splits if not splits[each]):
        raise DemonstrationError(
            f"{name}: no track is left for the {split} set. {counts_note(counts)}"
        )
    if counts.total() > counts[USED]:
        warnings.warn(counts_note(counts), stacklevel=1)


def _kept(made: Sequence[Episode | str]) -> list[Episode]:
    return [each for each in made if isinstance(each, Episode)]


def _digest(track: Track) -> str:
    return hashlib.sha256(track[:, :3].round(3).astype("<f8").tobytes()).hexdigest()[:32]
