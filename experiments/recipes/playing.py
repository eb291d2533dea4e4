"""The methods that learn from play: NAP with no expert, and learned rules."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from wayfox.conf import Config, ConfigError, Problem
from wayfox.datamodules import PlayData, TaskData
from wayfox.experiments.controls import Control, RandomPlay, assessment
from wayfox.experiments.policies import LoadedPolicy
from wayfox.experiments.recipes.recipe import Recipe, settings_of
from wayfox.experiments.reports.page import Section
from wayfox.experiments.reports.play import play_sections
from wayfox.experiments.reports.rules import rules_sections
from wayfox.experiments.runs.checkpoints import Saved
from wayfox.experiments.tasks import Task
from wayfox.experiments.tasks.play import PlayTask
from wayfox.lightning_modules import Method, PlayModule, PlaySettings
from wayfox.lightning_modules.play.rules import FIRST_ROUND, ONE_PROCESS, RulesModule, cell_of
from wayfox.lightning_modules.play.settings import LEAST_ROUND
from wayfox.networks import PlayNetwork, PlayPolicy
from wayfox.networks.rules.policy import RulesActor, RulesPolicy
from wayfox.rollouts import Player
from wayfox.rollouts.acting import Actor
from wayfox.rollouts.boards.views import View

_BOARD = ("data.grid", "data.crop", "data.channels_first")


class PlayRecipe(Recipe):
    """It is given the board of any game, and is judged beside random play.

    Its module is a `PlayLoop`. The latest checkpoint has learned the most, so it is the best.

    Attributes:
        advice: what to try if episodes run out of time, and if they are lost. `{other}` stands for
            `rules` on a board of tiles, and else for `sprl`.
    """

    ranked, is_offline = (), False
    needs: Sequence[str] = ("play",)
    reads: Sequence[str] = ("play.steps", "play.memory", *_BOARD)
    advice: tuple[str, str]

    def check(self, config: Config) -> None:
        """Refuse what has no meaning in rounds of play, whose lengths are not known beforehand."""
        for name in ("val_check_interval", "limit_train_batches"):
            if type(value := config.trainer.get(name)) is float and value != 1:
                raise ConfigError(f"trainer.{name} must count updates for {config.method}")
        if config.data.tracks:
            raise ConfigError(f"data.tracks is for NAP and the baseline, not for {config.method}")
        if config.data.path and not config.env.id:
            raise ConfigError(
                f"{config.method} needs env.id, the game that data.path was recorded in"
            )

    def data(self, task: Task, trains: bool) -> TaskData:
        """It plays the rounds, and has the episodes of validation and test."""
        if trains:
            cast(PlayTask, task).recordings  # noqa: B018 - A resumed run checks them next.
        episodes = task.episodes(task.config.data.val_levels * trains, tell_split=False)
        return PlayData(*episodes, keeps_success=task.config.env.success != "reward")

    def check_length(self, config: Config, last: Saved) -> None:
        """Also in steps of play."""
        super().check_length(config, last)
        if config.play.steps < (played := _played(last)):
            raise ConfigError(f"play.steps must be at least {played:,}, which the run has played")

    def has_ended(self, config: Config, last: Saved) -> bool:
        """Also if all of `play.steps` have been played and learned from."""
        state = last.content["play"]
        has_played = _played(last) == config.play.steps and state["done"] == state["updates"]
        return super().has_ended(config, last) or has_played

    def controls(self, task: Task) -> dict[str, Control]:
        """Random actions, at the same repeat. They need no pictures, so none is rendered."""
        player = Player(cast(Any, task.environment).blind_env, task.config.env.no_reward)
        return {"random": Control(RandomPlay(player, cast(int, task.problem.actions)), plays=True)}

    def results(self, task: Task, module: Method) -> dict[str, Any]:
        """How training went, the return's standard error, and advice on how the episodes failed."""
        other = "rules" if cast(PlayTask, task).board.is_tiled else "sprl"
        advice = (each.format(other=other) for each in self.advice)
        assessed = assessment(module.played("test"), task.config.env.no_reward, *advice)
        return module.further_results() | assessed


