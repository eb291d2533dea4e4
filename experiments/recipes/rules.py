"""Learned rules: learn a tile game's rules from play, and search the states that they predict."""

from pathlib import Path
from typing import Any, NoReturn, cast

from wayfox.conf import Config, ConfigError, Problem
from wayfox.datamodules.task import TaskData
from wayfox.experiments.policies import refuse_goal
from wayfox.experiments.recipes.playing import PlayRecipe
from wayfox.experiments.reports.page import Section
from wayfox.experiments.reports.rules import rules_sections
from wayfox.experiments.tasks import Task
from wayfox.lightning_modules.method import Method
from wayfox.lightning_modules.play.rules import FIRST_ROUND, ONE_PROCESS, RulesModule, cell_of
from wayfox.networks.rules.language import Rule
from wayfox.networks.rules.policy import RulesActor, RulesPlan, RulesPolicy
from wayfox.rollouts.boards.views import view_of


class Rules(PlayRecipe):
    """Trains a `RulesPolicy`."""

    reads, policy_code, needs_tiles = (*PlayRecipe.reads, "rules."), (), True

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
        config, make_env = task.config, task.training_env() if trains else task.make_env
        sizes = config.play.steps, config.rules.budget, config.rules.depth, config.play.memory
        return RulesModule(make_env, *sizes, config.seed, config.env.no_reward, _cell(task.problem))

    def sections(self, task: Task, module: Method, data: TaskData) -> list[Section]:
        """The surprises, the rules, a plan beside what happened, and the worst episodes."""
        return rules_sections(task, cast(RulesModule, module))

    def policy(self, config: Config, model: Any) -> "LoadedRules":
        """A policy that takes the environment's own observations."""
        return LoadedRules(model, cast(Problem, config.problem))


class LoadedRules:
    """Call `reset` at each episode's start, and then the policy itself with each observation.

    Attributes:
        module: holds the rules, and the search's `budget`.
    """

    def __init__(self, module: RulesPolicy, problem: Problem) -> None:
        self.module, self._view = module, view_of(problem.view)
        self.reset()

    @property
    def rules(self) -> tuple[Rule, ...]:
        """What it has learned. Each prints as a sentence, with how often it held."""
        return self.module.learned.rules

    def reset(self) -> None:
        """Forget the episode, and with it what the agent carries."""
        self._actor = RulesActor(self.module)

    def __call__(self, observation: Any, *, goal: Any = None) -> int:
        """The action, which it expects to be taken. It takes no `goal`."""
        refuse_goal(goal)
        return self._actor({0: self._view(observation)})[0]

    def plan(self, observation: Any, *, goal: Any = None) -> RulesPlan:
        """The `actions` that it intends, with `cells` and `pictures`. It takes no step."""
        refuse_goal(goal)
        return self._actor.plan(self._view(observation))

    def export(self, path: str | Path) -> NoReturn:
        """Say that there is nothing to export."""
        raise ValueError("learned rules are searched, and have no network to export to ONNX")


def _cell(problem: Problem) -> tuple[int, int]:
    return cell_of(cast(tuple[int, int], problem.picture), problem.grid)
