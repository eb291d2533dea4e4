"""What trains the finder and the model of moves. 9 is the number of `LANDINGS`."""

import torch
from torch import Tensor

from wayfox.networks.play.network import GAIN, WIN, Outcomes
from wayfox.solvers.expectation import LANDINGS, at_landings

_TINY, _LEAST_SHARE, _LEAST_REWARD = 1e-7, 0.003, 1e-4
_DRAWING, _CENTRING, _SHARPENING = 0.3, 0.25, 0.1
_FAINT_CHANGE, _UNPAID_PRIOR = 0.05, 0.003

_LEAST_CHANCE = 1e-30
"""An event that is first seen late has a tiny chance by then, and must still have a gradient."""


def finder_loss(
    maps: Tensor, table: Tensor, actions: Tensor, changes: Tensor, progress: float
) -> Tensor:
    """How badly the movement between two heat maps tells the action.

    Three further terms guide it. Early on, the maps are drawn to whatever changes, which saves
    them from settling on a thing that stands still. Later they must be sharp, and one step apart.
    Throughout they prefer the cell that changed most, which centres them on the agent.

    Args:
        maps: `[B, 2, H, W]`, the chances of the agent's cell before and after a step.
        table: `[9, A]`, the logits of the action for each offset.
        actions: `[B]`.
        changes: `[B, H, W]`, how much each cell's pixels changed in the step.
        progress: from 0 for an untrained finder to 1.
    """
    weights = (maps[:, :1] * at_landings(maps[:, 1])).sum(dim=(2, 3)) + _TINY
    total = weights.sum(dim=1)
    likelihood = (weights * table.softmax(dim=1).T[actions]).sum(dim=1) / total
    totals = changes.sum(dim=(1, 2), keepdim=True)  # A step that changed little draws little.
    shares = (changes / (totals + _FAINT_CHANGE * totals.mean() + _TINY))[:, None]
    drawn = _DRAWING * max(1 - 4 * progress, 0) * shares * (maps + _TINY).log()
    centred = _CENTRING * maps * (shares + _LEAST_SHARE).log()
    sharp = _SHARPENING * (progress > 0.5) * total.log()
    return -(likelihood.log() + sharp + (drawn + centred).sum(dim=(2, 3)).mean(dim=1)).mean()


def information(landings: Tensor, actions: Tensor) -> float:
    """The mutual information in nats of `[N]` landings, which may be -1, and `[N]` actions."""
    joint = torch.zeros(len(LANDINGS) + 1, int(actions.max()) + 1)
    joint.index_put_((landings, actions), torch.tensor(1 / len(actions)), accumulate=True)
    apart = joint.sum(dim=0) * joint.sum(dim=1, keepdim=True)
    return float(joint.xlogy(joint / (apart + _TINY)).sum())


def landing_of(offsets: Tensor) -> Tensor:
    """The index in `LANDINGS` of each of `[..., 2]` offsets, or -1 if it is none of them."""
    fits = (offsets[..., None, :] == offsets.new_tensor(LANDINGS)).all(dim=-1)
    return torch.where(fits.any(dim=-1), fits.byte().argmax(dim=-1), -1)


def move_loss(
    expected: Outcomes,
    stickiness: Tensor,
    boosts: Tensor,
    actions: Tensor,
    landing: Tensor,
    event: Tensor,
    reward: Tensor,
) -> Tensor:
    """Minus the log of the chance of what happened. An unseen landing is summed over.

    The reward's size has the loss of an exponential distribution. That is least at the true mean,
    and its error is relative, so a coin of 1 is learned as well as a gem of 100. A faint prior
    says that no landing pays. A cell that is never entered could otherwise promise anything.

    Args:
        expected: for N moves.
        stickiness: the chance that the action before was taken in place of the chosen one.
        boosts: `[6]`, how many times too often each event was drawn. The chances are raised alike
            here, so that the model's own stay calibrated.
        actions: `[N, 2]`, the one before and the chosen one.
        landing: `[N]`, as are the rest; -1 where it was not seen.
        event: one of the `EVENTS`.
        reward: in the units of `expected`.
    """
    moves, each = torch.arange(len(event), device=event.device), landing[:, None]
    is_possible = (each < 0) | (each == torch.arange(len(LANDINGS), device=event.device))
    repeated, chosen = expected.landings[moves[:, None], actions].unbind(1)
    drawn = chosen.lerp(repeated, stickiness)[:, None] * expected.events * boosts[:, None]
    chances = drawn[moves, event] * is_possible + _LEAST_CHANCE
    happened = chances.sum(dim=1) / drawn.sum(dim=(1, 2))
    sizes = expected.rewards[moves, event].abs() + _LEAST_REWARD
    ratios = (reward.abs()[:, None] + _LEAST_REWARD) / sizes
    posterior = (chances / chances.sum(dim=1, keepdim=True)).detach()
    unpaid = (1 - expected.events[:, GAIN] - expected.events[:, WIN]).relu() + _TINY
    by_landing = posterior * (ratios - 1 - ratios.log()) - _UNPAID_PRIOR * unpaid.log()
    return (by_landing.sum(dim=1) - happened.log()).mean()
