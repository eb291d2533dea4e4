"""The one protocol of policies: from an observation and a state to an action and a state."""

import hashlib
import pickle
from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any, Protocol

from torch import Tensor

from wayfox.rollouts.episodes import Act
from wayfox.solvers.arguments import as_tensor

_FIRST_STEPS = 20
"""Most short episodes are not stuck, and there a digest takes longer than it saves."""


class Agent(Protocol):
    """What evaluation plays, and what `load_policy` wraps.

    For `load_policy` it may also have `plan(observation, state)`, which leaves the state as it is;
    `decide`, which is `step` with a named tuple of batched reasons in place of the actions; and
    `export(path)`, which calls `write_onnx`.
    """

    def step(self, observations: Sequence[Any], states: Sequence[Any], /) -> tuple[Any, Any]:
        """An action and the next state for each episode. Its first state is None."""


class Acting:
    """An agent as an `Act`, which keeps the state of each running episode.

    If the agent `is_deterministic`, a loop that it can never leave is not played to its end.
    """

    def __init__(self, agent: Agent, is_deterministic: bool = False) -> None:
        self._agent, self._states = agent, dict[int, Any]()
        self.memory = (lambda number: self._states[number]) if is_deterministic else None

    def __call__(self, observations: Mapping[int, Any]) -> Any:
        """One action for each. An episode that is left out is forgotten."""
        states = [self._states.get(number) for number in observations]
        actions, states = self._agent.step([*observations.values()], states)
        self._states = dict(zip(observations, states, strict=True))
        return actions


def remembering(act: Act) -> Act:
    """`act`, asked only once about an observation when it is stuck. It has no state, nor draws."""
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


def as_mask(given: Any, name: str, shapes: list[list[int]]) -> Tensor:
    """Booleans of one of the `shapes`, or a `ValueError` that names them."""
    mask = as_tensor(given, name)
    if list(mask.shape) not in shapes or not ((mask == 0) | (mask == 1)).all():
        raise ValueError(
            f"{name} must be booleans of shape {' or '.join(map(str, shapes))},"
            f" got {mask.dtype} {list(mask.shape)}"
        )
    return mask.bool()
