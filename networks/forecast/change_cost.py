"""A cost for the changes in a cell that the expert keeps away from."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_HIDDEN, _LEAK = 32, 0.1

_THRESHOLD, _WEIGHT = 3.0, 30.0
"""Under the contrast loss, a logit is above 3 if the expert steps on such cells less than half as
often as they occur."""


class Veto(nn.Module):
    """Reads three tiles of a cell: those before the step, after it, and one step later.

    The tile after the step alone does not show a hazard that has just left the cell, or that passes
    between two pictures. For the first step, the tile before it is that of the present picture,
    which is sharp even where the forecast is a blur. An untrained veto costs nothing.

    Args:
        size: D, that of a tile.
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        self.read, self.head = nn.Linear(size, 3 * _HIDDEN), nn.Linear(_HIDDEN, 1)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, features: Tensor) -> Tensor:
        """`[B, T - 1, H, W]` logits, from `[B, T, H, W, F]`: what `read` gives for each tile."""
        before, after, later = features.chunk(3, dim=4)
        later = torch.cat([later[:, 2:], later[:, -1:]], dim=1)
        hidden = functional.leaky_relu(before[:, :-1] + after[:, 1:] + later, _LEAK)
        logits: Tensor = self.head(hidden)[..., 0]
        return logits

    def cost(self, logits: Tensor) -> Tensor:
        """Nothing for what the expert steps on readily, and soon a lot for the rest."""
        return _WEIGHT * (logits - _THRESHOLD).relu()

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *further: Any) -> None:
        """A checkpoint of release 0.1.0 has no veto, and gets an untrained one."""
        if not any(name.startswith(prefix) for name in state):
            state |= self.read.state_dict(prefix=f"{prefix}read.")
            state |= {f"{prefix}head.{n}": 0 * each for n, each in self.head.state_dict().items()}
        super()._load_from_state_dict(state, prefix, *further)
