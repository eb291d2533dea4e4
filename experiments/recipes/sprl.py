"""SPRL: PPO with the k-shortest-path cost."""

from contextlib import closing
from typing import Any, cast

from wayfox.conf import Config, ConfigError
from wayfox.experiments.recipes.ppo import Ppo
from wayfox.experiments.tasks import Task
from wayfox.experiments.tasks.environment import Probed, probe
from wayfox.lightning_modules import PpoModule, SprlModule
from wayfox.lightning_modules.method import Method
from wayfox.reachability import OnlineRNet
from wayfox.reachability.scoring import score_against_distances
from wayfox.reachability.streaming import ExactReachability, StreamingCost


class Sprl(Ppo):
    """Charges PPO for detours, by an RNet that learns online or by exact distances."""

    reads = ("ppo.", "sprl.", "rnet.")
    module_class = SprlModule

    def check(self, config: Config) -> None:
        """Also refuse a k that leaves RNet nothing to learn."""
        super().check(config)
        if not config.sprl.exact and config.rnet.k < 2:
            raise ConfigError(
                "rnet.k must be at least 2: RNet learns from gaps of 1 to k - 1 steps"
            )

    def cost(self, config: Config, env: Probed) -> StreamingCost:
        """The k-shortest-path cost."""
        window = (config.sprl.tolerance, config.env.no_reward)
        if not config.sprl.exact:
            every = config.ppo.envs * config.ppo.rollout
            rnet = OnlineRNet(seed=config.seed, every=every, **vars(config.rnet))
            return StreamingCost(rnet, *window)
        if env.distance is None or env.observation_space.shape is None:
            raise ConfigError(
                "sprl.exact needs an environment that observes one array and has a distance method,"
                f" such as wayfox/FourRooms-11x11-v0; env.id={config.env.id} does not"
            )
        return StreamingCost(ExactReachability(env.distance, config.rnet.k), *window)

    def further_results(self, task: Task, module: Method) -> dict[str, Any]:
        """Also how the final RNet compares with exact distances, if the environment has them."""
        agent, env, results = cast(PpoModule, module), probe(task), module.further_results()
        if agent.rnet is not None and env.distance and env.observation_space.shape is not None:
            with closing(agent.make_env()) as game:
                window = task.config.rnet.k + task.config.sprl.tolerance
                results["rnet"] = score_against_distances(agent.rnet, game, env.distance, window)
        return results
