"""Walls with gates in them, which open and shut in place."""

import numpy as np

from wayfox.envs.worlds.scene import Scene, Thing, plain, sprite
from wayfox.envs.worlds.world import World

_WALL = sprite(
    " ".join(["mmmmmmmm sssmssss sssmssss sssmssss"] * 2), s=(128, 122, 116), m=(84, 80, 78)
)
_LAMPS = [(70, 210, 110), (225, 205, 70), (240, 70, 60), (200, 60, 200), (80, 110, 250)]
_OPEN = "ll....ll l......l ........ ........ ........ ........ l......l ll....ll"
_SHUT = "llllllll l.l..l.l l.l..l.l llllllll llllllll l.l..l.l l.l..l.l llllllll"
_OPEN_STEPS = 2
_GATE = [sprite(_OPEN if i < _OPEN_STEPS else _SHUT, l=lamp) for i, lamp in enumerate(_LAMPS)]


class Gates(World):
    """Every other column is a deadly wall with two gates. A gate's colour tells its phase."""

    def scene(self, rng: np.random.Generator) -> Scene:
        """Each gate is open for two steps in five, from a random phase on."""
        things = []
        for column in range(1, self.width - 1, 2):
            for number, row in enumerate(rng.permutation(self.height)):
                track = np.tile([float(row), column], (len(self.steps), 1))
                phase = (rng.integers(len(_GATE)) + self.steps) % len(_GATE)
                gate = Thing(_GATE, track, phase, deadly=phase >= _OPEN_STEPS)
                things.append(gate if number < 2 else Thing([_WALL], track))
        return Scene(plain(self.height, self.width, (44, 40, 52)), things, *self.left_to_right(rng))
