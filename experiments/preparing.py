"""Make sure that a config means what its writer meant, or tell them."""

from functools import partial
from importlib import import_module
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import load_env_creator
from pytorch_lightning.utilities import rank_zero_warn

from wayfox.conf import Config, ConfigError, load_config
from wayfox.conf.loading import PRESETS
from wayfox.conf.storing import differences, secret_keys
from wayfox.experiments import components
from wayfox.experiments.recipes import RECIPES, Recipe, recipe_of
from wayfox.experiments.tasks import Task

_READ_BY_ALL = (
    *("experiment", "method", "seed", "init", "env.", "network.", "optimizer.", "logger."),
    *("callbacks", "trainer.", "data.val_levels", "data.test_levels"),
)


def read_booleans(config: Config, resumes: bool = False) -> None:
    """Apply `components.read_booleans` to each set of arguments, in place.

    A run that `resumes` keeps what it was trained with, so only its free keys are read.
    """

    def read(key: str, target: Any, kwargs: dict[str, Any], built_in: Any) -> None:
        if target is not None:
            components.read_booleans(key, kwargs, partial(components.find, key, target, built_in))

    read("logger", config.logger.target, config.logger.kwargs, components.LOGGERS)
    for number, each in enumerate(config.callbacks):
        read(f"callbacks[{number}]", each["target"], each["kwargs"], {})
    if not resumes:
        read("method", config.method, config.method_kwargs, RECIPES)
        read("network", config.network.target, config.network.kwargs, recipe_of(config).networks)
        read("nap.loss", config.nap.loss.target, config.nap.loss.kwargs, components.LOSSES)
        read_environment_booleans(config.env.id, config.env.kwargs)


def read_environment_booleans(name: str | None, kwargs: dict[str, Any]) -> None:
    """The same for the constructor behind a Gymnasium id."""

    def constructor() -> Any:
        module, _, plain = str(name).rpartition(":")
        try:
            if module:
                components.search_working_folder()
                import_module(module)
            entry = gym.spec(plain).entry_point
            return load_env_creator(entry) if isinstance(entry, str) else entry
        except (gym.error.Error, ImportError) as error:
            raise ConfigError(f"env.kwargs: write true or false, not yes or no: {error}") from None

    components.read_booleans("env", kwargs, constructor)


def warn_of_lost_keys(recipe: Recipe, task: Task, given: Config) -> None:
    """Name the keys that were set but have no effect, and those that are not stored."""
    preset = [f"experiment={given.experiment}"] * (given.experiment in PRESETS)
    changed = differences(load_config(preset), given)
    read = ("",) if ":" in given.method else (*_READ_BY_ALL, *recipe.reads)
    unread = (*task.ignored_keys, *recipe.ignored_keys(given))
    ignored = [key for key in changed if not key.startswith(read) or key.startswith(unread)]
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
