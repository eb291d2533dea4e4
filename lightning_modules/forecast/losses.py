"""What trains the forecast and the costs. K is the number of predicted steps."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from wayfox.networks.forecast.forecaster import Forecaster

_STEP_WEIGHT = 0.8
_CONTRAST_STEPS, _CONTRAST_MARGIN = 3, 3.0
_FREE_SHARE = 0.75


def away_from(cells: Tensor, height: int, width: int) -> Tensor:
    """`[..., H, W]`: true everywhere but at the `[..., 2]` cells."""
    rows = torch.arange(height, device=cells.device)[:, None] != cells[..., 0, None, None]
    return rows | (torch.arange(width, device=cells.device) != cells[..., 1, None, None])


def mirrored(pictures: Tensor, counted: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Flip and transpose `B` clips at random, and their masks alike, in the last two axes.

    On a grid that is not square, either all clips are transposed or none.

    Returns:
        The clips, the masks, and `[B, 8]` marks that say where each clip's own down and right now
        point. The mark of a clip that was left as it is, is 0.
    """
    choices = torch.rand(len(pictures), 3, device="cpu") < 0.5
    if counted.shape[-1] != counted.shape[-2]:
        choices[:, 0] = choices[0, 0].clone()

    def changed(clip: Tensor, choice: list[bool]) -> Tensor:
        clip = clip.flip([axis for axis in (-1, -2) if choice[axis]])
        return clip.mT if choice[0] else clip

    pictures, counted = (
        torch.stack(list(map(changed, each, choices.tolist()))) for each in (pictures, counted)
    )
    axes = choices[:, :1] ^ torch.tensor([False, True])
    directions = functional.one_hot(2 * axes + choices[:, 1:], 4)
    marks = (directions - functional.one_hot(torch.tensor([0, 2]), 4)).flatten(1)
    return pictures, counted, marks.to(pictures.device)


def clip_steps(longest: int, progress: float) -> int:
    """K for an update. It grows from 2 to `longest` as `progress` goes from 0 to 1."""
    return min(longest, 2 + int((longest - 1) * progress**2))


def target_cells(agent: Tensor, is_real: Tensor, grid: Sequence[int]) -> Tensor:
    """`[B, K, H, W]`: all but the `[B, K, 2]` cells under the agent, in `[B, K]` real steps."""
    return away_from(agent, *grid) & is_real[..., None, None]


def forecast_loss(
    forecaster: Forecaster, tiles: Tensor, counted: Tensor, marks: Tensor | None = None
) -> Tensor:
    """The mean squared error of a forecast, in which each step counts less than the one before.

    Args:
        forecaster: is given the first two of each clip's tiles, and the `marks` of `mirrored`.
        tiles: `[B, 2 + K, H, W, D]`.
        counted: `[B, K, H, W]`, from `target_cells`.
    """
    predicted, real = forecaster(tiles[:, :2], counted.shape[1], marks), tiles[:, 2:]
    steps = torch.arange(counted.shape[1], device=counted.device)[:, None, None]
    weights = counted * _STEP_WEIGHT**steps
    errors = functional.mse_loss(predicted.to(real.dtype), real, reduction="none").mean(dim=4)
    return (errors * weights).sum() / weights.sum().clamp(min=1)


def until_arrival(expert: Tensor, goal: Tensor) -> Tensor:
    """The `[B, T, 2]` paths, which now stay on the `[B, 2]` goal from their first visit on."""
    has_arrived = (expert == goal[:, None]).all(dim=2).cumsum(dim=1) > 0
    return torch.where(has_arrived[..., None], goal[:, None], expert)


def along(values: Tensor, cells: Tensor) -> Tensor:
    """`[B, K]`: the `[B, K, H, W]` values at the `[B, K, 2]` cells."""
    places = cells[..., :1] * values.shape[3] + cells[..., 1:]
    return values.flatten(2).gather(2, places)[..., 0]


def contrast_loss(logits: Tensor, expert: Tensor, goal: Tensor) -> Tensor:
    """Lower the logits of the tiles that the expert steps on next, and raise those of all tiles.

    So a kind of tile is costly unless the expert steps on it about as often as it occurs.

    Args:
        logits: `[B, T - 1, H, W]`, for the steps from 1 on.
        expert: `[B, T, 2]`, from step 0 on. Steps after its arrival do not count.
        goal: `[B, 2]`.
    """
    logits = logits[:, :_CONTRAST_STEPS]
    steps = logits.shape[1]
    is_underway = (expert[:, :steps] != goal[:, None]).any(dim=2)
    stepped_on = functional.softplus(along(logits, expert[:, 1 : steps + 1]) + _CONTRAST_MARGIN)
    lowering = (stepped_on * is_underway).sum() / is_underway.sum().clamp(min=1)
    return lowering + functional.softplus(_CONTRAST_MARGIN - logits).mean()


def risk_loss(logits: Tensor, hazards: Tensor, counted: Tensor) -> Tensor:
    """Cross-entropy of the forecast tiles' risk against the hazards that really came.

    All three are `[B, K, H, W]`, though `logits` may go on. `counted` is from `target_cells`.
    """
    logits = logits[:, : counted.shape[1]]
    each = functional.binary_cross_entropy_with_logits(logits, hazards.to(logits), reduction="none")
    return (each * counted).sum() / counted.sum().clamp(min=1)


def ordinary_level(logits: Tensor, expert: Tensor) -> Tensor:
    """The floor that makes three in four of the expert's next cells free."""
    next_cells = along(logits[:, :1].detach(), expert[:, 1:2]).float()
    return functional.softplus(next_cells).quantile(_FREE_SHARE).to(logits.dtype)
