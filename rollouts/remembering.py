"""Spare a policy that is stuck from working out the same action again at every step."""

import hashlib
import pickle
from typing import Any

import torch

from wayfox.rollouts.episodes import Act


def remembering(act: Act) -> Act:
    """`act`, which is asked only once about each observation, unless it draws at random."""
    known: dict[bytes, Any] = {}

    def remembered(observations: list[Any]) -> list[Any]:
        keys = [hashlib.sha256(pickle.dumps(each)).digest() for each in observations]
        actions = [known.get(key) for key in keys]
        if new := [i for i, action in enumerate(actions) if action is None]:
            state = torch.get_rng_state()
            for i, action in zip(new, act([observations[i] for i in new]), strict=True):
                actions[i] = action
            if state.equal(torch.get_rng_state()):
                known.update(zip(keys, actions, strict=True))
        return actions

    return remembered
