"""The base class of all recipes."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any, ClassVar, TypeVar, cast

from torch import nn

from wayfox.conf import Config, ConfigError
from wayfox.conf.schema import refusing
from wayfox.datamodules import TaskData
from wayfox.experiments import components
from wayfox.experiments.controls import Control
from wayfox.experiments.fitting.rehearsal import rehearse
from wayfox.experiments.reports.page import Section
from wayfox.experiments.runs.checkpoints import Saved
from wayfox.experiments.tasks import Task
from wayfox.lightning_modules import Method, Optimization

Settings = TypeVar("Settings")


class Recipe:
    """All that one method needs from a run. `docs/own-method.md` shows how to write one.

    Attributes:
        networks: the short names that `network.target` may take, each with its `module:Name`.
        ranked: the validation metrics that pick `best.ckpt`. The first that is reported decides,
            and the later ones break ties.
        policy_code: the keys whose `module:Name` code `policy` imports.
        reads: the beginnings of the keys that it uses, besides those that every method uses.
        needs: what its task must give: a `grid` over the pictures, the board of a game to `play`,
            or also `tiles` that repeat exactly.
        is_offline: whether it learns from a fixed set of samples. A step is then tried before the
            run begins, and the learning rate's schedule is as long as the run by default.
    """

    networks: ClassVar[Mapping[str, str]] = {}
    ranked: Sequence[str] = ("success", "optimal", "reward", "route_error", "first_move")
    policy_code: Sequence[str] = ("network.target",)
    reads: Sequence[str] = ()
    needs: Sequence[str] = ()
    is_offline = True

    def check(self, config: Config) -> None:
        """Raise a `ConfigError` for keys that the method cannot use. It runs before any work."""
        if config.data.path or config.data.grid or config.data.footage:
            key = "data.tracks" if config.data.tracks else "data.path"
            raise ConfigError(f"{key} is for NAP and the baseline, not for {config.method}")

    def ignored_keys(self, config: Config) -> tuple[str, ...]:
        """The beginnings of the keys in `reads` that have no effect with this config."""
        return ()

    def data(self, task: Task, trains: bool) -> TaskData:
        """The DataModule. Unless it `trains`, only its test set is used."""
        raise NotImplementedError

    def module(self, task: Task, trains: bool) -> Method:
        """The LightningModule, with new weights from torch's global generator."""
        raise NotImplementedError

    def rehearse(self, config: Config, module: Method, data: TaskData) -> None:
        """Raise a `ConfigError` if the module does not fit the data."""
        if self.is_offline:
            rehearse(module, data, config)

    def start_from(self, saved: Saved, module: Method) -> None:
        """Give a new module the weights of the checkpoint that `init` names."""
        saved.fill(module.model)

    def check_length(self, config: Config, last: Saved) -> None:
        """Refuse to resume from `last` with a length that it has passed."""
        if 0 < config.trainer.get("max_steps", -1) < last.step:
            raise ConfigError(
                f"trainer.max_steps must be at least {last.step:,}, the run's own step"
            )

    def has_ended(self, config: Config, last: Saved) -> bool:
        """Whether a run that resumes from `last` has its length."""
        return last.step == config.trainer.get("max_steps")

    def results(self, task: Task, module: Method) -> dict[str, Any]:
        """What `results.json` holds besides the figures of each split."""
        return module.further_results()

    def controls(self, task: Task) -> dict[str, Control]:
        """What is scored on the test beside the model, by name."""
        return {}

    def sections(self, task: Task, module: Method, data: TaskData) -> list[Section]:
        """What the report shows below the learning curves, once the module has been tested."""
        return []

    def model(self, config: Config) -> nn.Module:
        """The module's `model` alone, for `policy`."""
        raise ConfigError(f"a run of {config.method} holds no policy")

    def policy(self, config: Config, model: Any) -> Any:
        """What `load_policy` returns for a `model` that has the run's weights."""
        return model

    def optimization(self, config: Config) -> Optimization:
        """The `optimizer.*` keys."""
        return Optimization(**vars(config.optimizer))

    def network(self, config: Config, offered: Mapping[str, Any] = {}, **given: Any) -> nn.Module:
        """Build `network.target`. It gets `given`, and those of `offered` that it names."""
        target, kwargs = config.network.target, config.network.kwargs
        named = components.parameters(components.find("network", target, self.networks))
        given |= {name: value for name, value in offered.items() if name in named}
        return components.construct("network", target, kwargs, self.networks, nn.Module, **given)


def settings_of(kind: type[Settings], config: Config, group: str) -> Settings:
    """The dataclass `kind`, with each field from the key of its name in that `group`."""
    keys = getattr(config, group)
    with refusing(f"{group}."):
        return kind(**{each.name: getattr(keys, each.name) for each in fields(cast(Any, kind))})
