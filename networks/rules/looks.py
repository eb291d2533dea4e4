"""Number the tiles of a game's pictures, and split each into the values that rules read."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wayfox.envs.errors import EnvError
from wayfox.networks.frames import tiles_of

Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]
Ints = NDArray[np.signedinteger[Any]]

MAX_LOOKS, MAX_VALUES = 1024, 250
"""The most different tiles in a game, and the most values that one plane of the board takes."""

_HUE_LEVELS, _MANY_COLOURS, _LEAST_KEPT = 4, 5, 0.7


class Looks:
    """A look is one tile's pixels. They are numbered in the order in which they were first seen.

    Attributes:
        tiles: each look as `[height, width, C]`.
    """

    def __init__(self, tiles: Bytes | None = None) -> None:
        self.tiles: list[Bytes] = [] if tiles is None else list(tiles)
        self._numbers = {tile.tobytes(): number for number, tile in enumerate(self.tiles)}

    def read(self, picture: Bytes, cell: tuple[int, ...], learns: bool = False) -> Ints:
        """The `[H, W]` looks of a `[height, width, C]` picture whose tiles have the size `cell`.

        A new tile gets a number if it `learns`, and is otherwise read as the most similar look.
        """
        tiles = np.ascontiguousarray(tiles_of(picture, cell))
        keys = tiles.reshape(len(tiles), -1).view(f"V{tiles[0].size}")[:, 0].tolist()
        numbers = list(map(self._numbers.get, keys))
        for index in [index for index, number in enumerate(numbers) if number is None]:
            tile = tiles[index].copy()
            numbers[index] = self._add(tile) if learns else nearest(tile, self.tiles)
        return np.array(numbers).reshape(len(picture) // cell[0], -1)

    def known(self, looks: Ints, count: int) -> Ints:
        """The looks, with those past the first `count` replaced by the most similar of these."""
        for look in np.unique(looks[looks >= count]):
            looks = np.where(looks == look, nearest(self.tiles[look], self.tiles[:count]), looks)
        return looks

    def _add(self, tile: Bytes) -> int:
        number = self._numbers.setdefault(tile.tobytes(), len(self.tiles))
        if number == MAX_LOOKS:
            raise too_many_looks(MAX_LOOKS)
        if number == len(self.tiles):
            self.tiles.append(tile)
        return number


def too_many_looks(limit: int) -> EnvError:
    """The refusal of a game that is too varied to have rules about its tiles."""
    return EnvError(
        f"the game has more than {limit:,} different tiles, which is too many to learn rules"
        " about. Use experiment=nap_play"
    )


def nearest(tile: Bytes, others: list[Bytes] | Bytes) -> int:
    """The index of the tile among `others` that has the most entries equal to this one's."""
    return int(np.argmax([np.count_nonzero(tile == other) for other in others]))


def plane_values(tiles: Bytes) -> Ints:
    """`[L, P]`, what each of `[L, height, width, C]` tiles holds in each plane of the board.

    Boolean planes stay planes. Other tiles have their shape, and also their colour if some shape
    comes in several, so that one rule opens doors of all colours. The first, the floor, has 0 in
    both. Plain tiles, and those that are drawn like the floor, differ in shape: a wall is no goal.
    """
    if tiles.shape[1:3] == (1, 1):
        is_on = tiles[:, 0, 0] > 0
        is_planes = np.isin(tiles, (0, 255)).all() and (is_on.sum(axis=1) != 1).any()
        return is_on.astype(np.int64) if is_planes else np.arange(len(tiles))[:, None]
    own = [_pattern(tile) for tile in tiles]
    patterns = [_finest(each, own) if own.count(each) == 1 else each for each in own]
    shapes: dict[object, int] = {}
    hues: dict[object, int] = {}
    pairs: list[tuple[int, int]] = []
    for tile, pattern in zip(tiles, patterns, strict=True):
        has_shape = max(pattern) > 0 and pattern != patterns[0] and patterns.count(pattern) > 1
        hue = hues.setdefault(_hue(tile) if has_shape else None, len(hues))
        shape = shapes.setdefault(pattern, len(shapes))
        if (shape, hue) in pairs:
            shape = shapes.setdefault(tile.tobytes(), len(shapes))
        pairs.append((shape, hue))
    return np.array(pairs)[:, : 1 + (len(hues) > 1)]


def _pattern(tile: Bytes) -> tuple[int, ...]:
    """Which pixels have the same colour, whatever that is."""
    colours: dict[bytes, int] = {}
    pixels = tile.reshape(-1, tile.shape[2]).view(f"V{tile.shape[2]}")[:, 0].tolist()
    return tuple(colours.setdefault(pixel, len(colours)) for pixel in pixels)


def _finest(pattern: tuple[int, ...], others: list[tuple[int, ...]]) -> tuple[int, ...]:
    """The same pattern, or one that it would be if a few of its colours did not happen to match.

    A grey key on grey grid lines is thus a key like the others. Among few colours it is no chance.
    """
    if max(pattern) + 1 < _MANY_COLOURS:
        return pattern
    near = (each for each in others if max(each) + 1 <= (max(pattern) + 1) / _LEAST_KEPT)
    return max((e for e in near if len({*zip(e, pattern, strict=True)}) == max(e) + 1), key=max)


def _hue(tile: Bytes) -> tuple[int, ...]:
    """The rounded proportions of the most vivid pixel's channels."""
    pixels = tile.reshape(-1, tile.shape[2]).astype(float)
    vivid = pixels[np.argmax(np.ptp(pixels, axis=1) + pixels.max(axis=1) / 256)]
    return tuple(np.rint(_HUE_LEVELS * vivid / max(vivid.max(), 1)).astype(int).tolist())
