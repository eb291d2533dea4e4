"""How played episodes ended."""

from collections.abc import Sequence
from statistics import fmean

import torch
from torch import Tensor
from torchmetrics import Metric

from wayfox.rollouts.episodes import Episode

SHARES = ("success", "crash", "timeout", "optimal")


class Outcomes(Metric):
    """The shares of levels won, crashed, timed out, and won in the fewest steps."""

    full_state_update = False
    counts: Tensor
    levels: Tensor

    def __init__(self) -> None:
        super().__init__(sync_on_compute=False)  # It is given all processes' episodes.
        self.add_state("counts", torch.zeros(len(SHARES), dtype=torch.long), dist_reduce_fx="sum")
        self.add_state("levels", torch.tensor(0), dist_reduce_fx="sum")

    def update(self, episodes: Sequence[Episode]) -> None:
        """Count `episodes`."""
        names = [each.outcome for each in episodes]
        optimal = sum(e.outcome == "success" and len(e.actions) == e.shortest for e in episodes)
        self.counts += torch.tensor([*map(names.count, SHARES[:-1]), optimal])  # type: ignore[arg-type]
        self.levels += len(episodes)

    def compute(self) -> dict[str, Tensor]:
        """Each share of 1, and the number of `levels`."""
        shares = self.counts.double() / self.levels
        return {**dict(zip(SHARES, shares, strict=True)), "levels": self.levels.clone()}


def outcome_shares(episodes: Sequence[Episode]) -> dict[str, float]:
    """`Outcomes` as plain numbers, without `optimal` where the fewest steps are unknown."""
    metric = Outcomes()
    metric.update(episodes)
    shares = {name: value.item() for name, value in metric.compute().items()}
    if episodes[0].shortest is None:
        del shares["optimal"]
    if ended := sum(each.outcome == "ended" for each in episodes):
        shares["ended"] = ended / len(episodes)
    return shares


def metric_means(episodes: Sequence[Episode]) -> dict[str, float]:
    """The mean of each of the environment's own metrics, over the episodes that have it."""
    names = dict.fromkeys(name for each in episodes for name in each.metrics)
    return {n: fmean(each.metrics[n] for each in episodes if n in each.metrics) for n in names}
