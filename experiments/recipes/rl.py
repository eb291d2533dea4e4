"""PPO in any Gymnasium environment, SPRL, and RNet alone on an expert's pictures."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any, ClassVar, cast

import numpy as np
from torch import nn

from wayfox.conf import Config, ConfigError
from wayfox.conf.schema import refusing
from wayfox.datamodules import RolloutData, TaskData, TripletData
from wayfox.datamodules.batching import level_sizes
from wayfox.datamodules.triplets import TooShortError, Triplets
from wayfox.experiments.policies import LoadedPolicy
from wayfox.experiments.recipes.recipe import Recipe, settings_of
from wayfox.experiments.reports import episodes, plots
from wayfox.experiments.reports.page import Section
from wayfox.experiments.runs.checkpoints import Saved
from wayfox.experiments.tasks import Task, task_of
from wayfox.experiments.tasks.environment import Probed
from wayfox.lightning_modules import (
    Method,
    PpoModule,
    PpoSettings,
    RNetModule,
    ScaleFree,
    Shaping,
    SprlModule,
)
from wayfox.networks import ActorCritic
from wayfox.networks.rl.sampler import Sampler
from wayfox.reachability import OnlineRNet
from wayfox.reachability.scoring import score_against_distances
from wayfox.reachability.settings import RNetSettings
from wayfox.reachability.streaming import ExactReachability, StreamingCost
from wayfox.rollouts.boards.views import NO_GOAL

_REFUSED = {
    "max_epochs": "trainer.max_steps, which counts rollouts",
    "check_val_every_n_epoch": "trainer.val_check_interval",
    "accumulate_grad_batches": "ppo.minibatches",
    "gradient_clip_val": "ppo.max_grad_norm",
}
"""The Trainer's arguments that do not apply, each with the key to use instead."""

_SCALE_FREE = ("beta", "barrier", "imitation", "fade", "memory", "step_penalty")


def controls(config: Config) -> dict[str, Any]:
    """The arguments that every `Shaping` takes."""
    return {n: getattr(config.ppo, n) for n in ("step_penalty", "count_bonus", "reward_clip")}


class Ppo(Recipe):
    """Trains an `ActorCritic` on the task's reward."""

    networks = {"encoder": "wayfox.networks:Encoder"}
    policy_code = ("network.target", "env.id")
    reads: Sequence[str] = ("ppo.",)
    is_offline = False
    module_class: ClassVar[type[PpoModule]] = PpoModule

    def check(self, config: Config) -> None:
        """Refuse demonstrations, and the Trainer's arguments that PPO has its own keys for."""
        super().check(config)
        settings_of(PpoSettings, config, "ppo")
        if config.ppo.recurrent and config.ppo.envs < config.ppo.minibatches:
            raise ConfigError("ppo.recurrent needs ppo.envs to be at least ppo.minibatches")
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
        config, env, make_env = task.config, task.probed, task.env_for(trains)
        model = self._actor_critic(config, env)
        learning = (settings_of(PpoSettings, config, "ppo"), self.optimization(config))
        shaping, no_reward = self.shaping(config, env), config.env.no_reward
        return self.module_class(model, make_env, *learning, shaping, config.seed, no_reward)

    def shaping(self, config: Config, env: Probed) -> Shaping:
        """What weighs the reward and the costs."""
        return Shaping(**controls(config))

    def start_from(self, saved: Saved, module: Method) -> None:
        """Also take RNet's weights, if both runs have one with the same k and convolutions."""
        super().start_from(saved, module)
        rnet, stored = cast(PpoModule, module).rnet, saved.content.get("rl", {}).get("rnet")
        if rnet is None or not stored:
            return
        theirs = RNetSettings(**stored["settings"])
        if (theirs.k, theirs.convolutions) == (rnet.settings.k, rnet.settings.convolutions):
            rnet.load_state_dict({**stored, "optimizer": rnet.optimizer.state_dict()})

    def results(self, task: Task, module: Method) -> dict[str, Any]:
        """How training went. Also how any RNet compares with exact distances, where those exist."""
        if task.evaluated:
            return {}
        agent, env, results = cast(PpoModule, module), task.probed, module.further_results()
        if agent.rnet is not None and env.distance and env.observation_space.shape is not None:
            with closing(agent.make_env()) as game:
                window = task.config.rnet.k + task.config.sprl.tolerance
                results["rnet"] = score_against_distances(agent.rnet, game, env.distance, window)
        return results

    def sections(self, task: Task, module: Method, data: TaskData) -> list[Section]:
        """The worst episodes, animated."""
        return [episodes.worst_episodes(module)]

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
        offered = {} if config.ppo.standardise else {"standardise": False}
        encoder = self.network(config, offered, space=env.observation_space)
        try:
            spaces = (env.observation_space, env.action_space)
            return ActorCritic(encoder, *spaces, config.ppo.hidden, config.ppo.recurrent)
        except (TypeError, ValueError, RuntimeError) as error:
            raise ConfigError(f"env.id={config.env.id} does not fit the policy: {error}") from None


