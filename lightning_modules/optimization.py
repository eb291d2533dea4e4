"""The one set-up of the optimiser and its schedule."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch.optim.lr_scheduler import LambdaLR

from wayfox.networks.arguments import rebuildable

_WARM_UP, _FINAL_RATE = 0.15, 0.001

_BETAS = (0.9, 0.95)
"""With Adam's usual 0.999, the large early gradients stall the later steps for a whole run."""


@rebuildable
@dataclass(frozen=True)
class Optimization:
    """AdamW's peak rate and weight decay, and the schedule's length, or None for the run's."""

    lr: float = 0.01
    weight_decay: float = 0.0
    schedule_steps: int | None = None

    def optimizer(
        self,
        module: LightningModule,
        groups: Any = None,
        kind: Any = torch.optim.AdamW,
        **options: Any,
    ) -> torch.optim.Optimizer:
        """AdamW, or that `kind` of it, on these `groups` or else on all of the module's weights."""
        trainer = module.trainer  # Lightning can neither unscale nor clip for a fused optimiser.
        is_plain = not (trainer.gradient_clip_val or getattr(trainer.precision_plugin, "scaler", 0))
        usual = {"betas": _BETAS, "weight_decay": self.weight_decay, "fused": is_plain}
        made: torch.optim.Optimizer = kind(
            groups or module.parameters(), self.lr, **usual | options
        )
        made.register_load_state_dict_pre_hook(_keep_fused)
        return made

    def steps(self, module: LightningModule) -> int:
        """The schedule's length; 0 in an endless run."""
        trainer = module.trainer
        is_endless = trainer.max_steps == -1 and trainer.max_epochs in (None, -1)
        steps = self.schedule_steps or (0 if is_endless else trainer.estimated_stepping_batches)
        return int(steps) if 0 < steps < math.inf else 0

    def configure(
        self, module: LightningModule, factors: Any = None, **options: Any
    ) -> OptimizerLRScheduler:
        """The `optimizer` under `rate_factor`, or under a function of the step for each group."""
        optimizer = self.optimizer(module, **options)
        steps = self.steps(module)
        schedule = LambdaLR(optimizer, factors or (lambda step: rate_factor(step, steps)))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


def _keep_fused(optimizer: torch.optim.Optimizer, state: dict[str, Any]) -> dict[str, Any]:
    """Whether an optimiser is fused follows this Trainer, and not the one that saved its state."""
    fused = {"fused": optimizer.defaults["fused"]}
    return state | {"param_groups": [group | fused for group in state["param_groups"]]}


def flat_rate_factor(step: int, steps: int) -> float:
    """The cycle for Muon: up in a twentieth of the `steps`, and down in their second half."""
    return min(20 * (step + 1) / steps, 1, max(2 - 2 * step / steps, 0))


def rate_factor(step: int, steps: int) -> float:
    """A linear warm-up and a cosine decay over `steps`; then the final rate. With 0, the peak."""
    if not steps:
        return 1.0
    decayed = min(max(step / steps - _WARM_UP, 0) / (1 - _WARM_UP), 1)
    cosine = max(_FINAL_RATE, (1 + math.cos(math.pi * decayed)) / 2)
    return min((step + 1) / (_WARM_UP * steps), cosine)
