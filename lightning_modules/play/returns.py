"""What the replay's rewards and endings teach: each step's event, and the values beyond a plan."""

from typing import NamedTuple

import torch
from torch import Tensor

from wayfox.datamodules.play.replay import Replay
from wayfox.envs.outcomes import is_reward
from wayfox.networks.play.network import COST, DEATH, EVENTS, GAIN, JUMP, NOTHING, WIN

_SUCCESS = 0.5
"""What a success in `info` adds to its step's reward, in large gains."""

_LONGEST_LIFE, _RETURN_STEPS = 400, 32


class Returns(NamedTuple):
    """All rewards are in units of a large gain, so their scale does not matter.

    Attributes:
        events: `[N]`, which of the `EVENTS` each row's step brought.
        rewards: `[N]`, its reward.
        mean_rewards: `[6]`, the mean reward of each event.
        value: as in `PlayPolicy`, and so are `living_cost` and `jump_cost`.
    """

    events: Tensor
    rewards: Tensor
    mean_rewards: Tensor
    value: Tensor
    living_cost: Tensor
    jump_cost: Tensor


def returns_of(replay: Replay, jumps: Tensor, discount: float, no_reward: float = 0.0) -> Returns:
    """An ending is a win if `info` says so, or if it pays more than three in four other steps.

    Args:
        replay: the steps.
        jumps: `[N]`, whether the step took the agent far away.
        discount: what a reward is worth one step later.
        no_reward: the reward that counts as none. So does an unknown one.
    """
    is_step, is_won = replay.actions >= 0, replay.success & replay.terminated
    is_paid = torch.from_numpy(is_reward(replay.rewards.numpy(), no_reward)) & is_step
    rewards = (replay.rewards - no_reward).where(is_paid, 0)
    rewards = rewards.where(~is_won, rewards.relu() + _SUCCESS * _large(rewards))
    rewards = (rewards / _large(rewards)).float()

    goes_on = is_step & ~replay.terminated
    usual, high = _quantiles(rewards[goes_on], 0.5, 0.75)
    is_won |= replay.terminated & (rewards > high.relu())
    events = torch.where(jumps, JUMP, torch.where(rewards < 0, COST, NOTHING))
    events = events.masked_fill(rewards > 0, GAIN)
    events = events.masked_fill(replay.terminated & ~replay.truncated, DEATH)
    events = events.masked_fill(is_won, WIN)
    rewards = rewards.where(events != DEATH, rewards.clamp(max=0))
    means = torch.stack([rewards[is_step & (events == each)].mean() for each in EVENTS])

    steps = replay.steps
    recent = steps[len(steps) // 2 :]
    # Deaths are left out: most come from exploring, and would make a life look cheap.
    lives = (is_won | replay.truncated)[recent].sum() + len(recent) / _LONGEST_LIFE
    value = ((rewards * goes_on)[recent].sum() / lives).relu()
    # Until a win has been seen, an ending may be the very goal, as in a race against the clock.
    living_cost = (-usual).relu() * is_won.any() / (1 - discount)
    rows, is_taken = replay.ahead(torch.arange(len(rewards)), _RETURN_STEPS)
    following = (rewards[rows[:, 1:-1]] * is_taken) @ discount ** torch.arange(_RETURN_STEPS)
    jump_cost = following[steps].mean() - following[steps[events[steps] == JUMP] + 1].mean()
    return Returns(
        events, rewards, means.nan_to_num(), value, living_cost, jump_cost.nan_to_num().relu()
    )


def _large(rewards: Tensor) -> Tensor:
    """The mean of the gains, or else of the costs, weighed by size, so noise hardly counts."""
    sizes = rewards.relu() if (rewards > 0).any() else rewards.abs()
    return (sizes * (sizes / sizes.sum())).sum().nan_to_num(1)


def _quantiles(values: Tensor, *shares: float) -> list[Tensor]:
    ordered = values.sort().values if len(values) else torch.zeros(1)
    return [ordered[int(share * len(ordered))] for share in shares]
