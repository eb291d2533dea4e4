"""Make sure that a config means what its writer meant, or tell them."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from inspect import Parameter
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import load_env_creator
from pytorch_lightning.utilities import rank_zero_warn

from wayfox.conf import Config, ConfigError, load_config
from wayfox.conf.loading import PRESETS
from wayfox.conf.merging import BOOLEANS, unknown, with_values
from wayfox.conf.schema import JEWEL_HUNT, MAX_LEVELS
from wayfox.conf.settings import plain_meaning
from wayfox.conf.storing import differences, secret_keys
from wayfox.experiments import components
from wayfox.experiments.recipes import RECIPES, Recipe, recipe_of
from wayfox.experiments.tasks import Task
from wayfox.rollouts.making import imports_code

_READ_BY_ALL = (
    *("experiment", "method", "seed", "init", "env.", "network.", "optimizer.", "logger."),
    *("callbacks", "trainer.", "data.val_levels", "data.test_levels"),
)


def with_typed_arguments(config: Config) -> Config:
    """Check each set of arguments, and give it the types of the parameters that it goes to.

    A run that resumes keeps what it was trained with, so only its free keys are read.
    """
    callbacks = [
        each | {"kwargs": _checked(f"callbacks[{number}]", {}, **each)}
        for number, each in enumerate(config.callbacks)
    ]
    values = {"logger.kwargs": _checked("logger", components.LOGGERS, **vars(config.logger))}
    if config.resume is None:
        own = _checked("method", RECIPES, config.method, config.method_kwargs)
        recipe = recipe_of(config := replace(config, method_kwargs=own))
        recipe.check(config)  # It knows best why a network does not fit.
        values["network.kwargs"] = _checked("network", recipe.networks, **vars(config.network))
        values["nap.loss.kwargs"] = _checked("nap.loss", components.LOSSES, **vars(config.nap.loss))
        values["env.kwargs"] = typed_for_environment(config.env.id, config.env.kwargs)
    return with_values(config, {**values, "callbacks": callbacks})


def typed_for_environment(env_id: str | None, kwargs: dict[str, Any]) -> dict[str, Any]:
    """The same for `env.kwargs`. What the environment does not take, making it will name."""
    named, env_id = _parameters(gym.make), env_id or JEWEL_HUNT
    module, name = env_id.split(":", 1) if imports_code(env_id) else ("minigrid", env_id)
    if any(isinstance(each, str) for each in kwargs.values()):
        components.search_working_folder()
        with suppress(gym.error.Error, ImportError):
            if name not in gym.registry:
                import_module(module)
            entry: Any = gym.spec(name).entry_point
            named |= _parameters(load_env_creator(entry) if isinstance(entry, str) else entry)
    return {name: _typed(f"env.kwargs.{name}", kwargs[name], named.get(name)) for name in kwargs}


def _checked(
    key: str, built_in: Mapping[str, str], target: str | None, kwargs: dict[str, Any]
) -> dict[str, Any]:
    """Refuse a name that the `target` does not take, or a plainly wrong type."""
    if target is None or not kwargs:
        return kwargs
    function, prefix = components.find(key, target, built_in), components.key_names(key)[1]
    own, named, typed = components.parameters(function), _parameters(function), {}
    for name, value in kwargs.items():
        if name not in own and not any(each.kind is each.VAR_KEYWORD for each in own.values()):
            known = [f"{prefix}.{each}" for each in own] or [f"{key}.target"]
            raise ConfigError(unknown("key", f"{prefix}.{name}", known))
        typed[name] = value = _typed(f"{prefix}.{name}", value, named.get(name))
        wanted = own[name].annotation if name in own else Any
        if wanted in (int, float, bool) and type(value) not in (wanted, wanted is float and int):
            raise ConfigError(f"{prefix}.{name} must be {wanted.__name__}, got {value!r}")
    return typed


def _typed(key: str, value: Any, parameter: Parameter | None) -> Any:
    """As text, `no` and `false` are true. So they are refused if the parameter has no type."""
    if isinstance(value, dict):
        return {name: _typed(f"{key}.{name}", each, None) for name, each in value.items()}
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


def _parameters(function: Any) -> dict[str, Parameter]:
    """With those of a class's bases, to which it may pass its further keywords on."""
    bases = reversed(getattr(function, "__mro__", [function]))
    return {name: each for base in bases for name, each in components.parameters(base).items()}


def read_keys(recipe: Recipe, config: Config, keys: Iterable[str]) -> list[str]:
    """Those of `keys` that have an effect on the config's method."""
    read = ("",) if ":" in config.method else (*_READ_BY_ALL, *recipe.reads)
    unread = recipe.ignored_keys(config)
    return [key for key in keys if key.startswith(read) and not key.startswith(unread)]


def warn_of_lost_keys(recipe: Recipe, task: Task, given: Config) -> None:
    """Name the keys that were set but have no effect, and those that are not stored."""
    preset = [f"experiment={given.experiment}"] * (given.experiment in PRESETS)
    changed = differences(load_config(preset), given)
    as_without = {"env.repeat": given.env.repeat == 1, "env.pixels": not given.env.pixels}
    as_without["data.levels"] = given.data.levels == MAX_LEVELS
    as_without["nap.margin"] = given.nap.margin == Config().nap.margin
    changed = [key for key in changed if not as_without.get(key)]  # Stored configs have these.
    read = read_keys(recipe, given, changed)
    ignored = [key for key in changed if key not in read or key.startswith(task.ignored_keys)]
    ignored += [f"nap.{name}" for name in given.nap.loss.kwargs if f"nap.{name}" in changed]
    ignored += ["logger.kwargs"] * bool(given.logger.kwargs and given.logger.target is None)
    if ignored:
        rank_zero_warn(f"these keys have no effect on this run: {', '.join(ignored)}")
    if secrets := secret_keys(given):
        rank_zero_warn(
            f"{', '.join(secrets)}: a secret is used but never stored, so resuming needs it again."
            " Prefer an environment variable, such as WANDB_API_KEY, COMET_API_KEY or"
            " MLFLOW_TRACKING_PASSWORD"
        )
