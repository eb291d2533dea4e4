"""The optimiser of a forecaster."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from wayfox.lightning_modules.optimization import Optimization
from wayfox.networks.forecast.forecaster import Forecaster

_MUON_RATE = 5.0
"""Muon's rate is this many times AdamW's."""

_NEWTON_SCHULZ, _ITERATIONS = (3.4445, -4.775, 2.0315), 4
"""The coefficients are those of Jordan et al.'s Muon."""


def forecaster_groups(
    forecaster: Forecaster, optimization: Optimization, outer_rate: float = 1
) -> list[dict[str, Any]]:
    """Two groups: Muon has the inner matrices, and AdamW the rest, at `outer_rate` times `lr`."""
    rest, decay = dict(forecaster.named_parameters()), {"weight_decay": optimization.weight_decay}
    inner = [rest.pop(n) for n in [*rest] if n.endswith("weight") and n != "decode.weight"]
    return [
        {"params": inner, "lr": _MUON_RATE * optimization.lr, "muon": True, **decay},
        {"params": list(rest.values()), "lr": outer_rate * optimization.lr, **decay},
    ]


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
