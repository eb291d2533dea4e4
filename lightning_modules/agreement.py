"""How far a policy agrees with a demonstration, where there is no environment to play in."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from statistics import fmean
from typing import Any

import torch
from torch import Tensor

from wayfox.datamodules.samples import Batch, ExpertSamples
from wayfox.envs.demonstrated import Demonstrated
from wayfox.networks.policies import PlanningPolicy, Policy, finds_endpoints, first_action

_BATCH, _BATCH_VALUES = 32, 2**25
"""Large pictures go in smaller batches, to bound memory."""


@dataclass(frozen=True)
class Agreement:
    """Over the steps of one demonstration, each taken as a fresh start.

    Attributes:
        first_moves: for each step, whether the policy's first move is the expert's.
        overlaps: for each step, the share of the expert's later cells that the plan has too; none
            for a policy that does not plan.
        actions: for each step, the policy's action.
    """

    first_moves: list[bool]
    overlaps: list[float]
    actions: Sequence[int] = ()


def agreement(policy: Policy, shown: Demonstrated, device: torch.device) -> Agreement:
    """Compare the policy with the expert at each step of `shown`."""
    samples = ExpertSamples([shown], policy.horizon if isinstance(policy, PlanningPolicy) else 2)
    size = min(_BATCH, _BATCH_VALUES // shown.frames(0).size + 1)
    batches = (samples[indices.tolist()] for indices in torch.arange(len(samples)).split(size))
    steps = [s for b in batches for s in step_agreements(policy, Batch(*(p.to(device) for p in b)))]
    parts = zip(*((each.first_moves, each.overlaps, each.actions) for each in steps), strict=True)
    return Agreement(*(list(chain(*part)) for part in parts))


def step_agreements(policy: Policy, batch: Batch) -> list[Agreement]:
    """An `Agreement` of one step for each sample. Learned endpoints replace the batch's."""
    overlaps: list[Any] = [[]] * len(batch.frames)
    ends = policy.located(batch.frames) if finds_endpoints(policy) else (batch.position, batch.goal)
    if isinstance(policy, PlanningPolicy):
        batch = batch.with_horizon(policy.horizon)
        cells = policy.plan(batch.frames, *ends)[0].cells
        timed = policy.horizon is not None
        overlaps = overlap(cells, batch.expert, batch.goal, timed)[:, None].tolist()
        actions = first_action(cells, policy.moves)
    else:
        actions = policy(batch.frames, *ends)
    hits = actions == first_action(batch.expert, getattr(policy, "moves", 8))
    return list(map(Agreement, hits[:, None].tolist(), overlaps, actions[:, None].tolist()))


def overlap(cells: Tensor, expert: Tensor, goal: Tensor, timed: bool) -> Tensor:
    """`[B]`: the share of the expert's next cells, up to the goal, that the plan visits too.

    Args:
        cells: `[B, T, 2]`, the plans.
        expert: `[B, L, 2]`, padded by waiting on the `[B, 2]` goal, which does not count.
        timed: whether a visit must be at the same step. Then L is T.
    """
    if timed:
        shared = (cells == expert).all(dim=2)
    else:
        shared = (cells[:, None] == expert[:, :, None]).all(dim=3).any(dim=2)
    counted = (expert[:, :-1] != goal[:, None]).any(dim=2)
    counted[:, 0] = True
    return (shared[:, 1:] & counted).sum(dim=1) / counted.sum(dim=1)


def agreement_shares(agreements: Sequence[Agreement]) -> dict[str, float]:
    """The means over all steps of all demonstrations."""
    shares = {"first_move": fmean(hit for each in agreements for hit in each.first_moves)}
    if agreements[0].overlaps:
        shares["overlap"] = fmean(share for each in agreements for share in each.overlaps)
    return {**shares, "demonstrations": len(agreements), "levels": len(agreements)}
