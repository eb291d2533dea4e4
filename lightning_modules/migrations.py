"""Bring the hyper-parameters of an older checkpoint up to date.

Format 1, of release 0.1.0, has no number, and names a class or a function as `module:Name`.
Format 2 names it by `Name` alone, so that it can move.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

FORMAT = 2
NUMBER, CLASS, FUNCTION = "wayfox_format", "wayfox_class", "wayfox_function"

Arguments = dict[str, Any]


@dataclass(frozen=True)
class Change:
    """How a class of format 1 differs from today's.

    Attributes:
        name: today's name, if it has another.
        renamed: today's name for each argument that has another.
        added: for each argument that is new, the value that gives the old behaviour.
        convert: makes any further change, after those. It gets and returns the arguments, in
            which an object is a dict with its name under `CLASS`, unless the caller passed it.
    """

    name: str | None = None
    renamed: Mapping[str, str] = field(default_factory=dict)
    added: Mapping[str, Any] = field(default_factory=dict)
    convert: Callable[[Arguments], Arguments] = dict

    def __call__(self, arguments: Arguments) -> Arguments:
        """Today's arguments."""
        renamed = {self.renamed.get(name, name): value for name, value in arguments.items()}
        return self.convert({**self.added, **renamed})


def _one_estimator(arguments: Arguments) -> Arguments:
    """Beside `scale_free`, `shaping` held the controls, with a second step penalty."""
    form, controls = arguments.get("scale_free"), arguments.get("shaping")
    if not form or type(controls) is not dict:
        return arguments
    if type(form) is dict:
        form = form | {name: controls[name] for name in ("count_bonus", "reward_clip")}
        form["step_penalty"] += controls["step_penalty"]
    return arguments | {"shaping": None, "scale_free": form}


SINCE_FORMAT_1: dict[str, Change] = {
    "Encoder": Change(added={"uint8_only": True, "standardise": False}),
    "OnlineRNet": Change(added={"uint8_only": True}),
    "PpoModule": Change(convert=_one_estimator),
    "ScaleFree": Change(added={"memory": 0}),
    "Shaping": Change(renamed={"charger": "cost"}),
    "SprlModule": Change(convert=_one_estimator),
    "Stages": Change(added={"mark_flips": False, "veto": False}),
}
"""By the name in format 1. A LightningModule's row does not apply to its subclasses."""


def up_to_date(module: str, keywords: Arguments) -> Arguments:
    """The keywords for the constructor of the class named `module`, from a checkpoint or not."""
    arguments = dict(keywords)
    number = arguments.pop(NUMBER, None)
    if number is None and any(type(each) is dict and CLASS in each for each in arguments.values()):
        return SINCE_FORMAT_1.get(module, Change())(_from_format_1(arguments))
    if number not in (None, FORMAT):
        raise ValueError(
            f"the checkpoint's hyper-parameters have format {number}, which is newer than this"
            f" Wayfox's {FORMAT}; upgrade Wayfox"
        )
    return arguments


def _from_format_1(value: Any) -> Any:
    if type(value) is list:
        return [_from_format_1(each) for each in value]
    if type(value) is not dict:
        return value
    parts = {name: _from_format_1(each) for name, each in value.items()}
    for kind in (CLASS, FUNCTION):
        if parts.get(kind, "").startswith("wayfox."):
            name = parts.pop(kind).rpartition(":")[2]
            change = SINCE_FORMAT_1.get(name, Change())
            return {kind: change.name or name, **change(parts)}
    return parts
