"""PPO's settings."""

from dataclasses import dataclass

from wayfox.networks.arguments import rebuildable
from wayfox.reachability.settings import check_counts, check_range


@rebuildable
@dataclass(frozen=True)
class PpoSettings:
    """The keys under `ppo` in `docs/sprl.md`. The defaults are those of `experiment=sprl`."""

    envs: int = 64
    rollout: int = 32
    epochs: int = 4
    minibatches: int = 4
    gamma: float = 0.99
    gae_lambda: float = 0.9
    clip: float = 0.2
    entropy: float = 0.01
    value_weight: float = 0.5
    max_grad_norm: float = 0.5
    asynchronous: bool = False
    spread: float | None = None
    spread_rollouts: int = 1

    def __post_init__(self) -> None:
        check_counts(self, "envs", "rollout", "epochs", "minibatches", "spread_rollouts")
        check_range(self, "gamma", "gae_lambda", high=1)
        check_range(self, "entropy", "value_weight")
        check_range(self, "clip", "max_grad_norm", "spread", low=1e-6)
        if self.envs * self.rollout < 2 * self.minibatches:
            raise ValueError(
                f"minibatches must leave each at least 2 of the {self.envs * self.rollout} steps"
                f" in envs * rollout, got {self.minibatches}"
            )
