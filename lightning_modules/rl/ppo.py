"""Proximal policy optimisation. With a `StreamingCost`, it is SPRL."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import asdict
from statistics import fmean
from typing import Any, cast

import numpy as np
import torch
from pytorch_lightning.core.optimizer import LightningOptimizer
from torch import Tensor
from torch.nn import functional

from wayfox.datamodules import RolloutData
from wayfox.envs.episode import Episode, Start
from wayfox.lightning_modules.method import Method
from wayfox.lightning_modules.optimization import Optimization, rate_factor
from wayfox.lightning_modules.rl.policy_gradient import (
    advantages,
    clipped_loss,
    cost_advantages,
    diagnostics,
)
from wayfox.lightning_modules.rl.self_imitation import RewardedRoutes
from wayfox.lightning_modules.rl.settings import PpoSettings
from wayfox.networks.observations import as_tensors
from wayfox.networks.rl.actor_critic import ActorCritic
from wayfox.networks.rl.encoder import Encoder
from wayfox.networks.rl.sampler import Sampler
from wayfox.reachability.transitions import Steps
from wayfox.reachability.weighting import ScaleFree, Shaping
from wayfox.rollouts.agents import Acting
from wayfox.rollouts.collecting import Collector
from wayfox.rollouts.episodes import Player
from wayfox.rollouts.making import Env
from wayfox.rollouts.tally import Tally

_DEFAULT_SETTINGS = PpoSettings(gamma=0.95, gae_lambda=0.8)
DEFAULT_OPTIMIZATION = Optimization(lr=0.003)

_LIGHTNINGS_EPOCHS = 1000
"""What a Trainer with no limit sets."""


class PpoModule(Method):
    """One step of the Trainer is one rollout and all its minibatches.

    Args:
        model: the policy and its value function.
        make_env: a Gymnasium id, or a function that makes one environment.
        settings: PPO's; by default those of `experiment=ppo`.
        optimization: Adam's. The rate is constant unless `schedule_steps` is given.
        shaping: weighs the reward and the costs; by default there is only the task's reward.
        seed: with the rank and the step, seeds the environments and all draws.
        no_reward: the reward that counts as none.
        scale_free: another name for `shaping`.
    """

    model: ActorCritic

    def __init__(
        self,
        model: ActorCritic,
        make_env: Callable[..., Env] | str,
        settings: PpoSettings = _DEFAULT_SETTINGS,
        optimization: Optimization = DEFAULT_OPTIMIZATION,
        shaping: Shaping | None = None,
        seed: int = 0,
        no_reward: float = 0.0,
        scale_free: ScaleFree | None = None,
    ) -> None:
        super().__init__(Player(make_env, no_reward))
        if shaping and scale_free:
            raise ValueError("give shaping or scale_free, not both")
        if model.cell and settings.envs < settings.minibatches:
            raise ValueError("a recurrent policy needs at least as many envs as minibatches")
        self.automatic_optimization = False
        self.model, self.make_env = model, cast(Callable[..., Env], self.player.make_env)
        self.settings, self.optimization, self.seed = settings, optimization, seed
        self.shaping = scale_free or shaping or Shaping()
        self.shaping.attach(model.observation_space, no_reward)
        # RNet is no submodule: it keeps its own weights in step between the processes.
        self.rnet, self.tally = self.shaping.rnet, Tally(validations=[])
        self.collector: Collector | None = None
        self._routes = RewardedRoutes(model.layout, settings.envs)
        self._lacks_unit = False
        if model.log_std is not None:
            model.log_std.requires_grad_(settings.spread is None)

    def forward(self, observations: Any) -> Tensor:
        """The most likely actions for a batch of observations, each as an episode's first."""
        states = [torch.as_tensor(part) for part in self.model.layout.arrays(observations)]
        parts = [(p.float() if p.is_floating_point() else p).to(self.device) for p in states]
        with torch.no_grad():
            outputs, _ = self.model(parts, self.model.initial_hidden(len(parts[0])))
            return self.model.for_environment(self.model.choose(outputs.cpu())).to(self.device)

    def train_dataloader(self) -> Any:
        """So that `trainer.fit(module)` needs no data. With `RolloutData` it also validates."""
        return RolloutData(0, 0).train_dataloader()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        """AdamW, with the constants that are usual for PPO."""
        return self.optimization.optimizer(self, betas=(0.9, 0.999), eps=1e-5)

    def on_fit_start(self) -> None:
        """Refuse a length in epochs, each of which would be thousands of rollouts."""
        super().on_fit_start()
        trainer = self.trainer
        counts_epochs = trainer.max_epochs not in (None, -1, _LIGHTNINGS_EPOCHS)
        if counts_epochs and trainer.max_steps == -1 and trainer.limit_train_batches == 1.0:
            raise ValueError("PPO has no epochs: give the Trainer max_steps, which counts rollouts")

    def on_train_start(self) -> None:
        """Start the environments."""
        self._rng = np.random.default_rng([self.seed, self.global_rank, self.global_step])
        envs = (self.make_env, self.settings.envs, self._rng, self.player.no_reward)
        self.collector = Collector(self.model, *envs, self.settings.asynchronous)
        if self.rnet is not None:
            self.rnet.to(self.device)
            self.rnet.rng = self._rng
            if self.trainer.world_size > 1:
                self.rnet.synchronise()

    def training_step(self, batch: object) -> None:
        """Collect a rollout, estimate its advantages, and improve the policy on it."""
        settings, model, encoder = self.settings, self.model, self.model.encoder
        if settings.spread is not None and model.log_std is not None:
            share = min(1, (self.global_step + 1) / settings.spread_rollouts)
            model.log_std.data.fill_(np.log1p(share * (settings.spread - 1)))
        steps, actions, hidden = cast(Collector, self.collector).collect(settings.rollout)
        if self._lacks_unit:
            self._rescale_critic(steps)
        states = as_tensors(steps.before.ravel(), self.device)
        ended = torch.from_numpy(steps.ended.ravel()).to(self.device)
        if isinstance(encoder, Encoder):
            encoder.observe(states, self.averaged)
        with torch.no_grad():
            inputs = model.recall(features := encoder(states), hidden[: settings.envs], ended)
            old = model.assess(inputs, actions)
            advantage, excess, detours, figures = self._estimates(steps, inputs, old.values)
        left = 1 - self.shaping.fade * self.tally.recent_success
        returns, penalty = old.values + excess, left * self.shaping.beta * detours
        if imitation := left * self.shaping.imitation:
            self._routes.add(steps, hidden, actions, self.shaping.no_reward)

        learns, log_ratios = any(weight.requires_grad for weight in encoder.parameters()), []
        for rows in (batches := self._minibatches()):
            batch = rows.ravel()
            chosen = [each.index_select(0, batch) for each in (states if learns else [features])]
            encoded = encoder(chosen) if learns else chosen[0]
            new = model.assess(model.recall(encoded, hidden[rows[0]], ended[batch]), actions[batch])
            log_ratios.append(new.log_probabilities - old.log_probabilities[batch])
            loss = clipped_loss(log_ratios[-1], advantage[batch], settings.clip, penalty[batch])
            value_loss = functional.mse_loss(new.values, returns[batch])
            entropy = new.entropies.mean()
            loss = loss + settings.value_weight * value_loss - settings.entropy * entropy
            loss = loss + left * self.shaping.barrier * new.barrier
            if imitation and len(self._routes):
                loss = loss + imitation * self._imitation_loss(len(batch))
            self._descend(loss, counted=rows is batches[-1])
        learning = {"loss": loss, "value_loss": value_loss, "entropy": entropy}
        last_pass = torch.cat(log_ratios[-settings.minibatches :])
        learning |= diagnostics(last_pass, settings.clip, old.values, returns)
        self._note(steps, figures | {n: each.item() for n, each in learning.items()})

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        """Clip the gradient, which by now is unscaled, and set the rate."""
        weights = optimizer.param_groups[0]["params"]
        torch.nn.utils.clip_grad_norm_(weights, self.settings.max_grad_norm)
        if steps := self.optimization.schedule_steps:
            rate = self.optimization.lr * rate_factor(self.global_step, steps)
            optimizer.param_groups[0]["lr"] = rate

    def play(self, starts: Sequence[Start]) -> Sequence[Episode]:
        """Actions are drawn as in training, but from the starts' own seeds."""
        rng = np.random.default_rng([each.seed for each in starts])
        return self.player.play(Acting(Sampler(self.model, rng)), starts)

    def on_validation_epoch_end(self) -> None:
        """Also add the result to the tally."""
        super().on_validation_epoch_end()
        is_training = self.trainer.state.fn == "fit" and not self.trainer.sanity_checking
        if is_training and "val" in self.outcomes:
            self.tally.add_validation(self.results["val"]["success"])

    def further_results(self) -> dict[str, Any]:
        """How training went."""
        names = ("env_steps", "steps_to_90", "mean_success", "mean_val_success")
        return {name: getattr(self.tally, name) for name in names}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Add the tally and what the shaping has learned."""
        super().on_save_checkpoint(checkpoint)
        checkpoint["rl"] = {"tally": asdict(self.tally), **self.shaping.state_dict()}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """The inverse of `on_save_checkpoint`."""
        self.tally = Tally(**deepcopy(checkpoint["rl"]["tally"]))
        self.shaping.load_state_dict(checkpoint["rl"])
        self._lacks_unit = not self.shaping.largest_reward

    def teardown(self, stage: str) -> None:
        """Close the environments."""
        super().teardown(stage)
        if self.collector is not None:
            self.collector.envs.close()

    def _rescale_critic(self, steps: Steps) -> None:
        """A critic of release 0.1.0 learned from unscaled rewards. It would reverse advantages."""
        self._lacks_unit, size = False, max(self.gathered(np.abs(steps.rewards).max()))
        for weight in self.model.critic[-1].parameters():
            weight.data /= max(1, min(size, self.shaping.reward_clip or size))

    def _estimates(self, steps: Steps, inputs: Tensor, values: Tensor) -> Any:
        """`[T·N]` advantages for the policy, for the critic and of the cost, and figures to log."""
        model, settings, shaping = self.model, self.settings, self.shaping
        now = values.cpu().numpy().reshape(steps.ended.shape)
        following, cut = np.roll(now, -1, axis=0), steps.ended.copy()
        cut[-1] = True
        hidden = inputs[torch.from_numpy(cut.ravel()).to(self.device), model.features :]
        last = model.recall(model.encoder(as_tensors(steps.after[cut], self.device)), hidden)
        following[cut] = model.critic(last).float().cpu().numpy()[:, 0]

        success, gamma = self.tally.recent_success, settings.gamma
        rewards, costs, figures = shaping(steps, success, gamma, float(now.min()), self.gathered)
        rewards /= shaping.largest_reward or 1
        given = (rewards, now, following, steps.ended, steps.terminal)
        # Until the critic has learned the step penalty, it is an error that all steps share.
        policy, critic = (
            advantages(*given, gamma, settings.gae_lambda, centred)
            for centred in (shaping.step_penalty > 0, False)
        )
        arrays = np.stack([policy, critic, cost_advantages(costs, steps.ended)]) * ~steps.idle
        return *torch.from_numpy(arrays).flatten(1).to(values), figures

    def _imitation_loss(self, batch_size: int) -> Tensor:
        """How unlikely the policy is to take steps of the routes that led to a reward."""
        model, shown = self.model, self._routes.sample(batch_size, self._rng, self.device)
        inputs = model.recall(model.encoder(shown.states), shown.hidden.to(self.dtype))
        return -(shown.weights * model.assess(inputs, shown.actions).log_probabilities).mean()

    def _minibatches(self) -> list[Tensor]:
        """`[L, B]` steps for each: single ones, or for a recurrent policy whole rollouts."""
        settings = self.settings
        length = settings.rollout if self.model.cell else 1
        rows = np.arange(settings.rollout * settings.envs).reshape(length, -1)
        return [
            torch.from_numpy(rows[:, part]).to(self.device)
            for _ in range(settings.epochs)
            for part in np.array_split(self._rng.permutation(rows.shape[1]), settings.minibatches)
        ]

    def _descend(self, loss: Tensor, counted: bool) -> None:
        """One optimiser step. Only those that are `counted` advance the Trainer's own step."""
        optimizer = cast(LightningOptimizer, self.optimizers())
        optimizer.optimizer.zero_grad()
        self.manual_backward(loss)
        if counted:
            optimizer.step()
        else:
            self.trainer.strategy.optimizer_step(optimizer.optimizer, lambda: None)
        torch.clear_autocast_cache()  # It would keep the old weights for the next minibatch.

    def _note(self, steps: Steps, figures: dict[str, float]) -> None:
        ended = self.gathered(steps.episodes)
        episodes = [episode for part in ended for episode in part]
        self.tally.add(episodes, self.settings.rollout, self.settings.envs * len(ended))
        if episodes:
            figures["episode_success"] = fmean(each.outcome == "success" for each in episodes)
            figures["episode_reward"] = fmean(each.reward for each in episodes)
            figures["episode_length"] = fmean(each.length for each in episodes)
        if self.rnet is not None and self.rnet.accuracy is not None:
            figures["rnet_accuracy"] = self.rnet.accuracy

        named = {f"train/{name}": value for name, value in figures.items()}
        # `self.log` would take a tenth of the time, and repeat a figure at steps that have none.
        self.trainer.callback_metrics.update({n: torch.tensor(v) for n, v in named.items()})
        if self.global_step % self.trainer.log_every_n_steps == 0:  # type: ignore[attr-defined]
            for logger in self.loggers:
                logger.log_metrics(
                    named | {"env_steps": self.tally.env_steps}, self.global_step - 1
                )
