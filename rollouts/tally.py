"""The running count of training steps and successes."""

from collections import deque
from collections.abc import Sequence
from copy import copy
from itertools import pairwise
from statistics import fmean
from typing import Any

from wayfox.reachability.transitions import Ended

_RECENT, _WANTED = 100, 90


class Tally:
    """How training has gone, over all processes.

    Attributes:
        env_steps: the environment steps so far.
        steps_to_90: those until 90 of the last 100 episodes had succeeded, or None.
        validations: the environment steps and the success of each validation; None if training
            began under release 0.1, which did not keep them.
    """

    def __init__(self) -> None:
        self.env_steps, self._area = 0, 0.0
        self.steps_to_90: int | None = None
        self._recent: deque[bool] = deque(maxlen=_RECENT)
        self.validations: list[tuple[int, float]] | None = []

    @property
    def recent_success(self) -> float:
        """The share of the last 100 episodes that succeeded. Those yet to end count as lost."""
        return sum(self._recent) / _RECENT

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
        return self._area / max(self.env_steps, 1)

    def add(self, episodes: Sequence[Ended], steps: int, envs: int) -> None:
        """Count a rollout of `steps` in each of `envs` environments."""
        for episode in sorted(episodes):
            self._recent.append(episode.outcome == "success")
            is_full = len(self._recent) == _RECENT
            if self.steps_to_90 is None and is_full and sum(self._recent) >= _WANTED:
                self.steps_to_90 = self.env_steps + (episode.step + 1) * envs
        self.env_steps += steps * envs
        self._area += steps * envs * fmean(self._recent or [0])

    def add_validation(self, success: float) -> None:
        """Note how the policy now does on the fixed validation episodes."""
        if self.validations is not None and self.env_steps:
            self.validations.append((self.env_steps, success))

    def state_dict(self) -> dict[str, Any]:
        """In plain types."""
        counts = {"env_steps": self.env_steps, "steps_to_90": self.steps_to_90}
        validations = copy(self.validations)
        return counts | {"area": self._area, "recent": [*self._recent], "validations": validations}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """The inverse of `state_dict`."""
        self.env_steps, self.steps_to_90 = state["env_steps"], state["steps_to_90"]
        self._area, self._recent = state["area"], deque(state["recent"], _RECENT)
        self.validations = copy(state.get("validations"))
