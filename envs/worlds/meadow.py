"""Wasps and harmless flies, alike but for colour, over textured grass with pixel noise."""

import numpy as np

from wayfox.envs.worlds.scene import Scene, Thing, sprite, textured
from wayfox.envs.worlds.world import World

_INSECT = ".w....w. ww.cc.ww wwccccww .wkkkkw. ..cccc.. ..kkkk.. ..cccc.. ...cc..."
_WASP = sprite(_INSECT, c=(250, 210, 40), k=(30, 26, 20), w=(225, 230, 235))
_FLY = sprite(_INSECT, c=(90, 130, 250), k=(30, 26, 20), w=(225, 230, 235))


class Meadow(World):
    """Insects fly up or down the inner columns, a cell at each step, and wrap at the edge."""

    noise = 12

    def scene(self, rng: np.random.Generator) -> Scene:
        """Each column has a direction. Wasps fill a quarter of its cells, and so do flies."""
        insects, each_kind = [], self.height // 4
        for column in range(1, self.width - 1):
            speed = rng.choice([-1.0, 1.0])
            for number, row in enumerate(rng.permutation(self.height)[: 2 * each_kind]):
                rows, stings = (row + speed * self.steps) % self.height, number < each_kind
                track = np.stack([rows, np.full_like(rows, column)], axis=1)
                insects.append(Thing([_WASP if stings else _FLY], track, deadly=stings))
        ground = textured(rng, self.height, self.width, (62, 104, 58))
        return Scene(ground, insects, *self.left_to_right(rng))
