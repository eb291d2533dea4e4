"""What all methods share: evaluation that gives one answer on any number of processes."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import is_dataclass
from itertools import count
from operator import itemgetter
from typing import Any, TypeVar, cast

from pytorch_lightning import LightningModule
from pytorch_lightning.utilities import CombinedLoader
from torch import Tensor, distributed, nn
from torch.utils.data import DistributedSampler

from wayfox.datamodules.batching import Chunk
from wayfox.envs.episode import Episode, Start
from wayfox.lightning_modules import measures
from wayfox.lightning_modules.averaging import prepare_averages
from wayfox.lightning_modules.hyperparameters import saving_arguments
from wayfox.lightning_modules.measures import Measure
from wayfox.lightning_modules.metric_names import metric
from wayfox.networks.policies import full_precision
from wayfox.rollouts import Player

Part = TypeVar("Part")


class Method(LightningModule):
    """Evaluates item by item, then scores the outcomes of all processes together, in order.

    A subclass's constructor arguments are saved as its hyper-parameters, in plain types.

    Attributes:
        model: the network or policy that a run is for.
        player: plays the evaluation episodes.
        results: for each split, the figures from its latest evaluation.
        outcomes: from the latest evaluation, for each split in order, demonstrations first.
    """

    model: nn.Module

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "__init__" in vars(cls):
            cls.__init__ = saving_arguments(cls.__init__)  # type: ignore[method-assign]

    def __init__(self, player: Player | None = None) -> None:
        super().__init__()
        self.player = player or Player()
        self.results: dict[str, dict[str, Any]] = {}
        self.outcomes: dict[str, list[Any]] = {}
        self._pending: list[tuple[tuple[str, bool, int], Any]] = []
        self._places: dict[str, Iterator[int]] = {}

    def measures(self) -> list[Measure]:
        """What evaluation measures in each episode."""
        return [measures.outcomes(self.player.no_reward)]

    def play(self, starts: Sequence[Start]) -> Sequence[Episode]:
        """One episode of the model's for each start."""
        raise NotImplementedError

    def evaluate_batch(self, items: dict[int, Any]) -> Sequence[Any]:
        """One outcome for each of a chunk's items: by default, what the measures find in it."""
        if isinstance(next(iter(items.values())), Start):
            items = dict(zip(items, self.play(list(items.values())), strict=True))
        return measures.measured(self.measures(), items)

    def evaluate_samples(self, batch: Any) -> Sequence[Any]:
        """One outcome for each sample of a batch from a user's own DataLoader."""
        raise ValueError(f"{type(self).__name__} is evaluated only on a Wayfox DataModule")

    def score(self, outcomes: list[Any]) -> dict[str, Any]:
        """The figures for all of a split's outcomes: by default, those of the measures."""
        return measures.figures(self.measures(), outcomes)

    def played(self, split: str) -> list[Episode]:
        """The episodes that the latest evaluation played in a split, without their pictures."""
        found = (each for each in self.outcomes.get(split, ()) if isinstance(each, dict))
        return measures.played_in(found, self.player.no_reward)

    def further_results(self) -> dict[str, Any]:
        """What `results.json` holds besides the splits' figures."""
        return {}

    def validation_step(self, chunk: Any, batch_idx: int = 0, dataloader_idx: int = 0) -> None:
        """Evaluate a `Chunk`, or a batch of samples."""
        if isinstance(chunk, Chunk):
            keys = ((chunk.split, isinstance(each, Start), i) for i, each in chunk.items.items())
            self._pending += zip(keys, self._outcomes_of(chunk), strict=True)
            return
        testing = self.trainer.testing
        split = ("test" if testing else "val") + f"_{dataloader_idx}" * bool(dataloader_idx)
        loaders: Any = self.trainer.test_dataloaders if testing else self.trainer.val_dataloaders
        loader = CombinedLoader(loaders).flattened[dataloader_idx]
        places = self._places.setdefault(split, _places_in(getattr(loader, "sampler", None)))
        with full_precision(self.device):
            pairs = zip(self.evaluate_samples(chunk), places, strict=False)
        self._pending += [((split, False, place), outcome) for outcome, place in pairs]

    test_step = validation_step

    def predict_step(self, chunk: Any, batch_idx: int = 0, dataloader_idx: int = 0) -> Any:
        """`predict`, or for a `Chunk` the outcome of each item in plain types."""
        if isinstance(chunk, Chunk):
            return list(map(_plain, self._outcomes_of(chunk)))
        with full_precision(self.device):
            return self.predict(chunk)

    def predict(self, batch: Any) -> Any:
        """The output of `forward` for a batch from a user's own DataLoader."""
        return self(batch)

    def on_validation_epoch_end(self) -> None:
        """Score and log each split that was evaluated."""
        found = [each for part in self.gathered(self._pending) for each in part]
        self._pending, self._places, self.outcomes = [], {}, {}
        for (split, *_), outcome in sorted(found, key=itemgetter(0)):
            self.outcomes.setdefault(split, []).append(outcome)
        for split, outcomes in self.outcomes.items():
            self.results[split] = figures = self.score(outcomes)
            logged = {f"{split}/{n}": v for n, v in figures.items() if metric(n).style != ","}
            self.log_dict(logged, sync_dist=True, reduce_fx="max")  # All processes have the same.

    on_test_epoch_end = on_validation_epoch_end

    def on_fit_start(self) -> None:
        """Fit any average of the weights to this module's types."""
        prepare_averages(self)

    def on_before_backward(self, loss: Tensor) -> None:
        """Raise a `FloatingPointError` before a bad loss can reach the weights."""
        if not loss.isfinite():
            raise FloatingPointError("the loss is NaN" if loss.isnan() else "the loss is infinite")

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """Raise a `FloatingPointError` rather than save a weight that is NaN or infinite."""
        if not all(weight.isfinite().all() for weight in self.parameters()):
            raise FloatingPointError("the weights are NaN or infinite")

    def rehearsal_losses(self, batch: Any) -> Iterator[Tensor]:
        """The loss of each kind of training step on `batch`, at its heaviest."""
        yield cast(Tensor, self.training_step(batch))

    def unfinished(self) -> str | None:
        """Why the model is of no use yet, if training has stopped too early for that."""
        return None

    def teardown(self, stage: str) -> None:
        """Close the environments."""
        self.player.close()

    @property
    def processes(self) -> int:
        """How many train this module."""
        with suppress(RuntimeError):  # It has no Trainer.
            return self.trainer.world_size
        return 1

    def averaged(self, value: Tensor) -> Tensor:
        """The mean over all processes, so that their buffers stay the same."""
        if self.processes > 1:
            distributed.all_reduce(value)
        return value / self.processes

    def gathered(self, part: Part) -> list[Part]:
        """Each process's `part`, by rank."""
        parts = [part] * self.trainer.world_size
        if self.trainer.world_size > 1:
            distributed.all_gather_object(parts, part)
        return parts

    def _outcomes_of(self, chunk: Chunk) -> Sequence[Any]:
        with full_precision(self.device):
            return self.evaluate_batch(chunk.items) if chunk.items else []


def _plain(outcome: Any) -> Any:
    """Lightning cannot pass a frozen dataclass on."""
    outcome = vars(outcome) if is_dataclass(outcome) else outcome
    if isinstance(outcome, dict):
        return {name: each for name, each in outcome.items() if not is_dataclass(each)}
    return outcome


def _places_in(sampler: Any) -> Iterator[int]:
    """The places of this process's samples. They end before the repeats that pad its share."""
    if isinstance(sampler, DistributedSampler):
        return iter(range(sampler.rank, len(sampler.dataset), sampler.num_replicas))  # type: ignore[arg-type]
    return count()
