"""What earlier tracks say about each move: it costs less where they went the same way."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from wayfox.envs.episode import Episode
from wayfox.networks.arguments import rebuildable
from wayfox.solvers.moves import EIGHT, moves_taken

_THUMBNAIL, _OWN_SPREAD, _CONTRAST = 16, 2.0, 0.3
_NEVER, _FORGOTTEN, _MOST_PICTURES = 1e6, 0.25, 64
_MEMORY = ("steps", "place_of", "places", "tolerance", "scenes")
"""These are saved and moved like buffers. Were they buffers, `WeightAveraging` would blur them."""

_ANGLES = torch.atan2(*torch.tensor(EIGHT).float().T)
_EIGHTHS = (torch.cos(_ANGLES[:, None] - _ANGLES).clamp(-1, 1).acos() * 4 / torch.pi).round().long()


@rebuildable
class Habits(nn.Module):
    """Remembers the training tracks, and gives a factor for the cost of each of the 8 moves.

    It knows a place by its picture, so in a new place no track counts. The arguments are the first
    values of its weights.

    Args:
        anyone: the weight of every track in the same place.
        alike: the further weight of one that passed both the start and the goal.
        reach: how near it must have passed, in cells and as a share of the trip's length.
        turns: the weights of a track's move that differs by 0, 45, 90, 135 and 180 degrees.
        blur: over how many cells a track is spread.
        power: the factor is 1 plus the tracks' weight, to the power of minus this.
        straight: what it adds to be a whole trip's length away from the straight line.
    """

    def __init__(
        self,
        anyone: float = 0.5,
        alike: float = 20.0,
        reach: Sequence[float] = (1.0, 0.1),
        turns: Sequence[float] = (1.0, 0.6, 0.3, 0.2, 0.2),
        blur: float = 1.0,
        power: float = 0.4,
        straight: float = 0.5,
    ) -> None:
        super().__init__()
        first = {"anyone": anyone, "alike": alike, "reach": reach, "turns": turns, "blur": blur}
        first |= {"power": power, "straight": straight}
        self.logs = nn.ParameterDict({n: torch.tensor(each).log() for n, each in first.items()})
        self.steps = torch.zeros(0, 4, dtype=torch.long)
        self.place_of = torch.zeros(0, dtype=torch.long)
        self.places = torch.zeros(0, 3 * _THUMBNAIL**2)
        self.tolerance = torch.zeros(0)
        self.scenes = torch.zeros(0, 3, 0, 0, dtype=torch.uint8)

    def remember(self, episodes: Sequence[Episode]) -> None:
        """Keep these tracks in place of any others. Each `group` is one place.

        `steps` gets each cell of each track: the track's number, the row, the column, and the move
        from there, which is -1 for none.
        """
        if not episodes:
            return
        steps, device = [], self.steps.device
        for number, path in enumerate(torch.tensor(each.path).long() for each in episodes):
            moves = moves_taken(torch.cat([path, path[-1:]])[None], EIGHT)[0]
            steps.append(torch.stack([torch.full_like(moves, number), *path.T, moves], dim=1))
        groups = np.unique([str(each.group) for each in episodes], return_inverse=True)[1]
        small = torch.cat([_thumbnails(torch.tensor(each.picture(0))[None]) for each in episodes])
        parts = [small[groups == group] for group in range(groups.max() + 1)]
        places = torch.stack([part.mean(dim=0) for part in parts])
        spread = torch.stack([(part - part.mean(dim=0)).norm(dim=1).max() for part in parts])
        self.steps, self.place_of = torch.cat(steps).to(device), torch.tensor(groups).to(device)
        self.tolerance = (_OWN_SPREAD * spread + _CONTRAST * places.norm(dim=1)).to(device)
        self.places = places.to(device)
        in_places = ([*compress(episodes, groups == group)] for group in range(len(places)))
        self.scenes = torch.stack([_empty_scene(each) for each in in_places]).to(device)

    def empty(self, picture: Tensor) -> Tensor:
        """Each `[B, 3, height, width]` picture's place with nobody in it; itself if it is new."""
        if self.scenes.shape[1:] != picture.shape[1:]:
            return picture
        gap, place = self._gaps(picture).min(dim=1)
        return self.scenes[place].where((gap <= 0)[:, None, None, None], picture)

    def forward(self, picture: Tensor, start: Tensor, goal: Tensor, grid: Sequence[int]) -> Tensor:
        """`[B, 8, H, W]` factors, for uint8 `[B, 3, height, width]` pictures and `[B, 2]` cells."""
        own = {name: each.float().exp() for name, each in self.logs.items()}
        with torch.autocast(picture.device.type, enabled=False):
            trip = (goal - start).float().norm(dim=1).clamp(min=1)
            track, row, column, move = self.steps[self.steps[:, 3] >= 0].T
            weights = self._weights(picture, start, goal, own, trip)[:, track]
            counts = weights.new_zeros(len(start), len(EIGHT) * grid[0] * grid[1])
            # On another grid no picture is known, so every weight is 0.
            places = ((move * grid[0] + row) * grid[1] + column) % counts.shape[1]
            counts = counts.index_add(1, places, weights).unflatten(1, (len(EIGHT), -1))
            counts = (own["turns"][_EIGHTHS.to(start.device)] @ counts).unflatten(2, tuple(grid))
            down, across = (_blurring(side, own["blur"]) for side in grid)
            used = ((down @ counts @ across).log1p() * -own["power"]).exp()
            away = _from_the_line(start, goal, grid) / trip[:, None, None]
            factors: Tensor = used * (1 + own["straight"] * away)[:, None]
            return factors

    def _weights(
        self, picture: Tensor, start: Tensor, goal: Tensor, own: dict[str, Tensor], trip: Tensor
    ) -> Tensor:
        """`[B, N]`, for each track.

        In training, a sample does not get to see its own. Some see none, so that the network learns
        what is needed in a new place.
        """
        counted = self._gaps(picture)[:, self.place_of] <= 0
        ends = torch.stack([start, goal])[:, :, None]
        squares = (ends - self.steps[:, 1:3]).square().sum(dim=3).float()
        nearest = squares.new_full((2, *counted.shape), _NEVER)
        nearest.scatter_reduce_(2, self.steps[:, 0].expand_as(squares), squares, "amin")
        if self.training:
            lasts = self.steps[:, 0].bincount().cumsum(0) - 1
            counted = counted & ~((nearest[0] == 0) & (squares[1][:, lasts] == 0))
            counted = counted & (torch.rand_like(trip) >= _FORGOTTEN)[:, None]
        reach = (own["reach"][0] + own["reach"][1] * trip)[:, None]
        return counted * (own["anyone"] + own["alike"] / (1 + nearest.sum(dim=0) / reach**2) ** 2)

    def _gaps(self, picture: Tensor) -> Tensor:
        """`[B, P]`, for each place. It is at most 0 if the picture shows that place."""
        return torch.cdist(_thumbnails(picture), self.places.float()) - self.tolerance

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *further: Any) -> None:
        for name in (each for each in _MEMORY if prefix + each in state):
            setattr(self, name, state.pop(prefix + name).to(getattr(self, name)))
        super()._load_from_state_dict(state, prefix, *further)

    def _save_to_state_dict(self, state: dict[str, Any], prefix: str, *_: Any) -> None:
        state.update({prefix + name: getattr(self, name) for name in _MEMORY})

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        vars(self).update({name: fn(getattr(self, name)) for name in _MEMORY})
        super()._apply(fn, recurse)  # type: ignore[no-untyped-call]
        return self


