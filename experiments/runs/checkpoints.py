"""The checkpoint format: Lightning's, in plain types, with the run's config and a version."""

import io
import pickle
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from textwrap import shorten
from typing import Any

import torch
from pytorch_lightning.plugins import TorchCheckpointIO
from torch import nn

from wayfox.conf import Config, ConfigError, Problem
from wayfox.conf.storing import from_plain, to_plain
from wayfox.experiments.errors import RunError
from wayfox.experiments.runs.folder import CHECKPOINTS
from wayfox.files import replacing
from wayfox.lightning_modules.play.migration import migrate

FORMAT = 1


@dataclass(frozen=True)
class Saved:
    """A checkpoint that has been read and checked.

    Attributes:
        config: the run's. Its `problem` is None if the file has none.
        val: the validation figures that made it the best, if it is a `best.ckpt` that has any.
        schedule_steps: the length of the rate's schedule.
        seconds: the time that the run had taken.
    """

    path: Path
    content: dict[str, Any]
    config: Config
    step: int
    val: dict[str, float] | None
    schedule_steps: int
    seconds: float

    def fill(self, model: nn.Module) -> None:
        """Load the weights into `model`, or name the first tensor that does not fit."""
        weights = {n.removeprefix("model."): w for n, w in self.content["state_dict"].items()}
        try:
            model.load_state_dict(weights)
        except RuntimeError as error:
            cause = shorten(str(error).splitlines()[:2][-1], 300)
            raise ConfigError(f"{self.path}: saved for another network shape: {cause}") from None


class WholeCheckpointIO(TorchCheckpointIO):
    """Writes a checkpoint beside its place and then moves it there, so none is ever half saved."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *_: Any, **__: Any) -> None:
        """A failure is raised, and leaves the previous file as it was."""
        content = io.BytesIO()  # torch's own writer would report a full disk as a wrong position.
        torch.save(checkpoint, content)
        content.seek(0)
        for name in torch.serialization.get_unsafe_globals_in_checkpoint(content):
            raise RunError(
                f"{path} would hold a {name}, and could not be loaded again; the state of a network"
                " or a callback may hold only tensors and plain types"
            )
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with replacing(Path(path)) as file:
            file.write(content.getbuffer())

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        """Without the state of Lightning's timer, or of its loops, which `continue_at` sets."""
        content = read(Path(path)).content
        content.get("callbacks", {}).pop("Timer", None)
        return content | {"loops": None}


def checkpoint_path(run: Path, which: str) -> Path:
    """Where `run` keeps its `best` or `last` checkpoint."""
    if which not in ("best", "last"):
        raise ConfigError(f"checkpoint must be best or last, got {which!r}")
    return run / CHECKPOINTS / f"{which}.ckpt"


def stamp(checkpoint: dict[str, Any], config: Config, **facts: Any) -> None:
    """Add what rebuilds the model from this file alone, and the other `facts` of a `Saved`."""
    facts["problem"] = config.problem and asdict(config.problem)
    checkpoint["wayfox"] = {"format": FORMAT, "config": to_plain(config), **facts}


def of_run(run: str | Path, which: str = "best", key: str = "run") -> Saved:
    """A run folder's checkpoint. Errors name the folder as the value of `key`."""
    folder = Path(run).expanduser()
    path = checkpoint_path(folder, which)
    if not path.is_file():
        if checkpoint_path(folder, "last").is_file():
            advice = "pass checkpoint=last" if key == "run" else "let it reach a validation"
            raise ConfigError(f"{key}={run} has no best.ckpt yet; {advice}")
        cause = f"it has no {path.relative_to(folder)}" if folder.is_dir() else "no such folder"
        raise ConfigError(f"{key}={run}: not a run: {cause}")
    return read(path)


def read(path: Path) -> Saved:
    """Load onto the CPU. Nothing but tensors and plain types is unpickled."""
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except PermissionError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError, ValueError):
        raise ConfigError(f"{path}: cut off, damaged or not a Wayfox checkpoint") from None
    ours = content.get("wayfox") if isinstance(content, dict) else None
    if not isinstance(ours, dict) or not isinstance(ours.get("format"), int):
        raise ConfigError(f"{path}: not a Wayfox checkpoint")
    if ours["format"] > FORMAT:
        raise ConfigError(
            f"{path}: format {ours['format']} is newer than this Wayfox's {FORMAT}; upgrade Wayfox"
        )
    try:
        migrate(content)
        config, facts = _config(ours), (ours[n] for n in ("val", "schedule_steps", "seconds"))
        return Saved(path, content, config, content["global_step"], *facts)
    except ValueError as error:
        raise ConfigError(f"{path}: {error}") from None
    except (KeyError, TypeError) as error:
        raise ConfigError(
            f"{path}: damaged, or from a newer Wayfox: the entry {error} is unknown or missing"
        ) from None


def _config(ours: dict[str, Any]) -> Config:
    config, problem = from_plain(ours["config"]), ours.get("problem")
    if problem and problem.get("actions") and not problem.get("view"):  # 0.2.0 saw whole pictures.
        view = {"shape": (*problem["picture"], problem["channels"]), "has_goal": True}
        problem["view"] = view | {"rendered_with": {} if config.env.pixels else None}
    return replace(config, problem=Problem(**problem) if problem else None)
