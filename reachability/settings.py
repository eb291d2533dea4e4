"""The settings of an RNet that learns online."""

import math
from dataclasses import asdict, dataclass

from wayfox.networks.encoder import Convolutions, checked_convolutions

_NOT_COUNTS = ("smoothing", "lr", "convolutions")


@dataclass(frozen=True)
class RNetSettings:
    """How an `OnlineRNet` learns.

    Attributes:
        k: it learns whether a state is fewer than k steps from another, so its positives are 1 to
            k - 1 steps ahead. With the published 1 to k, it would charge a shortest path.
        positive_bias: Δ⁺ of `sample_triplets`.
        negative_bias: Δ⁻ of `sample_triplets`.
        smoothing: of the labels, as in `rnet_loss`.
        lr: Adam's rate.
        every: the environment steps between rounds of training.
        batches: the batches in a round.
        batch_size: the triplets in a batch.
        memory: how many of the latest triplets are kept, in 1 GB at most.
        convolutions: for pictures, as in `Encoder`.
    """

    k: int = 3
    positive_bias: int = 5
    negative_bias: int = 5
    smoothing: float = 0.1
    lr: float = 0.005
    every: int = 2048
    batches: int = 4
    batch_size: int = 256
    memory: int = 50_000
    convolutions: Convolutions = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "convolutions", checked_convolutions(self.convolutions))
        for name, value in asdict(self).items():
            least = 2 if name == "k" else 1
            if name not in _NOT_COUNTS and (type(value) is not int or value < least):
                raise ValueError(f"{name} must be a whole number from {least}, got {value!r}")
        if not (0 <= self.smoothing < 0.5 and 0 < self.lr < math.inf):
            raise ValueError("smoothing must be from 0 to below 0.5, and lr positive")
