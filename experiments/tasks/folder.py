"""The demonstrations in `data.path`, in the splits that a run has or had."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from wayfox.conf import ConfigError
from wayfox.datamodules import folders
from wayfox.datamodules.copies import is_seen, source_of, unseen, without_copies
from wayfox.datamodules.demonstrations import lost_in, without_losses
from wayfox.datamodules.episode_files import read_episode
from wayfox.datamodules.episodes import EpisodeFormat
from wayfox.envs.episode import Episode
from wayfox.experiments.runs import splits
from wayfox.experiments.runs.folder import has_begun

Named = dict[str, Episode]


def training_sets(
    folder: Path, layout: EpisodeFormat, resume: str | None, seen: Collection[str]
) -> tuple[dict[str, list[Episode]], splits.Record]:
    """The three splits, with no episode in two of them, and their record.

    Episodes that the first weights have `seen` join the training set.
    """
    files, stored = folders.episode_files(folder), splits.read_record(resume)
    if stored:
        named = _as_stored(_read(files, layout), stored, str(resume))
    elif has_begun(resume):
        named = folders.split(_read(folders.as_first_released(files), layout), folder)
    else:
        named = _new_split(without_losses(_read(files, layout)), folder, seen)
    kept = without_copies({split: [*part.values()] for split, part in named.items()})
    for split in (each for each in kept if not kept[each]):
        raise ConfigError(f"{folder}: all of the {split} set has a copy in an earlier split")
    used = {each for part in kept.values() for each in part}
    return kept, {
        split: {name: source_of(e).digest for name, e in part.items() if stored or e in used}
        for split, part in named.items()
    }


def _new_split(found: Named, folder: Path, seen: Collection[str]) -> dict[str, Named]:
    named = folders.split(found, folder)
    for split in ("val", "test"):
        if known := [name for name, each in named[split].items() if is_seen(each, seen)]:
            if len(known) == len(named[split]):
                raise ConfigError(f"init: that run trained on all of this one's {split} set")
            named["train"] |= {name: named[split].pop(name) for name in known}
            message = f"{len(known)} {split} episodes join the training set: init trained on them"
            warnings.warn(message, stacklevel=1)
    return named


def test_set(folder: Path, layout: EpisodeFormat, run: str, own: str | None) -> list[Episode]:
    """The `run`'s test episodes if this is its `own` folder; or else its `test`, or else all."""
    files, stored = folders.episode_files(folder), splits.read_record(run)
    if own is None or Path(own).resolve() != folder.resolve():
        tested = {name: file for name, file in files.items() if folders.split_of(name) == "test"}
        return [*without_losses(_read(tested or files, layout)).values()]
    if not stored:
        tested = folders.split(folders.as_first_released(files), folder)["test"]
        return [*_read(tested, layout).values()]
    found = _read({name: files[name] for name in stored["test"] if name in files}, layout)
    for name, digest in stored["test"].items():
        if name not in found or source_of(found[name]).digest != digest:
            raise ConfigError(
                f"{folder / name}: this test episode of the run is missing or has changed;"
                " restore it, or pass another data.path"
            )
    return [*found.values()]


def record_of(episodes: Sequence[Episode]) -> dict[str, str]:
    """Their names and digests, as `splits.json` lists them."""
    return {each.name: each.digest for each in map(source_of, episodes)}


def held_out(episodes: Sequence[Episode], seen: Collection[str], split: str) -> list[Episode]:
    """The episodes of `split` that are not `seen`. It is refused if that leaves none."""
    kept = unseen(episodes, seen, split, "the weights were trained or validated on them")
    if episodes and not kept:
        raise ConfigError(f"the weights were trained or validated on all of the {split} set")
    return kept


def _read(files: Mapping[str, Path], layout: EpisodeFormat) -> Named:
    return {name: read_episode(file, layout) for name, file in files.items()}


def _as_stored(found: Named, stored: splits.Record, run: str) -> dict[str, Named]:
    """The episodes in the splits that a run had. They are known by content, so they may move."""
    known, lost = splits.digests(stored, *folders.SPLITS), lost_in(found)
    for name, each in found.items():
        if source_of(each).digest not in known and name not in lost:
            raise splits.ChangedData(run, f"{name} is new or different")
    by_digest = {source_of(each).digest: each for each in found.values()}
    for split in folders.SPLITS:
        for name in (name for name, digest in stored[split].items() if digest not in by_digest):
            raise splits.ChangedData(run, f"{name} is missing")
    return {s: {n: by_digest[digest] for n, digest in stored[s].items()} for s in folders.SPLITS}
