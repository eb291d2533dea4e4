"""SPRL: PPO with the k-shortest-path cost."""

from contextlib import closing
from typing import Any, cast

from wayfox.conf import Config, ConfigError
from wayfox.experiments.recipes.ppo import Ppo, controls
from wayfox.experiments.tasks import Task
from wayfox.experiments.tasks.environment import Probed
from wayfox.lightning_modules import PpoModule, ScaleFree, Shaping, SprlModule
from wayfox.lightning_modules.method import Method
from wayfox.reachability import OnlineRNet
from wayfox.reachability.scoring import score_against_distances
from wayfox.reachability.streaming import ExactReachability, StreamingCost

_SCALE_FREE_KEYS = ("sprl.beta", "sprl.barrier", "sprl.fade", "sprl.step_penalty", "sprl.memory")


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
        return ("sprl.dual_lr",) if config.sprl.lam is None else _SCALE_FREE_KEYS

    def estimator(self, config: Config, env: Probed) -> dict[str, Any]:
        """The scale-free form, unless `sprl.lam` asks for the published one."""
        sprl, penalty, shared = config.sprl, config.ppo.step_penalty, controls(config)
        if sprl.lam is not None:
            weight = (sprl.lam, sprl.bonus, sprl.budget, sprl.dual_lr)
            return {"shaping": Shaping(self.cost(config, env), *weight, penalty, **shared)}
        cost = self.cost(config, env) if sprl.beta else None
        share = penalty + (sprl.step_penalty or 0) if penalty else sprl.step_penalty
        form = (sprl.beta, sprl.barrier, sprl.fade, share, sprl.memory)
        return {"scale_free": ScaleFree(cost, *form, **shared)}

    def cost(self, config: Config, env: Probed) -> StreamingCost:
        """The k-shortest-path cost."""
        window = (config.sprl.tolerance, config.env.no_reward)
        make = StreamingCost.scale_free if config.sprl.lam is None else StreamingCost
        if not config.sprl.exact:
            ppo = config.ppo
            ours: dict[str, Any] = {
                "every": ppo.envs * ppo.rollout,
                "uint8_only": ppo.earlier_rules,
            }
            try:
                rnet = OnlineRNet(seed=config.seed, **ours, **vars(config.rnet))
            except ValueError as error:
                raise ConfigError(f"rnet.{error}") from None
            return make(rnet, *window)
        if env.distance is None or env.observation_space.shape is None:
            raise ConfigError(
                "sprl.exact needs an environment that observes one array and has a distance method,"
                f" such as wayfox/FourRooms-11x11-v0; env.id={config.env.id} does not"
            )
        return make(ExactReachability(env.distance, config.rnet.k), *window)

    def further_results(self, task: Task, module: Method) -> dict[str, Any]:
        """Also how the final RNet compares with exact distances, if the environment has them."""
        agent, env, results = cast(PpoModule, module), task.probed, module.further_results()
        if agent.rnet is not None and env.distance and env.observation_space.shape is not None:
            with closing(agent.make_env()) as game:
                window = task.config.rnet.k + task.config.sprl.tolerance
                results["rnet"] = score_against_distances(agent.rnet, game, env.distance, window)
        return results
