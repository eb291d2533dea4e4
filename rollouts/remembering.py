"""Spare a policy that is stuck from working out the same action again at every step."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from wayfox.rollouts.episodes import Act


def remembering(act: Act) -> Act:
    """`act`, which is asked only once about each dict observation, unless it draws at random."""
    known: dict[bytes, Any] = {}

    def remembered(observations: list[Any]) -> list[Any]:
        keys = list(map(_digest, observations))
        actions = [known.get(key) for key in keys]
        if new := [i for i, action in enumerate(actions) if action is None]:
            state = torch.get_rng_state()
            for i, action in zip(new, act([observations[i] for i in new]), strict=True):
                actions[i] = action
            if state.equal(torch.get_rng_state()):
                known.update(zip(keys, actions, strict=True))
        return actions

    return remembered


def _digest(observation: Mapping[str, Any]) -> bytes:
    digest = hashlib.sha256()
    for part in observation.values():
        digest.update(np.asarray(part).tobytes())
    return digest.digest()
