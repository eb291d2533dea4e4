"""What all methods share: evaluation that gives one answer on any number of processes."""

from collections.abc import Sequence
from typing import Any, TypeVar

import torch
from pytorch_lightning import LightningModule
from torch import distributed, nn

from wayfox.datamodules.batching import Chunk
from wayfox.lightning_modules.metric_names import metric
from wayfox.rollouts import Player

Part = TypeVar("Part")


class Method(LightningModule):
    """Evaluates item by item, then scores the outcomes of all processes together, in order.

    Attributes:
        model: the network or policy that a run is for.
        player: plays the evaluation episodes.
        results: for each split, the figures from its latest evaluation.
        outcomes: from the latest evaluation, in order, by split and by their class.
    """

    model: nn.Module

    def __init__(self, player: Player | None = None) -> None:
        super().__init__()
        self.player = player or Player()
        self.results: dict[str, dict[str, Any]] = {}
        self.outcomes: dict[tuple[str, type], list[Any]] = {}
        self._pending: list[tuple[str, int, Any]] = []

    def evaluate_batch(self, items: dict[int, Any]) -> Sequence[Any]:
        """One outcome for each of a chunk's items."""
        raise NotImplementedError

    def score(self, verdicts: list[Any]) -> dict[str, Any]:
        """The figures for all of a split's outcomes of one class."""
        raise NotImplementedError

    def further_results(self) -> dict[str, Any]:
        """What `results.json` holds besides the splits' figures."""
        return {}

    def validation_step(self, chunk: Chunk) -> None:
        """Evaluate a chunk."""
        if not chunk.items:
            return
        # Mixed precision is for training: a checkpoint must play the same however it is loaded.
        with torch.autocast(self.device.type, enabled=False):
            pairs = zip(chunk.items, self.judge(chunk.items), strict=True)
        self._pending += [(chunk.split, index, outcome) for index, outcome in pairs]

    test_step = validation_step

    def on_validation_epoch_end(self) -> None:
        """Score and log each split that was evaluated."""
        found = [each for part in self.gathered(self._pending) for each in part]
        self._pending, self.outcomes = [], {}
        found.sort(key=lambda each: (each[0], type(each[2]).__name__, each[1]))
        for split, _, outcome in found:
            self.outcomes.setdefault((split, type(outcome)), []).append(outcome)
            self.results[split] = {}
        for (split, _), outcomes in self.outcomes.items():
            figures = self.score(outcomes)
            self.results[split] |= figures
            self.log_dict({f"{split}/{n}": v for n, v in figures.items() if metric(n).style != ","})

    on_test_epoch_end = on_validation_epoch_end

    def teardown(self, stage: str) -> None:
        """Close the environments."""
        self.player.close()

    def gathered(self, part: Part) -> list[Part]:
        """Each process's `part`, by rank."""
        parts = [part] * self.trainer.world_size
        if self.trainer.world_size > 1:
            distributed.all_gather_object(parts, part)
        return parts

    def judge(self, items: dict[int, Any]) -> Sequence[Any]:
        """An earlier name of `evaluate_batch`. The steps call it, for subclasses that define it."""
        return self.evaluate_batch(items)

    # Earlier names of `outcomes` and `player`.
    verdicts = property(lambda self: self.outcomes)
    arena = property(lambda self: self.player, lambda self, new: setattr(self, "player", new))
