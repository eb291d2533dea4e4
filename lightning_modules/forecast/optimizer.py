"""The two stages of `ForecastModule`, and their optimiser."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn

from wayfox.lightning_modules.optimization import Optimization, rate_factor
from wayfox.networks import Forecast
from wayfox.networks.arguments import rebuildable
from wayfox.networks.forecast.forecaster import Forecaster

_BETAS = (0.9, 0.95)
_FULL_RATE_INPUTS = 8
_MUON_RATE = 5.0
"""Muon's rate is this many times AdamW's."""

_NEWTON_SCHULZ, _ITERATIONS = (3.4445, -4.775, 2.0315), 4
"""The coefficients are those of Jordan et al.'s Muon."""


@rebuildable
@dataclass(frozen=True)
class Stages:
    """How the forecast and then the costs are learned.

    Attributes:
        share: the share of all steps that train the forecast. The rest train the costs.
        symmetries: whether the forecast also learns from flipped and transposed clips.
        price_lr: the peak rate of the costs. With 0 they stay as they are.
        solver_weight: the weight of the loss through the solver, beside the contrast loss.
        mark_flips: whether the forecast is told how each clip was flipped.
        veto: whether the network's `Veto` is trained.
    """

    share: float = 0.8
    symmetries: bool = True
    price_lr: float = 0.01
    solver_weight: float = 0.1
    mark_flips: bool = True
    veto: bool = True

    def __post_init__(self) -> None:
        if not (0 <= self.share <= 1 and self.price_lr >= 0 and self.solver_weight >= 0):
            raise ValueError("share is from 0 to 1, and price_lr and solver_weight not negative")

    def forecast_steps(self, steps: int) -> int:
        """How many of `steps` belong to the first stage."""
        return int(self.share * steps)


def forecaster_groups(forecaster: Forecaster, optimization: Optimization) -> list[dict[str, Any]]:
    """Two groups for `MuonAndAdamW`: Muon has the inner matrices, and AdamW the rest."""
    rest, decay = dict(forecaster.named_parameters()), {"weight_decay": optimization.weight_decay}
    inner = [rest.pop(n) for n in [*rest] if n.endswith("weight") and n != "decode.weight"]
    return [
        {"params": inner, "lr": _MUON_RATE * optimization.lr, "muon": True, **decay},
        {"params": list(rest.values()), "lr": optimization.lr, **decay},
    ]


def two_stage_optimizer(
    network: Forecast,
    optimization: Optimization,
    stages: Stages,
    steps: int,
    endpoints: nn.Module | None = None,
) -> OptimizerLRScheduler:
    """Muon for the forecast's inner matrices, and AdamW for the rest. Each stage has one cycle.

    The network that finds the `endpoints` has one cycle over both.
    """
    first = stages.forecast_steps(steps)
    # A step moves the first layer's output further the more inputs it has.
    first_lr = stages.price_lr * min(1, _FULL_RATE_INPUTS / network.look.in_features) ** 0.5
    firsts, heads = [*network.look.parameters()], [*network.heads.parameters()]
    if stages.veto:
        firsts += network.veto.read.parameters()
        heads += network.veto.head.parameters()
    groups: list[dict[str, Any]] = [
        *forecaster_groups(network.forecaster, optimization),
        {"params": firsts, "lr": first_lr},
        {"params": heads, "lr": stages.price_lr},
    ]
    groups += [{"params": endpoints.parameters()}] if endpoints is not None else []
    optimizer = MuonAndAdamW(
        groups, optimization.lr, _BETAS, weight_decay=optimization.weight_decay, foreach=True
    )

    def forecast(step: int) -> float:
        return rate_factor(step, first) if step < first else 0

    def costs(step: int) -> float:
        return rate_factor(step - first, max(steps - first, 1)) if step >= first else 0

    factors = [forecast, forecast, costs, costs, lambda step: rate_factor(step, steps)]
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, factors[: len(groups)])
    return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}


class MuonAndAdamW(torch.optim.AdamW):
    """AdamW, except that a group with `muon=True` follows its orthogonalised momentum.

    It is one optimiser, so that Lightning's automatic optimisation runs it. `torch.optim.Muon`
    is a second one, and works in bfloat16, which most CPUs only emulate.
    """

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """One step for each weight that has a gradient."""
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            for weight in group["params"]:
                if group.get("muon") and weight.grad is not None:
                    self._muon_step(weight, weight.grad, group)
                    weight.grad = None  # So AdamW passes over it.
        super().step()
        return loss

    @torch.no_grad()
    def _muon_step(self, weight: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        state, decay = self.state[weight], group["betas"][0]
        if not state:  # AdamW expects a `step` in every state that it loads.
            state |= {"step": torch.zeros(()), "momentum": torch.zeros_like(weight)}
        momentum = state["momentum"].lerp_(gradient, 1 - decay)
        update = orthogonalised(gradient.lerp(momentum, decay))
        rate = group["lr"] * max(1, update.shape[0] / update.shape[1]) ** 0.5
        weight.mul_(1 - group["lr"] * group["weight_decay"])
        weight.sub_(update, alpha=rate)


def orthogonalised(matrix: Tensor) -> Tensor:
    """`matrix` with its singular values brought near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    first, second, third = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=second, alpha=third), matrix, beta=first)
    return matrix
