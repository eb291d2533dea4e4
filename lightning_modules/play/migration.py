"""Bring a checkpoint of `nap_play` from format 1, of release 0.2.0, to format 2."""

from typing import Any

import torch
from torch import Tensor

from wayfox.networks.play.network import COST, EVENTS, WIN

FORMAT = 2
"""That of the entry `play` in a checkpoint."""

_SURE = 10.0
"""A logit that all but settles a choice, and still has a gradient."""


def migrate(checkpoint: dict[str, Any]) -> None:
    """Change the checkpoint in place, if it has format 1. The policy then plans as it did.

    Every reward was worth 1 and ended the plan, as a win does. Further training learns the rest.
    """
    stored = checkpoint.get("play", {})
    if (number := stored.get("format", FORMAT)) > FORMAT:
        raise ValueError(
            f"its replay has format {number}, which is newer than this Wayfox's {FORMAT};"
            " upgrade Wayfox"
        )
    if number == FORMAT:
        return
    for name in {"state_dict", "current_model_state"} & checkpoint.keys():
        checkpoint[name] = _weights(dict(checkpoint[name]))
    for optimizer in checkpoint.get("optimizer_states", ()):
        optimizer["state"] = {}  # Its moments have the old shapes, and each stage warms up anew.
    replay = stored["experience"] and _replay(dict(stored["experience"]))
    over = {"running": [], "stages": [], "updates": 0, "done": 0}
    checkpoint["play"] = {"format": 2, "replay": replay, "history": stored["history"], **over}


def _weights(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """The heads gain rows: for a jump and a cost's size, and for a win and a gain's size."""
    moves = "model.network.moves."
    for kind, sure in (("weight", 0.0), ("bias", _SURE)):
        heads, pays = weights[f"{moves}heads.{kind}"], weights[f"{moves}pays.{kind}"]
        safe, zero = heads[-3:-2], torch.zeros_like(pays)
        weights[f"{moves}heads.{kind}"] = torch.cat([heads, safe - 1.5 * sure, 0 * safe])
        weights[f"{moves}pays.{kind}"] = torch.cat([pays, zero + sure, zero])
    value = weights["model.value"] = weights.pop("model.stake")
    weights["model.living_cost"], weights["model.setback"] = 0 * value, 0 * value
    means = weights[f"{moves}mean_rewards"] = value.new_zeros(len(EVENTS))
    means[WIN], means[COST] = 1, -weights.pop("model.penalty")
    return weights


def _replay(columns: dict[str, Tensor]) -> dict[str, Tensor]:
    ends, wins, rewards = columns.pop("ends"), columns.pop("wins"), columns["rewards"]
    return columns | {
        "rewards": rewards.double(),
        "terminated": ends,
        "truncated": torch.zeros_like(ends),
        "success": wins & (rewards <= 0),  # A paid win shows in its reward.
        "rounds": torch.full_like(columns["actions"], -1),
        "found": torch.full_like(columns["positions"], torch.nan),
    }
