"""Judge a run's test: beside controls under the same measures, and by how its episodes failed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import stdev
from typing import Any

import numpy as np
import torch

from wayfox.datamodules.task import TaskData
from wayfox.envs.episode import Episode, Start
from wayfox.envs.outcomes import is_gain
from wayfox.lightning_modules.method import Method
from wayfox.rollouts import Player

_LEAST_STEPS = 10_000
_WORTH_ADVICE = 0.1
"""The least share of the test's episodes that must fail in one way."""


@dataclass(frozen=True)
class Control:
    """A module whose model learns nothing, and whether it `plays` besides being compared."""

    module: Method
    plays: bool = False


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


@torch.inference_mode()
def scored(
    controls: Mapping[str, Control], data: TaskData, tested: Method
) -> dict[str, dict[str, Any]]:
    """Each control's figures, under the names of those of `tested`; None where it has none.

    A control may be stuck until the time limit in every episode. So it begins no further chunk once
    it has taken as many steps as the policy did, and at least 10,000. If that leaves episodes out,
    its entry `policy` holds the policy's figures on those that the control played.
    """
    if not controls:
        return {}
    chunks = [chunk.items for chunk in data.test if chunk.split == "test"]
    places = sorted(place for items in chunks for place in _places(items))
    outcomes = dict(zip(places, tested.outcomes["test"], strict=True))
    budget, figures = max(_steps(outcomes.values()), _LEAST_STEPS), {}
    for name, control in controls.items():
        found: dict[tuple[bool, int], Any] = {}
        for items in chunks:
            is_played = _places(items)[0][0]
            if not is_played or (control.plays and _steps(found.values()) < budget):
                found.update(zip(_places(items), control.module.evaluate_batch(items), strict=True))
        control.module.player.close()
        if not found:
            continue
        own = control.module.score([found[place] for place in sorted(found)])
        figures[name] = {each: own.get(each) for each in tested.results["test"]}
        if control.plays and len(found) < len(places):
            figures[name]["policy"] = tested.score([outcomes[place] for place in sorted(found)])
    return figures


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


def _places(items: Mapping[int, Any]) -> list[tuple[bool, int]]:
    """Whether each item is played, and its number. `Method.outcomes` is sorted by these."""
    return [(isinstance(each, Start), number) for number, each in items.items()]


def _steps(found: Iterable[Any]) -> int:
    return sum(len(each.get("actions", ())) for each in found if isinstance(each, dict))
