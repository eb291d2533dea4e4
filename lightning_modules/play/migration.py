"""Bring an older checkpoint of `nap_play` to today's format. Release 0.2.0 wrote format 1."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from wayfox.networks.play.network import COST, EVENTS, WIN

FORMAT = 4
"""That of the entry `play` in a checkpoint."""

_SURE = 10.0
"""A logit that all but settles a choice, and still has a gradient."""


_MOVES = "model.network.moves."


def migrate(checkpoint: dict[str, Any]) -> None:
    """Change the checkpoint in place. The policy then plans as it did, and may learn the rest."""
    if (number := checkpoint.get("play", {}).get("format", FORMAT)) > FORMAT:
        raise ValueError(
            f"its replay has format {number}, which is newer than this Wayfox's {FORMAT};"
            " upgrade Wayfox"
        )
    for step in (_to_format_2, _to_format_3, _to_format_4)[number - 1 :]:
        step(checkpoint)


def _to_format_2(checkpoint: dict[str, Any]) -> None:
    """In format 1 every reward was worth 1 and ended the plan, as a win does."""
    for weights in _state_dicts(checkpoint):
        _add_events(weights)
    stored, over = checkpoint["play"], {"running": [], "stages": [], "updates": 0, "done": 0}
    replay = stored["experience"] and _replay(dict(stored["experience"]))
    checkpoint["play"] = {"replay": replay, "history": stored["history"], **over}


def _to_format_3(checkpoint: dict[str, Any]) -> None:
    """Until then no action stuck. The weight for that is the optimiser's last."""
    for weights in _state_dicts(checkpoint):
        weights[f"{_MOVES}sticky"] = weights["model.value"].new_tensor(-1.5 * _SURE)
        weights["model.is_given"] = weights.pop("model.is_told")
        weights["model.jump_cost"] = weights.pop("model.setback")
    for optimizer in checkpoint.get("optimizer_states", ()) if _state_dicts(checkpoint) else ():
        (last := optimizer["param_groups"][-1]["params"]).append(last[-1] + 1)


def _to_format_4(checkpoint: dict[str, Any]) -> None:
    """Until then the finder knew no scenery, and no cell had marks for the four edges."""
    for weights in _state_dicts(checkpoint):
        weights["model.network.finder.scenery"] = weights["model.value"].new_zeros(0)
        for name in (f"{_MOVES}{layer}.weight" for layer in ("leave", "enter", "seek")):
            weights[name] = functional.pad(weights[name].unflatten(1, (2, -1)), (0, 4)).flatten(1)
        for optimizer in checkpoint.get("optimizer_states", ()):
            optimizer["state"] = {}  # Its moments have the old shapes.
    checkpoint["play"]["format"] = 4


def _state_dicts(checkpoint: dict[str, Any]) -> list[dict[str, Tensor]]:
    """Those of a `PlayModule`. There are two if its weights were averaged."""
    found = (checkpoint.get(name, {}) for name in ("state_dict", "current_model_state"))
    return [each for each in found if f"{_MOVES}aims" in each]


def _add_events(weights: dict[str, Tensor]) -> None:
    """The heads gain rows: for a jump and a cost's size, and for a win and a gain's size."""
    for kind, sure in (("weight", 0.0), ("bias", _SURE)):
        heads, pays = weights[f"{_MOVES}heads.{kind}"], weights[f"{_MOVES}pays.{kind}"]
        safe, zero = heads[-3:-2], torch.zeros_like(pays)
        weights[f"{_MOVES}heads.{kind}"] = torch.cat([heads, safe - 1.5 * sure, 0 * safe])
        weights[f"{_MOVES}pays.{kind}"] = torch.cat([pays, zero + sure, zero])
    value = weights["model.value"] = weights.pop("model.stake")
    weights["model.living_cost"], weights["model.setback"] = 0 * value, 0 * value
    means = weights[f"{_MOVES}mean_rewards"] = value.new_zeros(len(EVENTS))
    means[WIN], means[COST] = 1, -weights.pop("model.penalty")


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
