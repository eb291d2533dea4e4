"""Episodes to evaluate a policy on, in any Gymnasium environment."""

from wayfox.datamodules.batching import Chunk, chunks
from wayfox.rollouts.episodes import Start, as_start

__all__ = ["Start", "as_start", "seeded_starts"]

_FIRST_SEED = {"test": 1_000_000_000, "val": 2_000_000_000}
"""Far from the small seeds that people record demonstrations with."""

_CHUNK_EPISODES = 16
"""Each is a running environment, which may be an emulator."""


def seeded_starts(split: str, count: int, tell_split: bool = False) -> list[Chunk]:
    """`count` episodes whose seeds depend on the split alone, in chunks."""
    options = {"split": split} if tell_split else None
    starts = [Start(_FIRST_SEED[split] + i, options) for i in range(count)]
    return chunks(split, starts, _CHUNK_EPISODES)
