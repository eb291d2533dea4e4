"""The batches that train the forecast and the model of moves, drawn with torch's generator."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from wayfox.datamodules.play.replay import Replay
from wayfox.lightning_modules.forecast.losses import clip_steps, forecast_loss, target_cells
from wayfox.lightning_modules.play import losses
from wayfox.lightning_modules.play.returns import Returns
from wayfox.networks.play.network import EVENTS, WIN, PlayNetwork, nearest_cells
from wayfox.solvers.expectation import LANDINGS

_CLIPS, _MOVES, _AT_ONCE = 8, 256, 16
_EVENT_WEIGHT, _STEP_WEIGHT = 4.0, 0.8
_EVENT_SHARE, _MOST_BOOST = 0.15, 50


class ReplayClips(NamedTuple):
    """`B` moments, each with the K steps after it, on a grid that is centred on the agent.

    Attributes:
        rows: `[B, 2 + K]`, the rows of the replay, from the previous picture on.
        is_taken: `[B, K]`, false past the episode's end.
        fractions: `[B, 2]`, by how much the grid is moved.
        cells: `[B, 1 + K, 2]`, the agent's.
    """

    rows: Tensor
    is_taken: Tensor
    fractions: Tensor
    cells: Tensor

    @classmethod
    def at(cls, replay: Replay, rows: Tensor, steps: int, cell_pixels: int) -> "ReplayClips":
        """Those that begin at `rows`."""
        (later, is_taken), grid = replay.ahead(rows, steps), replay.grid(cell_pixels)
        positions = replay.found[later[:, 1:]].nan_to_num()
        fractions = positions[:, 0] - nearest_cells(positions[:, 0], grid)
        return cls(later, is_taken, fractions, nearest_cells(positions - fractions[:, None], grid))


class PictureBatch(NamedTuple):
    """`[B, 2 + K, C, height, width]` pictures, and `[B, K, H, W]` cells that have a target."""

    pictures: Tensor
    fractions: Tensor
    counted: Tensor

    def loss(self, network: PlayNetwork) -> Tensor:
        """The error of the forecast pictures."""
        tiles = network.tiles(self.pictures, self.fractions)
        if network.still:  # The control sees the current picture twice.
            tiles[:, 0] = tiles[:, 1]
        return forecast_loss(network.forecaster, tiles, self.counted)


class MoveBatch(NamedTuple):
    """`[N, 9, F]` patches, how far `ahead` each move is, and the arguments of `move_loss`."""

    patches: Tensor
    ahead: Tensor
    boosts: Tensor
    actions: Tensor
    landings: Tensor
    events: Tensor
    rewards: Tensor

    def loss(self, network: PlayNetwork) -> Tensor:
        """How unlikely the model of moves finds what happened."""
        expected = network.moves(self.patches.to(network.white.dtype), self.ahead)
        return losses.move_loss(expected, network.moves.sticky.float().sigmoid(), *self[2:])


def drawn_by(weights: Tensor, count: int, size: int) -> Tensor:
    """`[count, size]` indices."""
    return torch.multinomial(weights, count * size, replacement=True).view(count, size)


def forecast_batches(
    network: PlayNetwork, replay: Replay, count: int, horizon: int, is_new: bool
) -> Callable[[int], PictureBatch]:
    """`count` batches, by their numbers. A new forecast begins with short clips."""
    firsts = replay.steps[torch.randint(len(replay.steps), (count, _CLIPS))]
    progress = torch.arange(count) / count if is_new else torch.rand(count).sqrt()

    def batch(number: int) -> PictureBatch:
        steps = clip_steps(horizon, float(progress[number]))
        clips = ReplayClips.at(replay, firsts[number], steps, network.cell_pixels)
        # An episode's last picture may already show the next one.
        is_shown = clips.is_taken & ~replay.terminated[clips.rows[:, 1:-1]]
        counted = target_cells(clips.cells[:, 1:], is_shown, replay.grid(network.cell_pixels))
        return PictureBatch(replay.pictures[clips.rows], clips.fractions, counted)

    return batch


def move_batches(
    network: PlayNetwork,
    replay: Replay,
    returns: Returns,
    count: int,
    horizon: int,
    most_clips: int,
) -> Callable[[int], MoveBatch]:
    """Of the moves made 0 to K - 1 steps after a picture, read through its frozen forecast.

    Rare events are drawn more often. The loss allows for that.
    """
    steps = replay.steps
    rows, is_taken = replay.ahead(steps, horizon)
    is_rare = returns.events[steps].bincount(minlength=len(EVENTS)) < _EVENT_SHARE * len(steps)
    has_event = (is_rare[returns.events[rows[:, 1:-1]]] & is_taken).any(dim=1)
    chances = torch.where(has_event, _EVENT_WEIGHT, 1)
    chances = (chances * most_clips / chances.sum()).clamp(max=1)
    chances = chances if len(chances) > most_clips else torch.ones_like(chances)
    kept = (torch.rand(len(chances)) < chances).nonzero()[:, 0]

    clips = ReplayClips.at(replay, steps[kept], horizon, network.cell_pixels)
    parts = zip(*(each.split(_AT_ONCE) for each in clips), strict=True)
    patches = torch.cat([_patches(network, replay, ReplayClips(*part)) for part in parts])
    clip, ahead = clips.is_taken.nonzero().T
    row = clips.rows[clip, ahead + 1]
    landings = losses.landing_of(clips.cells.diff(dim=1)[clip, ahead])
    events, weights = returns.events[row], _STEP_WEIGHT**ahead / chances[kept[clip]]
    # A last picture may hide the agent. But if a win shows that it has moved, that is believed:
    # the first few wins could otherwise be put down to steps off the grid, which nothing refutes.
    landings = landings.masked_fill(
        replay.terminated[row] & ((events != WIN) | (landings == 0)), -1
    )
    actions = replay.actions[row[:, None] + torch.arange(-1, 1)]
    what = (actions.where(actions >= 0, actions[:, 1:]), landings, events, returns.rewards[row])
    totals = torch.zeros(len(EVENTS)).index_add(0, events, weights)
    boosts = (_EVENT_SHARE * totals.sum() / totals).clamp(1, _MOST_BOOST)
    drawn = drawn_by(weights * boosts[events], count, _MOVES)

    def batch(number: int) -> MoveBatch:
        moves = drawn[number]
        chosen = patches.index_select(0, moves)
        return MoveBatch(chosen, ahead[moves], boosts, *(each[moves] for each in what))

    return batch


@torch.no_grad()
def _patches(network: PlayNetwork, replay: Replay, clips: ReplayClips) -> Tensor:
    """`[moves, 9, F]`: for each step that was taken, the cells at its landings."""
    device = network.white.device
    pictures, goals = replay.pictures[clips.rows[:, :2]], replay.goals[clips.rows[:, 1]]
    tiles = network.tiles(pictures.to(device), clips.fractions.to(device))
    cells = network.cells(network.states(tiles, clips.is_taken.shape[1]), goals.to(device))
    clip, ahead = clips.is_taken.nonzero().T
    rows, columns = (clips.cells[clip, ahead, None] + torch.tensor(LANDINGS) + 1).unbind(2)
    both = ahead[:, None, None] + torch.arange(2)
    return (
        cells[clip[:, None, None], both, rows[..., None], columns[..., None]]
        .flatten(2)
        .half()
        .cpu()
    )
