"""NAP with no expert: after each round of play, train the finder, the forecast and the moves."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wayfox.datamodules.play.module import Update
from wayfox.datamodules.play.replay import Replay
from wayfox.envs.episode import Episode, Start
from wayfox.lightning_modules.optimization import Optimization
from wayfox.lightning_modules.play import finding
from wayfox.lightning_modules.play.batches import forecast_batches, move_batches
from wayfox.lightning_modules.play.exploring import exploration_of
from wayfox.lightning_modules.play.loop import PlayLoop
from wayfox.lightning_modules.play.optimizer import play_optimizer, set_rates
from wayfox.lightning_modules.play.returns import Returns, returns_of
from wayfox.lightning_modules.play.settings import USUAL_ROUND, PlaySettings
from wayfox.networks.frames import at_size
from wayfox.networks.play.policy import GIVEN, PlayPolicy
from wayfox.rollouts.acting import Actor
from wayfox.rollouts.agents import Acting
from wayfox.rollouts.boards.search import NoAgent
from wayfox.rollouts.boards.seeing import Framed
from wayfox.rollouts.episodes import TRAINING_SEEDS, Act
from wayfox.rollouts.making import Env

_UPDATES = {"finder": (300, 50, 50), "forecaster": (250, 100, 300), "moves": (125, 125, 600)}
"""For each part of the network: its updates in a usual first, middle and last round."""

_MOVE_CLIPS = (1250, 1000, 6000)
_METRICS = {"finder": "finder_loss", "forecaster": "forecast_loss", "moves": "loss"}
_RARE_JUMPS = 0.005

_LOGGED_EVERY = 10
"""A round's losses are the means over a sample of its updates. Logging one takes a fifth of it."""

_DEFAULT_SETTINGS, _DEFAULT_OPTIMIZATION = PlaySettings(), Optimization(0.004, 0.01)


