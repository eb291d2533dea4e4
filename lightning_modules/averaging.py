"""Lightning's weight averaging, for any precision, and for buffers of flags, counts or indices."""

from typing import Any

import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.callbacks import WeightAveraging
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_swa_avg_fn


def prepare_averages(module: LightningModule) -> None:
    """Make the Trainer's averages copy what is no float, and keep a module's double precision.

    torch would fail on bool, and round an index down. Lightning copies the module before it sets
    the precision, and each validation passes the weights through that copy.
    """
    for each in module.trainer.callbacks:  # type: ignore[attr-defined]
        if isinstance(each, WeightAveraging) and (average := each._average_model) is not None:
            _copy_all_but_floats(average.double() if module.dtype == torch.float64 else average)


def _copy_all_but_floats(average: AveragedModel) -> None:
    together, alone = average.multi_avg_fn, average.avg_fn or get_swa_avg_fn()

    def updated(mean: Tensor, current: Tensor, count: Any) -> Tensor:
        if not mean.is_floating_point():
            return current
        if together is None:
            return alone(mean, current.to(mean), count)
        together([mean], [current.to(mean)], count)
        return mean

    average.multi_avg_fn, average.avg_fn = None, updated
