"""What the recipes that learn a policy from demonstrations share, and the baseline."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, cast

from wayfox.conf import Config, ConfigError, Problem
from wayfox.datamodules import TaskData
from wayfox.datamodules.samples import ExpertSamples
from wayfox.experiments.controls import Control
from wayfox.experiments.policies import LoadedImitator
from wayfox.experiments.recipes.recipe import Recipe
from wayfox.experiments.reports.imitation import imitation_sections
from wayfox.experiments.reports.page import Section
from wayfox.experiments.tasks import Demonstrations, Task, task_of
from wayfox.lightning_modules import BaselineModule, Imitation, Method
from wayfox.networks import EndpointFinder, ReactivePolicy
from wayfox.networks.policies import finds_endpoints


class ImitationRecipe(Recipe):
    """A subclass gives `model`, and either `module` or its `module_class`, an `Imitation`."""

    legend = "The white line is the expert's path, where it is known."
    reads: Sequence[str] = ("data.", "nap.endpoints")
    needs, uses_footage = ("grid",), False
    module_class: type[Method]

    def check(self, config: Config) -> None:
        """Every task will do."""
        if config.data.footage and not self.uses_footage:
            raise ConfigError(
                f"data.footage is for nap_forecast; {config.method} learns no forecast"
            )

    def horizon(self, config: Config) -> int | None:
        """The number of the expert's cells in a sample; None for all that remain."""
        return 2

    def samples(self, config: Config, shown: Demonstrations) -> Any:
        """One for each step of each demonstration."""
        return ExpertSamples(shown.train, self.horizon(config))

    def data(self, task: Task, trains: bool) -> TaskData:
        """The `samples`, and what is evaluated."""
        config, shown = task.config, task.demonstrations(trains)
        loading = (config.data.batch_size, config.seed, config.data.workers)
        return TaskData(self.samples(config, shown), shown.val, shown.test, *loading)

    def arguments(self, config: Config, trains: bool) -> dict[str, Any]:
        """Those that the `module_class` takes besides an `Imitation`'s."""
        return {}

    def module(self, task: Task, trains: bool) -> Method:
        """The `module_class` around the `model`."""
        config, kind = task.config, cast(Callable[..., Method], self.module_class)
        model, own = self.model(config), self.arguments(config, trains)
        return kind(model, optimization=self.optimization(config), **own, **self.playing(task))

    def controls(self, task: Task) -> dict[str, Control]:
        """The task's policies that learn nothing. Only `straight` can reach a goal, and plays."""
        seen: Any = task.probed.observation_space if task.environment else {}
        is_given, playing = {"position", "goal"} <= {*seen.keys()}, self.playing(task)
        return {
            name: Control(Imitation(policy, **playing), is_given and name == "straight")
            for name, policy in task.simple_policies(self.horizon(task.config)).items()
        }

    def sections(self, task: Task, module: Method, data: TaskData) -> list[Section]:
        """The routes of any tracks, and the worst episodes and demonstrations, animated."""
        scene = task.environment.scene if task.environment else None
        return imitation_sections(module, data, task.config.data.cell_pixels, self.legend, scene)

    def policy(self, config: Config, model: Any) -> LoadedImitator:
        """A run of 0.1.0 stored no problem, so its environment is asked, if that is safe."""
        data, problem = config.data, config.problem
        channels, moves = data.channels or 3, data.moves or 4
        if not (problem or data.path or ":" in str(config.env.id)):
            with suppress(ConfigError):
                problem = cast(Any, task_of(config).environment).problem(data.channels, moves)
        problem = problem or Problem((0, 0), channels, moves, None)
        return LoadedImitator(model, data.cell_pixels, _picture_size(config), problem)

    def endpoints(self, config: Config) -> EndpointFinder | None:
        """The policy's `endpoints`, as `nap.endpoints` asks."""
        if config.nap.endpoints == "given":
            return None
        return EndpointFinder(config.data.cell_pixels, config.data.channels or 3)

    def rehearse(self, config: Config, module: Method, data: TaskData) -> None:
        """A method of a user's may not know of learned endpoints."""
        if config.nap.endpoints == "learned" and not finds_endpoints(module.model):
            raise ConfigError(
                f"nap.endpoints=learned: the policy of {config.method} is built without endpoints="
            )
        super().rehearse(config, module, data)

    def offered(self, config: Config) -> dict[str, Any]:
        """The arguments that a network gets if its constructor names them."""
        data, pixels = config.data, config.data.cell_pixels
        return {"moves": data.moves or 4, "cell_pixels": pixels, "channels": data.channels or 3}

    def playing(self, task: Task) -> dict[str, Any]:
        """The arguments of `Imitation` that say where it plays."""
        no_reward, picture = task.config.env.no_reward, _picture_size(task.config)
        return {"make_env": task.make_env, "no_reward": no_reward, "picture": picture}


class Baseline(ImitationRecipe):
    """Trains a `ReactivePolicy`, whose network scores the actions, with cross-entropy."""

    networks = {
        "advection": "wayfox.networks:AdvectionActions",
        "conv": "wayfox.networks:ConvActions",
        "resnet18": "wayfox.networks:ResNetActions",
    }
    module_class = BaselineModule

    def model(self, config: Config) -> ReactivePolicy:
        """The network inside a reactive policy."""
        offered = self.offered(config)
        network = self.network(config, offered)
        return ReactivePolicy(network, config.data.frames, offered["moves"], self.endpoints(config))


def _picture_size(config: Config) -> tuple[int, int] | None:
    """The height and width to which pictures are resized; None leaves them as they are."""
    grid, pixels = config.data.grid, config.data.cell_pixels
    return None if grid is None else (grid[0] * pixels, grid[1] * pixels)
