"""A game's looks and rules as a module that checkpoints hold, and the plays that it makes."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from wayfox.networks.frames import as_frames, as_picture
from wayfox.networks.rules.language import Condition, Effect, Feature, Rule
from wayfox.networks.rules.looks import Bytes, Ints, Looks
from wayfox.networks.rules.model import Model
from wayfox.networks.rules.planner import Planner
from wayfox.networks.rules.states import Legend, boards_of
from wayfox.networks.rules.symmetries import Symmetry

FORMAT = 1
"""That of the policy's entry in a checkpoint."""

BUDGET = 2_000_000

_NUMBERS = ("is_moving", "is_exact", "usual_reward", "end_cost", "win", "pays_on_the_way")


class RulesPlan(NamedTuple):
    """T actions, and after each the agent's `[T, 2]` cell and the `[T, height, width, C]` board."""

    actions: list[int]
    cells: Ints
    pictures: Bytes


class RulesPolicy(nn.Module):
    """It has no weights. Its looks and its model are its extra state.

    Args:
        cell: a tile's height and width in the pictures.
        actions: how many the game has.
        budget: the most states that one search may expand.
        depth: the most steps that a search looks ahead, if that is limited.

    Attributes:
        looks: all that were seen, of which the `model` may not know the latest.
    """

    def __init__(
        self, cell: Sequence[int], actions: int, budget: int = BUDGET, depth: int | None = None
    ) -> None:
        super().__init__()
        if budget < 1 or (depth is not None and depth < 1):
            raise ValueError(f"budget and depth must be at least 1, got {budget} and {depth}")
        self.cell, self.actions, self.budget, self.depth = tuple(cell), actions, budget, depth
        self.looks = Looks()
        self.model: Model | None = None

    @property
    def learned(self) -> Model:
        """The model, or a `ValueError` if there is none yet."""
        if self.model is None:
            raise ValueError("this policy has learned no rules yet")
        return self.model

    def get_extra_state(self) -> dict[str, Any]:
        """In tensors and plain types."""
        state = {"format": FORMAT, "tiles": torch.tensor(np.array(self.looks.tiles, np.uint8))}
        if (model := self.model) is None:
            return state
        return state | {
            "legend": {name: torch.tensor(each) for name, each in model.legend._asdict().items()},
            "habits": torch.tensor(model.habits),
            "rules": _plain(model.rules),
            "symmetries": _plain(model.symmetries),
            **{name: getattr(model, name) for name in _NUMBERS},
        }

    def set_extra_state(self, state: dict[str, Any]) -> None:
        """The inverse of `get_extra_state`."""
        if state["format"] > FORMAT:
            raise RuntimeError(
                f"its rules have format {state['format']}, which is newer than this Wayfox's"
                f" {FORMAT}; upgrade Wayfox"
            )
        tiles = state["tiles"].numpy(force=True)
        self.looks, self.model = Looks(tiles), None
        if "legend" not in state:
            return
        if (tiles.shape[1:3], len(state["habits"])) != (self.cell, self.actions):
            raise RuntimeError(
                f"its rules are for {len(state['habits'])} actions and tiles of"
                f" {list(tiles.shape[1:3])}, not for {self.actions} and {list(self.cell)}"
            )
        legend = Legend(**{name: each.numpy(force=True) for name, each in state["legend"].items()})
        rules = (
            Rule(Effect(*effect), tuple(Condition(Feature(*f), *rest) for f, *rest in tests), *seen)
            for effect, tests, *seen in state["rules"]
        )
        self.model = Model(
            tiles[: len(legend.poses)],
            legend,
            state["habits"].numpy(force=True),
            rules=tuple(rules),
            symmetries=tuple(Symmetry(*each) for each in state["symmetries"]),
            **{name: state[name] for name in _NUMBERS},
        )


class RulesActor:
    """The policy as a `rollouts.agents.Agent`, whose state is a `Planner`. It learns nothing."""

    def __init__(self, policy: RulesPolicy) -> None:
        self._policy, self._looks = policy, Looks(policy.learned.tiles)
        self.rules = policy.learned.rules

    def step(self, observations: Sequence[Any], states: Sequence[Any]) -> tuple[Any, Any]:
        """An action and the next state for each episode."""
        planners = list(map(self._seeing, states, observations))
        return [planner.take(planner.choose()) for planner in planners], planners

    def plan(self, observation: Any, earlier: Planner | None = None) -> RulesPlan:
        """What it intends, if this is an episode's next observation. It takes no step."""
        shared = {id(each): each for each in (earlier.model, earlier.machine)} if earlier else {}
        planner = self._seeing(deepcopy(earlier, shared), observation)
        actions, states = zip(*planner.route(), strict=True)
        boards = [boards_of(planner.machine.at, each) for each in states]
        cells = np.array([np.argwhere(each[-1])[0] for each in boards])
        return RulesPlan(list(actions), cells, np.array(list(map(planner.model.picture, boards))))

    def _seeing(self, planner: Planner | None, observation: Any) -> Planner:
        policy = self._policy
        looks = self._looks.read(board_in(observation), policy.cell)
        planner = planner or Planner(policy.learned, looks.shape, policy.budget, policy.depth)
        if looks.shape != planner.machine.at[:2]:
            raise ValueError("the board has changed its size; call reset() at an episode's start")
        planner.see(looks)
        return planner


def board_in(observation: Any) -> Bytes:
    """`[height, width, C]`, from a picture, or a dict with the previous and current `frames`."""
    if isinstance(observation, Mapping):
        return np.split(as_frames(observation["frames"]), 2)[1].transpose(1, 2, 0)
    return as_picture(observation, "the observation")


def _plain(value: Any) -> Any:
    return tuple(map(_plain, value)) if isinstance(value, tuple) else value
