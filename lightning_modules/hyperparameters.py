"""A module's constructor arguments in plain types, and back.

Only Wayfox's own classes and functions are rebuilt, so a checkpoint cannot import a user's code.
It holds each by its name alone, so those names are unique, and a new one needs a migration.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, is_dataclass
from functools import partial, wraps
from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from wayfox import networks
from wayfox.files import without_secrets
from wayfox.lightning_modules.migrations import CLASS, FORMAT, FUNCTION, NUMBER, up_to_date
from wayfox.networks.arguments import REBUILDABLE, by_name
from wayfox.rollouts import EnvMaker
from wayfox.rollouts.making import imports_code
from wayfox.solvers import fenchel_young_loss, hamming_loss

_SPACE, _MISSING = "wayfox_space", "wayfox_not_stored"

_SPACE_ARGUMENTS: dict[type, tuple[str, ...]] = {
    spaces.Box: ("low", "high", "shape", "dtype"),
    spaces.Discrete: ("n", "start"),
    spaces.MultiDiscrete: ("nvec", "start", "dtype"),
    spaces.MultiBinary: ("n",),
    spaces.Tuple: ("spaces",),
    spaces.Text: ("max_length",),
}

REBUILDABLE.update([hamming_loss, fenchel_young_loss])


@dataclass(frozen=True)
class NotStored:
    """Stands in for a user's function in a module that was loaded without it."""

    name: str
    argument: str

    def __call__(self, *_: Any, **__: Any) -> Any:
        """Refuse."""
        raise ValueError(
            f"{self.name} is not part of Wayfox, so the checkpoint does not hold it;"
            f" pass {self.argument}= to load_from_checkpoint"
        )


def saving_arguments(constructor: Callable[..., None]) -> Callable[..., None]:
    """Let a LightningModule's constructor take described arguments, and save its own as such."""

    @wraps(constructor)
    def construct(self: Any, /, *arguments: Any, **keywords: Any) -> None:
        current = up_to_date(constructor.__qualname__.partition(".")[0], keywords)
        keywords = {name: rebuild(value, name) for name, value in current.items()}
        constructor(self, *arguments, **keywords)
        if type(self).__init__ is construct and not self.hparams:  # It may have saved its own.
            named = by_name(constructor, arguments, keywords)
            if isinstance(named.get("make_env"), str):
                named["make_env"] = EnvMaker(named["make_env"])
            described = {NUMBER: FORMAT, **without_secrets(describe(named))}
            self.save_hyperparameters(described, frame=inspect.currentframe())

    return construct


def describe(value: Any) -> Any:
    """`value` as nested dicts and lists of numbers and text. Of a user's code it keeps the name."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, np.dtype | torch.device):
        return str(value)
    if isinstance(value, spaces.Space):
        return _describe_space(value)
    if isinstance(value, list | tuple):
        return [describe(each) for each in value]
    if isinstance(value, Mapping):
        return {str(name): describe(each) for name, each in value.items()}
    if isinstance(value, NotStored):
        return {_MISSING: value.name, "has_weights": False}
    if type(value) in REBUILDABLE:
        named = [f.name for f in fields(value) if f.repr] if is_dataclass(value) else []
        arguments = {name: getattr(value, name) for name in named} or value.built_with
        return {CLASS: type(value).__name__, **describe(arguments)}
    bound = value if isinstance(value, partial) else None
    function: Any = bound.func if bound and not bound.args else value
    if any(function is each for each in REBUILDABLE):
        return {FUNCTION: function.__name__, **describe(bound.keywords if bound else {})}
    return {_MISSING: _name(function), "has_weights": isinstance(value, torch.nn.Module)}


def rebuild(value: Any, argument: str) -> Any:
    """The inverse of `describe`, for the constructor's `argument`. Other values are unchanged."""
    if type(value) is list:
        return [rebuild(each, argument) for each in value]
    if type(value) is not dict:
        return value
    if _MISSING in value:
        missing = NotStored(value[_MISSING], argument)
        return missing() if value["has_weights"] else missing
    parts = {name: rebuild(each, argument) for name, each in value.items()}
    if CLASS in parts:
        return _unless_users(_find(parts.pop(CLASS), argument)(**parts), argument)
    if FUNCTION in parts:
        return partial(_find(parts.pop(FUNCTION), argument), **parts)
    return _rebuild_space(parts) if _SPACE in parts else parts


def _unless_users(made: Any, argument: str) -> Any:
    """Gymnasium imports the module in an id such as `module:Name-v0`."""
    return (
        NotStored(made.id, argument)
        if isinstance(made, EnvMaker) and imports_code(made.id)
        else made
    )


def _name(value: Any) -> str:
    named = value if hasattr(value, "__qualname__") else type(value)
    return f"{named.__module__}:{named.__qualname__}"


def _find(name: str, argument: str) -> Any:
    getattr(networks, name, None)  # That imports a ResNet, which then is rebuildable.
    known = {each.__name__: each for each in REBUILDABLE}
    return known.get(name) or NotStored(name, argument)()


def _describe_space(space: Any) -> dict[str, Any]:
    if isinstance(space, spaces.Dict):
        return {_SPACE: "Dict", "spaces": describe(list(space.items()))}
    kind = next((each for each in _SPACE_ARGUMENTS if isinstance(space, each)), spaces.Text)
    parts = {name: getattr(space, name, 1) for name in _SPACE_ARGUMENTS[kind]}
    for bound in ("low", "high") if kind is spaces.Box else ():
        distinct = np.unique(parts[bound])  # A picture's bounds are one number each.
        parts[bound] = distinct[0] if len(distinct) == 1 else parts[bound]
    return {_SPACE: kind.__name__, **describe(parts)}


def _rebuild_space(parts: dict[str, Any]) -> Any:
    kind = {each.__name__: each for each in (*_SPACE_ARGUMENTS, spaces.Dict)}
    name = parts.pop(_SPACE)
    for bound in ("low", "high") if name == "Box" else ():
        parts[bound] = np.full(parts["shape"], parts[bound], parts["dtype"])
    return kind[name](**parts)
