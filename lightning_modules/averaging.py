"""Lightning's weight averaging, for modules whose buffers hold flags, counts or indices."""

from collections.abc import Sequence
from typing import Any

from pytorch_lightning import Trainer
from pytorch_lightning.callbacks import WeightAveraging
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_swa_avg_fn


def average_only_floats(trainer: Trainer) -> None:
    """Make its averages copy all else. torch would fail on bool, and round an index down."""
    callbacks = trainer.callbacks  # type: ignore[attr-defined]
    for each in callbacks:
        if isinstance(each, WeightAveraging) and each._average_model is not None:
            _restrict(each._average_model)


def _restrict(average: AveragedModel) -> None:
    together, alone = average.multi_avg_fn, average.avg_fn or get_swa_avg_fn()

    def update(averages: Sequence[Tensor], currents: Sequence[Tensor], count: Any) -> None:
        is_float = averages[0].is_floating_point()  # One call has tensors of one type.
        if is_float and together:
            together(averages, currents, count)  # type: ignore[arg-type]
            return
        for mean, current in zip(averages, currents, strict=True):
            mean.copy_(alone(mean, current, count) if is_float else current)

    average.multi_avg_fn = update
