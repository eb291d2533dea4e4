"""An `ActorCritic` as an agent, for evaluation, `load_policy` and the export."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wayfox.networks.exporting import write_onnx
from wayfox.networks.observations import some_member
from wayfox.networks.rl.actor_critic import ActorCritic


class Sampler:
    """Draws each action with `rng`, as in training."""

    def __init__(self, policy: ActorCritic, rng: np.random.Generator) -> None:
        self.policy, self.rng = policy, rng

    def step(self, observations: Sequence[Any], states: Sequence[Any]) -> tuple[Any, Any]:
        """A member of the action space, and the next hidden state, for each episode."""
        policy, first = self.policy, self.policy.initial_hidden(1)[0]
        hidden = torch.stack([first if each is None else each for each in states])
        drawn, hidden = policy.sample(policy.layout.pack_each(observations), hidden, self.rng)
        return policy.for_environment(drawn).numpy(), hidden

    def export(self, path: str | Path) -> None:
        """Write a file from the observation's arrays, `noise` and any `state` to `action`."""
        policy, parts = self.policy, self.policy.layout.parts
        inputs = {f"observation{i}": torch.tensor(some_member(p)) for i, p in enumerate(parts)}
        inputs["noise"] = torch.zeros(policy.outputs)
        if policy.cell:
            inputs["state"] = torch.zeros(policy.cell.hidden_size)
        write_onnx(path, policy, _step, inputs, ["action", "next_state"][: 1 + ("state" in inputs)])


def _step(policy: ActorCritic, noise: Tensor, state: Any = None, **parts: Tensor) -> Any:
    outputs, hidden = policy(list(parts.values()), state)
    action = policy.for_environment(policy.choose(outputs, noise))
    return (action, hidden) if policy.cell else (action,)
