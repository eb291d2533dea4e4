"""Any observation as one vector of features."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import Space
from torch import Tensor, nn

from wayfox.networks.arguments import rebuildable
from wayfox.networks.observations import ObservationLayout, as_tensors, categories, some_member
from wayfox.networks.rl.units import Standardised, Units, bounds_of

Convolutions = Sequence[Sequence[int]]

_ATARI = ((32, 8, 4), (64, 4, 2), (64, 3, 1))


@rebuildable
class Encoder(nn.Module):
    """Joins convolved pictures, one-hot categories, and vectors under a signed logarithm.

    A picture is a bounded array of two or more dimensions. Its space's range is read as 0 to 1.

    Args:
        space: the observation space.
        picture_features: the features that each picture gives.
        convolutions: the channels, kernel and stride of each; by default the three that are usual
            for Atari. A picture that is too small for them, under 36 pixels a side for those, is
            read as a vector.
        uint8_only: take only uint8 arrays for pictures.
        standardise: centre and scale each pixel and each other entry, by what `observe` is given.
    """

    def __init__(
        self,
        space: Space[Any],
        picture_features: int = 256,
        convolutions: Convolutions = (),
        uint8_only: bool = False,
        standardise: bool = True,
    ) -> None:
        super().__init__()
        if picture_features < 1:
            raise ValueError("picture_features must be positive")
        shape = (picture_features, checked_convolutions(convolutions) or _ATARI, uint8_only)
        parts = [_encoder(each, *shape) for each in ObservationLayout(space).parts]
        self.parts = nn.ModuleList(parts)
        self.scalings = nn.ModuleList(Standardised(each.shape, standardise) for each in parts)

    def forward(self, parts: Sequence[Tensor]) -> Tensor:
        """A `[B, ...]` tensor for each of the space's arrays to `[B, F]` features."""
        beside: Any = zip(self.parts, self.scalings, parts, strict=True)
        features = [part(scaling(part.read(values))) for part, scaling, values in beside]
        return features[0] if len(features) == 1 else torch.cat(features, dim=1)

    def observe(self, parts: Sequence[Tensor], average: Callable[[Tensor], Tensor]) -> None:
        """Update the standardisation from such a batch, as `Standardised.observe` does."""
        beside: Any = zip(self.parts, self.scalings, parts, strict=True)
        for part, scaling, values in beside:
            if scaling.is_on:
                scaling.observe(part.read(values), average)


def checked_convolutions(given: Any) -> Convolutions:
    """`given` as tuples, unless it is not a list of channels, kernel and stride."""

    def is_layer(each: Any) -> bool:
        is_triple = isinstance(each, list | tuple) and list(map(type, each)) == [int] * 3
        return is_triple and min(each) > 0

    if not isinstance(given, list | tuple) or not all(map(is_layer, given)):
        raise ValueError(
            "convolutions must list [channels, kernel, stride] for each layer, as positive whole"
            f" numbers, such as [[16, 8, 4], [32, 4, 2]]; got {given!r}"
        )
    return tuple(map(tuple, given))


@torch.no_grad()
def feature_count(encoder: nn.Module, space: Space[Any]) -> int:
    """F, found by encoding two observations."""
    layout = ObservationLayout(space)
    states = np.array([tuple(map(some_member, layout.parts))] * 2, layout.dtype)
    features = encoder(as_tensors(states, torch.device("cpu")))
    if not isinstance(features, Tensor) or features.ndim != 2 or len(features) != 2:
        raise ValueError("the encoder must return [B, F] features")
    return features.shape[1]


def orthogonal(layer: nn.Linear | nn.Conv2d, gain: float = math.sqrt(2)) -> nn.Module:
    """`layer`, initialised as is usual for PPO."""
    nn.init.orthogonal_(layer.weight, gain)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer


def flat_reader(space: Any) -> "_OneHot | _Vector":
    """Its `read` turns a batch of one array of this space into vectors, and learns nothing."""
    kinds = categories(space)
    return _OneHot(*(each.ravel() for each in kinds)) if kinds else _Vector(math.prod(space.shape))


def _encoder(space: Any, features: int, convolutions: Convolutions, uint8_only: bool) -> Any:
    """Its `read` gives `[B, *shape]` numbers for one array, and its `forward` their features."""
    if categories(space):
        return flat_reader(space)
    low, high, is_bounded = bounds_of(space)
    if len(space.shape) > 1 and (space.dtype == np.uint8 or (is_bounded.all() and not uint8_only)):
        channels_last = len(space.shape) > 2 and space.shape[-1] < space.shape[-3]
        sides = space.shape[-3:-1] if channels_last else space.shape[-2:]
        smallest = 1
        for _, kernel, stride in reversed(convolutions):
            smallest = (smallest - 1) * stride + kernel
        if min(sides) >= smallest:
            channels = math.prod(space.shape) // math.prod(sides)
            units = Units(low.min(), high.max() - low.min(), usual=255)
            return _Picture((channels, *sides), channels_last, units, features, convolutions)
    return flat_reader(space)


class _OneHot(nn.Identity):
    shift: Tensor

    def __init__(self, starts: Any, counts: Any) -> None:
        super().__init__()
        self.shape = (int(counts.sum()),)
        shift = counts.cumsum() - counts - starts
        self.register_buffer("shift", torch.tensor(shift), persistent=False)

    def read(self, values: Tensor) -> Tensor:
        features = torch.zeros(values.shape[0], *self.shape, device=values.device)
        return features.scatter_(1, values.reshape(values.shape[0], -1) + self.shift, 1.0)


class _Vector(nn.Identity):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.shape = (size,)

    def read(self, values: Tensor) -> Tensor:
        """Nearly the identity below 1, and tame far above it."""
        flat = values.reshape(values.shape[0], -1).to(torch.get_default_dtype())
        if values.dtype == torch.uint8:
            return flat.add_(1).log_()  # Ten times as fast.
        return flat.sign() * flat.abs().log1p()


class _Picture(nn.Module):
    def __init__(
        self,
        shape: tuple[int, ...],
        channels_last: bool,
        units: Units,
        features: int,
        convolutions: Convolutions,
    ) -> None:
        super().__init__()
        self.shape, self.channels_last, self.units = shape, channels_last, units
        self.layers, channels = nn.Sequential(), shape[0]
        for width, kernel, stride in convolutions:
            layer, channels = nn.Conv2d(channels, width, kernel, stride), width
            self.layers += nn.Sequential(orthogonal(layer), nn.ReLU(inplace=True))
        size = self.layers(torch.zeros(1, *self.shape)).numel()
        self.layers += nn.Sequential(nn.Flatten(), orthogonal(nn.Linear(size, features)), nn.ReLU())

    def read(self, pictures: Tensor) -> Tensor:
        if self.channels_last:
            planes = pictures.movedim(-1, -3).reshape(-1, *self.shape)
        else:  # `to` would take three times as long to interleave the channels.
            planes = torch.stack(pictures.reshape(-1, *self.shape).unbind(1), -1).movedim(-1, 1)
        planes = planes.to(torch.get_default_dtype(), memory_format=torch.channels_last, copy=True)
        return planes.sub_(self.units.offset).div_(self.units.scale)

    def forward(self, numbers: Tensor) -> Tensor:
        features: Tensor = self.layers(numbers)
        return features
