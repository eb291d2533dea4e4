"""NAP with no expert: learn from play where the agent is and what its moves do, then plan."""

from dataclasses import fields, replace
from typing import Any, cast

from wayfox.conf import Config, ConfigError, Problem
from wayfox.datamodules.task import TaskData
from wayfox.experiments.play_policy import LoadedPlayer
from wayfox.experiments.recipes.playing import PlayRecipe
from wayfox.experiments.reports.page import Section
from wayfox.experiments.reports.play import play_sections
from wayfox.experiments.runs.checkpoints import Saved
from wayfox.experiments.tasks import Task
from wayfox.experiments.tasks.play import PlayTask
from wayfox.lightning_modules import PlayModule, PlaySettings
from wayfox.lightning_modules.method import Method
from wayfox.lightning_modules.play.settings import LEAST_ROUND
from wayfox.networks import PlayNetwork, PlayPolicy


class NapPlay(PlayRecipe):
    """Trains a `PlayPolicy`."""

    networks = {"play": "wayfox.networks:PlayNetwork"}  # noqa: RUF012
    reads = (*PlayRecipe.reads, "play.", "data.path", "data.cell_pixels", "data.moves")

    def check(self, config: Config) -> None:
        """Refuse a run that has nothing to learn from."""
        super().check(config)
        if not (config.play.steps or config.data.path or config.init or config.play.random):
            raise ConfigError("play.steps=0 leaves nothing to learn from; give data.path or init")
        if 0 < config.play.steps < LEAST_ROUND:
            raise ConfigError(f"play.steps must be 0, or at least {LEAST_ROUND}")

    def model(self, config: Config) -> PlayPolicy:
        """A `PlayNetwork`, or a subclass of the user's, inside its policy."""
        problem, keys = cast(Problem, config.problem), config.play
        sizes = {"channels": problem.channels, "cell_pixels": config.data.cell_pixels}
        network = self.network(config, {}, actions=problem.actions, **sizes)
        if not isinstance(network, PlayNetwork):
            raise ConfigError(f"network.target={config.network.target} is no PlayNetwork")
        return PlayPolicy(network, keys.discount, keys.caution, keys.greedy)

    def module(self, task: Task, trains: bool) -> Method:
        """A `PlayModule`."""
        config, make_env = task.config, task.training_env() if trains else task.make_env
        learning = (self._settings(config), self.optimization(config), config.seed)
        grid, no_reward = task.problem.grid, config.env.no_reward
        module = PlayModule(self.model(config), make_env, grid, *learning, no_reward)
        module.start_with(cast(PlayTask, task).recordings if trains else ())
        return module

    def start_from(self, saved: Saved, module: Method) -> None:
        """Take all of a `nap_play` run's weights, or a `nap_forecast` run's forecast."""
        if saved.config.method == "nap_forecast":
            own, stored = "model.network.forecaster.", saved.content["state_dict"].items()
            weights = {n.removeprefix(own): each for n, each in stored if n.startswith(own)}
            forecaster = cast(Any, module.model).network.forecaster
            replace(saved, content={"state_dict": weights}).fill(forecaster)
        else:
            super().start_from(saved, module)

    def sections(self, task: Task, module: Method, data: TaskData) -> list[Section]:
        """How the reward grew, what the policy has learned, and its worst episodes."""
        return play_sections(task, cast(PlayModule, module))

    def policy(self, config: Config, model: Any) -> LoadedPlayer:
        """A policy that takes the environment's own observations."""
        return LoadedPlayer(model, cast(Problem, config.problem))

    def _settings(self, config: Config) -> PlaySettings:
        return PlaySettings(**{f.name: getattr(config.play, f.name) for f in fields(PlaySettings)})
