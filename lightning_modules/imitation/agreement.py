"""How far a policy agrees with an expert's steps, each taken as a fresh start."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from wayfox.datamodules.samples import Batch, ExpertSamples
from wayfox.envs.episode import Episode
from wayfox.lightning_modules.measures import Findings, Measure, named, step_means
from wayfox.networks.nap.planning import PlanningPolicy
from wayfox.networks.policies import finds_endpoints, first_action, samples_at_once

_BATCH, _LOCATED_EPISODES, _LOCATED_STEPS = 32, 200, 200
_HITS = ("position_accuracy", "goal_accuracy")

StepValues = dict[str, Tensor]
"""A `[B]` value of each name for the samples of a `Batch`."""


def agreement(policy: Any, device: torch.device) -> Measure:
    """`first_move` and `overlap`, for demonstrations. Episodes that were played have neither.

    Nor has a track under a policy with no time axis, since its whole route is compared.
    """

    def of(episode: Episode) -> Findings:
        is_route = episode.route is not None and getattr(policy, "horizon", 2) is None
        if is_route or episode.actions is not None:
            return {}
        return _over_steps(step_agreement, policy, episode, device)

    return Measure(of, _figures)


def accuracy(
    policy: Any, device: torch.device, with_true_cells: Callable[[Episode], Episode | None]
) -> Measure:
    """`step_hits` over the first 200 steps of the first 200 episodes, where the truth is known."""

    def of(episode: Episode) -> Findings:
        if (known := with_true_cells(episode)) is None:
            return {}
        return _over_steps(step_hits, policy, known, device, _LOCATED_STEPS)

    return Measure(of, partial(step_means, names=_HITS), _LOCATED_EPISODES)


def step_hits(policy: Any, batch: Batch) -> StepValues:
    """Whether the position and the goal that the policy finds are the batch's."""
    pairs = zip(_HITS, policy.located(batch.frames), (batch.position, batch.goal), strict=True)
    return {name: (found == real).all(dim=1) for name, found, real in pairs}


def step_agreement(policy: Any, batch: Batch) -> StepValues:
    """Compare the policy with the expert. Learned endpoints replace the batch's."""
    ends = policy.located(batch.frames) if finds_endpoints(policy) else (batch.position, batch.goal)
    found = {}
    if isinstance(policy, PlanningPolicy):
        batch = batch.with_horizon(policy.horizon)
        cells = policy.plan(batch.frames, *ends)[0].cells
        found["overlap"] = overlap(cells, batch.expert, batch.goal, policy.horizon is not None)
        actions = first_action(cells, policy.moves)
    else:
        actions = policy(batch.frames, *ends)
    is_same = actions == first_action(batch.expert, getattr(policy, "moves", 8))
    return {"first_move": is_same, "actions": actions, **found}


def _over_steps(
    compare: Callable[..., StepValues], policy: Any, episode: Episode, device: Any, most: Any = None
) -> Findings:
    """What `compare` gives for each of an episode's first `most` steps, as lists."""
    samples = ExpertSamples([episode], policy.horizon if isinstance(policy, PlanningPolicy) else 2)
    size = min(_BATCH, samples_at_once(policy, episode.frames(0).shape))
    found: Findings = {}
    for indices in torch.arange(len(samples))[:most].split(size) if len(samples) else ():
        batch = Batch(*(part.to(device) for part in samples[indices.tolist()]))
        for name, values in compare(policy, batch).items():
            found.setdefault(name, []).extend(values.tolist())
    return found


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


def _figures(found: Sequence[Findings]) -> dict[str, Any]:
    if not (count := len(named(found, "first_move"))):
        return {}
    return step_means(found, ("first_move", "overlap")) | {"demonstrations": count, "levels": count}