class Sprl(Ppo):
    """Charges PPO for detours, by an RNet that learns online or by exact distances."""

    reads = ("ppo.", "sprl.", "rnet.")
    module_class = SprlModule

    def check(self, config: Config) -> None:
        """Also refuse a k that leaves RNet nothing to learn, and a mix of the two forms."""
        super().check(config)
        if config.sprl.lam is None and (config.sprl.bonus or config.sprl.budget is not None):
            raise ConfigError("sprl.bonus and sprl.budget need the published form: give sprl.lam")
        if not config.sprl.exact and config.rnet.k < 2:
            raise ConfigError(
                "rnet.k must be at least 2: RNet learns from gaps of 1 to k - 1 steps"
            )

    def ignored_keys(self, config: Config) -> tuple[str, ...]:
        """Those of the form that is not in use."""
        unused = ("dual_lr",) if config.sprl.lam is None else _SCALE_FREE
        return tuple(f"sprl.{name}" for name in unused)

    def shaping(self, config: Config, env: Probed) -> Shaping:
        """The scale-free form, unless `sprl.lam` asks for the published one."""
        sprl, given = config.sprl, controls(config)
        if sprl.lam is not None:
            given |= {name: getattr(sprl, name) for name in ("lam", "bonus", "budget", "dual_lr")}
            return Shaping(self.cost(config, env), **given)
        given |= {name: getattr(sprl, name) for name in _SCALE_FREE}
        given["step_penalty"] += config.ppo.step_penalty
        return ScaleFree(self.cost(config, env) if sprl.beta else None, **given)

    def cost(self, config: Config, env: Probed) -> StreamingCost:
        """The k-shortest-path cost."""
        window = (config.sprl.tolerance, config.env.no_reward)
        make = StreamingCost.scale_free if config.sprl.lam is None else StreamingCost
        if not config.sprl.exact:
            every = config.ppo.envs * config.ppo.rollout
            with refusing("rnet."):
                rnet = OnlineRNet(seed=config.seed, every=every, **vars(config.rnet))
            return make(rnet, *window)
        if env.distance is None or env.observation_space.shape is None:
            raise ConfigError(
                "sprl.exact needs an environment that observes one array and has a distance method,"
                f" such as wayfox/FourRooms-11x11-v0; env.id={config.env.id} does not"
            )
        return make(ExactReachability(env.distance, config.rnet.k), *window)


class RNet(Recipe):
    """Trains a reachability network, which is not a policy."""

    networks = {"tiles": "wayfox.networks:TileRNet"}
    ranked = ("accuracy", "auroc")
    reads = (
        *("data.levels", "data.batch_size", "data.workers"),
        *("rnet.k", "rnet.positive_bias", "rnet.negative_bias", "rnet.smoothing"),
    )

    def data(self, task: Task, trains: bool) -> TaskData:
        """Triplets from the task's generated levels."""
        config, splits = task.config, task.levels(trains)
        if splits is None:
            raise ConfigError(f"rnet needs generated levels; drop env.id={config.env.id}")
        rnet, loading = config.rnet, (config.data.batch_size, config.seed, config.data.workers)
        with refusing(f"rnet.k={rnet.k}: ", TooShortError):
            return TripletData(splits, rnet.k, rnet.positive_bias, rnet.negative_bias, *loading)

    def module(self, task: Task, trains: bool) -> Method:
        """An `RNetModule`."""
        config = task.config
        return RNetModule(self.network(config), self.optimization(config), config.rnet.smoothing)

    def sections(self, task: Task, module: Method, data: TaskData) -> list[Section]:
        """RNet's output against the true distance."""
        sampled = [each.trajectory for each in episodes.items_of(data, Triplets).values()]
        plot = plots.reachability_by_distance(module.model, sampled, task.config.rnet.k)
        note = "RNet's output for pairs of test pictures, by the number of steps between them."
        return [Section("Reachability against true distance", note, plot)]

    def model(self, config: Config) -> nn.Module:
        """Refuse."""
        raise ConfigError("the run trained a reachability network, which is no policy")
