"""The DataModule for RNet: triplets of single pictures from the expert's trajectories."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import Dataset

from wayfox.datamodules.batching import Chunk, chunks
from wayfox.datamodules.task import EVALUATED_TRAINING_LEVELS, TaskData
from wayfox.envs.episode import Episode, Splits
from wayfox.reachability import sample_triplets
from wayfox.reachability.triplets import too_short

_TRAINING_TRIPLETS = 100_000
"""The sampler passes over the training trajectories until it has about this many."""

_MOST_PASSES, _CHUNK_LEVELS = 32, 32


class TooShortError(ValueError):
    """A set of trajectories gives no triplet."""


@dataclass(frozen=True, slots=True)
class Triplets:
    """A trajectory, and `[N, 3]` steps in it: an anchor, a positive and a negative."""

    trajectory: Episode
    steps: NDArray[np.int64]

    def pictures(self, rows: slice = slice(None)) -> NDArray[np.uint8]:
        """`[3, N, 3, 8H, 8W]`: the anchors, the positives and the negatives."""
        steps = self.steps[rows].T
        pictures = map(self.trajectory.picture, steps.ravel().tolist())
        drawn = np.stack([each.transpose(1, 2, 0) for each in pictures])  # Faster to convolve.
        return drawn.reshape(*steps.shape, *drawn.shape[1:]).transpose(0, 1, 4, 2, 3)


class TripletSamples(Dataset[Tensor]):
    """A list of `B` indices gives `[3, B, 3, 8H, 8W]` pictures, as `Triplets.pictures`."""

    def __init__(self, sampled: Sequence[Triplets]) -> None:
        self.sampled = sampled
        self._rows = [(each, row) for each in sampled for row in range(len(each.steps))]

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, indices: Sequence[int]) -> Tensor:
        rows = (self._rows[index] for index in indices)
        parts = [each.pictures(slice(row, row + 1)) for each, row in rows]
        return torch.from_numpy(np.concatenate(parts, axis=1))


class TripletData(TaskData):
    """Triplets by `sample_triplets`. Those for evaluation do not depend on the seed.

    Args:
        splits: the training, validation and test trajectories.
        k: as for `sample_triplets`, as are the two biases.
        batch_size: as for `TaskData`, as are `seed` and `workers`.

    Raises:
        TooShortError: if a set that has trajectories has none that is long enough.
    """

    def __init__(
        self,
        splits: Splits,
        k: int = 3,
        positive_bias: int = 3,
        negative_bias: int = 2,
        batch_size: int = 32,
        seed: int = 0,
        workers: int = 0,
    ) -> None:
        def sample(trajectories: Sequence[Episode], rng: np.random.Generator) -> list[Triplets]:
            found = [
                Triplets(each, sample_triplets(each.steps, k, positive_bias, negative_bias, rng))
                for each in trajectories
            ]
            if found and not any(len(each.steps) for each in found):
                lengths = [each.steps for each in trajectories]
                raise TooShortError(too_short(lengths, k, negative_bias))
            return found

        def evaluated(split: str, trajectories: Sequence[Episode]) -> list[Chunk]:
            return chunks(split, sample(trajectories, np.random.default_rng(0)), _CHUNK_LEVELS)

        rng, sampled = np.random.default_rng([seed, 1]), []
        for _ in range(_MOST_PASSES):
            sampled += sample(splits.train, rng)
            if sum(len(each.steps) for each in sampled) >= _TRAINING_TRIPLETS:
                break
        trained_on = evaluated("train", splits.train[:EVALUATED_TRAINING_LEVELS])
        test = evaluated("test", splits.test) + trained_on
        samples = TripletSamples(sampled)
        super().__init__(samples, evaluated("val", splits.val), test, batch_size, seed, workers)
