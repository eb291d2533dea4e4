"""PPO's equations, as pure functions."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from wayfox.reachability.weighting import Floats

_COST_DISCOUNT = 0.5
"""A detour is charged a few steps after the actions that caused it, and reaches back to those."""


def advantages(
    rewards: Floats,
    values: Floats,
    next_values: Floats,
    ended: NDArray[np.bool_],
    terminal: NDArray[np.bool_],
    gamma: float,
    gae_lambda: float,
    centred: bool = False,
) -> Floats:
    """Generalised advantage estimates. All arrays are `[T, N]`.

    Args:
        rewards: of each step.
        values: of the state in which it was taken.
        next_values: of the state that it led to; at an episode's end, of the final one.
        ended: whether the episode ended, so that later steps do not count.
        terminal: whether the state that it led to is worth nothing. Truncation is not terminal.
        gamma: the discount.
        gae_lambda: how far the estimate looks ahead, from 0 for one step to 1 for all.
        centred: take the mean from the one-step errors before they are summed. An error that all
            steps share would otherwise add up to more, the further a step is from a cut.
    """
    estimates = rewards + gamma * np.where(terminal, 0, next_values) - values
    if centred:
        estimates -= estimates.mean()
    carried = gamma * gae_lambda * ~ended
    for t in reversed(range(len(rewards) - 1)):
        estimates[t] += carried[t] * estimates[t + 1]
    return estimates


def cost_advantages(costs: Floats, ended: NDArray[np.bool_]) -> Floats:
    """How much more cost than usual follows each of `[T, N]` steps. The mean is 0.

    The costs are centred before they are summed, so that ending an episode saves nothing.
    """
    nothing = np.zeros_like(costs)
    ahead = advantages(costs, nothing, nothing, ended, ended, _COST_DISCOUNT, 1.0, centred=True)
    return ahead - ahead.mean()  # type: ignore[no-any-return]


def clipped_loss(
    log_ratio: Tensor, advantage: Tensor, clip: float, penalty: Tensor | float = 0.0
) -> Tensor:
    """The negated clipped surrogate objective.

    Args:
        log_ratio: `[B]`, of each action's probability now to that when it was taken.
        advantage: `[B]`; it is standardised over the batch here.
        clip: how far from 1 the ratio may go and still gain.
        penalty: `[B]`, subtracted from the standardised advantage.
    """
    standardised = (advantage - advantage.mean()) / (advantage.std() + 1e-8) - penalty
    ratio = log_ratio.exp()
    return -torch.minimum(
        ratio * standardised, ratio.clamp(1 - clip, 1 + clip) * standardised
    ).mean()


@torch.no_grad()
def diagnostics(
    log_ratio: Tensor, clip: float, values: Tensor, returns: Tensor
) -> dict[str, Tensor]:
    """How far an update moved the policy, and how well the critic had predicted the returns.

    Args:
        log_ratio: `[M]`, as for `clipped_loss`, over all minibatches of the update's last pass.
        clip: as for `clipped_loss`.
        values: `[B]`, the critic's before the update, of the states that have those `returns`.
    """
    change, spread = log_ratio.expm1(), returns.var()
    return {
        "approx_kl": (change - log_ratio).mean(),
        "clip_fraction": (change.abs() > clip).float().mean(),
        # Returns that are all equal leave nothing to explain.
        "explained_variance": torch.where(spread > 0, 1 - (returns - values).var() / spread, 0),
    }
