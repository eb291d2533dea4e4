"""PPO in any Gymnasium environment."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any, ClassVar, cast

import numpy as np

from wayfox.conf import Config, ConfigError
from wayfox.datamodules import RolloutData
from wayfox.datamodules.batching import level_sizes
from wayfox.datamodules.task import TaskData
from wayfox.experiments import components
from wayfox.experiments.policies import LoadedPolicy
from wayfox.experiments.recipes.recipe import Recipe
from wayfox.experiments.reports.episodes import agent_animations
from wayfox.experiments.reports.page import Section
from wayfox.experiments.runs.checkpoints import Saved
from wayfox.experiments.tasks import Task, task_of
from wayfox.experiments.tasks.environment import Probed
from wayfox.lightning_modules import PpoModule, PpoSettings, Shaping
from wayfox.lightning_modules.method import Method
from wayfox.networks.rl.actor_critic import ActorCritic
from wayfox.reachability.settings import RNetSettings
from wayfox.rollouts.boards.views import NO_GOAL
from wayfox.rollouts.making import WinsOn

_REFUSED = {
    "max_epochs": "trainer.max_steps, which counts rollouts",
    "check_val_every_n_epoch": "trainer.val_check_interval",
    "accumulate_grad_batches": "ppo.minibatches",
    "gradient_clip_val": "ppo.max_grad_norm",
}
"""The Trainer's arguments that do not apply, each with the key to use instead."""


class Sampler:
    """An `ActorCritic` as a `rollouts.agents.Agent`. It draws each action with `rng`."""

    def __init__(self, policy: ActorCritic, rng: np.random.Generator) -> None:
        self.policy, self.rng = policy, rng

    def step(self, observations: Sequence[Any], states: Sequence[Any]) -> tuple[Any, Any]:
        """A member of the action space, and the next state, for each episode."""
        drawn = self.policy.sample(self.policy.layout.pack_each(observations), self.rng)
        return self.policy.for_environment(drawn), states


def controls(config: Config) -> dict[str, Any]:
    """The arguments that every `Estimator` takes."""
    return {"count_bonus": config.ppo.count_bonus, "reward_clip": config.ppo.reward_clip}


def _settings(config: Config) -> PpoSettings:
    try:
        return PpoSettings(**{f.name: getattr(config.ppo, f.name) for f in fields(PpoSettings)})
    except ValueError as error:
        raise ConfigError(f"ppo.{error}") from None


class Ppo(Recipe):
    """Trains an `ActorCritic` on the task's reward."""

    networks = components.ENCODERS
    policy_code = ("network.target", "env.id")
    reads: ClassVar[tuple[str, ...]] = ("ppo.",)
    has_schedule = False
    module_class: ClassVar[type[PpoModule]] = PpoModule

    def check(self, config: Config) -> None:
        """Refuse demonstrations, and the Trainer's arguments that PPO has its own keys for."""
        super().check(config)
        _settings(config)
        for name, instead in _REFUSED.items():
            if config.trainer.get(name) is not None:
                raise ConfigError(
                    f"trainer.{name} cannot be set for {config.method}: use {instead}"
                )

    def data(self, task: Task, trains: bool) -> TaskData:
        """The episodes of validation and test."""
        val, test = task.episodes(task.config.data.val_levels * trains, tell_split=False)
        env = task.config.env
        if level_sizes(test) - {(env.height, env.width)}:
            raise ConfigError("levels: this policy plays only its own grid size")
        return RolloutData(val, test)

    def module(self, task: Task, trains: bool) -> Method:
        """A `PpoModule`."""
        make_env = task.training_env() if trains else task.make_env
        config, env = task.config, task.probed
        if config.ppo.earlier_rules and not isinstance(make_env, WinsOn):
            make_env = WinsOn(make_env, "reward", config.env.no_reward)
        model = self._actor_critic(config, env)
        learning = (_settings(config), self.optimization(config))
        return self.module_class(
            model,
            make_env,
            *learning,
            seed=config.seed,
            no_reward=config.env.no_reward,
            **self.estimator(config, env),
        )

    def estimator(self, config: Config, env: Probed) -> dict[str, Any]:
        """The module's argument that turns a rollout into advantages."""
        return {"shaping": Shaping(step_penalty=config.ppo.step_penalty, **controls(config))}

    def start_from(self, saved: Saved, module: Method) -> None:
        """Also take RNet's weights, if both runs have one with the same k and convolutions."""
        super().start_from(saved, module)
        rnet, stored = cast(PpoModule, module).rnet, saved.content.get("rl", {}).get("rnet")
        if rnet is None or not stored:
            return
        theirs = RNetSettings(**stored["settings"])
        if (theirs.k, theirs.convolutions) == (rnet.settings.k, rnet.settings.convolutions):
            rnet.load_state_dict({**stored, "optimizer": rnet.optimizer.state_dict()})

    def rehearse(self, config: Config, module: Method, data: TaskData) -> None:
        """Nothing is left to try: the encoder ran when the heads were sized."""

    def sections(self, task: Task, module: Method, data: TaskData) -> list[Section]:
        """The worst episodes, animated."""
        shown = agent_animations(task, module)
        return [Section("Episodes, failures first", animations=shown)]

    def model(self, config: Config) -> ActorCritic:
        """The policy and its value function, sized for the environment."""
        return self._actor_critic(config, task_of(config).probed)

    def policy(self, config: Config, model: Any) -> LoadedPolicy:
        """It draws its actions, as in training, and takes a goal only as a part of the space."""

        def checked(seen: Any) -> Any:
            if isinstance(seen, Mapping) and "goal" in seen and not model.layout.has("goal"):
                raise ValueError(NO_GOAL)
            model.layout.checked(seen)
            return seen

        return LoadedPolicy(model, Sampler(model, np.random.default_rng(0)), checked)

    def _actor_critic(self, config: Config, env: Probed) -> ActorCritic:
        offered = {"uint8_only": True} if config.ppo.earlier_rules else {}
        offered |= {} if config.ppo.standardise else {"standardise": False}
        encoder = self.network(config, offered, space=env.observation_space)
        try:
            return ActorCritic(encoder, env.observation_space, env.action_space, config.ppo.hidden)
        except (TypeError, ValueError, RuntimeError) as error:
            raise ConfigError(f"env.id={config.env.id} does not fit the policy: {error}") from None
