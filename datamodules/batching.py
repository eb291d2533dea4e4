"""Which samples and levels each process gets."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
from torch.utils.data import DistributedSampler

from wayfox.envs.episode import Episode, Start
from wayfox.envs.frames import CELL_PIXELS

_CHUNK_LEVELS = 200
_CHUNK_PIXELS = 1_280_000
"""Chunks of large grids hold fewer levels, to bound memory."""


class Share(DistributedSampler[Any]):
    """A sampler that yields one process's `indices`. Its base class keeps Lightning's own away.

    That one would divide the share again, and would pad it with repeats.
    """

    def __init__(self, indices: Sequence[int]) -> None:
        self.indices = indices

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.indices)


class ShuffledBatches(Share):
    """One endless stream of batches, in which each depends on the seed and its number alone.

    So a resumed run needs only the count of batches done. The processes share out one global
    batch: two with 16 samples each see what one sees with 32, and so do two accumulated batches of
    16. The last batch of each pass over the samples is filled up from that pass's beginning.

    Args:
        samples: how many there are.
        size: samples per batch and process.
        seed: picks their order.
        place: this process's rank, and the number of processes.
        accumulated: the batches in one optimiser step.
        done: gives the number of optimiser steps taken when an epoch begins.
    """

    def __init__(
        self,
        samples: int,
        size: int,
        seed: int,
        place: tuple[int, int] = (0, 1),
        accumulated: int = 1,
        done: Callable[[], int] = lambda: 0,
    ) -> None:
        self.samples, self.seed, self.rank, self.done = samples, seed, place[0], done
        step = accumulated, place[1], size
        self.shape = math.ceil(samples / math.prod(step)), *step

    def __len__(self) -> int:
        return self.shape[0] * self.shape[1]

    def __iter__(self) -> Iterator[list[int]]:
        number, skipped = divmod(self.done(), self.shape[0])
        for steps in (self._pass(number)[skipped:], self._pass(number + 1)[:skipped]):
            for step in steps:
                yield from step[:, self.rank].tolist()

    def _pass(self, number: int) -> Any:
        order = np.random.default_rng([self.seed, number]).permutation(self.samples)
        return np.resize(order, self.shape)


class Chunk:
    """One evaluation batch: levels, episodes or demonstrations that are evaluated together.

    It is no dataclass, since Lightning would search all of its items for tensors.

    Attributes:
        split: the name of the set that they belong to.
        items: all of one kind, by their place in that set. A `Start` is played, and an `Episode`
            is compared with.
    """

    def __init__(self, split: str, items: dict[int, Any]) -> None:
        self.split, self.items = split, items


def chunks(split: str, items: Sequence[Any] | dict[int, Any], size: int) -> list[Chunk]:
    """`items` in order, `size` at a time. A dict gives their places."""
    numbered = [*items.items()] if isinstance(items, dict) else [*enumerate(items)]
    return [Chunk(split, dict(numbered[i : i + size])) for i in range(0, len(numbered), size)]


def level_chunks(split: str, solved: Sequence[Episode]) -> list[Chunk]:
    """The starts of an expert's episodes, in chunks that each need one kind of environment."""
    by_kind: dict[Any, dict[int, Start]] = {}
    for index, each in enumerate(solved):
        start = replace(cast(Start, each.start), seed=index, expert=each)
        by_kind.setdefault(start.make_env, {})[index] = start
    found = []
    for own in by_kind.values():
        pixels = solved[min(own)].picture(0)[0].size
        found += chunks(split, own, min(_CHUNK_LEVELS, _CHUNK_PIXELS // pixels))
    return found


def level_sizes(whole: Sequence[Chunk]) -> set[tuple[int, int]]:
    """The rows and columns of the generated levels that the chunks play."""
    firsts = (next(iter(chunk.items.values())) for chunk in whole)
    solved = (each.expert for each in firsts if isinstance(each, Start) and each.expert)
    shapes = (each.picture(0).shape for each in solved)
    return {(height // CELL_PIXELS, width // CELL_PIXELS) for _, height, width in shapes}


def dealt(whole: Sequence[Chunk], rank: int, ranks: int) -> list[Chunk]:
    """One process's share of the chunks, each going to exactly one.

    A network's output can differ in its last bits with the batch's size, which can flip a near
    tie. So the chunks are the same for any number of processes, and each goes to one process.
    Empty chunks give every process the same count, or the others would wait for ever.
    """
    return [*whole, *[Chunk("", {})] * (-len(whole) % ranks)][rank::ranks]
