"""How an episode ended. Nothing else in Wayfox decides that."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wayfox.envs.episode import Episode, Outcome

SUCCESS_KEYS = ("is_success", "success")
"""The entries of `info` in which an environment may say whether the episode is won."""

STANDS_OUT = 2
"""A last reward shows an outcome if it is more than so many times as large as any before it."""


def is_reward(rewards: Any, no_reward: float) -> NDArray[np.bool_]:
    """Which `rewards` differ from the one that counts as none by more than float32's rounding."""
    return np.abs(np.subtract(rewards, no_reward)) > 1e-5 * abs(no_reward)  # type: ignore[no-any-return]


def is_gain(rewards: Any, no_reward: float) -> NDArray[np.bool_]:
    """Which `rewards` lie above the one that counts as none."""
    return np.asarray(is_reward(rewards, no_reward) & np.greater(rewards, no_reward))


def gains_of(rewards: NDArray[Any], no_reward: float) -> NDArray[Any]:
    """How far each of the `rewards` lies above the one that counts as none; 0 if it does not."""
    return np.where(is_gain(rewards, no_reward), rewards - no_reward, 0)


def outcome_of(
    rewards: ArrayLike,
    terminated: bool,
    truncated: bool,
    info: Mapping[str, Any],
    no_reward: float = 0.0,
) -> Outcome:
    """What the environment says, or else what its last reward shows, or else `ended`.

    A last reward shows a win or a loss only if it terminates the episode, and is more than twice as
    large as any earlier one of its sign. A reward on the way, or one that every step gets, shows
    nothing.

    Args:
        rewards: the episode's. Only the last, and the least and the largest before it, matter.
        terminated: from the last step, as are `truncated` and `info`.
        no_reward: the reward that counts as none.
    """
    lost: Outcome = "crash" if terminated and not truncated else "timeout"
    for said in (info[key] for key in SUCCESS_KEYS if info.get(key) is not None):
        return "success" if said else lost
    given = np.asarray(rewards, np.float64)
    gains = np.where(is_reward(given, no_reward), given - no_reward, 0)
    if terminated and gains[-1] > STANDS_OUT * gains[:-1].max(initial=0):
        return "success"
    if lost == "timeout" or gains[-1] < STANDS_OUT * gains[:-1].min(initial=0):
        return lost
    return "ended"


def in_comparison(episodes: Sequence[Episode], no_reward: float = 0.0) -> list[Episode]:
    """Once one episode shows that a win is paid, those that ended unpaid are crashes."""
    if not any(each.outcome == "success" for each in episodes):
        return list(episodes)
    return [
        replace(each, outcome="crash")
        if each.outcome == "ended" and not is_gain(np.asarray(each.rewards)[-1], no_reward)
        else each
        for each in episodes
    ]