class PlayModule(PlayLoop):
    """A round's updates train one part of the network after the other, each in a stage of its own.

    Args:
        model: what to train.
        make_env: a Gymnasium id, or a function that makes one environment.
        grid: the rows and columns that are laid over its pictures.
        settings: how much is played, kept and learned.
        optimization: the forecast's rate and decay.
        seed: with the rank and the round, seeds the environments and all draws.
        no_reward: the reward that counts as none.
    """

    model: PlayPolicy

    def __init__(
        self,
        model: PlayPolicy,
        make_env: Callable[..., Env] | str,
        grid: Sequence[int],
        settings: PlaySettings = _DEFAULT_SETTINGS,
        optimization: Optimization = _DEFAULT_OPTIMIZATION,
        seed: int = 0,
        no_reward: float = 0.0,
    ) -> None:
        super().__init__(make_env, settings.steps, settings.memory, seed, no_reward)
        self.model, self.grid = model, tuple(grid)
        self.settings, self.optimization = settings, optimization
        if not len((finder := model.network.finder).scenery):  # Averaging needs its final shape.
            finder.note_scenery(torch.zeros(model.network.picture_shape(grid)), torch.tensor(False))
        self._recorded: Sequence[Episode] = ()
        self._stages: list[dict[str, Any]] = []  # Those of the round that are not over.
        self._batches: Callable[[int], Any] | None = None

    def start_with(self, episodes: Sequence[Episode]) -> None:
        """Learn from these recorded episodes too. They have pictures and actions."""
        self._recorded = episodes

    def viewed(self, env: Env) -> Env:
        """The environment as the policy sees it."""
        given = () if self.settings.pictures_only else GIVEN
        return Framed(env, self.model.network.picture_shape(self.grid), given)

    def recorded(self) -> list[Replay]:
        """The recorded episodes, with no more than the environment tells of its own."""
        if not (self.steps or self._recorded):
            return []
        with self.training_env() as env:
            seen = env.reset(seed=TRAINING_SEEDS[0])[0]
            channels, actions = len(seen["frames"]) // 2, getattr(env.action_space, "n", None)
        if (channels, actions) != (self.model.network.channels, self.model.network.actions):
            raise ValueError(f"the network needs channels={channels} and actions={actions} here")
        self.model.is_given.copy_(torch.tensor([name in seen for name in GIVEN]))
        hidden: dict[str, Any] = {"positions": None} if "position" not in seen else {}
        hidden |= {"goal": None} if "goal" not in seen else {}
        shown = (at_size(each, seen["frames"].shape[1:]) for each in self._recorded if each.steps)
        return [Replay.of(replace(each, **hidden)) for each in shown]

    def round_steps(self, played: int) -> int:
        """As the settings say."""
        return self.settings.round_steps(played)

    def explorer(self, rng: np.random.Generator) -> Act:
        """Random at first. Then a plan may end on a cell for a bonus, if it is a new one."""
        if not self.history:
            return self._random(rng)
        finding.locate(self.model.network, self.replay, afresh=False)
        rewards = self._returns().rewards
        # Not in every round: where a death hides the agent, a deadly colour stays untried.
        is_optimistic = len(self.history) % 2 == 0 and not (rewards > 0).any()
        explores = exploration_of(self.model.network, self.replay, rewards, is_optimistic)
        return Acting(Actor(self.model, self.grid, None, explores, self._horizon))

    def play(self, starts: Sequence[Start]) -> Sequence[Episode]:
        """The policy's episodes, with no exploration."""
        if self.settings.random:
            return self.player.play(self._random(np.random.default_rng(starts[0].seed)), starts)
        return self.player.play(Acting(Actor(self.model, self.grid), is_deterministic=True), starts)

    def begin_round(self) -> int:
        """Lay out the stages. After the first round, the finder is trained only if it may err."""
        network, replay, parts = self.model.network, self.replay, list(_UPDATES)
        if is_first := len(self.history) == 1:
            network.calibrate(replay.pictures[-2 * USUAL_ROUND :].to(self.device))
        if not (is_found := bool(replay.positions[replay.steps].isnan().any())) or not is_first:
            finding.locate(network, replay, afresh=False)
        jumps = finding.jumps(replay)[replay.rounds == len(self.history) - 1].float().mean()
        if not (is_found and (is_first or jumps > _RARE_JUMPS)):
            parts.remove("finder")
        counts = [self._scaled(_UPDATES[part]) for part in parts]
        self._stages, self._batches = [], None
        for place, (part, count) in enumerate(zip(parts, counts, strict=True)):
            self._stages.append({"part": part, "first": sum(counts[:place]), "count": count})
        return sum(counts)

    def batch(self, update: Update) -> Any:
        """One for the part whose stage it is."""
        if update.number == self._stages[0]["first"] + self._stages[0]["count"]:
            self._end_stage()
        stage, accumulated = self._stages[0], self.trainer.accumulate_grad_batches
        if self._batches is None:
            entropy = [self.seed, self.global_rank, update.round, stage["first"], 1]
            with torch.random.fork_rng([]):
                torch.default_generator.manual_seed(
                    int(np.random.default_rng(entropy).integers(2**62))
                )
                self._batches = self._draw(stage["part"], stage["count"] * accumulated)
        return self._batches((update.number - stage["first"]) * accumulated + update.batch)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        """One optimiser for the finder, the forecast and the model of moves."""
        return play_optimizer(self.model.network, self.optimization)

    def training_step(self, batch: Any) -> Tensor:
        """The loss of one part. Each stage has one cycle of the learning rate."""
        stage = self._stages[0]
        loss: Tensor = batch.loss(self.model.network)
        update = self.data.update.number - stage["first"]
        set_rates(self.trainer.optimizers[0], update, stage["count"])
        if update % _LOGGED_EVERY == 0:
            name = f"train/{_METRICS[stage['part']]}"
            self.log(name, loss, on_step=False, on_epoch=True, batch_size=1, sync_dist=True)
        if self.processes > 1:  # DDP waits for a gradient of every weight.
            loss = loss + 0 * sum(weight.sum() for weight in self.parameters())
        return loss

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        """The other parts stay as they are, though DDP has given them gradients of zero."""
        if self.processes > 1:
            part = self.model.network.get_submodule(self._stages[0]["part"])
            for weight in set(self.parameters()) - set(part.parameters()):
                weight.grad = None

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Add the stages that the round has left."""
        super().on_save_checkpoint(checkpoint)
        checkpoint["play"]["stages"] = self._stages

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """The inverse of `on_save_checkpoint`."""
        super().on_load_checkpoint(checkpoint)
        self._stages, self._batches = list(checkpoint["play"]["stages"]), None

    @property
    def _horizon(self) -> int:
        """Until all steps are played, it looks half as far ahead, which takes half the time."""
        horizon = self.model.network.horizon
        return horizon if self.data.played >= self.steps else max(horizon // 2, 2)

    def _random(self, rng: np.random.Generator) -> Act:
        return lambda seen: rng.integers(self.model.network.actions, size=len(seen)).tolist()

    def _scaled(self, usual: tuple[int, int, int]) -> int:
        """The first, middle or last of these, raised for a long round and by the effort."""
        before = self.history[-2]["env_steps"] if len(self.history) > 1 else 0
        size = max((self.data.played - before) / USUAL_ROUND, 1)
        applies = (len(self.history) == 1, True, self.data.played >= self.steps)
        count = max(each for each, is_due in zip(usual, applies, strict=True) if is_due)
        return max(round(count * self.settings.effort * size**0.5), 1)

    def _returns(self) -> Returns:
        jumps = finding.jumps(self.replay)
        return returns_of(self.replay, jumps, self.model.discount, self.no_reward)

    def _draw(self, part: str, count: int) -> Callable[[int], Any]:
        network, replay, is_new = self.model.network, self.replay, len(self.history) == 1
        if part == "finder":
            finding.note_scenery(network, replay)
            return finding.finder_batches(network, replay, count, is_new)
        if part == "forecaster":
            return forecast_batches(network, replay, count, self._horizon, is_new)
        returns = self._returns()
        network.moves.mean_rewards.copy_(returns.mean_rewards)
        for name in ("value", "living_cost", "jump_cost"):
            self.model.get_buffer(name).copy_(getattr(returns, name))
        clips = max(self._scaled(_MOVE_CLIPS) // self.processes, 100)
        return move_batches(network, replay, returns, count, self._horizon, clips)

    def _end_stage(self) -> None:
        """After the finder's, find the agent anew. A new finder must have found one."""
        network, replay = self.model.network, self.replay
        if self._stages[0]["part"] == "finder":
            finding.locate(network, replay, afresh=True)
            is_found = len(self.history) > 1 or finding.is_agent(replay, network.cell_pixels)
            if not self.gathered(is_found)[0]:
                count = len(replay.steps)
                raise NoAgent(f"the first {count:,} steps show no agent that the actions move")
        self._stages, self._batches = self._stages[1:], None
