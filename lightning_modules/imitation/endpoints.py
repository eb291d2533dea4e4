"""Learned endpoints: their loss, and how often they are right."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from wayfox.datamodules.samples import Batch
from wayfox.envs.episode import Episode
from wayfox.lightning_modules.imitation.agreement import Steps, over_steps
from wayfox.lightning_modules.measures import Findings, Measure, step_means
from wayfox.networks.policies import Policy

_MEASURED_EPISODES, _MEASURED_STEPS = 200, 200
_STILL_EVERY = 4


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


def step_hits(policy: Policy, batch: Batch) -> Steps:
    """Whether the position and the goal that the policy finds are the batch's."""
    position, goal = policy.located(batch.frames)
    return {
        "position_accuracy": (position == batch.position).all(dim=1),
        "goal_accuracy": (goal == batch.goal).all(dim=1),
    }


def accuracy(
    policy: Policy, device: torch.device, with_true_cells: Callable[[Episode], Episode | None]
) -> Measure:
    """`step_hits` over the first 200 steps of the first 200 episodes, where the truth is known."""

    def of(episode: Episode) -> Findings:
        if (known := with_true_cells(episode)) is None:
            return {}
        return over_steps(partial(step_hits, policy), policy, known, device, _MEASURED_STEPS)

    figures = partial(step_means, names=("position_accuracy", "goal_accuracy"))
    return Measure(of, figures, _MEASURED_EPISODES)
