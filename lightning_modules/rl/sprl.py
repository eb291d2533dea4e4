"""Shortest-path constrained RL: PPO that is charged for detours."""

from collections.abc import Callable

from wayfox.lightning_modules.optimization import Optimization
from wayfox.lightning_modules.rl.ppo import DEFAULT_OPTIMIZATION, PpoModule
from wayfox.lightning_modules.rl.settings import PpoSettings
from wayfox.networks.rl.actor_critic import ActorCritic
from wayfox.reachability import OnlineRNet, StreamingCost
from wayfox.reachability.weighting import ScaleFree, Shaping
from wayfox.rollouts.making import Env

_DEFAULT_SETTINGS = PpoSettings()


class SprlModule(PpoModule):
    """A `PpoModule` whose defaults are those of `experiment=sprl`, with an RNet that it trains.

    With neither `shaping` nor `scale_free`, it takes the scale-free form with its defaults.
    """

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
        if shaping is None and scale_free is None:
            rnet = OnlineRNet(seed=seed, every=settings.envs * settings.rollout)
            scale_free = ScaleFree(StreamingCost.scale_free(rnet, tolerance=1, no_reward=no_reward))
        super().__init__(
            model, make_env, settings, optimization, shaping, seed, no_reward, scale_free
        )
