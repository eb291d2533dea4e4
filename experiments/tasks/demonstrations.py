"""A folder of demonstrations as a task."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

from wayfox.conf import Config, ConfigError
from wayfox.datamodules import folders
from wayfox.datamodules.demonstrations import evaluation_chunks, read_test_set
from wayfox.datamodules.episode_files import Demonstration, read_episode
from wayfox.experiments.runs import splits
from wayfox.experiments.runs.folder import CHECKPOINTS
from wayfox.experiments.tasks.task import Demonstrations, Task, fill_in_from

Named = dict[str, Demonstration]


class FolderTask(Task):
    """The episodes in `data.path`.

    Args:
        config: the run's.
        played: the task that gives the environment, if there is one.
        evaluated: the folder of the run that `evaluate.py` was given, and that run's `data.path`.
    """

    def __init__(
        self, config: Config, played: Task, evaluated: tuple[str, str | None] | None = None
    ) -> None:
        super().__init__(config, played.make_env)
        self._played, self._evaluated, self.ignored_keys = played, evaluated, played.ignored_keys
        data, self._folder = config.data, Path(str(config.data.path))
        self._reading = (tuple(data.grid or ()), data.cell_pixels, data.moves or 8)

    def check_unseen_by(self, earlier: Config) -> None:
        """The episodes that are played. Those in the folder are handled when it is split."""
        self._played.check_unseen_by(earlier)

    def _training_set(self) -> Demonstrations:
        config, files = self.config, folders.episode_files(self._folder)
        if stored := splits.read_record(config.resume):
            named = _as_stored(self._read(files), stored, str(config.resume))
            self.record["init"] = stored.get("init", {})
        else:
            if config.resume and Path(config.resume, CHECKPOINTS).expanduser().exists():
                files = folders.as_first_released(files)
            parts = folders.split(files, self._folder)
            named = {split: self._read(part) for split, part in parts.items()}
            self._keep_out_of_evaluation(named, splits.read_record(config.init))
        self.record |= {
            s: {n: each.digest for n, each in part.items()} for s, part in named.items()
        }
        trained_on = splits.digests(self.record, "train")
        if copies := [n for n, digest in self.record["test"].items() if digest in trained_on]:
            warnings.warn(
                f"{len(copies)} test episodes, such as {copies[0]}, have a copy among the training"
                " episodes, so the test figures are too high",
                stacklevel=1,
            )
        return self._with_episodes({split: list(part.values()) for split, part in named.items()})

    def _test_set(self) -> Demonstrations:
        run, own = self._evaluated or (None, None)
        stored = splits.read_record(run)
        if own is not None and Path(own).resolve() == self._folder.resolve():
            return self._with_episodes({"test": self._own_test_set(stored)})
        found = read_test_set(self._folder, *self._reading)  # type: ignore[arg-type]
        seen = splits.digests(stored, "train", "val", "init") - splits.digests(stored, "test")
        if not (unseen := [each for each in found if each.digest not in seen]):
            raise ConfigError(f"data.path: the run trained or validated on all of {self._folder}")
        if left_out := len(found) - len(unseen):
            message = f"{left_out} episodes are left out: the run trained or validated on them"
            warnings.warn(message, stacklevel=1)
        return self._with_episodes({"test": unseen})

    def _own_test_set(self, stored: splits.Record) -> list[Demonstration]:
        files = folders.episode_files(self._folder)
        if not stored:
            tested = folders.split(folders.as_first_released(files), self._folder)["test"]
            return list(self._read(tested).values())
        found = self._read({name: files[name] for name in stored["test"] if name in files})
        for name, digest in stored["test"].items():
            if name not in found or found[name].digest != digest:
                raise ConfigError(
                    f"{self._folder / name}: this test episode of the run is missing or has"
                    " changed; restore it, or pass another data.path"
                )
        return list(found.values())

    def _keep_out_of_evaluation(self, named: dict[str, Named], init: splits.Record) -> None:
        """Move the episodes that the first weights were trained on into the training set."""
        listed = [pair for split in ("init", "train") for pair in init.get(split, {}).items()]
        self.record["init"] = {f"{n}: {name}": d for n, (name, d) in enumerate(listed)}
        trained_on = splits.digests(self.record, "init")
        for split in ("val", "test"):
            if seen := [name for name, each in named[split].items() if each.digest in trained_on]:
                if len(seen) == len(named[split]):
                    raise ConfigError(f"init: that run trained on all of this one's {split} set")
                named["train"] |= {name: named[split].pop(name) for name in seen}
                message = (
                    f"{len(seen)} {split} episodes join the training set: init trained on them"
                )
                warnings.warn(message, stacklevel=1)

    def _read(self, files: Mapping[str, Path]) -> Named:
        return {name: read_episode(file, *self._reading) for name, file in files.items()}  # type: ignore[arg-type]

    def _with_episodes(self, shown: dict[str, Sequence[Demonstration]]) -> Demonstrations:
        data, trains = self.config.data, "train" in shown
        fill_in_from([each for part in shown.values() for each in part], self.config, trains)
        train = shown.get("train", [])[: data.levels]
        played = self._played.episodes(data.val_levels * trains, tell_split=True)
        compared = evaluation_chunks({**shown, "train": train})
        return Demonstrations(train, played[0] + compared[0], played[1] + compared[1])


def _as_stored(found: Named, stored: splits.Record, run: str) -> dict[str, Named]:
    """The episodes in the splits that a run had. They are known by content, so they may move."""
    known = splits.digests(stored, *folders.SPLITS)
    for name in (name for name, each in found.items() if each.digest not in known):
        raise splits.changed_data(run, f"{name} is new or different")
    by_digest = {each.digest: each for each in found.values()}
    for split in folders.SPLITS:
        for name in (name for name, digest in stored[split].items() if digest not in by_digest):
            raise splits.changed_data(run, f"{name} is missing")
    return {s: {n: by_digest[digest] for n, digest in stored[s].items()} for s in folders.SPLITS}
