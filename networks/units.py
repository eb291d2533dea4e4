"""The ranges of observations and actions, so that learning does not depend on their units."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

_UNBOUNDED = 1e18
"""Environments write the largest number of a type for "no bound", and int64's lies above this."""

_LEAST_SPREAD, _NEVER = 0.1, -1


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
    have an offset of 0 and the `usual` scale, so those two need not be stored.
    """

    offset: Tensor
    scale: Tensor

    def __init__(self, offset: ArrayLike, scale: ArrayLike, usual: float) -> None:
        super().__init__()
        self._usual = {"offset": 0.0, "scale": usual}
        for name, given in (("offset", offset), ("scale", scale)):
            value = torch.tensor(np.asarray(given), dtype=torch.float32)
            self.register_buffer(name, value, bool((value != self._usual[name]).any()))

    def _load_from_state_dict(self, state: Any, prefix: str, *rest: Any) -> None:
        for name, usual in self._usual.items():
            is_stored = prefix + name in state
            self.register_buffer(name, getattr(self, name).fill_(usual), is_stored)
        super()._load_from_state_dict(state, prefix, *rest)


class Standardised(nn.Module):
    """Centres each entry of `[B, *shape]` inputs, and divides it by its spread plus 0.1.

    Both come from all the batches that it has observed. It changes nothing before the first, or
    ever after it has loaded weights that were trained without it.
    """

    moments: Tensor
    gain: Tensor
    shift: Tensor
    batches: Tensor

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__()
        for name, value in self._unchanging(shape, batches=0).items():
            self.register_buffer(name, value)
        for name in ("gain", "shift") if len(shape) == 3 else ():  # As pictures lie in memory.
            setattr(self, name, getattr(self, name).movedim(0, -1).contiguous().movedim(-1, 0))

    def forward(self, values: Tensor) -> Tensor:
        """The same shape."""
        return (values * self.gain).add_(self.shift)

    @torch.no_grad()
    def observe(self, values: Tensor, average: Callable[[Tensor], Tensor]) -> None:
        """Take in a batch. `average` turns this process's tensor into the mean of all of them."""
        if self.batches == _NEVER:
            return
        self.batches += 1
        moments = average(torch.stack([values.mean(0), values.square().mean(0)]))
        mean, square = self.moments.lerp_(moments, 1 / int(self.batches))
        self.gain.copy_(1 / ((square - mean.square()).clamp_min(0).sqrt() + _LEAST_SPREAD))
        self.shift.copy_(-mean * self.gain)

    @staticmethod
    def _unchanging(shape: Sequence[int], batches: int) -> dict[str, Tensor]:
        sizes = {"moments": torch.zeros(2, *shape), "batches": torch.tensor(batches)}
        return sizes | {"gain": torch.ones(*shape), "shift": torch.zeros(*shape)}

    def _load_from_state_dict(self, state: Any, prefix: str, *rest: Any) -> None:
        if prefix + "batches" not in state:
            missing = self._unchanging(self.gain.shape, _NEVER)
            state |= {prefix + name: value for name, value in missing.items()}
        super()._load_from_state_dict(state, prefix, *rest)
