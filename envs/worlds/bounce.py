"""Balls that all look alike fly diagonally and bounce off the edges."""

import numpy as np

from wayfox.envs.worlds.scene import Scene, Thing, plain, sprite
from wayfox.envs.worlds.world import World

_CELLS_PER_BALL = 8
_BALL = sprite(
    "..rrrr.. .rwwrrr. rwwrrrrr rwrrrrrr rrrrrrrd rrrrrrdd .rrrrdd. ..dddd..",
    r=(226, 64, 92),
    w=(255, 200, 205),
    d=(160, 36, 64),
)


class Bounce(World):
    """No cell is safe for long: the balls also cross the start and the jewel, and one another."""

    def scene(self, rng: np.random.Generator) -> Scene:
        """Each ball has a random cell and one of four directions."""
        last = np.array([self.height - 1, self.width - 1])
        balls = []
        for _ in range(self.height * self.width // _CELLS_PER_BALL):
            unfolded = rng.integers(2 * last) + self.steps[:, None]
            balls.append(Thing([_BALL], abs(unfolded % (2 * last) - last).astype(float)))
        return Scene(plain(self.height, self.width, (36, 48, 78)), balls, *self.left_to_right(rng))
