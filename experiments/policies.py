"""Trained policies that take one observation at a time, for use outside a run."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Discrete
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from wayfox.envs.frames import stack_frames
from wayfox.networks.actor_critic import ActorCritic
from wayfox.networks.frames import resized
from wayfox.networks.policies import PlanningPolicy, Policy, first_action
from wayfox.solvers.problem import check_inside, integers


@dataclass(frozen=True)
class TimedPlan:
    """One plan, on the CPU.

    Attributes:
        cells: `[T, 2]`, where to be at each step from now on; `cells[0]` is the position.
        costs: `[T, H, W]`, or `[H, W]` with no time axis; `inf` where blocked.
        cost: the plan's total.
        length: the steps before it comes to rest on its last cell. That is the goal, unless the
            goal is out of the horizon's reach.
        action: the action for its first move.
        forecast: `[T, C, height, width]`, the pictures that the plan was priced on; None if the
            network makes no forecast.
    """

    cells: Tensor
    costs: Tensor
    cost: float
    length: int
    action: int
    forecast: Tensor | None = None


class LoadedPolicy:
    """NAP or the baseline. Call it with one observation to get an action.

    Attributes:
        module: the `nn.Module` behind it, in eval mode, which takes batches.
    """

    def __init__(
        self, module: Policy, cell_pixels: int, picture: tuple[int, int] | None, channels: int = 3
    ) -> None:
        self.module, self._cell_pixels, self._picture = module, cell_pixels, picture
        self._channels = channels

    @torch.no_grad()
    def __call__(self, observation: Mapping[str, ArrayLike]) -> int:
        """The action for `frames`, `position` and `goal`."""
        frames = _as_bytes(observation["frames"])
        if frames.dtype != np.uint8 or frames.ndim != 3 or len(frames) != 2 * self._channels:
            raise ValueError(
                f"frames must be uint8 [{2 * self._channels}, height, width],"
                f" got {frames.dtype} {list(frames.shape)}"
            )
        return int(self.module(*self._batch(frames, observation["position"], observation["goal"])))

    @torch.no_grad()
    def plan(
        self,
        previous: ArrayLike,
        current: ArrayLike,
        position: ArrayLike,
        goal: ArrayLike,
        blocked: ArrayLike | None = None,
    ) -> TimedPlan:
        """The cheapest plan from `position`.

        Args:
            previous: uint8 or bool `[height, width, C]`, or grey `[height, width]`.
            current: the present picture, in the same form.
            position: `[row, column]`, as is `goal`.
            goal: where to go.
            blocked: `[H, W]` or `[T, H, W]` booleans. The plan is never in a cell that is true.

        Raises:
            ValueError: for input of the wrong form, and if `blocked` leaves no plan.
        """
        policy = self.module
        if not isinstance(policy, PlanningPolicy):
            raise ValueError("the baseline makes no plan; call it for an action")
        pictures = [
            _picture(given, name, self._channels)
            for name, given in (("previous", previous), ("current", current))
        ]
        if pictures[0].shape != pictures[1].shape:
            raise ValueError("previous and current must be of one size")
        batch = self._batch(stack_frames(*pictures), position, goal)
        grid = [side // self._cell_pixels for side in batch[0].shape[2:]]
        mask = None if blocked is None else _mask(blocked, grid, policy.horizon).to(batch[0].device)
        plan, costs = policy.plan(*batch, mask)
        if not plan.found:
            lasting = f"that lasts {policy.horizon} steps" if policy.horizon else "to the goal"
            raise ValueError(f"blocked leaves no path from {batch[1][0].tolist()} {lasting}")
        numbers = (float(plan.cost), int(plan.length), int(first_action(plan.cells)))
        predict = getattr(policy, "forecast", None)
        forecast = None if predict is None else predict(batch[0])[0].cpu()
        return TimedPlan(plan.cells[0].cpu(), costs[0].cpu(), *numbers, forecast)

    def _batch(
        self, frames: NDArray[np.uint8], position: Any, goal: Any
    ) -> tuple[Tensor, Tensor, Tensor]:
        frames, pixels = resized(frames, self._picture or frames.shape[1:]), self._cell_pixels
        if any(side % pixels or not side for side in frames.shape[1:]):
            raise ValueError(
                f"this run needs pictures with {pixels} pixels a cell, got {list(frames.shape[1:])}"
            )
        device, cells = next(self.module.parameters()).device, []
        for name, cell in (("position", position), ("goal", goal)):
            cells.append(integers(_tensor(cell), name, (2,))[None].to(device))
            check_inside(cells[-1], name, [side // pixels for side in frames.shape[1:]])
        return torch.from_numpy(frames)[None].to(device), cells[0], cells[1]


class LoadedAgent:
    """PPO or SPRL. Call it with one observation to draw an action, as it did in training.

    Attributes:
        module: the `nn.Module` behind it.
        rng: draws the actions.
    """

    def __init__(self, module: ActorCritic) -> None:
        self.module, self.rng = module, np.random.default_rng(0)

    def __call__(self, observation: Any) -> Any:
        """An integer for a `Discrete` action space, and an array in the space for any other."""
        drawn = self.module.sample(self.module.layout.pack(observation), self.rng)
        action = self.module.for_environment(drawn)[0]
        return int(action) if isinstance(self.module.space, Discrete) else action


def _tensor(values: Any) -> Tensor:
    return values if isinstance(values, Tensor) else torch.from_numpy(np.array(values))


def _as_bytes(given: ArrayLike) -> NDArray[Any]:
    array = np.array(given)
    return array * np.uint8(255) if array.dtype == bool else array


def _picture(given: ArrayLike, name: str, channels: int) -> NDArray[np.uint8]:
    picture = _as_bytes(given)
    is_grey = picture.ndim >= 2 and picture.shape[2:] in ((), (1,)) and channels in (1, 3)
    if picture.dtype != np.uint8 or not (is_grey or picture.shape[2:] == (channels,)):
        grey = " or [height, width]" if channels in (1, 3) else ""
        raise ValueError(
            f"{name} must be uint8 [height, width, {channels}]{grey},"
            f" got {picture.dtype} {list(picture.shape)}"
        )
    return np.broadcast_to(np.atleast_3d(picture), (*picture.shape[:2], channels))


def _mask(blocked: ArrayLike, grid: list[int], horizon: int | None) -> Tensor:
    mask, shapes = _tensor(blocked), [grid, *([[horizon, *grid]] if horizon else [])]
    if list(mask.shape) not in shapes or not ((mask == 0) | (mask == 1)).all():
        raise ValueError(
            f"blocked must be booleans of shape {' or '.join(map(str, shapes))},"
            f" got {mask.dtype} {list(mask.shape)}"
        )
    return mask.bool()
