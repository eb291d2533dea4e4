"""The DataModule of the methods that learn from play. One epoch is one round."""

from collections.abc import Iterator, Sequence
from itertools import product
from statistics import fmean
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from pytorch_lightning import Trainer

from wayfox.datamodules.batching import Chunk
from wayfox.datamodules.play.replay import Replay
from wayfox.datamodules.play.trajectories import RoundCollector, RunningEpisode
from wayfox.datamodules.starts import RolloutData
from wayfox.envs.outcomes import is_gain
from wayfox.rollouts.episodes import Act
from wayfox.rollouts.making import Env

_MOST_BYTES = 2**30


class Update(NamedTuple):
    """Update `number` of the `count` in a round. With accumulation it has several batches."""

    round: int
    number: int
    count: int  # type: ignore[assignment]
    batch: int = 0


class _Learner(Protocol):
    """What `PlayData` asks of its module. `PlayLoop` says what each part means."""

    steps: int
    memory: int
    seed: int
    envs: int
    no_reward: float

    @property
    def trainer(self) -> Trainer: ...
    def training_env(self) -> Env: ...
    def explorer(self, rng: np.random.Generator) -> Act: ...
    def round_steps(self, played: int) -> int: ...
    def recorded(self) -> list[Replay]: ...
    def begin_round(self) -> int: ...
    def batch(self, update: Update) -> Any: ...
    def gathered(self, part: Any) -> list[Any]: ...


class PlayData(RolloutData):
    """Plays a round with its module's explorer, keeps the steps, and gives the round's updates.

    The processes share out a round's steps, and each keeps those of all.

    Args:
        val: the number of episodes that each validation plays, or their chunks.
        test: the same for the test.
        keeps_success: false if `info` calls an episode won for something other than its last step.

    Attributes:
        replay: the latest steps. The episodes that still run come last.
        history: for each round, the `env_steps` so far, its finished `episodes` and their mean
            `episode_reward`, and the `rewards` in the replay.
        updates: how many the latest round has, and `done` how many of them have been made.
        update: the one whose batch was drawn last.
    """

    learner: _Learner

    def __init__(
        self,
        val: int | Sequence[Chunk] = 16,
        test: int | Sequence[Chunk] = 200,
        keeps_success: bool = True,
    ) -> None:
        super().__init__(val, test)
        self.keeps_success, self.updates, self.done = keeps_success, 0, 0
        self.update = Update(0, 0, 0)
        self.replay: Replay | None = None
        self.history: list[dict[str, Any]] = []
        self._running: list[dict[str, Any]] = []
        self._collector: RoundCollector | None = None

    @property
    def played(self) -> int:
        """The environment steps so far."""
        return int(self.history[-1]["env_steps"]) if self.history else 0

    @property
    def is_over(self) -> bool:
        """Whether all steps have been played and learned from."""
        return self.done >= self.updates and self.played >= self.learner.steps

    def train_dataloader(self) -> Any:
        """Each pass gives the updates that the round has left, or else plays the next round."""
        return _Epochs(self)

    def epoch(self) -> Iterator[Update]:
        """Lightning fetches one batch ahead, so this only numbers them. They are drawn later."""
        if self.done >= self.updates and not (self.history and self.is_over):
            self._play_round()
        batches = range(self.learner.trainer.accumulate_grad_batches)
        for number, batch in product(range(self.done, self.updates), batches):
            yield Update(len(self.history) - 1, number, self.updates, batch)

    def on_before_batch_transfer(self, batch: Any, dataloader_idx: int) -> Any:
        """Draw an update's batch, which may depend on the update before it."""
        if not isinstance(batch, Update):
            return batch
        self.update = batch
        return self.learner.batch(batch)

    def state(self) -> dict[str, Any]:
        """What a checkpoint holds. The module saves it, since it may have been given no data."""
        replay = None if self.replay is None else self.replay._asdict()
        counts = {"updates": self.updates, "done": self.done}
        return {"replay": replay, "history": self.history, "running": self._running, **counts}

    def restore(self, state: dict[str, Any]) -> None:
        """The inverse of `state`."""
        self.close()
        stored, self.updates, self.done = state["replay"], state["updates"], state["done"]
        self.replay = stored and Replay(**{name: each.cpu() for name, each in stored.items()})
        self.history, self._running = list(state["history"]), state["running"]

    def close(self) -> None:
        """Close the environments."""
        if self._collector is not None:
            self._collector.close()
        self._collector = None

    def _play_round(self) -> None:
        learner, number = self.learner, len(self.history)
        rank, ranks = learner.trainer.global_rank, learner.trainer.world_size
        steps = min(learner.round_steps(self.played), learner.steps - self.played)
        rng = np.random.default_rng([learner.seed, rank, number])
        if self._collector is None:
            mine = [each for each in self._running if each["rank"] % ranks == rank]
            self._collector = RoundCollector(learner.training_env, mine)
        device = learner.trainer.strategy.root_device
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            torch.manual_seed(rng.integers(2**62))
            act, share = learner.explorer(rng), (steps + rank) // ranks
            touched = self._collector.play(act, share, learner.envs, number, rng)
            parts = learner.gathered([_packed(each, rank) for each in touched])
            episodes = [each for part in parts for each in part]
            self._keep(episodes)
            if self.replay is not None:
                self._note(steps, [rows for rows, running in episodes if not running], self.replay)
                self.updates, self.done = learner.begin_round(), 0

    def _keep(self, episodes: list[tuple[Replay, dict[str, Any] | None]]) -> None:
        """Episodes that were running give up their rows, and come again with their new steps."""
        if self.replay is None:
            parts = self.learner.recorded()
        else:
            unfinished = sum(len(each["actions"]) + 2 for each in self._running)
            parts = [self.replay.rows(0, max(len(self.replay.actions) - unfinished, 0))]
        for rows, running in sorted(episodes, key=lambda each: each[1] is not None):
            if running or len(rows.steps):
                parts.append(rows._replace(success=rows.success & self.keeps_success))
        self._running = [running for _, running in episodes if running]
        if parts:
            replay = Replay.joined(parts)
            most = _MOST_BYTES // replay.pictures[0].numel()
            self.replay = replay.latest(min(self.learner.memory, most))

    def _note(self, steps: int, ended: list[Replay], replay: Replay) -> None:
        returns = [float(e.rewards.sum()) for e in ended if (e.terminated | e.truncated).any()]
        paid = is_gain(replay.rewards.numpy(), self.learner.no_reward)
        found = (torch.from_numpy(paid) | replay.success)[replay.steps]
        row = {"env_steps": self.played + steps, "episodes": len(returns)}
        mean = fmean(returns) if returns else None
        self.history.append({**row, "episode_reward": mean, "rewards": int(found.sum())})


def _packed(trajectory: RunningEpisode, rank: int) -> tuple[Replay, dict[str, Any] | None]:
    """Its rows, and if it still runs, what is needed to play it again."""
    taken = {name: list(trajectory.steps[name]) for name in ("actions", "rounds")}
    running = {"seed": trajectory.seed, "rank": rank, **taken}
    return trajectory.replay(), None if trajectory.is_over else running


class _Epochs:
    def __init__(self, data: PlayData) -> None:
        self._data = data

    def __iter__(self) -> Iterator[Update]:
        return self._data.epoch()
