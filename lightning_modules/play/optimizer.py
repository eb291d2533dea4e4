"""The optimiser of `PlayModule`. An update moves only the part of the network that it trains."""

from typing import Any

import torch

from wayfox.lightning_modules.forecast.optimizer import MuonAndAdamW
from wayfox.lightning_modules.optimization import Optimization
from wayfox.networks.play.network import PlayNetwork


def play_optimizer(network: PlayNetwork, optimization: Optimization) -> torch.optim.Optimizer:
    """Muon for the inner matrices of the forecast and of the model of moves, and else AdamW."""
    finder, moves = network.finder, network.moves
    named = dict(network.forecaster.named_parameters())
    inner = [named.pop(n) for n in [*named] if n.endswith("weight") and n != "decode.weight"]
    rate, decay = optimization.lr, optimization.weight_decay

    def group(weights: Any, peak: float, decay: float = 0.0, muon: bool = False) -> dict[str, Any]:
        return {"params": list(weights), "peak": peak, "weight_decay": decay, "muon": muon}

    groups = [
        group((each for each in finder.parameters() if each is not finder.table), 0.01),
        group([finder.table], 0.1),
        group(inner, 5 * rate, decay, muon=True),
        group(named.values(), rate, decay),
        group([moves.leave.weight, moves.enter.weight, moves.seek.weight], 0.05, 0.07, muon=True),
        group([moves.by_landing, moves.by_step, moves.heads.weight], 0.01, 0.07),
        group([moves.seek_by_step, moves.pays.weight], 0.01, 0.07),
        group([moves.aims, moves.heads.bias, moves.pays.bias], 0.05),
    ]
    return MuonAndAdamW(groups, rate, (0.9, 0.95), foreach=True)


def set_rates(optimizer: torch.optim.Optimizer, share: float) -> None:
    """Set each rate to that share of its peak."""
    for group in optimizer.param_groups:
        group["lr"] = share * group["peak"]
