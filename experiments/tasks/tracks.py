"""The task of `data.tracks`: real tracks over a video or a still picture."""

import hashlib
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, cast

from wayfox.conf import Config, ConfigError, Problem
from wayfox.conf.schema import VIDEOS
from wayfox.datamodules.demonstrations import evaluation_chunks, shape_in
from wayfox.datamodules.episodes import naming
from wayfox.datamodules.folders import SPLITS
from wayfox.datamodules.tracks.module import USED, Recorded, Recording, check_counts, counts_note
from wayfox.envs.episode import Episode
from wayfox.envs.errors import DemonstrationError
from wayfox.experiments.reports.page import Section
from wayfox.experiments.reports.routes import scene_section
from wayfox.experiments.runs import splits
from wayfox.experiments.tasks.folder import held_out, record_of
from wayfox.experiments.tasks.task import Demonstrations, Task
from wayfox.networks.controls import Counts
from wayfox.networks.policies import Policy

_TABLES = (".csv", ".tsv", ".txt")
_PICTURES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")


class TracksTask(Task):
    """Nothing is played, and the training tracks are not scored: a policy may remember them."""

    @staticmethod
    def serves(config: Config, needs: Collection[str]) -> bool:
        """The runs with `data.tracks`."""
        data = config.data
        if data.tracks is None:
            if data.video or data.picture or data.columns:
                raise ConfigError("data.video, data.picture and data.columns go with data.tracks")
        elif data.path or data.footage or config.env.id or data.moves not in (None, 8):
            raise ConfigError("data.tracks takes no data.path, data.footage, data.moves or env.id")
        elif data.grid is None:
            raise ConfigError(
                "data.tracks needs data.grid=[rows,columns], the grid over its picture"
            )
        return data.tracks is not None

    @cached_property
    def config(self) -> Config:
        """The run's, with the `problem`."""
        return replace(self._given, data=replace(self._given.data, moves=8), problem=self.problem)

    @cached_property
    def problem(self) -> Problem:
        """The pictures of all recordings must have about the same proportions."""
        stored = self.evaluated and self.evaluated.config.problem
        shown = [each for part in self._in_folder.values() for each in part]
        height, width, _ = shape_in(shown, None, stored.picture if stored else None)
        return Problem(self._layout().grid, 3, 8, (height, width))

    def demonstrations(self, trains: bool) -> Demonstrations:
        """Unless it `trains`, only the test set is filled."""
        scored = evaluation_chunks({**self._in_folder, "train": []})
        return Demonstrations(self.earlier if trains else [], *scored)

    @property
    def earlier(self) -> Sequence[Episode]:
        """The training tracks, of the recordings that have any."""
        return self._in_folder["train"][: self._given.data.levels]

    def simple_policies(self, horizon: int | None) -> dict[str, Policy]:
        """Also two routes that are cheaper where earlier ones went. All have `nap.horizon`."""
        planning = (self._given.nap.horizon, self._given.data.cell_pixels)
        kinds = {"counts": False, "smoothed_counts": True} if self.earlier else {}
        counts = {name: Counts(self.earlier, *planning, each) for name, each in kinds.items()}
        return {**super().simple_policies(planning[0]), **counts}

    def findings(self) -> tuple[dict[str, Any], list[Section]]:
        """How many tracks were used, why not the rest, their span, and each video's time step."""
        counts = self._counts
        steps = {name: each.step for name, each in self.recordings.items() if each.step}
        spans = {name: each.span for name, each in self.recordings.items()}
        least = min(spans, key=lambda name: spans[name][0] * spans[name][1])
        where = f"They span least in {least}:" if len(spans) > 1 else "They span"
        note = "{} {} {:.0%} of the picture's width and {:.0%} of its height."
        note = note.format(counts_note(counts), where, *spans[least])
        sizes = " or ".join(map(str, sorted({*steps.values()})))
        tracks = {
            "used": counts[USED],
            "left_out": {cause: count for cause, count in counts.items() if cause != USED},
            "span": spans,
            "frames_per_step": steps,
            "note": note + (f" Video frames per step: {sizes}." if steps else ""),
        }
        return {"tracks": tracks}, [scene_section(self.recordings)]

    @property
    def _counts(self) -> Counter[str]:
        return sum((each.tracks for each in self.recordings.values()), Counter[str]())

    @cached_property
    def recordings(self) -> dict[str, Recorded]:
        """`evaluate.py` takes all of a recording's tracks, unless the run has seen some of them."""
        given, found, known = self._given, {}, self._known()
        run, columns = self.evaluated, given.data.columns
        is_inherited = run and columns and columns == run.config.data.columns
        self.record["sketches"] = dict(known)
        for name, table, scene, is_video in _files(given):
            if not is_video and given.nap.horizon is not None:
                raise ConfigError(
                    f"{scene}: a still picture has no time axis; set nap.horizon=null"
                )
            read = partial(Recording, name, table, scene, is_video, self._layout(), known=known)
            try:
                recording = read(columns)
            except DemonstrationError:  # Another table need not have the run's own names.
                if not is_inherited:
                    raise
                recording = read()
            is_new = self.evaluated and self._seen.isdisjoint(recording.digests.values())
            found[name] = recording.episodes(is_split=not is_new)
            self.record["sketches"] |= recording.sketches
            with naming(scene), scene.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()[:32]
            self.record.setdefault("footage", {})[f"{name}: {scene.name}"] = digest
        return found

    def _known(self) -> dict[str, str]:
        """The sketches of the tracks that the weights have seen.

        A run of 0.2.0 stored none, so they are made from its tables, if those are still there.
        """
        given, run = self._given, self.evaluated
        stored = splits.read_record(run.run if run else given.resume or given.init)
        sketches = stored.get("sketches", {})
        if run and not sketches:
            with suppress(ConfigError, DemonstrationError):
                for files in _files(run.config):
                    sketches |= Recording(*files, self._layout()).sketches
        return {digest: each for digest, each in sketches.items() if digest in self._seen}

    @cached_property
    def _in_folder(self) -> dict[str, list[Episode]]:
        """The episodes of all recordings, by split. A track with a copy is not scored."""
        recordings = self.recordings.values()
        found = {s: [each for own in recordings for each in own.splits[s]] for s in SPLITS}
        needed = {split: found[split] for split in (("test",) if self.evaluated else SPLITS)}
        check_counts(self._given.data.tracks, needed, self._counts)
        seen = {*self._seen}
        self.record.setdefault("init", {})
        for split in needed:
            if split != "train":
                found[split] = held_out(found[split], seen, split)
            self.record[split] = record_of(found[split])
            seen.update(self.record[split].values())
        return found


