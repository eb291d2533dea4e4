"""RNet on the expert's trajectories."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from pytorch_lightning.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn
from torchmetrics.functional.classification import binary_accuracy, binary_auroc

from wayfox.datamodules.triplets import Triplets
from wayfox.lightning_modules.method import Method
from wayfox.lightning_modules.optimization import Optimization
from wayfox.reachability import rnet_loss
from wayfox.reachability.triplets import accuracy, triplet_logits

_DEFAULT_OPTIMIZATION = Optimization(lr=0.005, weight_decay=0.05)


class RNetModule(Method):
    """Trains a reachability network on triplets of pictures.

    Args:
        model: has `embed` and `compare`, as `TileRNet`.
        optimization: the optimiser's settings.
        smoothing: as for `rnet_loss`.
    """

    def __init__(
        self,
        model: nn.Module,
        optimization: Optimization = _DEFAULT_OPTIMIZATION,
        smoothing: float = 0.0,
    ) -> None:
        super().__init__()
        self.model, self.optimization, self.smoothing = model, optimization, smoothing

    def configure_optimizers(self) -> OptimizerLRScheduler:
        """See `Optimization`."""
        return self.optimization.configure(self)

    def forward(self, pictures: Tensor) -> Tensor:
        """`[3, B, 3, 8H, 8W]` uint8 triplets to `[2, B]` logits, for positives and negatives."""
        if pictures.dtype != torch.uint8 or pictures.ndim != 5 or len(pictures) != 3:
            raise ValueError(
                "triplets must be uint8 [3, B, 3, height, width]: the anchors, the positives and"
                f" the negatives; got {pictures.dtype} {list(pictures.shape)}"
            )
        return triplet_logits(self.model, pictures.flatten(0, 1) / 255)

    def training_step(self, pictures: Tensor) -> Tensor:
        """The RNet loss."""
        logits = self(pictures)
        loss = rnet_loss(logits[0], logits[1], self.smoothing)
        self.log_dict({"train/loss": loss, "train/batch_accuracy": accuracy(logits)})
        return loss

    def evaluate_batch(self, items: dict[int, Triplets]) -> Sequence[NDArray[np.float32]]:
        """`[2, N]` logits for each level's triplets."""
        return [
            self(torch.from_numpy(each.pictures()).to(self.device)).float().cpu().numpy()
            if len(each.steps)
            else np.empty((2, 0), np.float32)
            for each in items.values()
        ]

    def evaluate_samples(self, batch: Tensor) -> Sequence[NDArray[np.float32]]:
        """`[2, 1]` logits for each triplet."""
        return list(self(batch).float().cpu().numpy().T[:, :, None])

    def score(self, outcomes: list[NDArray[np.float32]]) -> dict[str, Any]:
        """Accuracy and AUROC over all pairs, and the share of triplets with both pairs right."""
        logits = torch.from_numpy(np.concatenate(outcomes, axis=1))
        chances, labels = logits.double().sigmoid(), torch.tensor([[1], [0]]).expand_as(logits)
        return {
            "accuracy": binary_accuracy(chances, labels).item(),
            "auroc": binary_auroc(chances, labels).item(),
            "both_right": ((logits[0] > 0) & (logits[1] <= 0)).double().mean().item(),
            "levels": len(outcomes),
            "triplets": logits.shape[1],
        }
