"""Write a policy, with its solver, as one ONNX file. This needs the extra `onnx`."""

import logging
import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from copy import deepcopy
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from wayfox.files import replacing

OPSET = 18


def write_onnx(
    path: str | Path,
    policy: nn.Module,
    step: Callable[..., Any],
    inputs: Mapping[str, Tensor],
    outputs: list[str],
    any_size: bool = False,
) -> None:
    """Write `step(policy, **inputs)` for batches of any size. A state is an input and an output.

    Args:
        path: the file. One that exists is replaced only by a whole new one.
        policy: `step` gets a copy of it, in float32 on the CPU.
        step: gives a tuple of tensors.
        inputs: an example of each, with no batch axis.
        outputs: the names of what `step` gives.
        any_size: whether the first input may have any height and width.

    Raises:
        ValueError: naming what cannot be exported.
        ImportError: if the extra is not installed.
    """
    path, name = Path(path), type(getattr(policy, "network", policy)).__name__
    if path.is_dir() or not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: it must name a file in a folder that exists")
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise ImportError("exporting needs the extra onnx: pip install 'wayfox[onnx]'")

    class Step(nn.ModuleList):
        def forward(self, given: list[Tensor]) -> Any:
            return step(self[0], **dict(zip(inputs, given, strict=True)))

    axes = [{0: "batch"} for _ in inputs]
    axes[0] |= {2: "height", 3: "width"} if any_size else {}
    with ExitStack() as stack, warnings.catch_warnings(action="ignore"), torch.no_grad():
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable(logging.WARNING)  # The exporter warns of its own affairs.
        try:
            program: Any = torch.onnx.export(
                Step([deepcopy(policy)]).cpu().float().eval().requires_grad_(False),
                ([torch.stack([each, each]) for each in inputs.values()],),  # 1 would be constant.
                input_names=list(inputs),
                output_names=outputs,
                dynamic_shapes=(axes,),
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
    with replacing(path) as file:
        file.write(program.model_proto.SerializeToString())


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
