"""Spare a policy that is stuck from working out the same action again at every step."""

import hashlib
import pickle
from itertools import count
from typing import Any

from wayfox.rollouts.episodes import Act

_FIRST_STEPS = 20
"""Most short episodes are not stuck, and there a digest takes longer than it saves."""


def remembering(act: Act) -> Act:
    """`act`, later asked only once about an observation. It must have no memory, nor draw."""
    known, steps = dict[bytes, Any](), count()

    def remembered(observations: dict[int, Any]) -> list[Any]:
        if next(steps) < _FIRST_STEPS:
            return list(act(observations))
        keys = {n: hashlib.sha256(pickle.dumps(each)).digest() for n, each in observations.items()}
        if new := {n: each for n, each in observations.items() if keys[n] not in known}:
            known.update(zip(map(keys.__getitem__, new), act(new), strict=True))
        return [known[key] for key in keys.values()]

    remembered.memory = lambda _: None  # type: ignore[attr-defined]
    return remembered
