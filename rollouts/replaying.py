"""Play an episode again, to get the pictures that the policy saw."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from wayfox.networks.frames import as_frames, resized
from wayfox.rollouts.episodes import Env, Start

_UNKNOWN = (-1, -1)


@dataclass(frozen=True)
class Replay:
    """An episode of L steps, counting the first.

    Attributes:
        seen: `[1 + L, C, height, width]`, the pictures from step -1 on.
        path: `[L, 2]`, the agent's cells; -1 where the observation does not give them.
    """

    seen: NDArray[np.uint8]
    path: NDArray[np.int64]
    has_previous: ClassVar[bool] = True

    def __len__(self) -> int:
        return len(self.path)

    def pictures(self, first: int, last: int) -> NDArray[np.uint8]:
        """`[last - first, C, height, width]`. `first` may be -1."""
        return self.seen[first + 1 : last + 1]


def replay(
    env: Env, start: Start, actions: Sequence[Any], size: tuple[int, int] | None = None
) -> Replay:
    """Take `actions` in an environment with an imitator's observations. `size` resizes them."""
    seen = env.reset(seed=start.seed, options=start.options and dict(start.options))[0]
    pictures, path = _pair(seen, size), [np.array(seen.get("position", _UNKNOWN))]
    for action in actions:
        seen, _, terminated, truncated, _ = env.step(action)
        pictures.append(_pair(seen, size)[1])
        path.append(np.array(seen.get("position", _UNKNOWN)))
        if terminated or truncated:
            break
    return Replay(np.stack(pictures), np.array(path, dtype=np.int64))


def _pair(seen: Any, size: tuple[int, int] | None) -> list[NDArray[np.uint8]]:
    frames = as_frames(seen["frames"])
    return np.split(resized(frames, size) if size else frames, 2)
