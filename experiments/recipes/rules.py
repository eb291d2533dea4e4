"""Learned rules: learn a tile game's rules from play, and search the states that they predict."""

from typing import Any, cast

from wayfox.conf import Config, ConfigError, Problem
from wayfox.datamodules.task import TaskData
from wayfox.experiments.policies import LoadedPolicy
from wayfox.experiments.recipes.playing import PlayRecipe
from wayfox.experiments.reports.page import Section
from wayfox.experiments.reports.rules import rules_sections
from wayfox.experiments.tasks import Task
from wayfox.lightning_modules.method import Method
from wayfox.lightning_modules.play.rules import FIRST_ROUND, ONE_PROCESS, RulesModule, cell_of
from wayfox.networks.rules.policy import RulesActor, RulesPolicy
from wayfox.rollouts.boards.views import View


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
