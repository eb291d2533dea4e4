"""The optimiser of `PlayModule`. An update moves only the part of the network that it trains."""

from typing import Any

import torch

from wayfox.lightning_modules.forecast.optimizer import MuonAndAdamW, forecaster_groups
from wayfox.lightning_modules.optimization import Optimization, flat_rate_factor
from wayfox.networks.play.network import PlayNetwork


def play_optimizer(network: PlayNetwork, optimization: Optimization) -> torch.optim.Optimizer:
    """Muon for the inner matrices of the forecast and of the model of moves, and else AdamW."""
    finder, moves = network.finder, network.moves
    read = [moves.leave.weight, moves.enter.weight, moves.seek.weight]
    decayed = {"lr": 0.01, "weight_decay": 0.07}
    groups: list[dict[str, Any]] = [
        {"params": [finder.look.weight, finder.look.bias, finder.score.weight], "lr": 0.01},
        {"params": [finder.table], "lr": 0.1},
        *forecaster_groups(network.forecaster, optimization),
        {"params": read, **decayed, "lr": 0.05, "muon": True},
        {"params": [moves.by_landing, moves.by_step, moves.heads.weight], **decayed},
        {"params": [moves.seek_by_step, moves.pays.weight], **decayed},
        {"params": [moves.aims, moves.heads.bias, moves.pays.bias, moves.sticky], "lr": 0.05},
    ]
    groups = [each | {"peak": each["lr"]} for each in groups]
    return MuonAndAdamW(groups, betas=(0.9, 0.95), weight_decay=0, foreach=True)


def set_rates(optimizer: torch.optim.Optimizer, update: int, count: int) -> None:
    """One cycle over `count` updates."""
    share = flat_rate_factor(update, count)
    for group in optimizer.param_groups:
        group["lr"] = share * group["peak"]
