"""All that has been learned about a game, apart from any one board."""

from dataclasses import dataclass, field

import numpy as np

from wayfox.networks.rules.language import Features, Rule, features_of
from wayfox.networks.rules.looks import Bytes, Ints
from wayfox.networks.rules.machine import Machine, machine_of
from wayfox.networks.rules.states import Layout, Legend, blank_steps, layout_of, observe
from wayfox.networks.rules.symmetries import Symmetry


@dataclass(frozen=True, eq=False)
class Model:
    """The game's looks and rules.

    Attributes:
        tiles: `[L, height, width, C]`, the looks that the `legend` explains.
        habits: `[A, moves]`, how often each action led to each move.
        is_moving: whether things move by themselves.
        is_exact: whether a state and an action have always had the same result.
        symmetries: those of `flip rows`, `flip columns` and `transpose` that the game has.
        usual_reward: the commonest. The rules tell how a step's differs from it.
        end_cost: what an episode's end forfeits: the usual rewards, and those on the way.
        win: the most that an end has paid above the usual reward.
        pays_on_the_way: whether a step that does not end the episode has paid more than usual.
    """

    tiles: Bytes
    legend: Legend
    habits: Ints
    is_moving: bool
    is_exact: bool = False
    rules: tuple[Rule, ...] = ()
    symmetries: tuple[Symmetry, ...] = ()
    usual_reward: float = 0.0
    end_cost: float = 0.0
    win: float = 0.0
    pays_on_the_way: bool = False
    _machines: dict[tuple[int, ...], Machine] = field(default_factory=dict, init=False, repr=False)

    def layout(self, grid: tuple[int, ...]) -> Layout:
        """That of a state on a board of this size."""
        return layout_of(grid, self.legend, self.is_moving)

    def features(self, grid: tuple[int, ...]) -> Features:
        """What rules may read there."""
        return features_of(self.layout(grid), max(len(self.habits), int(self.legend.poses.max())))

    def machine(self, grid: tuple[int, ...]) -> Machine:
        """The rules, compiled for it."""
        if grid not in self._machines:
            self._machines[grid] = machine_of(
                self.layout(grid), self.features(grid), self.rules, len(self.habits)
            )
        return self._machines[grid]

    def observed(self, looks: Ints, actions: Ints) -> Bytes:
        """`[N, length]`, the step that led to each of `[N, H, W]` looks by each of `[N]` actions.

        An episode's first picture has the action -1.
        """
        at = self.layout(looks.shape[1:])
        steps, seen = blank_steps(at, len(looks) + 1), looks.reshape(len(looks), -1)
        observe(
            at, self.legend, self.habits, np.ascontiguousarray(seen, np.int64), actions, steps, 0
        )
        return steps[1:]

    def picture(self, boards: Bytes) -> Bytes:
        """`[height, width, C]`, from `[P + 1, H, W]` as `boards_of` gives them."""
        legend, (*values, poses) = self.legend, boards
        is_ground = legend.grounds == np.arange(len(self.tiles))
        weights = 1 + (np.arange(len(values)) == 0)  # The shape matters more than the colour.
        agreement = (np.stack(values, axis=2)[:, :, None] == legend.values) @ weights
        tiles = self.tiles[((1 + agreement) * is_ground).argmax(axis=2)]
        for cell in map(tuple, np.argwhere(poses)):
            look = np.argmax(legend.poses == poses[cell])
            is_sprite = self.tiles[look] != self.tiles[legend.grounds[look]]
            if is_sprite.shape[:2] != (1, 1):
                is_sprite = is_sprite.any(axis=2, keepdims=True)
            tiles[cell] = np.where(is_sprite, self.tiles[look], tiles[cell])
        return np.asarray(np.hstack(list(np.hstack(list(tiles)))))
