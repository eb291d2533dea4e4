"""Bring the hyper-parameters of an older checkpoint up to date.

Format 1, of release 0.1.0, has no number, and names a class or a function as `module:Name`.
Format 2 names it by `Name` alone, so that it can move. Format 3 lacks the arguments that only kept
an earlier release's behaviour.
"""

from collections.abc import Callable
from typing import Any

FORMAT = 3
NUMBER, CLASS, FUNCTION = "wayfox_format", "wayfox_class", "wayfox_function"

Arguments = dict[str, Any]
"""Those of one class. An object among them is a dict with its name under `CLASS`, as they are."""


def _renamed(**names: str | None) -> Callable[[Arguments], Arguments]:
    """The change that gives these arguments new names, or with None removes them."""
    return lambda given: {new: v for old, v in given.items() if (new := names.get(old, old))}


def _one_estimator(arguments: Arguments) -> Arguments:
    """Beside `scale_free`, `shaping` held the controls, with a second step penalty."""
    form, controls = arguments.get("scale_free"), arguments.get("shaping")
    if not form or type(controls) is not dict:
        return arguments
    if type(form) is dict:
        form = form | {name: controls[name] for name in ("count_bonus", "reward_clip")}
        form["step_penalty"] += controls["step_penalty"]
    return arguments | {"shaping": None, "scale_free": form}


CHANGES: dict[int, dict[str, Callable[[Arguments], Arguments]]] = {
    1: {
        "Encoder": lambda given: {"uint8_only": True, "standardise": False} | given,
        "OnlineRNet": lambda given: {"uint8_only": True} | given,
        "PpoModule": _one_estimator,
        "ScaleFree": lambda given: {"memory": 0} | given,
        "Shaping": _renamed(charger="cost"),
        "SprlModule": _one_estimator,
        "Stages": lambda given: {"veto": False} | given,
    },
    2: {
        "ScaleFree": lambda given: {"imitation": 0.0} | given,
        "Stages": _renamed(mark_flips=None),
    },
}
"""From each format to the next, by the class. A module's row does not apply to its subclasses."""


def up_to_date(module: str, keywords: Arguments) -> Arguments:
    """The keywords for the constructor of the class named `module`, from a checkpoint or not."""
    arguments = dict(keywords)
    is_stored = any(type(each) is dict and CLASS in each for each in arguments.values())
    if (number := arguments.pop(NUMBER, 1 if is_stored else FORMAT)) > FORMAT:
        raise ValueError(
            f"the checkpoint's hyper-parameters have format {number}, which is newer than this"
            f" Wayfox's {FORMAT}; upgrade Wayfox"
        )
    for each in range(number, FORMAT):
        arguments = CHANGES[each].get(module, dict)(_changed(arguments, each))
    return arguments


def _changed(value: Any, number: int) -> Any:
    if type(value) is list:
        return [_changed(each, number) for each in value]
    if type(value) is not dict:
        return value
    parts = {name: _changed(each, number) for name, each in value.items()}
    for kind in (CLASS, FUNCTION):
        if parts.get(kind, "").startswith("wayfox."):
            parts[kind] = parts[kind].rpartition(":")[2]
    return CHANGES[number].get(parts.get(CLASS, ""), dict)(parts)
