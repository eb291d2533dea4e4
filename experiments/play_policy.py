"""A policy that has learned from play, for use outside a run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from wayfox.conf import Problem
from wayfox.networks.exporting import resized_batch, write_onnx
from wayfox.networks.frames import is_alike
from wayfox.networks.play.policy import Decision, PlayPolicy
from wayfox.networks.play.route import Route, route_of
from wayfox.networks.policies import full_precision
from wayfox.rollouts.acting import Actor
from wayfox.rollouts.agents import as_mask
from wayfox.rollouts.boards.seeing import planes_of
from wayfox.rollouts.boards.views import NO_GOAL, view_of


class LoadedPlayer:
    """Call `reset` at each episode's start, and then the policy itself with each observation.

    Attributes:
        module: the `nn.Module` behind it, which takes batches.
    """

    def __init__(self, module: PlayPolicy, problem: Problem) -> None:
        self.module, self._grid, self._view = module, problem.grid, view_of(problem.view)
        self._picture = cast(tuple[int, int], problem.picture)
        self._is_tiled = bool(problem.view and problem.view.get("tile"))
        self.reset()

    def reset(self) -> None:
        """Forget the previous picture, and the cells that were visited."""
        self._actor = Actor(self.module, self._grid)

    def __call__(
        self, observation: Any, blocked: ArrayLike | None = None, *, goal: Any = None
    ) -> int:
        """The action. `blocked` is `[H, W]` booleans, the cells to keep out of."""
        return int(self.decide(observation, blocked, goal=goal).action)

    def decide(
        self, observation: Any, blocked: ArrayLike | None = None, *, goal: Any = None
    ) -> Decision:
        """The same step, with its reasons. The tensors have no batch axis."""
        refuse_goal(goal)
        decision = self._decided(self._actor, observation, blocked)[0]
        return Decision(*(each[0] for each in decision))

    def plan(
        self, observation: Any, blocked: ArrayLike | None = None, *, goal: Any = None
    ) -> Route:
        """The `actions` and `cells` that it intends from here. It takes no step."""
        refuse_goal(goal)
        return route_of(self.module, *self._decided(self._actor.copy(), observation, blocked))

    def _decided(
        self, actor: Actor, observation: Any, blocked: ArrayLike | None
    ) -> tuple[Decision, Tensor | None]:
        """The decision, and `blocked` as a batch of one."""
        network, device = self.module.network, self.module.value.device
        observation = self._view(observation)
        observation = observation if isinstance(observation, Mapping) else np.asarray(observation)
        channels, *size = planes_of(observation, self._grid)[1].shape
        if self._is_tiled:  # The view lets a larger or smaller board of the same tiles through.
            actor.grid = (np.multiply(size, self._grid) // self._picture).tolist()
        elif channels != network.channels or not is_alike(size, self._picture):
            raise ValueError(
                f"this run was trained on pictures of {[*self._picture, network.channels]},"
                f" got {[*size, channels]}"
            )
        mask = None
        if blocked is not None:
            mask = as_mask(blocked, "blocked", [list(actor.grid)])[None].to(device)
        with full_precision(device):
            return actor.decide({0: observation}, mask), mask

    def export(self, path: str | Path) -> None:
        """Write the network and the planner as one ONNX file. This needs the extra `onnx`.

        It maps uint8 `frames` of the cropped board, and `visits`, to `action`, `next_visits`
        and `found`, the agent's position. It also takes the `position` and the `goal` if the run
        did. All have a batch axis of any size. `visits` is float `[H, W]`: zeros at an episode's
        start, and then the last `next_visits`.
        """
        shape = (2 * self.module.network.channels, *self._picture)
        inputs = {"frames": torch.zeros(shape).byte(), "visits": torch.zeros(*self._grid)}
        inputs |= {name: torch.zeros(2).long() for name in self.module.told}
        write_onnx(path, self.module, _exported, inputs, ["action", "next_visits", "found"])


def refuse_goal(goal: Any) -> None:
    """Raise a `ValueError` if a goal is given."""
    if goal is not None:
        raise ValueError(NO_GOAL)


def _exported(policy: PlayPolicy, frames: Tensor, visits: Tensor, **given: Tensor) -> Any:
    rows, columns = (side * policy.network.cell_pixels for side in visits.shape[1:])
    decision = policy(resized_batch(frames, (rows, columns)), visits, **given)
    return decision.action, decision.visits, decision.position
