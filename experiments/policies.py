"""Trained policies that take one observation at a time, for use outside a run."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Discrete
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from wayfox.conf import Problem
from wayfox.envs.frames import stack_frames
from wayfox.networks.exporting import export_policy
from wayfox.networks.frames import as_frames, as_picture, is_alike, resized
from wayfox.networks.nap.planning import PlanningPolicy
from wayfox.networks.nap.routing import distance_to
from wayfox.networks.policies import Policy, finds_endpoints, first_action, full_precision
from wayfox.networks.rl.actor_critic import ActorCritic
from wayfox.networks.tracks.policy import route_in_pixels
from wayfox.rollouts.boards.views import NO_GOAL
from wayfox.solvers.arguments import as_tensor, integers
from wayfox.solvers.problem import check_inside


@dataclass(frozen=True)
class TimedPlan:
    """One plan, on the CPU.

    Attributes:
        cells: `[T, 2]`, where to be at each step from now on; `cells[0]` is the position.
        costs: `[T, H, W]`, or `[H, W]` with no time axis; `inf` where blocked, or taken by others.
        cost: the plan's total.
        length: the steps before it comes to rest on its last cell. That is the goal, unless the
            goal is out of the horizon's reach.
        action: the action for its first move.
        forecast: `[T, C, height, width]`, the pictures that the costs come from; None if the
            network makes no forecast.
        goal: `[2]`, the goal that was given or found; of several, the nearest to the plan's end.
    """

    cells: Tensor
    costs: Tensor
    cost: float
    length: int
    action: int
    forecast: Tensor | None = None
    goal: Tensor | None = None


class LoadedPolicy:
    """NAP or the baseline. Call it with one observation to get an action.

    Args:
        module: the `nn.Module` behind it, in eval mode, which takes batches. It is an attribute.
        cell_pixels: the side of a cell in the module's frames.
        size: the height and width to which pictures are resized; None leaves them as they are.
        problem: the one that it was trained on. With None, its pictures have 3 channels.
    """

    def __init__(
        self,
        module: Policy,
        cell_pixels: int,
        size: tuple[int, int] | None,
        problem: Problem | None = None,
    ) -> None:
        self.module, self._cell_pixels, self._size = module, cell_pixels, size
        self._channels, self._picture = (
            (problem.channels, problem.picture) if problem else (3, None)
        )

    @torch.inference_mode()
    def __call__(self, observation: Mapping[str, ArrayLike]) -> int:
        """The action for `frames`, `position` and `goal`. Learned endpoints may be left out."""
        cells = (observation.get(name) for name in ("position", "goal"))
        with full_precision(self._device):
            return int(self.module(*self._batch(as_frames(observation["frames"]), *cells)))

    @torch.no_grad()
    def plan(
        self,
        previous: ArrayLike,
        current: ArrayLike,
        position: ArrayLike | None = None,
        goal: ArrayLike | None = None,
        blocked: ArrayLike | None = None,
        others: Any = None,
    ) -> TimedPlan:
        """The cheapest plan from `position`.

        Args:
            previous: uint8 or bool `[height, width, C]`, or grey `[height, width]`.
            current: the present picture, in the same form.
            position: `[row, column]`.
            goal: the same, or `[H, W]` booleans of the cells that would each do. With learned
                endpoints, either may be left out, and is then found.
            blocked: `[H, W]` or `[T, H, W]` booleans. The plan is never in a cell that is true.
            others: `[N, T, 2]` paths of other agents from now on, or a list of paths of any
                lengths. An agent stays on its last cell. The plan never shares a cell with one,
                nor swaps with it.

        Raises:
            ValueError: for input of the wrong form, and if `blocked` or `others` leave no plan.
        """
        policy = self.module
        if not isinstance(policy, PlanningPolicy):
            raise ValueError("the baseline makes no plan; call it for an action")
        pictures = [as_picture(previous, "previous"), as_picture(current, "current")]
        if pictures[0].shape != pictures[1].shape:
            raise ValueError("previous and current must be of one size")
        with full_precision(self._device):
            batch = self._batch(stack_frames(*pictures), position, goal)
            grid = [side // self._cell_pixels for side in batch[0].shape[2:]]
            shapes = [grid, [policy.horizon, *grid]] if policy.horizon else [grid]
            mask = None if blocked is None else as_mask(blocked, "blocked", shapes).to(self._device)
            plan, costs = policy.plan(*batch, mask, others)
        if not plan.found:
            given = (("blocked", blocked), ("others", others))
            cause = " with ".join(name for name, value in given if value is not None)
            cause = cause or "data.moves"
            raise ValueError(f"{cause} leaves no path from {batch[1][0].tolist()} to the goal")
        numbers = (float(plan.cost), int(plan.length), int(first_action(plan.cells, policy.moves)))
        predict = getattr(policy, "forecast", None)
        forecast = None if predict is None else predict(batch[0])[0].cpu()
        if (aim := batch[2][0]).dtype == torch.bool:
            distance = distance_to(plan.cells[:, -1], grid[0], grid[1], 4)[0]
            aim = aim.nonzero()[distance[aim].argmin()]
        return TimedPlan(plan.cells[0].cpu(), costs[0].cpu(), *numbers, forecast, aim.cpu())

    @torch.no_grad()
    def route(self, picture: ArrayLike, start: ArrayLike, goal: ArrayLike) -> NDArray[np.float64]:
        """The cheapest route, as `[L, 2]` x and y in the picture's pixels. It has no time axis.

        Args:
            picture: as for `plan`.
            start: x and y in the picture's pixels, as is `goal`.
        """
        if not isinstance(self.module, PlanningPolicy):
            raise ValueError("the baseline makes no plan; call it for an action")
        picture = as_picture(picture, "picture")
        frames, size = torch.tensor(self._fitted(stack_frames(picture, picture))), picture.shape
        ends = [as_tensor(each, "an end").cpu().double().numpy() for each in (start, goal)]
        for name, end in zip(("start", "goal"), ends, strict=True):
            if end.shape != (2,) or not ((end >= 0) & (end < size[1::-1])).all():
                raise ValueError(
                    f"{name} must be x and y in a picture {size[1]} pixels wide and {size[0]} high,"
                    f" got {end.tolist()}"
                )
        with full_precision(self._device):
            return route_in_pixels(self.module, frames.to(self._device), np.stack(ends), size)

    def export(self, path: str | Path, like: Mapping[str, ArrayLike] | None = None) -> None:
        """Write the network and the solver as one ONNX file. This needs the extra `onnx`.

        Its inputs are `frames`, `position` and `goal`, as in an observation, with a batch axis of
        any size. Its outputs are `action`, and for NAP `cells`. With learned endpoints, its only
        input is `frames`.

        Args:
            path: the file.
            like: an observation, whose frames' shape and type the file is to take. By default it
                takes uint8 frames: of any size if the run resizes them, or else of the run's size.

        Raises:
            ValueError: naming what cannot be exported.
        """
        if like is not None:
            frames = np.array(like["frames"])
            self._fitted(as_frames(frames))
        elif (usual := self._picture or self._size) is None:
            raise ValueError("this policy has no size of its own; pass an observation as like=")
        else:
            # The exporter would take a side of 1 for a constant.
            sides = [max(side, 2) if self._size else side for side in usual]
            frames = np.zeros((2 * self._channels, *sides), np.uint8)
        any_size = like is None and self._size is not None
        resize_to = self._size if any_size or frames.shape[1:] != self._size else None
        example = torch.from_numpy(frames)
        export_policy(
            self.module, path, example, self._cell_pixels, resize_to, any_size, self._picture
        )

    @property
    def _device(self) -> torch.device:
        return self.module.gain.device

    def _fitted(self, frames: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """`[2C, height, width]` frames at the size that the module takes."""
        if len(frames) != 2 * self._channels:
            raise ValueError(
                f"this run needs pictures of {self._channels} channels, and so frames of"
                f" [{2 * self._channels}, height, width]; got {len(frames) // 2} channels"
            )
        pixels = self._cell_pixels
        if 0 not in frames.shape:
            if self._size and self._picture and not is_alike(frames.shape[1:], self._picture):
                raise ValueError(
                    "this run was trained on pictures of {}x{}, and its grid does not fit one of"
                    " {}x{}".format(*self._picture, *frames.shape[1:])
                )
            frames = resized(frames, self._size)
        if any(side % pixels or not side for side in frames.shape[1:]):
            raise ValueError(
                f"this run needs pictures with {pixels} pixels a cell, got {list(frames.shape[1:])}"
            )
        return np.ascontiguousarray(frames)

    def _batch(
        self, frames: NDArray[np.uint8], position: Any, goal: Any
    ) -> tuple[Tensor, Tensor, Tensor]:
        frames, pixels = self._fitted(frames), self._cell_pixels
        device, finds = self._device, finds_endpoints(self.module)
        grid = [side // pixels for side in frames.shape[1:]]
        batch, cells = torch.from_numpy(frames)[None].to(device), dict[str, Tensor]()
        for name, cell in (("position", position), ("goal", goal)):
            if name == "goal" and cell is not None and as_tensor(cell, name).ndim == 2:
                if not isinstance(self.module, PlanningPolicy):
                    raise ValueError("the baseline takes one goal, as [row, column]")
                cells[name] = as_mask(cell, name, [grid])[None].to(device)
                if not cells[name].any():
                    raise ValueError("goal is a mask in which no cell is true")
            elif cell is not None:
                cells[name] = integers(cell, name, (2,))[None].to(device)
                check_inside(cells[name], name, grid)
            elif not finds:
                raise ValueError(
                    f"{name} is missing; only a run with nap.endpoints=learned finds it by itself"
                )
        found = self.module.located(batch, **cells) if finds else (cells["position"], cells["goal"])
        return batch, *found


class LoadedAgent:
    """PPO or SPRL. Call it with one observation to draw an action, as it did in training.

    Attributes:
        module: the `nn.Module` behind it.
        rng: draws the actions.
    """

    def __init__(self, module: ActorCritic) -> None:
        self.module, self.rng = module, np.random.default_rng(0)

    def __call__(self, observation: Any, goal: None = None) -> Any:
        """An integer for a `Discrete` action space, and an array in the space for any other.

        It takes no goal, unless its environment's observations hold one.
        """
        refuse_goal(goal)
        if isinstance(observation, Mapping) and not self.module.layout.has("goal"):
            refuse_goal(observation.get("goal"))
        drawn = self.module.sample(self.module.layout.pack(observation), self.rng)
        action = self.module.for_environment(drawn)[0]
        return int(action) if isinstance(self.module.space, Discrete) else action

    def export(self, path: str | Path, like: Any = None) -> None:
        """Refuse: only NAP and the baseline can be exported."""
        raise ValueError("a policy of ppo or sprl cannot be exported; only nap and baseline can")


def refuse_goal(goal: Any) -> None:
    """For a policy that has learned from rewards: raise a `ValueError` if it is given a goal."""
    if goal is not None:
        raise ValueError(NO_GOAL)


def as_mask(given: ArrayLike, name: str, shapes: list[list[int]]) -> Tensor:
    """Booleans of one of the `shapes`, or a `ValueError` that names them."""
    mask = as_tensor(given, name)
    if list(mask.shape) not in shapes or not ((mask == 0) | (mask == 1)).all():
        raise ValueError(
            f"{name} must be booleans of shape {' or '.join(map(str, shapes))},"
            f" got {mask.dtype} {list(mask.shape)}"
        )
    return mask.bool()