def _empty_scene(episodes: Sequence[Episode]) -> Tensor:
    """`[3, height, width]`, the median of pictures from all over these episodes."""
    moments = [(each, step) for each in episodes for step in range(each.steps + 1)]
    chosen = moments[:: -(-len(moments) // _MOST_PICTURES)]
    return torch.tensor(np.stack([each.picture(step) for each, step in chosen])).median(0).values


def _thumbnails(pictures: Tensor) -> Tensor:
    small = functional.adaptive_avg_pool2d(pictures.float(), _THUMBNAIL).flatten(1)
    return small - small.mean(dim=1, keepdim=True)


def _blurring(side: int, blur: Tensor) -> Tensor:
    """`[side, side]`, symmetric. Its tails are cut, or they would be slow denormals."""
    places = torch.arange(side, device=blur.device)
    return (((places[:, None] - places) / blur).square() / -2).clamp(min=-20).exp()


def _from_the_line(start: Tensor, goal: Tensor, grid: Sequence[int]) -> Tensor:
    """`[B, H, W]`: each cell's distance from the line through the start and the goal."""
    way = functional.normalize((goal - start).float(), dim=1)[:, :, None, None]
    rows, columns = (torch.arange(side, device=start.device) for side in grid)
    down, across = rows[:, None] - start[:, 0, None, None], columns - start[:, 1, None, None]
    return (down * way[:, 1] - across * way[:, 0]).abs()
