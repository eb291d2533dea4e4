"""A `PlayPolicy` in running episodes, each of which has its own memory."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from wayfox.networks.play.policy import Decision, PlayPolicy
from wayfox.rollouts.boards.seeing import Viewer

_RANDOM_SHARE, _MOST_DARING = 0.05, 4.0


@dataclass
class _Memory:
    viewer: Viewer
    visits: Tensor
    daring: float


class Actor:
    """Maps the running episodes' observations, by their numbers, to their actions.

    Args:
        policy: decides.
        grid: rows and columns.
        bonus: `[H, W]`, what a visit to each cell is worth. With it the actor explores: each
            episode gets a daring of its own, and one action in twenty is random.
    """

    def __init__(
        self, policy: PlayPolicy, grid: Sequence[int], bonus: Tensor | None = None, horizon: int | None = None
    ) -> None:
        self.policy, self.grid, self.bonus, self.horizon = policy, grid, bonus, horizon
        self._memories: dict[int, _Memory] = {}

    def __call__(self, observations: Mapping[int, Any]) -> list[int]:
        """One action for each."""
        actions = self.decide(observations).action.cpu()
        if self.bonus is not None:
            drawn = torch.randint_like(actions, self.policy.network.actions)
            actions = drawn.where(torch.rand(len(actions)) < _RANDOM_SHARE, actions)
        return actions.tolist()

    def memory(self, number: int) -> Any:
        """All that its actions in that episode depend on, besides the observation."""
        return self._memories[number]

    def copy(self) -> "Actor":
        """An actor with the same memories, whose decisions leave this one as it is."""
        other = Actor(self.policy, self.grid, self.bonus)
        other._memories = deepcopy(self._memories)
        return other

    @torch.inference_mode()
    def decide(self, observations: Mapping[int, Any], blocked: Tensor | None = None) -> Decision:
        """The policy's decisions. An episode that is left out is forgotten."""
        self._memories = {n: self._memories.get(n) or self._new() for n in observations}
        memories, device = self._memories.values(), self.policy.value.device
        seen = [self._memories[n].viewer(each) for n, each in observations.items()]
        for name in (name for name in self.policy.told if name not in seen[0]):
            raise ValueError(f"the observation has no {name}, which this policy was trained with")
        batch = {
            name: torch.from_numpy(np.stack([each[name] for each in seen])).to(device)
            for name in seen[0]
        }
        decision: Decision = self.policy(
            visits=torch.stack([each.visits for each in memories]),
            daring=torch.tensor([each.daring for each in memories], device=device),
            blocked=blocked,
            bonus=self.bonus,
            horizon=self.horizon,
            **batch,
        )
        for memory, visits in zip(memories, decision.visits, strict=True):
            memory.visits = visits
        return decision

    def _new(self) -> _Memory:
        viewer = Viewer(self.grid, self.policy.network.cell_pixels, self.policy.told)
        daring = 0.0 if self.bonus is None else _MOST_DARING * float(torch.rand(()))
        return _Memory(viewer, torch.zeros(*self.grid, device=self.policy.value.device), daring)
