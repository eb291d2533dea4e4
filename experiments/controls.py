"""Score controls on a run's test, under the measures that its policy was scored by."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import torch

from wayfox.datamodules.task import TaskData
from wayfox.envs.episode import Start
from wayfox.lightning_modules.method import Method

_LEAST_STEPS = 10_000


@dataclass(frozen=True)
class Control:
    """A module whose model learns nothing, and whether it `plays` besides being compared."""

    module: Method
    plays: bool = False


@torch.inference_mode()
def scored(
    controls: Mapping[str, Control], data: TaskData, tested: Method
) -> dict[str, dict[str, Any]]:
    """Each control's figures, under the names of those of `tested`; None where it has none.

    A control may be stuck until the time limit in every episode. So it begins no further chunk once
    it has taken as many steps as the policy did, and at least 10,000. If that leaves episodes out,
    its entry `policy` holds the policy's figures on those that the control played.
    """
    if not controls:
        return {}
    chunks = [chunk.items for chunk in data.test if chunk.split == "test"]
    places = sorted(place for items in chunks for place in _places(items))
    outcomes = dict(zip(places, tested.outcomes["test"], strict=True))
    budget, figures = max(_steps(outcomes.values()), _LEAST_STEPS), {}
    for name, control in controls.items():
        found: dict[tuple[bool, int], Any] = {}
        for items in chunks:
            is_played = _places(items)[0][0]
            if not is_played or (control.plays and _steps(found.values()) < budget):
                found.update(zip(_places(items), control.module.evaluate_batch(items), strict=True))
        control.module.player.close()
        if not found:
            continue
        own = control.module.score([found[place] for place in sorted(found)])
        figures[name] = {each: own.get(each) for each in tested.results["test"]}
        if control.plays and len(found) < len(places):
            figures[name]["policy"] = tested.score([outcomes[place] for place in sorted(found)])
    return figures


def _places(items: Mapping[int, Any]) -> list[tuple[bool, int]]:
    """Whether each item is played, and its number. `Method.outcomes` is sorted by these."""
    return [(isinstance(each, Start), number) for number, each in items.items()]


def _steps(found: Iterable[Any]) -> int:
    return sum(len(each.get("actions", ())) for each in found if isinstance(each, dict))
