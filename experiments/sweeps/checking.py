"""Whether the run in a cell's folder is the one that the sweep asks for."""

import hashlib
from operator import attrgetter
from pathlib import Path

from wayfox.conf import Config, load_config
from wayfox.conf.merging import keys_of, with_values
from wayfox.conf.storing import differences
from wayfox.experiments.preparing import read_keys
from wayfox.experiments.recipes import recipe_of
from wayfox.experiments.runs import folder as run_folder
from wayfox.experiments.runs.checkpoints import checkpoint_path
from wayfox.experiments.runs.results import read_results
from wayfox.experiments.runs.splits import ChangedData, check_unchanged, read_record
from wayfox.experiments.tasks import task_of

_INIT = "init.sha256"
_WHERE = (
    *("trainer.accelerator", "trainer.devices", "trainer.enable_progress_bar", "logger."),
    *("data.workers", "nap.backend", "ppo.asynchronous", "env.render"),
)
"""The keys that say where a cell runs and what it shows. Shards may differ in them."""

_READ_FROM_THE_TASK = (
    *("data.moves", "data.channels", "data.grid", "data.crop"),
    *("env.pixels", "env.repeat"),
)


def waits(config: Config) -> bool:
    """Whether it starts from a run that is not finished."""
    return config.init is not None and read_results(Path(config.init)) is None


def note_init(config: Config, folder: Path) -> None:
    """Keep a digest of the checkpoint that a new run in `folder` starts from."""
    if digest := _init_digest(config):
        folder.mkdir(exist_ok=True)
        run_folder.write_text(folder / _INIT, digest)


def resuming(config: Config, folder: Path) -> Config:
    """`config` with the values of the run in `folder`, but for where it runs, and its secrets."""
    stored = load_config([f"resume={folder}"])
    changed = [f"{key}." for key in differences(stored, config) if not key.startswith(_WHERE)]
    keys = [key for key in keys_of(Config) if any(c.startswith(f"{key}.") for c in changed)]
    values = {key: attrgetter(key)(stored) for key in keys}
    return with_values(config, values | {"resume": str(folder), "trust_code": True})


def mismatch(config: Config, folder: Path, checked_data: set[str]) -> str | None:
    """How the run in `folder` differs from `config` in its settings, first weights or data.

    `checked_data` collects the data that was found unchanged, so that cells read it only once.
    """
    stored, recipe = resuming(config, folder), recipe_of(config)
    noted = (folder / _INIT).read_text() if config.init and (folder / _INIT).is_file() else None
    known = [key for key in _READ_FROM_THE_TASK if attrgetter(key)(config) is None]
    known += ["init"] if noted else []  # It is known by its content, so a sweep may move.
    if stored.data.cell_pixels < config.data.cell_pixels and not waits(config):
        pixels = task_of(
            config, recipe.needs
        ).config.data.cell_pixels  # A small picture may have lowered it.
        config = with_values(config, {"data.cell_pixels": pixels})
    for key in read_keys(recipe, config, differences(stored, config)):
        if key not in known and not key.startswith(_WHERE):
            return f"another {key}"
    if waits(config):
        return f"first weights from {config.init}, which is not a finished run"
    if noted and _init_digest(config) not in (noted, None):
        return f"other first weights than {config.init} has now"

    paths = [path for path in (config.data.path, config.data.footage, config.data.tracks) if path]
    data = repr((stored.data, read_record(folder)))
    if paths and all(Path(path).exists() for path in paths) and data not in checked_data:
        try:
            recipe.data(task := task_of(stored, recipe.needs), trains=True)
            check_unchanged(str(folder), task.record)
        except ChangedData as error:
            return f"other data: {error.cause}"
        checked_data.add(data)
    return None


def _init_digest(config: Config) -> str | None:
    if config.init is None or not (best := checkpoint_path(Path(config.init), "best")).is_file():
        return None
    with best.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
