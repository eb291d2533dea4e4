"""Shortest-path constrained RL: PPO that is charged for detours."""

from collections.abc import Callable

from wayfox.lightning_modules.optimization import Optimization
from wayfox.lightning_modules.ppo import DEFAULT_OPTIMIZATION, PpoModule, PpoSettings
from wayfox.lightning_modules.shaping import Shaping
from wayfox.networks.actor_critic import ActorCritic
from wayfox.reachability import OnlineRNet, StreamingCost
from wayfox.rollouts.episodes import Env

_DEFAULT_SETTINGS = PpoSettings(epochs=4, entropy=0.03, gae_lambda=0.9)
_DEFAULT_LAM = 0.04


class SprlModule(PpoModule):
    """A `PpoModule` whose defaults are those of `experiment=sprl`, with an RNet that it trains."""

    def __init__(
        self,
        model: ActorCritic,
        make_env: Callable[..., Env] | str,
        settings: PpoSettings = _DEFAULT_SETTINGS,
        optimization: Optimization = DEFAULT_OPTIMIZATION,
        shaping: Shaping | None = None,
        seed: int = 0,
        no_reward: float = 0.0,
    ) -> None:
        if shaping is None:
            rnet = OnlineRNet(seed=seed, every=settings.envs * settings.rollout)
            shaping = Shaping(StreamingCost(rnet, no_reward=no_reward), _DEFAULT_LAM)
        super().__init__(model, make_env, settings, optimization, shaping, seed, no_reward)