def _files(config: Config) -> list[tuple[str, Path, Path, bool]]:
    """Each recording's name, table and scene, and whether that is a video."""
    data, path = config.data, Path(cast(Any, config.data.tracks))
    with naming(path):
        path.stat()
        scene = data.video or data.picture
        if (data.video and data.picture) or path.is_dir() == bool(scene):
            raise ValueError(
                "a table of tracks needs either data.video or data.picture; a folder needs neither,"
                " since each of its subfolders holds its own"
            )
        if scene:
            return [(path.name, path, Path(scene), bool(data.video))]
        if not (folders := [each for each in _visible(path, "*") if each.is_dir()]):
            raise ValueError("it has no subfolders, and each recording needs one")
    found = []
    for folder in folders:
        files = _visible(folder, "*") + _visible(folder, "gt/gt.txt")
        is_video = any(each.suffix.lower() in VIDEOS for each in files)
        scenes = _only(folder, files, VIDEOS if is_video else _PICTURES, "video or picture")
        found.append((folder.name, _only(folder, files, _TABLES, "table"), scenes, is_video))
    return found


def _visible(folder: Path, pattern: str) -> list[Path]:
    return sorted(each for each in folder.glob(pattern) if not each.name.startswith("."))


def _only(folder: Path, files: list[Path], suffixes: tuple[str, ...], kind: str) -> Path:
    if len(found := [each for each in files if each.suffix.lower() in suffixes]) != 1:
        names = ", ".join(each.name for each in found) or "none"
        raise ConfigError(f"{folder}: a recording needs one {kind}, but this has {names}")
    return found[0]