class NapPlay(PlayRecipe):
    """Trains a `PlayPolicy`."""

    networks = {"play": "wayfox.networks:PlayNetwork"}
    reads = (*PlayRecipe.reads, "play.", "data.path", "data.cell_pixels", "data.moves")
    advice = (
        "The plan knows only the agent's cell. If a reward needs more, such as a key, a heading or"
        " a pushed box, experiment={other} fits better. If it does not, raise play.steps, or lower"
        " play.caution.",
        "Raise play.steps if the harm was not foreseen, and play.caution if it was. If the danger"
        " depends on more than the agent's cell, experiment={other} fits better.",
    )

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
        config, make_env = task.config, task.env_for(trains)
        learning = (settings_of(PlaySettings, config, "play"), self.optimization(config))
        grid, no_reward = task.problem.grid, config.env.no_reward
        module = PlayModule(self.model(config), make_env, grid, *learning, config.seed, no_reward)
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
        return play_sections(cast(PlayModule, module))

    def policy(self, config: Config, model: Any) -> LoadedPolicy:
        """A policy that takes the environment's own observations."""
        problem = cast(Problem, config.problem)
        actor = Actor(model, problem.grid, problem.picture)
        return LoadedPolicy(model, actor, View(**problem.view or {}))


class Rules(PlayRecipe):
    """Trains a `RulesPolicy`."""

    reads, policy_code, needs = (*PlayRecipe.reads, "rules."), (), ("play", "tiles")
    advice = (
        "The search found no way to a reward. Raise play.steps if training seldom reached one, and"
        " else rules.budget. If the picture does not show all that matters, experiment=sprl fits"
        " better.",
        "The rules did not foresee the danger, so raise play.steps. If things move by themselves,"
        " experiment=nap_play may fit better.",
    )

    def check(self, config: Config) -> None:
        """Refuse what only a network could use."""
        super().check(config)
        if config.trainer.get("devices", 1) != 1 or config.trainer.get("num_nodes", 1) != 1:
            raise ConfigError(ONE_PROCESS)
        if config.data.path or config.init:
            raise ConfigError(
                "rules are learned from the run's own play, so they take no data.path and no init."
                " To go on from a run, use resume=RUN play.steps=N"
            )
        if config.play.steps < FIRST_ROUND:
            raise ConfigError(f"play.steps must be at least {FIRST_ROUND}, to find the agent")

    def model(self, config: Config) -> RulesPolicy:
        """One that has learned nothing."""
        problem, keys = cast(Problem, config.problem), config.rules
        return RulesPolicy(_cell(problem), cast(int, problem.actions), keys.budget, keys.depth)

    def module(self, task: Task, trains: bool) -> Method:
        """A `RulesModule`."""
        config, make_env = task.config, task.env_for(trains)
        sizes = config.play.steps, config.rules.budget, config.rules.depth, config.play.memory
        return RulesModule(make_env, *sizes, config.seed, config.env.no_reward, _cell(task.problem))

    def sections(self, task: Task, module: Method, data: TaskData) -> list[Section]:
        """The surprises, the rules, a plan beside what happened, and the worst episodes."""
        return rules_sections(cast(RulesModule, module))

    def policy(self, config: Config, model: Any) -> LoadedPolicy:
        """A policy that takes the environment's own observations."""
        view = View(**cast(Problem, config.problem).view or {})
        return LoadedPolicy(model, RulesActor(model), view)


def _cell(problem: Problem) -> tuple[int, int]:
    return cell_of(cast(tuple[int, int], problem.picture), problem.grid)


def _played(last: Saved) -> int:
    history = last.content["play"]["history"]
    return history[-1]["env_steps"] if history else 0
