"""The least expected cost on a grid where an action lands on a neighbouring cell by chance."""

from math import inf

import torch
from torch import Tensor
from torch.nn import functional

from wayfox.solvers.moves import EIGHT, Offsets
from wayfox.solvers.operators import is_traced

LANDINGS: Offsets = ((0, 0), *EIGHT)
"""The nine offsets of row and column at which an action can land, the cell itself first."""


def expected_costs(
    chances: Tensor,
    costs: Tensor,
    discounts: Tensor,
    stop: Tensor | None = None,
    beyond: int = 0,
    prizes: Tensor | None = None,
    stickiness: Tensor | float | None = None,
) -> Tensor:
    """The expected cost of each first action, if all later ones are the best: `[B, A, H, W]`.

    It is one exact backward sweep over T steps, and is differentiable. The last three axes of the
    first three arguments are the landing, in the order of `LANDINGS`, and the cell that is left.
    A landing outside the grid is paid for, and ends the plan. Half types are summed in float32.

    Args:
        chances: `[B, T, A, 9, H, W]`, the chance of each landing after each action.
        costs: `[B, T, 9, H, W]`, what each landing costs. A reward is negative, and `+inf`
            forbids every action that may land there.
        discounts: `[B, T, 9, H, W]`, the weight of all that follows a landing. It is 0 where the
            plan ends, as on a goal, and the chance to go on where that is unsure.
        stop: `[B, H, W]`. If given, a plan may end on a cell after any step, at this cost.
        beyond: how many times the last step is repeated after the T given ones.
        prizes: `[B, T, 9, H, W]`, gains of which a plan may collect one, such as coins that are
            gone once taken. Each is added to what follows its landing.
        stickiness: the chance that the last action is taken again in place of the chosen one, as
            in Atari's games. It holds in the T given steps, but for the first.
    """
    if chances.dim() != 6 or chances.shape[3] != len(LANDINGS) or 0 in chances.shape[1:]:
        raise ValueError(f"chances must be [B, T, A, 9, H, W], got {list(chances.shape)}")
    batch, steps, _, _, height, width = chances.shape
    shape, traced = (batch, steps, len(LANDINGS), height, width), is_traced(costs)
    shapes = {"costs": shape, "discounts": shape, "prizes": shape, "stop": (batch, height, width)}
    given = {"chances": chances, "costs": costs, "discounts": discounts, "stop": stop}
    given["prizes"] = prizes
    for name, values in given.items():
        if values is not None and values.shape != shapes.get(name, chances.shape):
            raise ValueError(f"{name} must be {list(shapes[name])}, got {list(values.shape)}")
        if values is not None and not traced and not values.detach().sum().isfinite():
            valid = values > -inf if name in ("costs", "stop") else values.isfinite()
            for index in (~valid).nonzero()[:1].tolist():
                raise ValueError(f"sample {index[0]}: {name}{index} is {values[*index].item()}")
    if beyond < 0:
        raise ValueError(f"beyond must not be negative, got {beyond}")
    if stickiness is not None and not traced and not 0 <= stickiness < 1:
        raise ValueError(f"stickiness must be at least 0 and below 1, got {float(stickiness)}")

    chances = chances.to(torch.promote_types(chances.dtype, torch.float32))
    forbids = traced or bool(costs.isinf().any())

    def weighted(weights: Tensor, values: Tensor) -> Tensor:
        """The sum over landings, in which 0 times inf is 0, also in the gradient."""
        if not forbids:
            return (weights * values).sum(dim=-2)
        barred = values == inf
        total = (weights * values.masked_fill(barred, 0)).sum(dim=-2)
        return total.masked_fill((weights * barred).sum(dim=-2) > 0, inf)

    now = weighted(chances.flatten(4), costs.flatten(3)[:, :, None]).unbind(1)
    weights = (chances * discounts[:, :, None]).flatten(4).unbind(1)
    # The cells are counted from 1, so that 0 stands for all that lies outside the grid.
    cells = torch.arange(1, height * width + 1, device=costs.device).view(height, width)
    landed_on = at_landings(cells).flatten()
    # With prizes there are two rows: for a plan that has collected one, and for one that has not.
    gains = () if prizes is None else torch.stack([0 * prizes, prizes]).flatten(4).split(1, dim=2)
    # The third axis is the action that led to a cell. It has one entry unless actions stick.
    to_go = chances.new_zeros(2 if gains else 1, batch, 1, height * width)
    for left in reversed(range(steps + beyond)):
        step = min(left, steps - 1)
        to_go = to_go if stop is None else to_go.minimum(stop.flatten(1)[:, None])
        later = functional.pad(to_go, (1, 0)).flatten(0, 2).index_select(1, landed_on)
        later = later.view(*to_go.shape[:3], len(LANDINGS), height * width)
        later = later.minimum(later[:1] - gains[step]) if gains else later
        by_action = now[step] + weighted(weights[step], later)
        to_go = by_action.amin(dim=2, keepdim=True)
        if stickiness is not None and left < steps:
            regret = stickiness * (by_action - to_go)
            to_go = to_go + (regret.nan_to_num(0, inf) if forbids else regret)
    return torch.unflatten(by_action[-1], 2, (height, width))


def at_landings(values: Tensor) -> Tensor:
    """`[..., 9, H, W]`: the `[..., H, W]` values at each cell's landings, or 0 off the grid."""
    height, width = values.shape[-2:]
    padded = functional.pad(values, (1, 1, 1, 1))
    shifted = [padded[..., 1 + r : 1 + r + height, 1 + c : 1 + c + width] for r, c in LANDINGS]
    return torch.stack(shifted, dim=-3)
