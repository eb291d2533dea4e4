"""What the recipes that learn from play share."""

from typing import Any, ClassVar, cast

from wayfox.conf import Config, ConfigError
from wayfox.datamodules import PlayData
from wayfox.datamodules.task import TaskData
from wayfox.experiments.assessing import RandomPlay, assessment
from wayfox.experiments.controls import Control
from wayfox.experiments.recipes.recipe import Recipe
from wayfox.experiments.tasks import Task
from wayfox.experiments.tasks.play import PlayTask
from wayfox.lightning_modules.method import Method
from wayfox.rollouts import Player

_BOARD = ("data.grid", "data.crop", "data.channels_first")


class PlayRecipe(Recipe):
    """It is given the board of any game, and is judged beside random play.

    Its module is a `PlayLoop`. The latest checkpoint has learned the most, so it is the best.
    """

    ranked = ()
    reads: ClassVar[tuple[str, ...]] = ("play.steps", "play.memory", *_BOARD)
    has_schedule, on_grid, learns_from_play = False, True, True

    def check(self, config: Config) -> None:
        """Refuse what has no meaning in rounds of play, whose lengths are not known beforehand."""
        for name in ("val_check_interval", "limit_train_batches"):
            if type(value := config.trainer.get(name)) is float and value != 1:
                raise ConfigError(f"trainer.{name} must count updates for {config.method}")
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

    def rehearse(self, config: Config, module: Method, data: TaskData) -> None:
        """Nothing is left to try: the task has checked the environment."""

    def controls(self, task: Task) -> dict[str, Control]:
        """Random actions, at the same repeat. They need no pictures, so none is rendered."""
        player = Player(cast(PlayTask, task).blind_env, task.config.env.no_reward)
        return {"random": Control(RandomPlay(player, cast(int, task.problem.actions)), plays=True)}

    def further_results(self, task: Task, module: Method) -> dict[str, Any]:
        """How training went, and the `assessment`."""
        return module.further_results() | self.assessment(task, module)

    def assessment(self, task: Task, module: Method) -> dict[str, Any]:
        """The return's standard error, and advice that follows from how the episodes failed."""
        return assessment(module.played("test"), task.config.env.no_reward, *self.advice(task))

    def advice(self, task: Task) -> tuple[str, str]:
        """What to try if episodes run out of time, and if they are lost."""
        if self.needs_tiles:
            return (
                "The search found no way to a reward. Raise play.steps if training seldom reached"
                " one, and else rules.budget. If the picture does not show all that matters,"
                " experiment=sprl fits better.",
                "The rules did not foresee the danger, so raise play.steps. If things move by"
                " themselves, experiment=nap_play may fit better.",
            )
        other = "rules" if cast(PlayTask, task).board.is_tiled else "sprl"
        return (
            "The plan knows only the agent's cell. If a reward needs more, such as a key, a heading"
            f" or a pushed box, experiment={other} fits better. If it does not, raise play.steps,"
            " or lower play.caution.",
            "Raise play.steps if the harm was not foreseen, and play.caution if it was. If the"
            f" danger depends on more than the agent's cell, experiment={other} fits better.",
        )
