"""The settings of an RNet that learns online, and the checks that all RL settings share."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from wayfox.networks.rl.encoder import Convolutions, checked_convolutions


def check_counts(owner: object, *names: str, low: int = 1) -> None:
    """Raise a `ValueError` unless each of these attributes is a whole number from `low`."""
    for name in names:
        value = getattr(owner, name)
        if not isinstance(value, Integral) or value < low:
            raise ValueError(f"{name} must be a whole number from {low}, got {value!r}")


def check_range(owner: object, *names: str, low: float = 0, high: float = math.inf) -> None:
    """The same for finite numbers from `low` to `high`. None passes where it is the default."""
    for name in names:
        value = getattr(owner, name)
        if value is None and getattr(type(owner), name, 0) is None:
            continue
        if not (isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high):
            bounds = f" from {low:g}" * (low > -math.inf) + f" to {high:g}" * (high < math.inf)
            raise ValueError(f"{name} must be a finite number{bounds}, got {value!r}")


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
        convolutions: for pictures, as in `Encoder`, as is `uint8_only`.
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
    uint8_only: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "convolutions", checked_convolutions(self.convolutions))
        check_counts(self, "k", low=2)
        check_counts(self, "positive_bias", "negative_bias", "every", "batches", "batch_size")
        check_counts(self, "memory")
        check_range(self, "smoothing", high=0.499)
        check_range(self, "lr", low=1e-12)
