"""How a method that learns from play did: random play on its test, and why its episodes failed."""

from collections.abc import Sequence
from statistics import stdev
from typing import Any

import numpy as np

from wayfox.envs.episode import Episode, Start
from wayfox.envs.outcomes import is_gain
from wayfox.lightning_modules.method import Method
from wayfox.rollouts import Player

_WORTH_ADVICE = 0.1
"""The least share of the test's episodes that must fail in one way."""


class RandomPlay(Method):
    """Takes one of so many `actions` at random."""

    def __init__(self, player: Player, actions: int) -> None:
        super().__init__(player)
        self.actions = actions

    def evaluate_batch(self, items: dict[int, Start]) -> Sequence[Any]:
        """An episode's draws depend only on its place in the test."""
        streams = [np.random.default_rng(place) for place in items]

        def act(running: dict[int, Any]) -> list[int]:
            return [int(streams[each].integers(self.actions)) for each in running]

        played = self.player.play(act, list(items.values()))
        return super().evaluate_batch(dict(zip(items, played, strict=True)))


def assessment(
    episodes: Sequence[Episode], no_reward: float, after_timeouts: str, after_losses: str
) -> dict[str, Any]:
    """The standard error of the test's mean return, and advice on each common way to fail.

    In a game that shows no wins, only an episode that gained no reward has failed.
    """
    rewards = [np.asarray(each.rewards) for each in episodes]
    has_wins = any(each.outcome == "success" for each in episodes)
    failures = [
        each.outcome
        for each, own in zip(episodes, rewards, strict=True)
        if each.outcome != "success" and (has_wins or not is_gain(own, no_reward).any())
    ]
    late = failures.count("timeout")
    kinds = [(late, "ran out of time", after_timeouts)]
    kinds += [(len(failures) - late, "were lost", after_losses)]
    returns = [float(each.sum()) for each in rewards]
    return {
        "reward_error": stdev(returns) / len(returns) ** 0.5 if len(returns) > 1 else 0.0,
        "advice": [
            f"{count / len(episodes):.0%} of the test episodes {how}. {advice}"
            for count, how, advice in sorted(kinds, reverse=True)
            if count >= _WORTH_ADVICE * len(episodes)
        ],
    }
