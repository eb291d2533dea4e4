"""Train the finder on the replay, find the agent in it, and check that it is the agent."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from wayfox.datamodules.play.replay import Replay
from wayfox.lightning_modules.play import losses
from wayfox.lightning_modules.play.batches import ReplayClips, drawn_by
from wayfox.networks.play.finder import by_cell
from wayfox.networks.play.network import PlayNetwork

_PAIRS, _AT_ONCE = 32, 32
_JUMP, _JUMP_WEIGHT = 1.7, 20
_LEAST_INFORMATION, _MOST_JUMPS = 0.1, 0.3
COLOURS, _MOST_PAIRS = 251, 2000


class FinderBatch(NamedTuple):
    """`B` steps, and the other arguments of `finder_loss`.

    Attributes:
        pictures: `[B, 2, C, height, width]`, before and after each.
        weights: `[B, height, width]`, how much a change of each pixel counts.
        shift: the pixels by which the grid begins above and left of the picture.
    """

    pictures: Tensor
    actions: Tensor
    weights: Tensor
    shift: list[int]
    progress: float

    def loss(self, network: PlayNetwork) -> Tensor:
        """How badly the heat maps' movement tells the action."""
        finder, pictures = network.finder, network.standardised(self.pictures)
        changes = (pictures[:, 0] - pictures[:, 1]).abs().sum(dim=1).float() * self.weights
        heat, grid = finder.heat(pictures.flatten(0, 1)), (finder.cell_pixels, *self.shift)
        maps = by_cell(heat, *grid).unflatten(0, (-1, 2))
        changes = by_cell(changes, *grid)
        return losses.finder_loss(maps, finder.table.float(), self.actions, changes, self.progress)


def finder_batches(
    network: PlayNetwork, replay: Replay, count: int, is_new: bool
) -> Callable[[int], FinderBatch]:
    """`count` batches, by their numbers. Steps in which the agent seems to jump come more often.

    The finder is drawn to what changes. Among many moving things that may be the wrong one, so a
    change counts by how well its colour's movement tells the action.
    """
    pairs, white = _pairs(replay), float(network.white)
    telling = _telling_colours(replay, white)
    drawn = drawn_by(1.0 + _JUMP_WEIGHT * (jumps(replay)[pairs] & (not is_new)), count, _PAIRS)
    shifts = torch.randint(network.cell_pixels, (count, 2)).tolist()

    def batch(number: int) -> FinderBatch:
        rows = pairs[drawn[number]]
        pictures = replay.pictures[rows[:, None] + torch.arange(2)]
        weights = telling[colours_of(pictures, white)].amax(dim=1)
        progress = number / count if is_new else 1
        return FinderBatch(pictures, replay.actions[rows], weights, shifts[number], progress)

    return batch


def note_scenery(network: PlayNetwork, replay: Replay) -> None:
    """Tell the finder which pixels have never changed."""
    is_fixed = torch.eq(*replay.pictures.aminmax(dim=0)).all(dim=0).to(network.white.device)
    first = network.standardised(replay.pictures[0].to(is_fixed.device))
    network.finder.note_scenery(first, is_fixed)


@torch.no_grad()
def locate(network: PlayNetwork, replay: Replay, afresh: bool) -> None:
    """Fill `replay.found` in its new rows; or `afresh` in all, after the finder has changed."""
    finder, given = network.finder, replay.positions
    is_shown = (replay.actions >= 0) | (replay.actions >= 0).roll(1)
    is_open = is_shown & given[:, 0].isnan() & (afresh | replay.found[:, 0].isnan())
    replay.found.copy_(replay.found.where(given.isnan(), given))
    if is_open.any():
        parts = (replay.pictures[rows] for rows in is_open.nonzero()[:, 0].split(_AT_ONCE))
        pictures = (network.standardised(each.to(network.white.device)) for each in parts)
        measured = torch.cat([finder.measured(each) for each in pictures])
        if afresh:
            finder.find_lattice(measured[replay.actions[is_open] >= 0])
        replay.found[is_open] = finder.snapped(measured).float().cpu()


def jumps(replay: Replay) -> Tensor:
    """`[N]`, whether the agent is found far away after the step, in an episode that goes on."""
    far = (replay.found.roll(-1, 0) - replay.found).abs().amax(dim=1) > _JUMP
    return far & (replay.actions >= 0) & ~replay.terminated


def is_agent(replay: Replay, cell_pixels: int) -> bool:
    """Whether the thing that was found moves by up to one cell, as the actions say."""
    pairs = _pairs(replay)
    offsets = ReplayClips.at(replay, pairs, 1, cell_pixels).cells.diff(dim=1)[:, 0]
    information = losses.information(losses.landing_of(offsets), replay.actions[pairs])
    is_steady = jumps(replay)[pairs].float().mean() <= _MOST_JUMPS
    return information >= _LEAST_INFORMATION and bool(is_steady)


def _pairs(replay: Replay) -> Tensor:
    """The steps with a picture after them. An episode's last may already show the next episode."""
    return replay.steps[~replay.terminated[replay.steps]]


def colours_of(pictures: Tensor, white: float) -> Tensor:
    """`[..., height, width]` numbers below `COLOURS`, from four levels in each channel."""
    digits = torch.tensor([pow(4, channel, COLOURS) for channel in range(pictures.shape[-3])])
    levels = (pictures.float() * (3 / white)).round_()
    return (levels * digits[:, None, None]).sum(dim=-3).long() % COLOURS


def _telling_colours(replay: Replay, white: float) -> Tensor:
    """For each colour, what the way in which it moved tells about the action, for each pixel.

    The ground's colour tells as much as the agent's, since it fills the place that is left.
    """
    pairs, size = _pairs(replay)[-_MOST_PAIRS:], replay.pictures.shape[2:]
    places, moved = torch.cartesian_prod(*map(torch.arange, size)), []
    pixels = torch.zeros(COLOURS)
    for row in pairs.tolist():
        before, after = colours_of(replay.pictures[row : row + 2], white).flatten(1)
        sums = places.new_zeros(COLOURS, 2).index_add(0, after, places)
        moved.append(losses.landing_of(sums.index_add(0, before, -places).sign()))
        pixels += before.bincount(minlength=COLOURS)
    actions = replay.actions[pairs]
    information = torch.tensor([losses.information(each, actions) for each in torch.stack(moved).T])
    return information**2 / (1 + pixels / len(pairs))
