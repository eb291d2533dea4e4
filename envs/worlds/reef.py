"""Eels of two cells that swim to and fro, among urchins that spike in place, in murky water."""

import numpy as np

from wayfox.envs.worlds.scene import Scene, Thing, sprite, textured
from wayfox.envs.worlds.world import World

_HALF_EEL = ["..eeee..", ".ekeeke.", ".eeeeee.", *["..eeee..", ".eeddee."] * 2, "..eeee.."]
_EEL = sprite(
    " ".join(_HALF_EEL + _HALF_EEL[::-1]), e=(150, 200, 90), d=(90, 130, 60), k=(20, 24, 20)
)
_URCHIN = [
    sprite(rows, u=(170, 90, 190), s=(250, 225, 250))
    for rows in (
        "........ ........ ........ ...uu... ...uu... ........ ........ ........",
        "........ ........ ..uuuu.. ..uuuu.. ..uuuu.. ..uuuu.. ........ ........",
        "s..ss..s .s.ss.s. ..uuuu.. ssuuuuss ssuuuuss ..uuuu.. .s.ss.s. s..ss..s",
    )
]


class Reef(World):
    """Two inner columns in three hold an eel, which turns at the edges. The third has urchins."""

    noise = 8

    def scene(self, rng: np.random.Generator) -> Scene:
        """An eel moves a whole or half a cell a step. An urchin is deadly one step in three."""
        things, last = [], self.height - 2
        for column in range(1, self.width - 1):
            if column % 3 != 2:
                unfolded = rng.integers(2 * last) + rng.choice([0.5, 1.0]) * self.steps
                rows = abs(unfolded % (2 * last) - last)
                things.append(Thing([_EEL], np.stack([rows, np.full_like(rows, column)], axis=1)))
                continue
            for row in range(self.height):
                phase = (rng.integers(len(_URCHIN)) + self.steps) % len(_URCHIN)
                track = np.tile([float(row), column], (len(self.steps), 1))
                things.append(Thing(_URCHIN, track, phase, deadly=phase == len(_URCHIN) - 1))
        ground = textured(rng, self.height, self.width, (30, 78, 110))
        return Scene(ground, things, *self.left_to_right(rng))
