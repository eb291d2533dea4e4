"""Methods, networks, losses and loggers, named by a short name or by `module:Name`."""

import inspect
import pkgutil
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar, cast

from lightning_fabric.utilities.exceptions import MisconfigurationException

from wayfox.conf import Config, ConfigError
from wayfox.conf.merging import unknown
from wayfox.rollouts.making import imports_code

Made = TypeVar("Made")

LOSSES = {
    "hamming": "wayfox.solvers:hamming_loss",
    "fenchel_young": "wayfox.solvers:fenchel_young_loss",
}
LOGGERS = {
    "wandb": "pytorch_lightning.loggers:WandbLogger",
    "mlflow": "pytorch_lightning.loggers:MLFlowLogger",
    "comet": "pytorch_lightning.loggers:CometLogger",
}

_IMPORTING = ("method", "network.target", "env.id", "nap.loss.target", "logger.target", "callbacks")
_LIGHTNINGS_OWN = re.compile(r"pytorch_lightning\.callbacks:[A-Z]\w+")


def named_code(config: Config, keys: Iterable[str] = _IMPORTING) -> dict[str, str]:
    """Those of `keys` whose value is a `module:Name`. Lightning's own callbacks do not count."""
    names: dict[str, Any] = {key: attrgetter(key)(config) or "" for key in keys}
    for number, each in enumerate(names.pop("callbacks", ())):
        if not _LIGHTNINGS_OWN.fullmatch(each["target"]):
            names[f"callbacks[{number}].target"] = each["target"]
    return {key: name for key, name in names.items() if imports_code(name)}


def check_trust(config: Config, run: Path, trusted: bool, keys: Iterable[str] = _IMPORTING) -> None:
    """Refuse to import what a stored run names, unless the caller allows it."""
    for key, name in ({} if trusted else named_code(config, keys)).items():
        raise ConfigError(
            f"{run}: its {key} is {name!r}, and importing that runs its code;"
            " pass trust_code=true if you trust it"
        )


def search_working_folder() -> None:
    """Let a user's module lie in the working folder, also under the installed commands."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """By name. Compiled code may have no signature, and is taken to accept any keyword."""
    try:
        return inspect.signature(function).parameters
    except ValueError:
        return {"kwargs": inspect.Parameter("kwargs", inspect.Parameter.VAR_KEYWORD)}


def find(key: str, target: str, built_in: Mapping[str, str]) -> Callable[..., Any]:
    """The class or function that `key.target` names. A module may lie in the working folder."""
    name = key_names(key)[0]
    if target not in built_in:
        if ":" not in target:
            nearest = unknown(name, target, built_in) if built_in else f"{name}: {target}"
            raise ConfigError(f"{nearest}; name your own as module:Name")
        search_working_folder()
    try:
        found: Callable[..., Any] = pkgutil.resolve_name(built_in.get(target, target))
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise ConfigError(f"{name}: cannot import {target!r}: {error}") from None
    if not callable(found):
        raise ConfigError(f"{name}: {target!r} is not a class or a function")
    return found


def construct(
    key: str,
    target: str,
    kwargs: Any,
    built_in: Mapping[str, str],
    kind: Callable[..., Made],
    **given: Any,
) -> Made:
    """`target(**given, **kwargs)`, which must be a `kind`."""
    factory, (name, arguments) = find(key, target, built_in), key_names(key)
    try:
        made = factory(**given, **kwargs)
    except (TypeError, ValueError, ImportError, MisconfigurationException) as error:
        raise ConfigError(f"{key}: cannot build {target!r} from {arguments}: {error}") from None
    if not isinstance(made, cast(type, kind)):
        raise ConfigError(f"{name}: {target!r} must give a {kind.__name__}")
    return cast(Made, made)


def key_names(key: str) -> tuple[str, str]:
    """The keys that hold a component's name and its arguments."""
    return ("method", "method_kwargs") if key == "method" else (f"{key}.target", f"{key}.kwargs")
