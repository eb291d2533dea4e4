"""Write a policy, with its solver, as one ONNX file. This needs the extra `onnx`."""

import copy
import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor, nn

from wayfox.networks.frames import is_alike
from wayfox.networks.nap.endpoints import likeliest_cells
from wayfox.networks.nap.planning import PlanningPolicy
from wayfox.networks.policies import Policy, finds_endpoints, first_action
from wayfox.networks.tracks.policy import RoutePolicy
from wayfox.solvers.arguments import checked
from wayfox.solvers.backends.tensors import solve_with_tensors
from wayfox.solvers.problem import is_inside

NO_ACTION = -1
"""An exported policy cannot raise an error, so it gives this action instead."""

OPSET = 18

Size = tuple[int, int] | None


class _Exported(nn.Module):
    """A policy from the observation as it comes, with no operation that ONNX lacks."""

    def __init__(self, policy: Policy, cell_pixels: int, resize_to: Size, like: Size) -> None:
        super().__init__()
        self.policy, self.cell_pixels, self.resize_to = policy, cell_pixels, resize_to
        self.like = like

    def forward(
        self, frames: Tensor, position: Tensor | None = None, goal: Tensor | None = None
    ) -> tuple[Tensor, ...]:
        sides = torch.stack([torch.ones(side).sum() for side in frames.shape[2:]])
        fits = is_alike(sides, self.like) if self.like else True
        if frames.dtype == torch.bool:
            frames = frames.float() * 255
        if self.resize_to is not None:
            frames = resized_batch(frames, self.resize_to)
        if frames.shape[1] == 2:  # Grey, for which a network sees three equal channels.
            frames = frames[:, [0, 0, 0, 1, 1, 1]]
        grid = [side // self.cell_pixels for side in frames.shape[2:]]
        if position is None or goal is None:
            scores = self.policy.endpoint_logits(frames)
            is_nan = scores.sum(dim=(1, 2, 3)).isnan()[:, None, None]
            position, goal = likeliest_cells(scores).masked_fill(is_nan, -1).unbind(1)
        valid = is_inside(position, grid) & is_inside(goal, grid) & fits
        position, goal = position * valid[:, None], goal * valid[:, None]

        if not isinstance(self.policy, PlanningPolicy):
            logits = cast(Any, self.policy).logits(frames, position, goal)
            return (logits.argmax(dim=1).where(valid & ~logits.sum(dim=1).isnan(), NO_ACTION),)
        routing = self.policy.routing(self.policy.costs(frames), goal)
        rules: dict[str, Any] = {"goal": None, "moves": 4, "graph": None, "terminal": None}
        rules |= routing.keywords | {"backend": "torch"}
        plan = solve_with_tensors(checked(routing.costs, position, **rules))
        action = first_action(plan.cells, self.policy.moves)
        return action.where(valid & (plan.cost < torch.inf), NO_ACTION), plan.cells


def export_policy(
    policy: Policy,
    path: str | Path,
    frames: Tensor,
    cell_pixels: int,
    resize_to: Size = None,
    any_size: bool = False,
    like: Size = None,
) -> None:
    """Write a file that maps `frames`, `position` and `goal` to `action`, and for NAP to `cells`.

    The file of a policy with learned endpoints takes `frames` alone.

    Args:
        policy: it is left as it is.
        path: the file. One that exists is replaced only by a whole new one.
        frames: `[2C, height, width]`, uint8 or bool, like those that the file is to take.
        cell_pixels: the side of a cell, after any resizing.
        resize_to: the height and width to which the file resizes its frames.
        any_size: with `resize_to`, whether the file takes frames of any height and width.
        like: with `any_size`, a height and width whose proportions the frames must have.

    Raises:
        ValueError: naming what cannot be exported.
        ImportError: if the extra is not installed.
    """
    plans = isinstance(policy, PlanningPolicy)
    if plans and policy.horizon is None:
        raise ValueError(
            "a policy with no time axis (nap.horizon=null) cannot be exported:"
            " its solver is Dijkstra's algorithm, which ONNX cannot hold"
        )
    if isinstance(policy, RoutePolicy):
        raise ValueError("a policy of nap_tracks cannot be exported")
    module = _Exported(
        copy.deepcopy(policy).cpu().float(), cell_pixels, resize_to, like if any_size else None
    )
    cells = () if finds_endpoints(policy) else ("position", "goal")
    inputs = {"frames": frames.repeat(2, 1, 1, 1)} | {n: torch.zeros(2, 2).long() for n in cells}
    outputs = ["action", "cells"] if plans else ["action"]
    write_onnx(module, path, inputs, outputs, type(policy.network).__name__, any_size)


def write_onnx(
    module: nn.Module,
    path: str | Path,
    inputs: Mapping[str, Tensor],
    outputs: list[str],
    name: str,
    any_size: bool = False,
) -> None:
    """Write a module for batches of any size, and with `any_size` for any frames, its first input.

    The `inputs` are batches of 2, since 1 would be taken for a constant. Errors give the `name`.
    """
    path, sides = Path(path), {2: "height", 3: "width"} if any_size else {}
    if path.is_dir() or not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: it must name a file in a folder that exists")
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise ImportError("exporting needs the extra onnx: pip install 'wayfox[onnx]'")

    try:
        with _quietly(), torch.no_grad():
            program: Any = torch.onnx.export(
                module.eval().requires_grad_(False),
                tuple(inputs.values()),
                input_names=list(inputs),
                output_names=outputs,
                dynamic_shapes=(
                    {0: "batch", **sides},
                    *({0: "batch"} for _ in range(len(inputs) - 1)),
                ),
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = " ".join(str(error.__cause__ or error).strip().splitlines()[:2])
        raise ValueError(f"{name} cannot be exported: {cause}") from error
    if isinstance(program.model.graph.inputs[0].shape[0], int):
        raise ValueError(f"{name} cannot be exported: it works for one size of batch only")

    for node in program.model.graph:
        node.metadata_props.clear()  # They hold tracebacks, with the exporter's file paths.
    beside = path.with_name(f".{path.name}.partial")
    try:
        beside.write_bytes(program.model_proto.SerializeToString())
        beside.replace(path)
    finally:
        beside.unlink(missing_ok=True)


def resized_batch(frames: Tensor, size: tuple[int, int]) -> Tensor:
    """`frames.resized` for `[B, N, height, width]` frames of any size, by sums along each axis."""
    sums, counts = frames.int(), []
    for axis, new in zip((2, 3), size, strict=True):
        edges = torch.arange(new + 1) * frames.shape[axis]
        first, last = edges[:-1] // new, (edges[1:] - 1) // new
        running = sums.cumsum(axis, dtype=torch.int32)
        ends = [running.index_select(axis, end) for end in (first, last)]
        sums = ends[1] - ends[0] + sums.index_select(axis, first)
        counts.append((last + 1 - first).float())
    return (sums.float() / counts[0][:, None] / counts[1]).round()


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of its own affairs, on which a user cannot act."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(before)
