"""A `PlayPolicy` as an `Agent`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from wayfox.networks.exporting import resized_batch, write_onnx
from wayfox.networks.play.policy import Decision, Exploration, PlayPolicy
from wayfox.networks.play.route import Route, route_of
from wayfox.rollouts.agents import as_mask
from wayfox.rollouts.boards.seeing import Planes, framed, planes_of

_RANDOM_SHARE = 0.05


class _State(NamedTuple):
    frames: Planes | None
    visits: Tensor


@dataclass(frozen=True)
class Actor:
    """Its methods take `blocked`: `[H, W]` booleans, the cells to keep out of.

    Attributes:
        policy: decides.
        grid: rows and columns.
        picture: the height and width that have this grid. A larger board then has more cells.
        explores: says from the current pictures which cells are worth a visit. With it, one action
            in twenty is random.
        horizon: the steps to forecast, if they are fewer than the network's.
    """

    policy: PlayPolicy
    grid: Sequence[int]
    picture: Sequence[int] | None = None
    explores: Callable[[Tensor], Exploration] | None = None
    horizon: int | None = None

    def step(
        self, observations: Sequence[Any], states: Sequence[Any], blocked: Any = None
    ) -> tuple[list[int], list[_State]]:
        """An action and the next state for each episode."""
        decision, states = self.decide(observations, states, blocked)
        actions = decision.action.cpu()
        if self.explores is not None:
            drawn = torch.randint_like(actions, self.policy.network.actions)
            actions = drawn.where(torch.rand(len(actions)) < _RANDOM_SHARE, actions)
        return actions.tolist(), states

    @torch.inference_mode()
    def decide(
        self, observations: Sequence[Any], states: Sequence[Any], blocked: Any = None
    ) -> tuple[Decision, list[_State]]:
        """The same step, with its reasons."""
        states = [s or self._first(each) for s, each in zip(states, observations, strict=True)]
        lasts, visits = zip(*states, strict=True)
        shape, given = self.policy.network.picture_shape(visits[0].shape), self.policy.given
        seen = [framed(*each, shape, given) for each in zip(observations, lasts, strict=True)]
        for name in (name for name in given if name not in seen[0]):
            raise ValueError(f"the observation has no {name}, which this policy was trained with")
        batch = {n: torch.from_numpy(np.stack([each[n] for each in seen])) for n in seen[0]}
        batch["visits"] = torch.stack(visits)
        batch = {name: each.to(self.policy.value.device) for name, each in batch.items()}
        mask = _mask(blocked, batch["visits"])
        exploration = self.explores(batch["frames"][:, shape[0] :]) if self.explores else None
        decision: Decision = self.policy(
            **batch, blocked=mask, exploration=exploration, horizon=self.horizon
        )
        frames = (each["frames"] for each in seen)
        return decision, list(map(_State, frames, decision.visits))

    def plan(self, observation: Any, state: Any, blocked: Any = None) -> Route:
        """The `actions` and `cells` that it intends from here."""
        decision, _ = self.decide([observation], [state], blocked)
        return route_of(self.policy, decision, _mask(blocked, decision.visits))

    def export(self, path: str | Path) -> None:
        """Write the network and the planner as one ONNX file.

        It maps uint8 `frames` of the cropped board, and `visits`, to `action`, `next_visits`
        and `found`, the agent's position. It also takes the `position` and the `goal` if the run
        did. `visits` is float `[H, W]`: zeros at an episode's start, then the last `next_visits`.
        """
        shape = (2 * self.policy.network.channels, *cast(Sequence[int], self.picture))
        inputs = {"frames": torch.zeros(shape).byte(), "visits": torch.zeros(*self.grid)}
        inputs |= {name: torch.zeros(2).long() for name in self.policy.given}
        write_onnx(path, self.policy, _exported, inputs, ["action", "next_visits", "found"])

    def _first(self, observation: Any) -> _State:
        grid = self.grid
        if self.picture:
            size = planes_of(observation)[-1].shape[1:]
            grid = (np.multiply(size, grid) // self.picture).tolist()
        return _State(None, torch.zeros(*grid, device=self.policy.value.device))


def _mask(blocked: Any, visits: Tensor) -> Tensor | None:
    if blocked is None:
        return None
    return as_mask(blocked, "blocked", [list(visits.shape[1:])]).to(visits.device).expand_as(visits)


def _exported(policy: PlayPolicy, frames: Tensor, visits: Tensor, **given: Tensor) -> Any:
    size = policy.network.picture_shape(visits.shape[1:])[1:]
    decision = policy(resized_batch(frames, size), visits, **given)
    return decision.action, decision.visits, decision.position
