"""What NAP and the baseline share: the optimiser, and evaluation by playing or by agreement."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor

from wayfox.datamodules.episode_files import Demonstration
from wayfox.datamodules.samples import as_batch
from wayfox.lightning_modules.agreement import (
    Agreement,
    agreement,
    agreement_shares,
    step_agreements,
)
from wayfox.lightning_modules.method import Method
from wayfox.lightning_modules.metrics import outcome_shares
from wayfox.lightning_modules.optimization import Optimization
from wayfox.networks.frames import as_frames, resized
from wayfox.networks.policies import Policy
from wayfox.rollouts.episodes import Env, Player

DEFAULT_OPTIMIZATION = Optimization(lr=0.005)


class Imitation(Method):
    """Trains the policy `model` by a subclass's `training_step`.

    Args:
        model: what to train.
        optimization: the optimiser's settings.
        make_env: a Gymnasium id, or a function that makes an environment, to play episodes in.
        no_reward: the reward that counts as none there.
        picture: the height and width to which its frames are resized, if any.
    """

    model: Policy

    def __init__(
        self,
        model: Policy,
        optimization: Optimization = DEFAULT_OPTIMIZATION,
        make_env: Callable[..., Env] | str | None = None,
        no_reward: float = 0.0,
        picture: tuple[int, int] | None = None,
    ) -> None:
        super().__init__(Player(make_env, no_reward))
        self.model, self.optimization = model, optimization
        self.picture = picture and (picture[0], picture[1])

    def forward(self, frames: Tensor, position: Tensor, goal: Tensor) -> Tensor:
        """`[B]` actions for uint8 `[B, 2C, height, width]` frames and `[B, 2]` cells."""
        actions: Tensor = self.model(*as_batch((frames, position, goal), fields=3)[:3])
        return actions

    def predict(self, batch: Any) -> Any:
        """`[B]` actions. The batch needs no `expert`."""
        return self(*as_batch(batch, fields=3)[:3])

    def configure_optimizers(self) -> OptimizerLRScheduler:
        """See `Optimization`."""
        return self.optimization.configure(self)

    def evaluate_batch(self, items: dict[int, Any]) -> Sequence[Any]:
        """An `Agreement` for each demonstration, or an `Episode` for each level or start."""
        if isinstance(next(iter(items.values())), Demonstration):
            return [agreement(self.model, each, self.device) for each in items.values()]
        return self.player.play(self.act, items)

    def evaluate_samples(self, batch: Any) -> Sequence[Any]:
        """An `Agreement` for each sample of a `Batch`."""
        return step_agreements(self.model, as_batch(batch))

    def score(self, verdicts: list[Any]) -> dict[str, Any]:
        """Shares of 1."""
        return (agreement_shares if isinstance(verdicts[0], Agreement) else outcome_shares)(
            verdicts
        )

    def act(self, observations: list[Any]) -> list[int]:
        """The action for each observation."""
        frames = [as_frames(seen["frames"]) for seen in observations]
        parts = [[resized(each, self.picture) for each in frames] if self.picture else frames]
        parts += [np.int64([seen[name] for seen in observations]) for name in ("position", "goal")]  # type: ignore[arg-type,misc]
        actions: list[int] = self.model(
            *(torch.from_numpy(np.stack(p)).to(self.device) for p in parts)
        ).tolist()
        return actions
