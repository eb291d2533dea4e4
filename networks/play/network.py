"""What an agent learns from play: where it is, how the picture moves, and what a move does.

K is the number of steps ahead, A that of the actions, and 9 that of the `LANDINGS`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from wayfox.networks.arguments import rebuildable
from wayfox.networks.forecast.forecaster import Forecaster
from wayfox.networks.frames import gain_of
from wayfox.networks.play.finder import AgentFinder
from wayfox.solvers.expectation import LANDINGS

GAIN, WIN, NOTHING, COST, DEATH, JUMP = EVENTS = range(6)
"""What a step can bring. Each has a chance, and a reward whose size is learned too.

A win and a death end the episode, and a gain and a cost do not. A jump takes the agent far away,
as a lost life does.
"""

_MARKS, _MARK = 6, 4.0
"""A cell is marked if it is the goal, if it is inside the grid, and for each edge that it is on.

The forecast has no reason to know the edges, but a game may pay for reaching one.
"""

_MOST_LOG_FACTOR = 8.0
_HIDDEN, _REWARD_HIDDEN, _DROPOUT = 32, 16, 0.1


class Outcomes(NamedTuple):
    """What is expected of a move. In a plan, `[B, K]` come before these axes and `[H, W]` after.

    Attributes:
        landings: `[A, 9]`, the chance of each landing after each action.
        events: `[6, 9]`, the chance of each of the `EVENTS` on each landing.
        rewards: `[6, 9]`, the mean reward that comes with each, in units of a large gain.
    """

    landings: Tensor
    events: Tensor
    rewards: Tensor


class MoveModel(nn.Module):
    """Reads a cell and each of its neighbours, before and after a step.

    An action aims at one of the nine landings. If that one does not let it in, as a wall does not,
    the agent stays. The event then depends on the landing alone, whichever action led there.
    A gain or a win depends only on the cell that is entered. Pairs of cells that play never shows,
    such as a step out of a hazard, could otherwise promise one, and the planner would seek them.

    Args:
        features: F, the size of a cell's description, before and after a step together.
        actions: A.
        horizon: K.

    Attributes:
        mean_rewards: `[6]`, that of each event in the replay. The layers predict a factor for it.
        sticky: the log odds that the game takes the last action again, in place of the chosen one.
    """

    mean_rewards: Tensor

    def __init__(self, features: int, actions: int, horizon: int) -> None:
        super().__init__()
        self.leave, self.enter = (nn.Linear(features, _HIDDEN, bias=False) for _ in range(2))
        self.by_landing = nn.Parameter(torch.zeros(len(LANDINGS), _HIDDEN))
        self.by_step = nn.Parameter(torch.zeros(horizon, _HIDDEN))
        self.heads = nn.Linear(_HIDDEN, actions + 6)
        self.seek = nn.Linear(features, _REWARD_HIDDEN, bias=False)
        self.seek_by_step = nn.Parameter(torch.zeros(horizon, _REWARD_HIDDEN))
        self.pays = nn.Linear(_REWARD_HIDDEN, 3)
        self.aims = nn.Parameter(torch.zeros(actions, len(LANDINGS)))
        self.sticky = nn.Parameter(torch.tensor(-4.0))
        self.register_buffer("mean_rewards", torch.zeros(len(EVENTS)))
        with torch.no_grad():  # Most moves are let in, are safe, and pay nothing.
            self.heads.bias[actions : actions + 2], self.pays.bias[0] = 3, -4
            for layer in (self.heads, self.pays):
                layer.weight[-1], layer.bias[-1] = 0, 0

    def forward(self, patches: Tensor, steps: Tensor) -> Outcomes:
        """Those of N moves.

        Args:
            patches: `[N, 9, F]`, the cells at the landings.
            steps: `[N]`, how far ahead each move is.
        """
        own = self.leave(patches[:, :1]) + self.by_step[steps, None]
        hidden = (own + self.enter(patches) + self.by_landing).relu()
        kept = functional.dropout(torch.ones_like(own), _DROPOUT, self.training)
        pays = self.pays((self.seek(patches) + self.seek_by_step[steps, None]).relu())
        logits = (each.permute(2, 1, 0).contiguous() for each in (self.heads(hidden * kept), pays))
        return Outcomes(*(each.permute(2, 0, 1) for each in self._outcomes(*logits)))

    def everywhere(self, cells: Tensor) -> Outcomes:
        """Those of all moves, from the `[B, 1 + K, H + 2, W + 2, F / 2]` cells.

        The cells are flattened, so that each landing is a slice, and the border is cut off later.
        """
        steps, height, row = cells.shape[1] - 1, cells.shape[2] - 2, cells.shape[3]
        layers = torch.cat([self.leave.weight, self.enter.weight, self.seek.weight])
        both = _applied(torch.cat(layers.chunk(2, dim=1)), cells.flatten(2, 3).mT)
        read = both[:, :-1, : len(layers)] + both[:, 1:, len(layers) :]
        left, entered, sought = read.split([_HIDDEN, _HIDDEN, _REWARD_HIDDEN], dim=2)
        firsts = [(1 + r) * row + 1 + c for r, c in LANDINGS]
        windows = [(..., slice(first, first + height * row - 2)) for first in firsts]
        own = left[windows[0]] + self.by_step[:steps, :, None]
        logits = [
            _applied(self.heads.weight, (own + entered[window]).add_(bias[:, None]).relu_())
            for window, bias in zip(windows, self.by_landing, strict=True)
        ]
        paid = _applied(self.pays.weight, (sought + self.seek_by_step[:steps, :, None]).relu_())
        inside = torch.arange(height * row, device=cells.device).view(height, row)[:, :-2].flatten()

        def by_landing(parts: list[Tensor], bias: Tensor) -> Tensor:
            whole = torch.stack(parts, dim=3)
            kept = whole.flatten(0, 3).index_select(1, inside)
            return torch.unflatten(kept, 0, whole.shape[:4]).add_(bias[:, None, None])

        pays = by_landing([paid[window] for window in windows], self.pays.bias)
        outcomes = self._outcomes(by_landing(logits, self.heads.bias), pays)
        return Outcomes(*(each.unflatten(4, (height, row - 2)) for each in outcomes))

    def _outcomes(self, logits: Tensor, pays: Tensor) -> Outcomes:
        """From `[..., A + 6, 9, cells]` logits of moves, and `[..., 3, 9, cells]` of cells."""
        aims, lets_in, unpaid, log_cost = logits.float().split([len(self.aims), 1, 4, 1], dim=-3)
        aimed = (aims + self.aims.float()[..., None]).softmax(dim=-2)
        away = (aimed * lets_in.sigmoid())[..., 1:, :]
        stays = (1 - away.sum(dim=-2, keepdim=True)).clamp(min=0)
        paid, ends, log_gain = pays.float().split(1, dim=-3)
        paid, wins = paid.sigmoid(), paid.sigmoid() * ends.sigmoid()
        events = torch.cat([paid - wins, wins, (1 - paid) * unpaid.softmax(dim=-3)], dim=-3)
        means = self.mean_rewards.float()[:, None, None].split([2, 4])
        factors = (each.clamp(max=_MOST_LOG_FACTOR).exp() for each in (log_gain, log_cost))
        rewards = torch.cat([mean * each for mean, each in zip(means, factors, strict=True)], -3)
        return Outcomes(torch.cat([stays, away], dim=-2), events, rewards)


def _applied(weight: Tensor, values: Tensor) -> Tensor:
    """`weight @ values` for `[B, K, inputs, cells]` values. `matmul` would first transpose them."""
    flat = values.flatten(0, 1)
    return torch.unflatten(
        torch.bmm(weight.expand(flat.shape[0], -1, -1), flat), 0, values.shape[:2]
    )


@rebuildable
class PlayNetwork(nn.Module):
    """The finder, the forecast and the model of moves. No weight depends on the grid.

    Args:
        actions: A.
        channels: those of one picture.
        cell_pixels: the side of a cell in the frames.
        horizon: K, the number of steps that are forecast.
        hidden: the size of each cell's state in the forecast.
        reach: how many cells a thing other than the agent can move in one step, at most.
        still: a control, which sees only the current picture, and takes it for every step.

    Attributes:
        white: the value of the pictures that counts as 1.
    """

    white: Tensor

    def __init__(
        self,
        actions: int,
        channels: int = 3,
        cell_pixels: int = 4,
        horizon: int = 6,
        hidden: int = 64,
        reach: int = 1,
        still: bool = False,
    ) -> None:
        super().__init__()
        for name, value, least, most in (
            ("horizon", horizon, 2, 32),
            ("hidden", hidden, 8, 1024),
            ("reach", reach, 1, 8),
        ):
            if not least <= value <= most:
                raise ValueError(f"{name} must be from {least} to {most}, got {value}")
        self.actions, self.channels, self.cell_pixels = actions, channels, cell_pixels
        self.horizon, self.still = horizon, still
        self.finder = AgentFinder(channels, cell_pixels, actions)
        self.forecaster = Forecaster(channels, cell_pixels, hidden, reach)
        self.moves = MoveModel(2 * (hidden + _MARKS), actions, horizon)
        self.register_buffer("white", torch.tensor(255.0))

    def picture_shape(self, grid: Sequence[int]) -> tuple[int, int, int]:
        """The channels, height and width of the pictures that it takes on that grid."""
        return self.channels, grid[0] * self.cell_pixels, grid[1] * self.cell_pixels

    def calibrate(self, pictures: Tensor) -> None:
        """Take the range and the moments of uint8 `[N, C, height, width]` pictures as usual."""
        self.white.fill_(255 / gain_of(int(pictures.max())))
        shown = pictures / self.white.float()
        if not self.forecaster.is_calibrated:
            self.forecaster.calibrate(shown.mean(dim=(0, 2, 3)), shown.square().mean(dim=(0, 2, 3)))

    def standardised(self, pictures: Tensor) -> Tensor:
        """uint8 `[..., C, height, width]` pictures as the finder takes them."""
        return (pictures / self.white - self.forecaster.mean[:, None, None]) / self.forecaster.scale

    def tiles(self, pictures: Tensor, fractions: Tensor) -> Tensor:
        """`[B, N, H, W, D]` tiles, on a grid that is moved to have the agent in a cell's middle.

        Args:
            pictures: `[B, N, C, height, width]` uint8.
            fractions: `[B, 2]`, the agent's position less its cell.
        """
        shown = pictures / self.white
        if torch.compiler.is_exporting() or fractions.any():
            for axis in (0, 1):
                pixels = torch.arange(shown.shape[3 + axis], device=shown.device)
                source = pixels[:, None] + self.cell_pixels * fractions[:, axis, None, None]
                blend = (1 - (source - pixels).abs()).clamp(min=0)[:, None, None].to(shown.dtype)
                shown = shown @ blend.mT if axis else blend @ shown
        return self.forecaster.tiles(shown)

    def states(self, tiles: Tensor, steps: int) -> Tensor:
        """`[B, 1 + steps, H, W, hidden]` from the present on, given `[B, 2, H, W, D]` tiles."""
        if self.still:
            return self.forecaster.states(tiles[:, [1, 1]], 1).repeat(1, 1 + steps, 1, 1, 1)
        return self.forecaster.states(tiles, steps, from_now=True)

    def cells(self, states: Tensor, goal: Tensor) -> Tensor:
        """`[B, 1 + K, H + 2, W + 2, F / 2]`: each cell's state and marks, and a border around.

        Args:
            states: `[B, 1 + K, H, W, hidden]`.
            goal: `[B, 2]`, a cell to mark, or -1.
        """
        rows, columns = (torch.arange(n, device=goal.device) for n in states.shape[2:4])
        is_goal = (rows[:, None] == goal[:, :1, None]) & (columns == goal[:, 1:, None])
        edges = [each == end for each in (rows[:, None], columns) for end in (0, each.max())]
        marks = torch.broadcast_tensors(is_goal, torch.ones_like(is_goal), *edges)
        marks = torch.stack(marks, dim=3).to(states.dtype)
        marks = _MARK * marks[:, None].expand(-1, states.shape[1], -1, -1, -1)
        return functional.pad(torch.cat([states, marks], dim=4), (0, 0, 1, 1, 1, 1))


def nearest_cells(positions: Tensor, grid: Sequence[int]) -> Tensor:
    """The cells of the grid that are nearest to `[..., 2]` positions."""
    return positions.round().clamp(min=0).minimum(positions.new_tensor(grid) - 1).long()
