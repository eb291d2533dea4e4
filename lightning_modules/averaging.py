"""Lightning's weight averaging, for any precision, and for buffers of flags, counts or indices."""

from functools import partial
from typing import Any

import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.callbacks import LambdaCallback, WeightAveraging
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_swa_avg_fn


def prepare_averages(module: LightningModule) -> None:
    """Mend each `WeightAveraging` of the module's Trainer. This reads its private attribute.

    Lightning copies the module before it sets the precision, and each validation passes the weights
    through that copy. It also validates and saves the copy before the averaging has begun, so until
    then it must follow the weights.
    """
    callbacks: list[Any] = module.trainer.callbacks  # type: ignore[attr-defined]
    for each in [each for each in callbacks if isinstance(each, WeightAveraging)]:
        if (average := each._average_model) is not None:
            _copy_all_but_floats(average.double() if module.dtype == torch.float64 else average)
            following = LambdaCallback(on_train_batch_end=partial(_follow, average))
            callbacks.insert(callbacks.index(each) + 1, following)


def _follow(average: AveragedModel, _: Any, module: LightningModule, *__: Any) -> None:
    if not average.n_averaged:
        average.module.load_state_dict(module.state_dict())


def _copy_all_but_floats(average: AveragedModel) -> None:
    """torch would fail on bool, and round an index down."""
    together, alone = average.multi_avg_fn, average.avg_fn or get_swa_avg_fn()

    def updated(mean: Tensor, current: Tensor, count: Any) -> Tensor:
        if not mean.is_floating_point():
            return current
        if together is None:
            return alone(mean, current.to(mean), count)
        together([mean], [current.to(mean)], count)
        return mean

    average.multi_avg_fn, average.avg_fn = None, updated
