"""PPO's settings."""

from dataclasses import dataclass

from wayfox.networks.arguments import rebuildable


@rebuildable
@dataclass(frozen=True)
class PpoSettings:
    """`docs/sprl.md` explains them, as the keys under `ppo`."""

    envs: int = 64
    rollout: int = 32
    epochs: int = 2
    minibatches: int = 4
    gamma: float = 0.99
    gae_lambda: float = 0.95
    clip: float = 0.2
    entropy: float = 0.01
    value_weight: float = 0.5
    max_grad_norm: float = 0.5
    asynchronous: bool = False
