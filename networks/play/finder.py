"""Find the agent in a picture with no labels: it is the thing whose movement tells the action."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from wayfox.solvers.expectation import LANDINGS

_HIDDEN, _SOFTER = 16, 0.3
_NO_COLOUR, _SAME_COLOUR, _AGAINST_SCENERY = 1e4, 0.05, 20.0
_ON_LATTICE = 0.5
"""The least length of the mean of an axis's fractions, taken as points on the unit circle."""


class AgentFinder(nn.Module):
    """Scores each pixel by its colour, and by the mean colours of two squares around it.

    The squares are as wide as one cell and as three. Neither the grid nor the agent's heading
    changes a score, so the place that it finds on the agent is always the same.

    Args:
        channels: C, those of one picture.
        cell_pixels: the side of a cell in the pictures.
        actions: A, how many there are.

    Attributes:
        table: `[9, A]`, the logits of the action, given the offset by which the agent moved.
        offset: `[2]`, is subtracted from each position, so that a lattice lies on whole numbers.
        is_snapped: `[2]`, whether the agent keeps to whole cells on that axis.
        scenery: `[C, height, width]`, the standardised pixels that have never changed in play, and
            a huge value elsewhere. They are not the agent, even if they show its idle twin. It is
            ignored for pictures of another size.
    """

    offset: Tensor
    is_snapped: Tensor
    scenery: Tensor

    def __init__(self, channels: int, cell_pixels: int, actions: int) -> None:
        super().__init__()
        self.cell_pixels = cell_pixels
        self.look = nn.Linear(3 * channels, _HIDDEN)
        self.score = nn.Linear(_HIDDEN, 1, bias=False)
        self.table = nn.Parameter(0.5 * torch.randn(len(LANDINGS), actions))
        self.register_buffer("offset", torch.zeros(2))
        self.register_buffer("is_snapped", torch.zeros(2, dtype=torch.bool))
        self.register_buffer("scenery", torch.zeros(0))

    def note_scenery(self, picture: Tensor, is_fixed: Tensor) -> None:
        """From a standardised picture, and which of its `[height, width]` pixels never change."""
        self.scenery = picture.where(is_fixed, _NO_COLOUR).to(self.scenery)

    def _load_from_state_dict(self, state: Any, prefix: str, *rest: Any) -> None:
        self.scenery = self.scenery.new_empty(state.get(f"{prefix}scenery", self.scenery).shape)
        super()._load_from_state_dict(state, prefix, *rest)

    def heat(self, pictures: Tensor) -> Tensor:
        """`[B, height, width]` chances, for standardised `[B, C, height, width]` pictures."""
        blurred = [_blurred(pictures, cells * self.cell_pixels // 2) for cells in (1, 3)]
        colours = torch.cat([pictures, *blurred], dim=1).flatten(2)
        looks = torch.baddbmm(
            self.look.bias[:, None], self.look.weight.expand(colours.shape[0], -1, -1), colours
        )
        weight = self.score.weight.expand(colours.shape[0], -1, -1)
        scores = torch.bmm(weight, functional.leaky_relu_(looks, 0.1))[:, 0]
        if self.scenery.shape == pictures.shape[1:]:
            is_scenery = (pictures - self.scenery).abs().amax(dim=1) < _SAME_COLOUR
            scores = scores - _AGAINST_SCENERY * is_scenery.flatten(1)
        return torch.unflatten(scores.float().softmax(dim=1), 1, pictures.shape[2:])

    def measured(self, pictures: Tensor) -> Tensor:
        """`[B, 2]` rows and columns: the mean of the heat within a cell of its peak.

        The heat is softened first, so that two ears count alike whichever has the higher score.
        """
        heat, side = self.heat(pictures), self.cell_pixels
        rows, columns = ((torch.arange(n, device=heat.device) + 0.5) / side for n in heat.shape[1:])
        peak = heat.flatten(1).argmax(dim=1)[:, None]
        near_rows = (rows - rows[peak // len(columns)]).abs() <= 1
        near_columns = (columns - columns[peak % len(columns)]).abs() <= 1
        weights = (_SOFTER * heat.log()).exp() * near_rows[:, :, None] * near_columns[:, None]
        sums = [weights.sum(dim=2) @ rows, weights.sum(dim=1) @ columns]
        return torch.stack(sums, dim=1) / weights.sum(dim=(1, 2))[:, None] - 0.5

    def forward(self, pictures: Tensor) -> Tensor:
        """`[B, 2]`, the agent's positions in standardised pictures. Fractions lie between cells."""
        return self.snapped(self.measured(pictures))

    def snapped(self, measured: Tensor) -> Tensor:
        """`[B, 2]` positions, from those that were measured."""
        positions = measured - self.offset
        return torch.where(self.is_snapped, positions.round(), positions)

    def find_lattice(self, measured: Tensor) -> None:
        """Decide from `[N, 2]` measured positions on which axes the agent keeps to a lattice."""
        angles = 2 * torch.pi * measured
        sine, cosine = angles.sin().mean(dim=0), angles.cos().mean(dim=0)
        self.is_snapped.copy_(sine.hypot(cosine) > _ON_LATTICE)
        self.offset.copy_(self.is_snapped * sine.atan2(cosine) / (2 * torch.pi))


def by_cell(values: Tensor, side: int, top: int, left: int) -> Tensor:
    """`[B, H + 1, W + 1]` sums of `[B, height, width]`, on a grid that begins before the picture.

    Args:
        values: one for each pixel.
        side: that of a cell, in pixels.
        top: the pixels by which the grid begins earlier, from 0 to `side - 1`, as is `left`.
        left: see above.
    """
    padded = functional.pad(values, (left, side - left, top, side - top))
    return functional.avg_pool2d(padded, side, divisor_override=1)


def _blurred(pictures: Tensor, radius: int) -> Tensor:
    """The mean of the square around each pixel. Two matrix products are faster than pooling."""
    pixels = (torch.arange(n, device=pictures.device) for n in pictures.shape[2:])
    near = ((each[:, None] - each).abs() <= radius for each in pixels)
    rows, columns = ((each / each.sum(dim=1, keepdim=True)).to(pictures.dtype) for each in near)
    return rows @ pictures @ columns.T
