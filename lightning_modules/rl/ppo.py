"""Proximal policy optimisation. With a `StreamingCost`, it is SPRL."""

from collections.abc import Callable, Sequence
from functools import partial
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
from wayfox.lightning_modules.optimization import Optimization, keep_implementation, rate_factor
from wayfox.lightning_modules.rl.estimator import Context, Estimator
from wayfox.lightning_modules.rl.policy_gradient import clipped_loss, diagnostics
from wayfox.lightning_modules.rl.scale_free import ScaleFree
from wayfox.lightning_modules.rl.settings import PpoSettings
from wayfox.lightning_modules.rl.shaping import Shaping
from wayfox.networks.observations import as_tensors
from wayfox.networks.rl.actor_critic import ActorCritic
from wayfox.networks.rl.encoder import Encoder
from wayfox.rollouts.collecting import Collector, Rollout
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
        shaping: turns a rollout into advantages; by default from the task's reward alone.
        seed: with the rank and the step, seeds the environments and all draws.
        no_reward: the reward that counts as none.
        scale_free: SPRL's default form, to do that in place of `shaping`.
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
        self.automatic_optimization = False
        self.model, self.make_env = model, cast(Callable[..., Env], self.player.make_env)
        self.settings, self.optimization, self.seed = settings, optimization, seed
        self.estimator: Estimator = scale_free or shaping or Shaping()
        self.estimator.attach(model)
        # RNet is no submodule: it keeps its own weights in step between the processes.
        self.rnet = self.estimator.rnet
        self.tally = Tally()
        self.collector: Collector | None = None

    def forward(self, observations: Any) -> Tensor:
        """The most likely action for each of a batch of observations, as arrays or tensors."""
        states = [torch.as_tensor(part) for part in self.model.layout.arrays(observations)]
        parts = [(p.float() if p.is_floating_point() else p).to(self.device) for p in states]
        actions = self.model.for_environment(self.model.most_likely(parts))
        return torch.from_numpy(actions).to(self.device)

    def train_dataloader(self) -> Any:
        """So that `trainer.fit(module)` needs no data. With `RolloutData` it also validates."""
        return RolloutData(0, 0).train_dataloader()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        """AdamW. Lightning leaves the gradients of a fused one scaled, so 16-mixed gets none."""
        rate, decay = self.optimization.lr, self.optimization.weight_decay
        fused = getattr(self.trainer.precision_plugin, "scaler", None) is None
        adam = torch.optim.AdamW(self.parameters(), rate, eps=1e-5, weight_decay=decay, fused=fused)
        keep_implementation(adam)
        return adam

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
        settings = self.settings
        rollout = cast(Collector, self.collector).collect(settings.rollout)
        states = as_tensors(rollout.before.ravel(), self.device)
        actions = torch.from_numpy(rollout.actions).flatten(0, 1).to(self.device)
        if isinstance(encoder := self.model.encoder, Encoder):
            encoder.observe(states, partial(self.trainer.strategy.reduce, reduce_op="mean"))
        with torch.no_grad():
            old = self.model.assess(features := encoder(states), actions)
        learns = any(weight.requires_grad for weight in encoder.parameters())
        estimates = self.estimator(rollout, self._context(rollout, old.values))
        advantage, excess, penalty = (
            torch.from_numpy((each * ~rollout.idle).ravel()).to(old.values)
            for each in (estimates.policy, estimates.critic, estimates.penalties)
        )
        returns = excess + old.values

        batches = [
            torch.from_numpy(batch).to(self.device)
            for _ in range(settings.epochs)
            for batch in np.array_split(self._rng.permutation(len(actions)), settings.minibatches)
        ]
        log_ratios = []
        for batch in batches:
            chosen = [each.index_select(0, batch) for each in (states if learns else [features])]
            new = self.model.assess(encoder(chosen) if learns else chosen[0], actions[batch])
            log_ratios.append(new.log_probabilities - old.log_probabilities[batch])
            loss = clipped_loss(log_ratios[-1], advantage[batch], settings.clip, penalty[batch])
            value_loss = functional.mse_loss(new.values, returns[batch])
            entropy = new.entropies.mean()
            loss = loss + settings.value_weight * value_loss - settings.entropy * entropy
            if estimates.barrier:
                loss = loss + estimates.barrier * new.barrier
            self._descend(loss, counted=batch is batches[-1])
        learning = {"loss": loss, "value_loss": value_loss, "entropy": entropy}
        last_pass = torch.cat(log_ratios[-settings.minibatches :])
        learning |= diagnostics(last_pass, settings.clip, old.values, returns)
        self._note(rollout, estimates.figures | {n: each.item() for n, each in learning.items()})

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

        def act(observations: dict[int, Any]) -> Any:
            states = self.model.layout.pack_each([*observations.values()])
            return self.model.for_environment(self.model.sample(states, rng))

        return self.player.play(act, starts)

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
        """Add the tally and what the estimator has learned."""
        super().on_save_checkpoint(checkpoint)
        checkpoint["rl"] = {"tally": self.tally.state_dict(), **self.estimator.state_dict()}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """The inverse of `on_save_checkpoint`."""
        self.tally.load_state_dict(checkpoint["rl"]["tally"])
        self.estimator.load_state_dict(checkpoint["rl"])

    def teardown(self, stage: str) -> None:
        """Close the environments."""
        super().teardown(stage)
        if self.collector is not None:
            self.collector.envs.close()

    @torch.no_grad()
    def _context(self, rollout: Rollout, flat_values: Tensor) -> Context:
        values = flat_values.cpu().numpy().reshape(rollout.rewards.shape)
        next_values, cut = np.roll(values, -1, axis=0), rollout.ended.copy()
        cut[-1] = True
        features = self.model.encoder(as_tensors(rollout.after[cut], self.device))
        next_values[cut] = self.model.critic(features).float().cpu().numpy()[:, 0]
        return Context(
            values,
            next_values,
            self.settings.gamma,
            self.settings.gae_lambda,
            self.tally.recent_success,
            self.player.no_reward,
            self.gathered,
        )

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

    def _note(self, rollout: Rollout, figures: dict[str, float]) -> None:
        ended = self.gathered(rollout.episodes)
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
