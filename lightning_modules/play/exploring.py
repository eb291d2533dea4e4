"""Which cells are worth a visit while the agent explores."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from wayfox.datamodules.play.replay import Replay
from wayfox.lightning_modules.play.finding import COLOURS, colours_of
from wayfox.networks.play.network import PlayNetwork, nearest_cells
from wayfox.networks.play.policy import Exploration

_HALF_BONUS = 10
"""After this many gains and wins, the bonus has fallen to half."""

_SOON = 4
"""A colour counts as visited if the agent is in its place within so many steps.

So the colour of a thing that moves on, and is never met, soon loses its draw too.
"""


def exploration_of(
    network: PlayNetwork, replay: Replay, rewards: Tensor, is_optimistic: bool = False
) -> Callable[[Tensor], Exploration]:
    """From uint8 `[B, C, height, width]` pictures to what draws the agent to each cell.

    The bonus is high where the agent has seldom been, and on a colour to which it has seldom gone,
    such as that of a jewel which lies elsewhere in each level.

    Args:
        network: gives the size of a cell, and the value of white.
        replay: the steps so far.
        rewards: the replay's, in large gains.
        is_optimistic: whether to take a colour for safe if the agent has never gone to it. A jewel
            that resembles a hazard is otherwise avoided for ever.
    """
    side, white, steps = network.cell_pixels, float(network.white), replay.steps
    cells = nearest_cells(replay.found.nan_to_num(), grid := replay.grid(side))
    visits = torch.zeros(grid).index_put(tuple(cells[steps].T), torch.ones(()), accumulate=True)
    by_place = (1 + 4 * visits / visits.mean()).rsqrt()

    later, is_taken = replay.ahead(steps, _SOON)
    shown, (rows, columns) = steps[is_taken.nonzero()[:, 0]], cells[later[:, 2:][is_taken]].T
    tiles = replay.pictures.unflatten(3, (-1, side)).unflatten(2, (-1, side))
    colours = colours_of(tiles[shown, :, rows, :, columns], white).flatten(1)
    is_met = torch.zeros(len(colours), COLOURS, dtype=torch.bool).scatter_(1, colours, True)
    by_colour = (1 + is_met.sum(dim=0) / _SOON**2).rsqrt()
    fading = 1 + rewards.relu().square().sum() / _HALF_BONUS

    def exploration(pictures: Tensor) -> Exploration:
        rarest = functional.max_pool2d(by_colour[colours_of(pictures.cpu(), white)], side)
        bonus, untried = (by_place + rarest) / fading, (rarest == 1) & is_optimistic
        return Exploration(bonus.to(pictures.device), untried.to(pictures.device))

    return exploration
