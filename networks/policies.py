"""Policies: a batch of observations in, a batch of actions out.

Throughout, `frames` is uint8 `[B, 2C, height, width]`, the previous and the current picture, and
`position` and `goal` are `[B, 2]` cells. A policy with `endpoints` finds those that are left out.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from wayfox.envs.frames import CELL_PIXELS
from wayfox.networks.arguments import rebuildable
from wayfox.networks.frames import gain_of
from wayfox.networks.nap.endpoints import likeliest_cells
from wayfox.solvers.moves import EIGHT, Moves, Offsets, checked_moves, moves_taken, offsets_of

_BATCH_VALUES, _BATCH_CELLS = 2**25, 20_000
_WHITE = 255


def first_action(cells: Tensor, moves: int | Offsets = 8) -> Tensor:
    """`[B]`: the action that makes the first move of each of the `[B, T, 2]` paths.

    Action 0 waits, and action i makes the i-th of `moves`. The 4 moves are the first of the 8.
    A step that is none of these gives -1.
    """
    first = torch.cat([cells[:, :1], cells[:, :2][:, -1:]], dim=1)
    return moves_taken(first, ((0, 0), *(EIGHT if isinstance(moves, int) else moves)))[:, 0]


def action_count(moves: Moves) -> int:
    """One action for each move, and one for waiting."""
    return len(offsets_of(checked_moves(moves))) + 1


class Policy(nn.Module):
    """What all policies share: how they read the frames, and find the endpoints in them.

    Args:
        network: what is trained.
        frames: 2, or 1 to hide the previous picture.
        moves: 4, 8, or `[M, 2]` offsets of row and column. Action i makes the i-th, and 0 waits.
        endpoints: an `EndpointFinder`, or another module that maps frames in [0, 1] to
            `[B, 2, H, W]` logits of the position and the goal. With None, both must be given.

    Attributes:
        gain: multiplies pictures whose values stay far below 255. It is 0 until it has been set,
            which counts as 1. So does a checkpoint that lacks it.
    """

    gain: Tensor

    def __init__(
        self,
        network: nn.Module,
        frames: int = 2,
        moves: Moves = 4,
        endpoints: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.network, self.frames, self.moves = network, frames, checked_moves(moves)
        self.endpoints = endpoints
        self.register_buffer("gain", torch.tensor(0.0))

    @property
    def has_range(self) -> bool:
        """Whether `set_range` has been called, or weights have been loaded."""
        return bool(self.gain)

    @property
    def white(self) -> Tensor:
        """The value in a picture that the networks see as 1."""
        return _WHITE / self.gain.clamp(min=1)

    def set_range(self, peak: int) -> None:
        """Take pictures whose largest value is `peak`. Planes of 0 and 1 then act as bool ones."""
        self.gain.fill_(gain_of(peak))

    def scaled(self, pictures: Tensor) -> Tensor:
        """uint8 pictures as floats in [0, 1]."""
        return pictures.to(torch.get_default_dtype(), copy=True).div_(self.white)

    def as_input(self, frames: Tensor) -> Tensor:
        """What the networks get. With `frames=1`, the current picture hides the previous one."""
        if self.frames == 1:
            frames = frames[:, frames.shape[1] // 2 :].repeat(1, 2, 1, 1)
        return self.scaled(frames)

    def endpoint_logits(self, frames: Tensor) -> Tensor:
        """`[B, 2, H, W]`: each cell's score as the position, and as the goal."""
        if self.endpoints is None:
            raise ValueError(
                "this policy needs position and goal; to have it find them, train it with"
                " nap.endpoints=learned"
            )
        logits: Tensor = self.endpoints(self.as_input(frames))
        check_output(logits, (frames.shape[0], 2, *logits.shape[-2:]), "[B, 2, H, W] logits")
        return logits

    def located(
        self, frames: Tensor, position: Tensor | None = None, goal: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The position and the goal. One that is given wins over the one that is found."""
        if position is not None and goal is not None:
            return position, goal
        found = likeliest_cells(self.endpoint_logits(frames))
        return found[:, 0] if position is None else position, found[:, 1] if goal is None else goal

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *further: Any) -> None:
        state.setdefault(f"{prefix}gain", torch.ones(()))
        super()._load_from_state_dict(state, prefix, *further)


@rebuildable
class ReactivePolicy(Policy):
    """The baseline: take the action that the network scores highest.

    The network maps frames in [0, 1], position and goal to `[B, moves + 1]` logits.
    """

    def logits(self, frames: Tensor, position: Tensor, goal: Tensor) -> Tensor:
        """`[B, moves + 1]` scores of the actions."""
        logits: Tensor = self.network(self.as_input(frames), position, goal)
        check_output(logits, (frames.shape[0], action_count(self.moves)), "[B, moves + 1] logits")
        return logits

    def forward(
        self, frames: Tensor, position: Tensor | None = None, goal: Tensor | None = None
    ) -> Tensor:
        """`[B]` actions."""
        return self.logits(frames, *self.located(frames, position, goal)).argmax(dim=1)


def finds_endpoints(policy: nn.Module) -> bool:
    """Whether `policy`, which may be any module of a user's, acts from the frames alone."""
    return isinstance(policy, Policy) and policy.endpoints is not None


def is_built_in(policy: nn.Module) -> bool:
    """Whether it holds none of a user's code, and so is known to draw nothing at random."""
    homes = {type(part).__module__.partition(".")[0] for part in policy.modules()}
    return homes <= {"wayfox", "torch", "torchvision"}


def samples_at_once(policy: nn.Module, frames: Sequence[int]) -> int:
    """How many frames of this `[2C, height, width]` shape to evaluate at once, to bound memory."""
    cells = math.prod(frames[1:]) // getattr(policy, "cell_pixels", CELL_PIXELS) ** 2
    most = getattr(policy, "cells_at_once", _BATCH_CELLS)
    return max(1, min(_BATCH_VALUES // math.prod(frames), most // max(cells, 1)))


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Mixed precision and TF32 are for training: a policy acts the same however it is loaded."""
    backends: list[Any] = [torch.backends.cudnn.conv, torch.backends.cuda.matmul]  # type: ignore[attr-defined]
    before = [each.fp32_precision for each in backends]
    try:
        for each in backends:
            each.fp32_precision = "ieee"
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        for each, precision in zip(backends, before, strict=True):
            each.fp32_precision = precision


def check_output(output: object, shape: tuple[int, ...], meaning: str) -> None:
    """Refuse a network's output unless it has this shape, and no NaN."""
    if not isinstance(output, Tensor) or output.shape != shape:
        got = list(output.shape) if isinstance(output, Tensor) else type(output).__name__
        raise ValueError(f"the network must return {meaning}, here {list(shape)}, but gave {got}")
    # A compiler cannot branch on a value. The solver still refuses costs that are NaN.
    if not torch.compiler.is_compiling() and output.isnan().any():
        raise FloatingPointError("the network's output is NaN")
