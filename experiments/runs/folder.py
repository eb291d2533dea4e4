"""Choose and claim an output folder, and write its files whole or not at all."""

import errno
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from wayfox.conf import ConfigError
from wayfox.conf.schema import refusing

CONFIG, METRICS, RESULTS = "config.yaml", "metrics.csv", "results.json"
EPISODES, REPORT, CHECKPOINTS = "episodes.jsonl", "report.html", "checkpoints"
SPLITS, MORE_CHECKPOINTS = "splits.json", "more-checkpoints"
GRID = "grid.png"

DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.EPERM)

_PARTIAL, _LOCK = ".*.partial", ".lock"
_WRITTEN = (CONFIG, METRICS, RESULTS, EPISODES, REPORT, CHECKPOINTS, "hparams.yaml", SPLITS)


def check_free(out: str | None) -> None:
    """Refuse an `out=` that cannot be a folder, or where a run's files would replace others."""
    folder = Path(out or "runs").expanduser()
    with refusing(f"out={folder}: ", OSError):
        existing = next(path for path in (folder, *folder.parents) if path.exists())
        taken = [name for name in _WRITTEN if out and (folder / name).exists()]
    if not existing.is_dir():
        raise ConfigError(f"out={folder}: {existing} is a file, not a folder")
    if not os.access(existing, os.W_OK):
        raise ConfigError(f"out={folder}: {existing} is read-only")
    if taken:
        raise ConfigError(
            f"out={folder} already holds a run ({taken[0]}); choose another, or pass resume="
        )


def has_begun(run: str | None) -> bool:
    """Whether `run` names a folder in which a run has saved."""
    return bool(run) and Path(str(run), CHECKPOINTS).expanduser().exists()


@contextmanager
def claim(out: str | None, name: str) -> Iterator[Path]:
    """Make the folder and hold it. Of two processes only one can.

    With no `out`, it is a new folder under `runs/` with the time and `name` in its own name.
    """
    with refusing(f"out={out or 'runs'}: ", OSError):
        folder = Path(out).expanduser() if out else _new_folder(name)
        folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        check_free(str(folder))
        yield folder


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out of `folder`. With `flock`, the lock ends when the process dies."""
    if not os.access(folder, os.W_OK):
        raise ConfigError(f"{folder} is read-only")
    lock = FileLock(folder / _LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise ConfigError(
            f"{folder} holds a run that is still going in another process. If you are sure that it"
            f" has ended, the file system has no flock: delete {folder / _LOCK} and try again"
        ) from None
    except OSError as error:
        raise ConfigError(f"{folder} cannot be locked: {error.strerror}") from None
    try:
        for place in (folder, folder / CHECKPOINTS):
            for partial in list(place.glob(_PARTIAL)):  # Left by a kill during a save.
                partial.unlink()
        yield
    finally:
        lock.release()


def read_json(path: Path, newest: int) -> dict[str, Any]:
    """A file of ours that holds one object, with a `format` of at most `newest`."""
    with refusing(f"{path}: not valid JSON: ", ValueError, RecursionError):
        content = json.loads(path.read_bytes())
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise ConfigError(f"{path}: not written by Wayfox: it has no format number")
    if content["format"] > newest:
        raise ConfigError(
            f"{path}: format {content['format']} is newer than {newest}; upgrade Wayfox"
        )
    return content


def _new_folder(name: str) -> Path:
    stem = f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{name}"
    Path("runs").mkdir(exist_ok=True)
    for number in count(1):
        with suppress(FileExistsError):
            (folder := Path("runs", stem + f"_{number}" * (number > 1))).mkdir()
            break
    return folder
