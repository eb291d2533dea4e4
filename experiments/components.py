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
from wayfox.conf.merging import BOOLEANS, unknown
from wayfox.conf.settings import plain_meaning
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
    if target not in built_in:
        if ":" not in target:
            nearest = (
                unknown(key_names(key)[0], target, built_in) if built_in else f"{key}: {target}"
            )
            raise ConfigError(f"{nearest}; name your own as module:Name")
        search_working_folder()
    try:
        found = pkgutil.resolve_name(built_in.get(target, target))
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise ConfigError(f"{key_names(key)[0]}: cannot import {target!r}: {error}") from None
    if not callable(found):
        raise ConfigError(f"{key_names(key)[0]}: {target!r} is not a class or a function")
    return found  # type: ignore[no-any-return]


def check_kwargs(key: str, function: Callable[..., Any], kwargs: Mapping[str, Any]) -> None:
    """Refuse a name in `key.kwargs` that `function` does not take, or a plainly wrong type."""
    named, (target, prefix) = parameters(function), key_names(key)
    takes_any = any(each.kind is each.VAR_KEYWORD for each in named.values())
    for name, value in kwargs.items():
        if name in named:
            wanted = named[name].annotation
            allowed = (int, float) if wanted is float else (wanted,)
            if wanted in (int, float, bool) and type(value) not in allowed:
                raise ConfigError(f"{prefix}.{name} must be {wanted.__name__}, got {value!r}")
        elif not takes_any:
            known = [f"{prefix}.{each}" for each in named] or [target]
            raise ConfigError(unknown("key", f"{prefix}.{name}", known))


def typed_arguments(
    key: str, kwargs: dict[str, Any], named: Mapping[str, inspect.Parameter]
) -> dict[str, Any]:
    """The arguments under `key`, with text as a boolean or a number where its parameter is one.

    As text, `no` and `false` are true. So such words are refused if the parameter has no type.
    """
    return {name: _typed(f"{key}.{name}", kwargs[name], named.get(name)) for name in kwargs}


def _typed(key: str, value: Any, parameter: inspect.Parameter | None) -> Any:
    if isinstance(value, dict):
        return typed_arguments(key, value, {})
    if not isinstance(value, str):
        return value
    hints = f"{parameter.annotation} {type(parameter.default)}" if parameter else ""
    kinds = set(re.findall(r"\w+", hints))
    word = value.strip().lower()
    if "bool" in kinds and word in BOOLEANS:
        return BOOLEANS[word]
    if kinds & {"str", "Literal"}:
        return value
    if kinds & {"int", "float"} and type(number := plain_meaning(word)) in (int, float):
        return number
    is_flag = parameter and parameter.annotation is parameter.empty and "bool" in kinds
    if is_flag or (parameter and parameter.annotation in (bool, "bool")):
        raise ConfigError(f"{key} must be true or false, got {value!r}")
    if word in BOOLEANS:
        raise ConfigError(
            f"{key} is the text {value!r}, and its parameter has no type that says whether it takes"
            " text or a boolean; write true or false with no quotes, or annotate it"
        )
    return value


def construct(
    key: str,
    target: str,
    kwargs: Mapping[str, Any],
    built_in: Mapping[str, str],
    kind: Callable[..., Made],
    **given: Any,
) -> Made:
    """`target(**given, **kwargs)`, which must be a `kind`."""
    factory = find(key, target, built_in)
    check_kwargs(key, factory, kwargs)
    try:
        made = factory(**given, **kwargs)
    except (TypeError, ValueError, ImportError, MisconfigurationException) as error:
        raise ConfigError(
            f"{key}: cannot build {target!r} from {key_names(key)[1]}: {error}"
        ) from None
    if not isinstance(made, cast(type, kind)):
        raise ConfigError(f"{key_names(key)[0]}: {target!r} must give a {kind.__name__}")
    return cast(Made, made)


def key_names(key: str) -> tuple[str, str]:
    """The keys that hold a component's name and its arguments."""
    return ("method", "method_kwargs") if key == "method" else (f"{key}.target", f"{key}.kwargs")
