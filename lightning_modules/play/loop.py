"""What all methods that learn from play share: play a round, learn from the replay, and repeat."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from pytorch_lightning.utilities import rank_zero_warn

from wayfox.datamodules.play.module import PlayData, Update
from wayfox.datamodules.play.replay import Replay
from wayfox.lightning_modules.method import Method
from wayfox.lightning_modules.play.migration import FORMAT, migrate
from wayfox.rollouts.episodes import Act, Player
from wayfox.rollouts.making import Checked, Env

NO_REWARD = (
    "No reward was ever found, so the policy only avoids harm. Raise play.steps. If every ending"
    " is a win, set env.success=terminated."
)
_CUT_SHORT = (
    "Training stopped early, when it had played {:,} of its {:,} steps. trainer.max_steps counts"
    " updates, and play.steps alone sets a run's length."
)


class PlayLoop(Method):
    """One step of the Trainer is one update, and one epoch is one round of play.

    The run ends when `steps` have been played and learned from. A subclass says how it sees an
    environment, how it explores, and what an update is.

    Args:
        make_env: a Gymnasium id, or a function that makes one environment.
        steps: the environment steps to learn from, in all rounds and processes.
        memory: the latest steps that are kept.
        seed: with the rank and the round, seeds the environments and all draws.
        no_reward: the reward that counts as none.

    Attributes:
        envs: how many environments each process plays at once.
        data: the Trainer's `PlayData`, or else one of its own, which does not validate.
    """

    envs = 16

    def __init__(
        self,
        make_env: Callable[..., Env] | str,
        steps: int,
        memory: int,
        seed: int = 0,
        no_reward: float = 0.0,
    ) -> None:
        super().__init__(Player(make_env, no_reward))
        self.steps, self.memory, self.seed, self.no_reward = steps, memory, seed, no_reward
        self.data = PlayData(0, 0)

    def viewed(self, env: Env) -> Env:
        """The environment as it is stored: uint8 `[C, height, width]`, or a dict with `frames`."""
        raise NotImplementedError

    def explorer(self, rng: np.random.Generator) -> Act:
        """Acts on the viewed observations for one round. It may meet an episode in its middle."""
        raise NotImplementedError

    def round_steps(self, played: int) -> int:
        """How many steps the next round plays, if that many are left."""
        raise NotImplementedError

    def recorded(self) -> list[Replay]:
        """The episodes that the replay begins with."""
        return []

    def begin_round(self) -> int:
        """Called once for each round that has been played. Gives its number of updates."""
        return 1

    def batch(self, update: Update) -> Any:
        """What `training_step` gets. A resumed run may ask for it a second time."""
        return update

    @property
    def replay(self) -> Replay:
        """The latest steps of all processes, from the first round on."""
        return cast(Replay, self.data.replay)

    @property
    def history(self) -> list[dict[str, Any]]:
        """A row for each round, as in `PlayData`. A subclass may add figures to it."""
        return self.data.history

    def training_env(self) -> Env:
        """A new environment, viewed."""
        return self.viewed(Checked(cast(Any, self.player.make_env)))

    def setup(self, stage: str) -> None:
        """Hand what has been played so far to the Trainer's data."""
        if stage != "fit":
            return
        if (data := getattr(self.trainer, "datamodule", None)) is None:
            data = self.data  # Lightning then looks for the data's hooks on the module.
            vars(self)["on_before_batch_transfer"] = data.on_before_batch_transfer
        if not isinstance(data, PlayData):
            raise TypeError(f"{type(self).__name__} plays its own data: pass PlayData, or none")
        data.restore(self.data.state())
        self.data, data.learner = data, self

    def train_dataloader(self) -> Any:
        """So that `trainer.fit(module)` needs no data."""
        return self.data.train_dataloader()

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        """Count the update. Callbacks save either before this or after the update."""
        if self.data.update.batch + 1 == self.trainer.accumulate_grad_batches:
            self.data.done = self.data.update.number + 1

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        """Stop after the last round's last update."""
        self.trainer.should_stop |= self.data.is_over

    def on_train_epoch_end(self) -> None:
        """Log how the round's episodes went. With nothing to learn from, stop."""
        self.trainer.should_stop |= self.data.is_over
        if self.history and (mean := self.history[-1]["episode_reward"]) is not None:
            self.log("train/episode_reward", mean, sync_dist=True, reduce_fx="max")

    def further_results(self) -> dict[str, Any]:
        """How training went, and a warning if it was cut short or found no reward."""
        results: dict[str, Any] = {"rounds": self.history} if self.history else {}
        if self.data.done < self.data.updates or 0 < self.data.played < self.steps:
            results["warnings"] = [_CUT_SHORT.format(self.data.played, self.steps)]
        elif self.history and not any(each["rewards"] for each in self.history):
            results["warnings"] = [NO_REWARD]
        return results

    def on_train_end(self) -> None:
        """Say so if no reward was found."""
        if NO_REWARD in self.further_results().get("warnings", []):
            rank_zero_warn(NO_REWARD)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Add the replay, the history and the place in the round."""
        super().on_save_checkpoint(checkpoint)
        checkpoint["play"] = {"format": FORMAT, **self.data.state()}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """The inverse of `on_save_checkpoint`, also for an older format."""
        migrate(checkpoint)
        self.data.restore(checkpoint["play"])

    def teardown(self, stage: str) -> None:
        """Close the environments."""
        super().teardown(stage)
        self.data.close()
