"""`splits.json`: which episodes a run had in which split, each with a digest of its content."""

import json
from pathlib import Path

from wayfox.conf import ConfigError
from wayfox.experiments.runs import folder as run_folder
from wayfox.files import write_text

FORMAT = 1

Record = dict[str, dict[str, str]]
"""For `train`, `val`, `test`, `footage` and `init`, each episode's name and digest, in order.

`init` lists what the runs that gave this one its first weights were trained on. With tracks,
`sketches` has a few rows of each, by its digest.
"""


def write_record(folder: Path, record: Record) -> None:
    """Write the file, unless the record is empty, as it is for generated levels."""
    if record:
        text = json.dumps({"format": FORMAT, **record}, indent=1) + "\n"
        write_text(folder / run_folder.SPLITS, text)


def read_record(run: str | Path | None) -> Record:
    """A run's record; empty if there is no run, or it has none."""
    path = Path(run or "").expanduser() / run_folder.SPLITS
    if run is None or not path.is_file():
        return {}
    record = run_folder.read_json(path, FORMAT)
    del record["format"]
    if not all(isinstance(part, dict) for part in record.values()):
        raise ConfigError(f"{path}: damaged: each split must map names to digests")
    return record


def digests(record: Record, *splits: str) -> set[str]:
    """Those of the episodes in `splits`."""
    return {digest for split in splits for digest in record.get(split, {}).values()}


def check_unchanged(run: str, now: Record) -> None:
    """Refuse to resume `run` unless each split has the content that its record lists."""
    stored = read_record(run)
    for split in ("train", "val", "test", "footage") if stored else ():
        before, after = stored.get(split, {}), now.get(split, {})
        if list(before.values()) != list(after.values()):
            odd = (name for name in before | after if before.get(name) != after.get(name))
            raise ChangedData(run, f"{next(odd, split)} differs from the run's {split} set")


class ChangedData(ConfigError):
    """A run's data is not what it began with. `cause` names the first difference."""

    def __init__(self, run: object, cause: str) -> None:
        super().__init__(
            f"resume={run}: the data has changed: {cause}. A run resumes only on the data that it"
            f" began with; to train its weights on this data, start a new run with init={run}"
        )
        self.cause = cause
