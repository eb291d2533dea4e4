"""Played steps as rules read them, and how well a model predicts them."""

from dataclasses import replace

import numpy as np

from wayfox.networks.rules.agent import Moments
from wayfox.networks.rules.looks import Bytes, Flags
from wayfox.networks.rules.machine import Floats, replay
from wayfox.networks.rules.model import Model
from wayfox.networks.rules.states import HOME, POSE, cells_of
from wayfox.networks.rules.symmetries import with_images

_MOST_BYTES = 2**28
"""The latest steps are learned from, as far as they fit in this with their mirror images."""


class Transitions:
    """The steps that were played, and then their images under the model's symmetries.

    Attributes:
        steps: `[N, length]`, each with one of the `rewards` and whether it `ends` the episode.
        played: how many of them are no images.
        age: `[N]`, how many steps were played after each.
        is_seen: `[N]`, whether the board shows what the step did. It does not if the agent is lost
            in a crash, is sent home, or reveals what it had hidden.
    """

    def __init__(self, model: Model, played: Moments) -> None:
        self.grid = played.looks.shape[1:]
        self.at = model.layout(self.grid)
        played = played.last(_MOST_BYTES // self.at.length >> len(model.symmetries))
        taken, parts = np.flatnonzero(played.actions >= 0), []
        for image, poses in with_images(played, model.legend.poses, model.symmetries):
            mirrored = replace(model, legend=model.legend._replace(poses=poses))
            parts.append(mirrored.observed(image.looks, np.roll(image.actions, 1))[taken + 1])
        self.steps, self.played = np.concatenate(parts), len(taken)
        is_seen = (model.legend.poses > 0)[played.looks[taken + 1]].any(axis=(1, 2))
        looks, cells = played.looks.reshape(len(played.looks), -1), cells_of(self.at, parts[0])
        hides = model.legend.may_hide[looks[taken, cells], looks[taken + 1, cells]]
        changes = self.differing(self.steps)[np.arange(len(taken)), cells]
        is_seen &= ~(hides & changes) & (parts[0][:, self.at.action + 1] != HOME)
        self.rewards = np.tile(played.rewards[taken], len(parts))
        self.ends = np.tile(played.terminated[taken], len(parts))
        self.is_seen: Flags = np.tile(is_seen, len(parts))
        self.age = np.tile(np.arange(len(taken))[::-1], len(parts))

    @property
    def after(self) -> Bytes:
        """The steps from their second state on."""
        return self.steps[:, self.at.size :]

    def predicted(self, model: Model) -> tuple[Bytes, Floats]:
        """The steps as the rules would have them, given the real moves, and what `replay` gives."""
        steps = self.steps.copy()
        return steps, replay(model.machine(self.grid), steps, False)

    def differing(self, states: Bytes) -> Flags:
        """`[N, H * W]`, where the boards of these states differ from those after the steps."""
        differs = states[:, : self.at.count] != self.after[:, : self.at.count]
        return np.asarray(differs.reshape(len(states), self.at.planes, -1).any(axis=1))

    def mistakes(self, model: Model) -> Floats:
        """`[N, 2]`: wrong cells and poses; and squared errors in the chances of move and end."""
        (steps, found), pose = self.predicted(model), self.at.agent + POSE
        after = steps[:, self.at.size :]
        wrong = self.differing(after).sum(axis=1) + (after[:, pose] != self.after[:, pose])
        errors = (1 - found[:, 2]) ** 2 + (found[:, 1] - self.ends) ** 2
        return np.stack([wrong * self.is_seen, errors], axis=1)

    def is_exact(self) -> bool:
        """Whether a state and an action have all but always had the same result."""
        at, steps = self.at, self.steps[: self.played]
        causes = np.column_stack([steps[:, : at.size], steps[:, at.action]])
        results = np.column_stack(
            [causes, steps[:, at.size : 2 * at.size], self.ends[: len(steps)]]
        )
        return len(set(map(bytes, results))) - len(set(map(bytes, causes))) < 0.002 * len(steps)
