"""Trained policies that take one observation at a time, for use outside a run."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from wayfox.conf import Problem
from wayfox.envs.frames import stack_frames
from wayfox.networks import PlanningPolicy, RoutePolicy, first_action
from wayfox.networks.exporting import resized_batch, write_onnx
from wayfox.networks.frames import as_frames, as_picture, is_alike, resized
from wayfox.networks.nap.endpoints import likeliest_cells
from wayfox.networks.nap.routing import distance_to
from wayfox.networks.policies import Policy, finds_endpoints, full_precision
from wayfox.networks.tracks.policy import route_in_pixels
from wayfox.rollouts.agents import Agent, as_mask
from wayfox.rollouts.boards.views import NO_GOAL
from wayfox.solvers.arguments import as_tensor, checked, integers
from wayfox.solvers.backends.tensors import solve_with_tensors
from wayfox.solvers.problem import check_inside, is_inside

NO_ACTION = -1
"""An exported policy cannot raise an error, so it gives this action instead."""


class LoadedPolicy:
    """Call `reset` at each episode's start, and then the policy itself with each observation.

    Args:
        module: the `nn.Module` behind it, which takes batches. It is an attribute.
        agent: acts with the module. Further arguments, such as `blocked`, are passed on to it.
        view: checks an observation, and gives it as the agent takes it.
    """

    def __init__(self, module: nn.Module, agent: Agent, view: Callable[[Any], Any]) -> None:
        self.module, self._agent, self._view = module, agent, view
        self.reset()

    def reset(self) -> None:
        """Forget the episode."""
        self._state: Any = None

    def __call__(self, observation: Any, *further: Any, **named: Any) -> Any:
        """The action, which it expects to be taken: an integer, or an array in the space."""
        seen = [self._view(observation)]
        (action,), (self._state,) = self._ask("step", seen, [self._state], *further, **named)
        return int(action) if isinstance(action, np.integer) else action

    def decide(self, observation: Any, *further: Any, **named: Any) -> Any:
        """The same step, with its reasons. The tensors have no batch axis."""
        seen = [self._view(observation)]
        reasons, (self._state,) = self._ask("decide", seen, [self._state], *further, **named)
        return reasons._make(each[0] for each in reasons)

    def plan(self, observation: Any, *further: Any, **named: Any) -> Any:
        """The `actions` that it intends from here, and the `cells` on the way. It takes no step."""
        return self._ask("plan", self._view(observation), self._state, *further, **named)

    def export(self, path: str | Path) -> None:
        """Write it as one ONNX file, or raise a `ValueError`. This needs the extra `onnx`."""
        self._ask("export", path)

    @property
    def rules(self) -> Any:
        """What a run of `rules` has learned. Each prints as a sentence, with how often it held."""
        return cast(Any, self._agent).rules

    def _ask(self, name: str, *further: Any, goal: Any = None, **named: Any) -> Any:
        if goal is not None:
            raise ValueError(NO_GOAL)
        if not hasattr(self._agent, name):
            raise ValueError(f"this policy, a {type(self.module).__name__}, cannot {name}")
        # The exporter refuses to run under those settings of precision.
        with nullcontext() if name == "export" else full_precision(self._device):
            return getattr(self._agent, name)(*further, **named)

    @property
    def _device(self) -> torch.device:
        return next(self.module.parameters(), torch.empty(0)).device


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
    forecast: Tensor | None
    goal: Tensor


class LoadedImitator(LoadedPolicy):
    """NAP or the baseline, which is its own agent. It has no state, and goes to any goal.

    An observation holds `frames`, `position` and `goal`. Learned endpoints may be left out.

    Args:
        module: in eval mode.
        cell_pixels: the side of a cell in the module's frames.
        size: the height and width to which pictures are resized; None leaves them as they are.
        problem: the one that it was trained on. With None, its pictures have 3 channels.
    """

    module: Policy

    def __init__(
        self,
        module: Policy,
        cell_pixels: int,
        size: tuple[int, int] | None,
        problem: Problem | None = None,
    ) -> None:
        super().__init__(module, self, dict)
        self._pixels, self._size = cell_pixels, size
        self._channels, self._picture = (
            (problem.channels, problem.picture) if problem else (3, None)
        )

    @torch.inference_mode()
    def step(self, observations: Sequence[Any], states: Sequence[Any]) -> tuple[Any, Any]:
        """As for an `Agent`."""
        batches = (self._batch(e["frames"], e.get("position"), e.get("goal")) for e in observations)
        return [int(self.module(*each)) for each in batches], states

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
        policy = self._planner()
        pictures = [as_picture(previous, "previous"), as_picture(current, "current")]
        if pictures[0].shape != pictures[1].shape:
            raise ValueError("previous and current must be of one size")
        with full_precision(self._device):
            frames, start, aim = self._batch(stack_frames(*pictures), position, goal)
            grid = [side // self._pixels for side in frames.shape[2:]]
            shapes = [grid, [policy.horizon, *grid]] if policy.horizon else [grid]
            mask = None if blocked is None else as_mask(blocked, "blocked", shapes).to(self._device)
            plan, costs = policy.plan(frames, start, aim, mask, others)
        if not plan.found:
            given = ["blocked"] * (blocked is not None) + ["others"] * (others is not None)
            cause = " with ".join(given) or "data.moves"
            raise ValueError(f"{cause} leaves no path from {start[0].tolist()} to the goal")
        numbers = (float(plan.cost), int(plan.length), int(first_action(plan.cells, policy.moves)))
        predict = getattr(policy, "forecast", None)
        forecast = predict and predict(frames)[0].cpu()
        if aim.dtype == torch.bool:
            distance = distance_to(plan.cells[:, -1], grid[0], grid[1], 4)
            aim = aim[0].nonzero()[None, distance[aim].argmin()]
        return TimedPlan(plan.cells[0].cpu(), costs[0].cpu(), *numbers, forecast, aim[0].cpu())

    @torch.no_grad()
    def route(self, picture: ArrayLike, start: ArrayLike, goal: ArrayLike) -> NDArray[np.float64]:
        """The cheapest route, as `[L, 2]` x and y in the picture's pixels. It has no time axis.

        Args:
            picture: as for `plan`.
            start: x and y in the picture's pixels, as is `goal`.
        """
        policy, picture = self._planner(), as_picture(picture, "picture")
        frames, size = self._fitted(stack_frames(picture, picture)), picture.shape
        ends = [as_tensor(each, "an end").cpu().double().numpy() for each in (start, goal)]
        for name, end in zip(("start", "goal"), ends, strict=True):
            if end.shape != (2,) or not ((end >= 0) & (end < size[1::-1])).all():
                raise ValueError(
                    f"{name} must be x and y in a picture {size[1]} pixels wide and {size[0]} high,"
                    f" got {end.tolist()}"
                )
        with full_precision(self._device):
            return route_in_pixels(policy, frames, np.stack(ends), size)

    def export(self, path: str | Path, like: Any = None) -> None:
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
        policy, plans = self.module, isinstance(self.module, PlanningPolicy)
        if isinstance(policy, RoutePolicy) or (plans and policy.horizon is None):
            raise ValueError(
                "a policy of nap_tracks, or with no time axis (nap.horizon=null), cannot be"
                " exported: it needs Dijkstra's algorithm, which ONNX cannot hold"
            )
        if like is not None:
            self._fitted(frames := np.array(like["frames"]))
        elif usual := self._picture or self._size:
            # The exporter would take a side of 1 for a constant.
            sides = [max(side, 2) if self._size else side for side in usual]
            frames = np.zeros((2 * self._channels, *sides), np.uint8)
        else:
            raise ValueError("this policy has no size of its own; pass an observation as like=")
        any_size = like is None and self._size is not None
        inputs = {"frames": torch.from_numpy(frames)}
        if not finds_endpoints(policy):
            inputs |= {name: torch.zeros(2).long() for name in ("position", "goal")}
        step = partial(self._exported, any_size=any_size)
        write_onnx(path, policy, step, inputs, ["action", "cells"][: 1 + plans], any_size)

    def _exported(
        self, policy: Any, frames: Tensor, any_size: bool, position: Any = None, goal: Any = None
    ) -> tuple[Tensor, ...]:
        """`step` for a batch of observations as they come, with no operation that ONNX lacks."""
        sides = torch.stack([torch.ones(side).sum() for side in frames.shape[2:]])
        fits = is_alike(sides, self._picture) if any_size and self._picture else True
        frames = frames.float() * 255 if frames.dtype == torch.bool else frames
        if self._size and (any_size or frames.shape[2:] != self._size):
            frames = resized_batch(frames, self._size)
        if frames.shape[1] == 2:  # Grey, for which a network sees three equal channels.
            frames = frames[:, [0, 0, 0, 1, 1, 1]]
        if position is None:
            scores = policy.endpoint_logits(frames)
            is_nan = scores.sum(dim=(1, 2, 3)).isnan()[:, None, None]
            position, goal = likeliest_cells(scores).masked_fill(is_nan, -1).unbind(1)
        grid = [side // self._pixels for side in frames.shape[2:]]
        valid = is_inside(position, grid) & is_inside(goal, grid) & fits
        position, goal = position * valid[:, None], goal * valid[:, None]
        if not isinstance(policy, PlanningPolicy):
            logits = policy.logits(frames, position, goal)
            return (logits.argmax(dim=1).where(valid & ~logits.sum(dim=1).isnan(), NO_ACTION),)
        routing = policy.routing(policy.costs(frames), goal)
        rules: dict[str, Any] = {"goal": None, "moves": 4, "graph": None, "terminal": None}
        rules |= routing.keywords | {"backend": "torch"}
        plan = solve_with_tensors(checked(routing.costs, position, **rules))
        action = first_action(plan.cells, policy.moves)
        return action.where(valid & (plan.cost < torch.inf), NO_ACTION), plan.cells

    def _planner(self) -> PlanningPolicy:
        if not isinstance(self.module, PlanningPolicy):
            raise ValueError("the baseline makes no plan, and takes one goal, as [row, column]")
        return self.module

    def _fitted(self, given: ArrayLike) -> Tensor:
        """`[2C, height, width]` frames as the module takes them."""
        frames = as_frames(given)
        channels, *size = frames.shape
        if channels != 2 * self._channels:
            raise ValueError(
                f"this run needs pictures of {self._channels} channels, and so frames of"
                f" [{2 * self._channels}, height, width]; got {channels // 2} channels"
            )
        if self._size and 0 not in size:
            if self._picture and not is_alike(size, self._picture):
                raise ValueError(
                    "this run was trained on pictures of {}x{}, and its grid does not fit one of"
                    " {}x{}".format(*self._picture, *size)
                )
            frames = resized(frames, self._size)
        elif any(side % self._pixels or not side for side in size):
            raise ValueError(
                f"this run needs pictures with {self._pixels} pixels a cell, got {size}"
            )
        return torch.from_numpy(np.ascontiguousarray(frames)).to(self._device)

    def _batch(self, given: ArrayLike, position: Any, goal: Any) -> tuple[Tensor, Tensor, Tensor]:
        frames, cells = self._fitted(given)[None], dict[str, Tensor]()
        grid, finds = [n // self._pixels for n in frames.shape[2:]], finds_endpoints(self.module)
        for name, cell in (("position", position), ("goal", goal)):
            if name == "goal" and cell is not None and as_tensor(cell, name).ndim == 2:
                self._planner()
                cells[name] = as_mask(cell, name, [grid])[None].to(frames.device)
                if not cells[name].any():
                    raise ValueError("goal is a mask in which no cell is true")
            elif cell is not None:
                cells[name] = integers(cell, name, (2,))[None].to(frames.device)
                check_inside(cells[name], name, grid)
            elif not finds:
                raise ValueError(
                    f"{name} is missing; only a run with nap.endpoints=learned finds it by itself"
                )
        found = self.module.located(frames, **cells) if finds else tuple(cells.values())
        return frames, found[0], found[1]
