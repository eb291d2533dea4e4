"""The running count of training steps and successes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean

from wayfox.reachability.transitions import Ended

_RECENT, _WANTED = 100, 90


@dataclass
class Tally:
    """How training has gone, over all processes.

    Attributes:
        env_steps: the environment steps so far.
        steps_to_90: those until 90 of the last 100 episodes had succeeded, or None.
        area: the sum of the recent success over those steps.
        recent: whether each of the last 100 episodes succeeded.
        validations: the environment steps and the success of each validation; None if training
            began under release 0.1, which did not keep them.
    """

    env_steps: int = 0
    steps_to_90: int | None = None
    area: float = 0.0
    recent: list[bool] = field(default_factory=list)
    validations: list[tuple[int, float]] | None = None

    @property
    def recent_success(self) -> float:
        """The share of the last 100 episodes that succeeded. Those yet to end count as lost."""
        return sum(self.recent) / _RECENT

    @property
    def mean_val_success(self) -> float | None:
        """The validations' mean success, each weighted by the steps since the one before it."""
        if not self.validations:
            return None
        steps, successes = zip(*self.validations, strict=True)
        return fmean(successes, [after - before for before, after in pairwise((0, *steps))])

    @property
    def mean_success(self) -> float:
        """The share of successes among the last 100 episodes, averaged over all of training."""
        return self.area / max(self.env_steps, 1)

    def add(self, episodes: Sequence[Ended], steps: int, envs: int) -> None:
        """Count a rollout of `steps` in each of `envs` environments."""
        for episode in sorted(episodes):
            self.recent = [*self.recent[1 - _RECENT :], episode.outcome == "success"]
            if not self.steps_to_90 and len(self.recent) == _RECENT and sum(self.recent) >= _WANTED:
                self.steps_to_90 = self.env_steps + (episode.step + 1) * envs
        self.env_steps += steps * envs
        self.area += steps * envs * fmean(self.recent or [0])

    def add_validation(self, success: float) -> None:
        """Note how the policy now does on the fixed validation episodes."""
        if self.validations is not None and self.env_steps:
            self.validations.append((self.env_steps, success))
