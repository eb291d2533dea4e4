"""The ranges of observations and actions, so that learning does not depend on their units."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

_UNBOUNDED = 1e18
"""Environments write the largest number of a type for "no bound", and int64's lies above this."""

_LEAST_SPREAD = 0.1


def bounds_of(space: Any) -> tuple[Any, Any, Any]:
    """The lowest and the highest value of each entry, and whether those span a real range."""
    low, high = (
        np.broadcast_to(getattr(space, name, binary), space.shape).astype(np.float64)
        for name, binary in (("low", 0), ("high", 1))
    )
    return low, high, (low > -_UNBOUNDED) & (high < _UNBOUNDED) & (low < high)


class Units(nn.Module):
    """`outside = offset + scale · inside`, where inside is what a network reads or gives.

    They are stored with the weights, which were trained for them. Weights that come without them
    have an offset of 0 and the `usual` scale.
    """

    offset: Tensor
    scale: Tensor

    def __init__(self, offset: ArrayLike, scale: ArrayLike, usual: float) -> None:
        super().__init__()
        self._usual = {"offset": 0.0, "scale": usual}
        for name, given in (("offset", offset), ("scale", scale)):
            self.register_buffer(name, torch.tensor(np.asarray(given), dtype=torch.float32))

    def _load_from_state_dict(self, state: Any, prefix: str, *rest: Any) -> None:
        for name, usual in self._usual.items():
            state.setdefault(prefix + name, torch.full_like(self.scale, usual))
        super()._load_from_state_dict(state, prefix, *rest)


class Standardised(nn.Module):
    """Centres each entry of `[B, *shape]` inputs, and divides it by its spread plus 0.1.

    Both come from all the batches that it has observed, and are stored with the weights. Loading
    weights turns it on or off, as they were trained. While it is off, it stores nothing.
    """

    moments: Tensor
    gain: Tensor
    shift: Tensor
    batches: Tensor

    def __init__(self, shape: Sequence[int], is_on: bool) -> None:
        super().__init__()
        gain = torch.ones(*shape[1:], shape[0]).movedim(-1, 0)  # As a picture lies in memory.
        first = {"gain": gain, "shift": torch.zeros_like(gain), "moments": torch.zeros(2, *shape)}
        self._turn(is_on, first | {"batches": torch.tensor(0)})

    def forward(self, values: Tensor) -> Tensor:
        """In place. Nothing changes before the first batch has been observed."""
        return values.mul_(self.gain).add_(self.shift) if self.is_on else values

    @torch.no_grad()
    def observe(self, values: Tensor, average: Callable[[Tensor], Tensor]) -> None:
        """Use up a batch. `average` turns this process's tensor into the mean of all of them."""
        self.batches += 1
        rows = values.movedim(1, -1)  # Means in the order of memory are five times as fast.
        moments = average(torch.stack([rows.mean(0), rows.square_().mean(0)])).movedim(-1, 1)
        mean, square = self.moments.lerp_(moments.to(self.moments), 1 / int(self.batches))
        self.gain.copy_(1 / ((square - mean.square()).clamp_min(0).sqrt() + _LEAST_SPREAD))
        self.shift.copy_(-mean * self.gain)

    def _turn(self, is_on: bool, buffers: dict[str, Tensor]) -> None:
        self.is_on = is_on
        for name, value in buffers.items():
            self.register_buffer(name, value, persistent=is_on)

    def _load_from_state_dict(self, state: Any, prefix: str, *rest: Any) -> None:
        self._turn(prefix + "batches" in state, dict(self.named_buffers()))
        super()._load_from_state_dict(state, prefix, *rest)
