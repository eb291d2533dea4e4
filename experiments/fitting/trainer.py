"""Lightning's Trainer from the `trainer.*` keys."""

import logging
import os
import re
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints
from uuid import uuid4

import torch
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from lightning_fabric.plugins.environments.torchelastic import TorchElasticEnvironment
from lightning_fabric.utilities.exceptions import MisconfigurationException
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import Checkpoint, ProgressBar

from wayfox.conf import Config, ConfigError
from wayfox.conf.merging import unknown
from wayfox.experiments.fitting import internals
from wayfox.experiments.fitting.callbacks import StepProgress

_HINTS = {name: hint for name, hint in get_type_hints(Trainer.__init__).items() if name != "return"}

_DEFAULTS = {
    "enable_model_summary": False,
    "enable_autolog_hparams": False,  # The loggers get the run's config instead.
    "num_sanity_val_steps": 0,
    "check_val_every_n_epoch": None,  # Validation goes by steps: an epoch can be one batch.
}

_OURS = {
    "logger": "use logger.target",
    "callbacks": "use callbacks=[{target: module:Name}]",
    "plugins": "use a Trainer of your own, as docs/lightning.md shows",
    "default_root_dir": "use out=",
    "enable_checkpointing": "every run keeps last.ckpt and best.ckpt",
    "barebones": "every run keeps logs and checkpoints",
    "use_distributed_sampler": "each process already gets its own share of the data",
    "overfit_batches": "use a small data.levels",
    "limit_test_batches": "use data.test_levels",
    "fast_dev_run": "use trainer.max_steps=1 and a small data.test_levels",
}
"""Arguments that would break the run folder or the results, each with what to do instead."""

_LEAST = (
    dict.fromkeys(("max_steps", "max_epochs", "num_sanity_val_steps", "devices"), -1.0)
    | dict.fromkeys(("val_check_interval", "limit_train_batches"), 1e-9)
    | dict.fromkeys(("num_nodes", "accumulate_grad_batches", "log_every_n_steps"), 1.0)
    | {"check_val_every_n_epoch": 1.0}
)
"""The lowest values that Lightning can run with, for the numbers where that is not 0."""

_EXPECTED_WARNINGS = (
    "does not have many workers",  # Frames are cheap to draw, and episodes are played in place.
    "exists and is not empty",  # The folder holds config.yaml before the logger starts.
    "is smaller than the logging interval",  # Steps are counted across epochs.
    "this fit will run with no optimizer",  # Learned rules have no weights,
    "`training_step` returned `None`",  # and no loss.
    "LeafSpec",  # Lightning's use of a deprecated name in torch.
)


def build_trainer(arguments: Mapping[str, Any], callbacks: Sequence[Callback]) -> Trainer:
    """A Trainer with no logger or checkpointing of its own; `callbacks` bring those."""
    for name, value in arguments.items():
        _check(name, value)
    has_bar = any(isinstance(each, ProgressBar) for each in callbacks)
    bar = [] if has_bar or arguments.get("enable_progress_bar") is False else [StepProgress()]
    try:
        trainer = Trainer(
            **{**_DEFAULTS, **arguments, **({"enable_progress_bar": False} if bar else {})},
            callbacks=[*callbacks, *bar],
            logger=False,
            enable_checkpointing=any(isinstance(each, Checkpoint) for each in callbacks),
            # Under SLURM, Lightning would load any hpc_ckpt file that it finds in its root folder.
            default_root_dir=Path(tempfile.gettempdir(), f"wayfox-{uuid4().hex}"),
            use_distributed_sampler=False,
            plugins=[LightningEnvironment()] if _is_slurms_only_task(arguments) else None,
        )
        if cluster := getattr(trainer.strategy, "cluster_environment", None):
            cluster.validate_settings(trainer.num_devices, trainer.num_nodes)
    except (MisconfigurationException, ValueError, TypeError, RuntimeError, ImportError) as error:
        given = " ".join(f"trainer.{name}={value}" for name, value in arguments.items())
        raise ConfigError(f"Lightning refuses {given}: {error}") from None
    _check_processes(trainer, trainer.world_size)
    _check_device(trainer.strategy.root_device)
    return trainer


