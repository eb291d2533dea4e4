"""Continue a run from its last checkpoint."""

from pathlib import Path

from wayfox.conf import Config, ConfigError
from wayfox.conf.merging import with_values
from wayfox.conf.storing import differences
from wayfox.experiments.runs import checkpoints
from wayfox.experiments.runs.checkpoints import Saved
from wayfox.experiments.runs.metrics_log import read_rows
from wayfox.experiments.runs.splits import ChangedData

_FREE = (
    *("trainer.", "logger.", "callbacks", "nap.backend", "ppo.asynchronous", "env.render"),
    *("data.path", "data.footage", "data.tracks", "data.video", "data.picture", "data.workers"),
    "play.steps",
)
"""The keys that a resumed run may change: where and how long it runs, not what it learns."""

_LENGTH = {"trainer.max_steps", "trainer.max_epochs"}


def resumed(config: Config, folder: Path, has_schedule: bool) -> tuple[Config, Saved | None]:
    """The config to continue with, and the last checkpoint; None if the run never reached one.

    If the method `has_schedule`, a longer run keeps the length of its learning rate's schedule.
    """
    if config.out is not None and Path(config.out).expanduser().resolve() != folder.resolve():
        raise ConfigError("a run resumes in its own folder; drop out=, or copy the folder first")
    path = checkpoints.checkpoint_path(folder, "last")
    if not path.exists():
        if checkpoints.checkpoint_path(folder, "best").exists():
            raise ConfigError(f"{path} is missing; copy best.ckpt there to resume from that")
        return config, None

    last = checkpoints.read(path)
    read_rows(folder)  # A log that cannot be continued is refused before anything is written.
    changed = differences(last.config, config)
    if config.optimizer.schedule_steps == last.schedule_steps and has_schedule:
        changed = [name for name in changed if name != "optimizer.schedule_steps"]
    if (config.data.footage is None) != (last.config.data.footage is None):
        raise ChangedData(folder, "data.footage was added or removed")
    for name in changed:
        if not name.startswith(_FREE):
            shape = ", which would give another network shape" * name.startswith("network.")
            raise ConfigError(
                f"{name} differs from that of {path}{shape}; a resumed run may change only"
                f" {', '.join(each + '*' * each.endswith('.') for each in _FREE)}."
                f" To train its weights with other settings, start a new run with init={folder}"
            )
    if 0 < config.trainer.get("max_steps", -1) < last.step:
        raise ConfigError(f"trainer.max_steps must be at least {last.step:,}, the run's own step")
    if config.play.steps < (played := _played(last)):
        raise ConfigError(f"play.steps must be at least {played:,}, which the run has played")
    if _LENGTH.intersection(changed) and has_schedule:
        config = with_values(config, {"optimizer.schedule_steps": last.schedule_steps})
    return config, last


def is_over(config: Config, last: Saved) -> bool:
    """Whether training has reached its last step, or was stopped early by the same callbacks."""
    states = last.content.get("callbacks", {}).values()
    stopped_early = any(isinstance(each, dict) and each.get("stopping_reason") for each in states)
    same_callbacks = "callbacks" not in differences(last.config, config)
    play = last.content.get("play")
    has_played = play and play["done"] == play["updates"] and _played(last) == config.play.steps
    is_last = has_played or last.step == config.trainer.get("max_steps")
    return is_last or (stopped_early and same_callbacks)


def _played(last: Saved) -> int:
    """The environment steps of a run that learns from play."""
    history = last.content.get("play", {}).get("history")
    return int(history[-1]["env_steps"]) if history else 0
