"""Learned endpoints: their loss, and how often they are right."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from wayfox.envs.demonstrated import Demonstrated
from wayfox.networks.frames import resized
from wayfox.networks.policies import Policy
from wayfox.rollouts.recording import Labelled

MEASURED_EPISODES = 200
"""The endpoints' accuracy is measured on this many episodes of each split."""

_MEASURED_STEPS, _BATCH_VALUES = 200, 2**21
_STILL_EVERY = 4


@dataclass(frozen=True)
class Hits:
    """Of so many `steps`, those at which the predicted position and goal were the true ones."""

    steps: int
    position: int
    goal: int


def with_some_still(frames: Tensor) -> Tensor:
    """`[B, 2C, height, width]` frames, of which every fourth shows its current picture twice.

    An expert is nearly always moving. Motion must not be all that the finder knows the agent by,
    or one step into a wall would lose it for good.
    """
    frames, channels = frames.clone(), frames.shape[1] // 2
    still = frames[_STILL_EVERY - 1 :: _STILL_EVERY]
    still[:, :channels] = still[:, channels:]
    return frames


def endpoint_loss(logits: Tensor, cells: Tensor) -> Tensor:
    """The mean cross-entropy of `[B, 2, H, W]` logits for the `[B, 2, 2]` true cells."""
    wanted = cells[..., 0] * logits.shape[3] + cells[..., 1]
    return functional.cross_entropy(logits.flatten(2).flatten(0, 1), wanted.flatten())


def demonstrated_steps(shown: Demonstrated) -> Iterator[Labelled]:
    """Each step at which the expert acted."""
    return (
        Labelled(shown.frames(i), cell, shown.path[-1]) for i, cell in enumerate(shown.path[:-1])
    )


def endpoint_hits(
    policy: Policy, steps: Iterable[Labelled], size: tuple[int, int] | None, device: torch.device
) -> Hits:
    """Count over an episode's first 200 `steps`, with the frames resized to `size`."""
    remaining, hits = islice(steps, _MEASURED_STEPS), np.zeros((0, 2), bool)
    for first in remaining:
        batch = [first, *islice(remaining, _BATCH_VALUES // first.frames.size)]
        frames = np.stack([resized(each.frames, size or each.frames.shape[1:]) for each in batch])
        found = torch.stack(policy.located(torch.from_numpy(frames).to(device)), dim=1).cpu()
        is_right = found.numpy() == [(each.position, each.goal) for each in batch]
        hits = np.concatenate([hits, is_right.all(axis=2)])
    return Hits(len(hits), *hits.sum(axis=0).tolist())


def endpoint_shares(hits: Sequence[Hits]) -> dict[str, Any]:
    """Each head's accuracy over all steps, or nothing if no step's true cells were known."""
    if not (steps := sum(each.steps for each in hits)):
        return {}
    position, goal = sum(each.position for each in hits), sum(each.goal for each in hits)
    return {"position_accuracy": position / steps, "goal_accuracy": goal / steps}
