"""The DataModule that all methods build on: samples to train on, and batches to evaluate."""

from collections.abc import Sequence
from typing import Any

import torch
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader

from wayfox.datamodules.batching import Chunk, Share, ShuffledBatches, dealt
from wayfox.rollouts.children import obey_only_the_parent, signals_held

EVALUATED_TRAINING_LEVELS = 200
"""The final evaluation takes at most this many of the training levels."""


class TaskData(LightningDataModule):
    """Gives each process its share of the training batches and of the evaluation chunks.

    Args:
        samples: has a length, and gives a whole batch for a list of indices.
        val: what each validation evaluates.
        test: what the test evaluates.
        batch_size: samples per process.
        seed: picks the order of the samples.
        workers: data-loader processes.

    Attributes:
        first_step: the optimiser steps that a resumed run has already taken.
    """

    def __init__(
        self,
        samples: Any,
        val: Sequence[Chunk],
        test: Sequence[Chunk],
        batch_size: int = 32,
        seed: int = 0,
        workers: int = 0,
    ) -> None:
        super().__init__()
        self.samples, self.val, self.test = samples, val, test
        self.batch_size, self.seed, self.workers, self.first_step = batch_size, seed, workers, 0

    def train_dataloader(self) -> DataLoader[Any]:
        """Shuffled batches."""
        accumulated = self.trainer.accumulate_grad_batches if self.trainer else 1
        batches = ShuffledBatches(
            len(self.samples), self.batch_size, self.seed, self._place(), accumulated, self._done
        )
        return _Loader(
            self.samples,
            batch_size=None,
            sampler=batches,
            num_workers=self.workers,
            persistent_workers=self.workers > 0,
            worker_init_fn=obey_only_the_parent,
            generator=torch.Generator(),  # Or each epoch would draw from the global one.
        )

    def val_dataloader(self) -> DataLoader[Chunk]:
        """This process's validation chunks."""
        return self._chunk_loader(self.val)

    def test_dataloader(self) -> DataLoader[Chunk]:
        """This process's chunks of the final evaluation."""
        return self._chunk_loader(self.test)

    def predict_dataloader(self) -> DataLoader[Chunk]:
        """This process's chunks of the test set."""
        return self._chunk_loader([chunk for chunk in self.test if chunk.split == "test"])

    def _chunk_loader(self, whole: Sequence[Chunk]) -> DataLoader[Chunk]:
        mine: Any = dealt(whole, *self._place())
        return DataLoader(mine, None, sampler=Share(range(len(mine))), generator=torch.Generator())

    def _place(self) -> tuple[int, int]:
        return (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)

    def _done(self) -> int:
        # Lightning may begin the first epoch before it has restored the step.
        return max(self.first_step, self.trainer.global_step if self.trainer else 0)


class _Loader(DataLoader[Any]):
    def __iter__(self) -> Any:
        with signals_held():
            return super().__iter__()