def check_for_training(config: Config, ends_itself: bool = False) -> Trainer:
    """A bare Trainer, unless the run would have no steps or no end."""
    trainer = build_trainer(config.trainer, [])
    if TorchElasticEnvironment.detect():
        _check_processes(trainer, TorchElasticEnvironment().world_size())
    limits = (trainer.max_steps, -1 if trainer.max_epochs is None else trainer.max_epochs)
    if 0 in limits or (max(limits) < 0 and not ends_itself):
        raise ConfigError(
            "trainer.max_steps must be at least 1, or -1 with a trainer.max_epochs of at least 1"
        )
    if trainer.check_val_every_n_epoch is not None and type(trainer.val_check_interval) is int:
        raise ConfigError(
            "with trainer.check_val_every_n_epoch, trainer.val_check_interval must be a share of"
            " an epoch, such as 1.0"
        )
    return trainer


@contextmanager
def quiet_lightning() -> Iterator[None]:
    """Hide Lightning's advice and the warnings that do not apply here; others still show."""
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        for text in _EXPECTED_WARNINGS:
            warnings.filterwarnings("ignore", f"(?s).*{re.escape(text)}")
        for logger in loggers:
            logger.setLevel(logging.WARNING)
        try:
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)


def _is_slurms_only_task(arguments: Mapping[str, Any]) -> bool:
    """Lightning leaves it to SLURM to start a process for each device, and here it has not."""
    is_alone = os.environ.get("SLURM_NTASKS") == "1" and not TorchElasticEnvironment.detect()
    return is_alone and arguments.get("num_nodes", 1) == 1


def _check_processes(trainer: Trainer, started: int) -> None:
    if internals.forks_or_spawns(trainer):
        raise ConfigError(
            "strategies that fork or spawn are not supported, so neither are several devices in a"
            " notebook; run a script and use trainer.strategy=ddp, or set trainer.devices=1"
        )
    if started != (needed := trainer.num_devices * trainer.num_nodes):
        raise ConfigError(
            f"trainer.devices={trainer.num_devices} and trainer.num_nodes={trainer.num_nodes} ask"
            f" for {needed} processes, but the job has {started}; start one for each device"
        )


def _check_device(device: torch.device) -> None:
    """Lightning picks any GPU that the driver lists, even one that this torch cannot use."""
    try:
        torch.ones(1, device=device).item()
    except (RuntimeError, AssertionError) as error:
        cause = " ".join(str(error).split())
        raise ConfigError(
            f"{device} cannot be used; to run without it, pass trainer.accelerator=cpu. {cause}"
        ) from None


def _check(name: str, value: Any) -> None:
    key = f"trainer.{name}"
    if name not in _HINTS:
        raise ConfigError(unknown("key", key, [f"trainer.{real}" for real in _HINTS]))
    if name in _OURS:
        raise ConfigError(f"{key} cannot be set: {_OURS[name]}")
    if not _fits(value, _HINTS[name]):
        wanted = re.sub(r"\w+\.", "", str(_HINTS[name])).removeprefix("<class '").removesuffix("'>")
        raise ConfigError(f"{key} must be {wanted}, got {value!r}")
    if type(value) in (int, float) and not _LEAST.get(name, 0) <= value < float("inf"):
        raise ConfigError(f"{key} must be at least {_LEAST.get(name, 0):g} and finite, got {value}")


def _fits(value: Any, hint: Any) -> bool:
    origin = get_origin(hint)
    if origin in (Union, UnionType):
        return any(_fits(value, option) for option in get_args(hint))
    if origin is Literal:
        return value in get_args(hint)
    return type(value) is (origin or hint) or (hint is float and type(value) is int)
