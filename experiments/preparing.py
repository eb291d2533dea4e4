"""Make sure that a config means what its writer meant, or tell them."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib import import_module
from inspect import Parameter
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import load_env_creator
from pytorch_lightning.utilities import rank_zero_warn

from wayfox.conf import Config, EvaluationConfig, load_config
from wayfox.conf.loading import PRESETS
from wayfox.conf.merging import with_values
from wayfox.conf.schema import JEWEL_HUNT, MAX_LEVELS
from wayfox.conf.storing import differences, secret_keys
from wayfox.experiments import components
from wayfox.experiments.recipes import RECIPES, Recipe, recipe_of
from wayfox.experiments.tasks import Task
from wayfox.rollouts.making import imports_code

_READ_BY_ALL = (
    *("experiment", "method", "seed", "init", "env.", "network.", "optimizer.", "logger."),
    *("callbacks", "trainer.", "data.val_levels", "data.test_levels"),
)
_MAKES = components.parameters(gym.make)


def with_typed_arguments(config: Config) -> Config:
    """Give each set of arguments the types of the parameters that it goes to.

    A run that resumes keeps what it was trained with, so only its free keys are read.
    """
    logger, network, loss = config.logger, config.network, config.nap.loss
    values = _for("logger", logger.target, logger.kwargs, components.LOGGERS)
    values["callbacks"] = [
        each | {"kwargs": kwargs}
        for number, each in enumerate(config.callbacks)
        for kwargs in _for(f"callbacks[{number}]", each["target"], each["kwargs"], {}).values()
    ]
    if config.resume is None:
        config = with_values(config, _for("method", config.method, config.method_kwargs, RECIPES))
        values |= _for("network", network.target, network.kwargs, recipe_of(config).networks)
        values |= _for("nap.loss", loss.target, loss.kwargs, components.LOSSES)
        values |= _for_environment(config.env.id, config.env.kwargs)
    return with_values(config, values)


def with_typed_evaluation(config: EvaluationConfig, env_id: str | None) -> EvaluationConfig:
    """The same for an evaluation in the environment `env_id`."""
    typed = _for_environment(env_id, config.changes.get("env.kwargs", {}))
    return with_values(config, {"changes": config.changes | typed})


def _for(
    key: str, target: str | None, kwargs: dict[str, Any], built_in: Mapping[str, str]
) -> dict[str, Any]:
    """The key of a component's arguments, and their typed values. It is imported only for text."""
    name = components.key_names(key)[1]
    if target is None or not _has_text(kwargs):
        return {name: kwargs}
    named = _parameters(components.find(key, target, built_in))
    return {name: components.typed_arguments(name, kwargs, named)}


def _for_environment(env_id: str | None, kwargs: dict[str, Any]) -> dict[str, Any]:
    named = dict(_MAKES)
    if _has_text(kwargs):
        env_id = env_id or JEWEL_HUNT
        module, name = env_id.split(":", 1) if imports_code(env_id) else ("minigrid", env_id)
        components.search_working_folder()
        with suppress(gym.error.Error, ImportError):  # Making it will name the cause.
            if name not in gym.registry:
                import_module(module)
            entry: Any = gym.spec(name).entry_point
            named |= _parameters(load_env_creator(entry) if isinstance(entry, str) else entry)
    return {"env.kwargs": components.typed_arguments("env.kwargs", kwargs, named)}


def _has_text(kwargs: dict[str, Any]) -> bool:
    return any(isinstance(each, str | dict) for each in kwargs.values())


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
