"""Remember how an object was built, so that a checkpoint can describe it in plain types."""

import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from typing import Any, TypeVar

Class = TypeVar("Class", bound=type)

REBUILDABLE: set[Any] = set()
"""The only classes that a checkpoint may ask to have built, and the only functions it may name."""


def rebuildable(cls: Class) -> Class:
    """Make instances keep their constructor's arguments as `built_with`, unless they are fields."""
    original = cls.__init__  # type: ignore[misc]

    @wraps(original)
    def remembering(self: Any, /, *arguments: Any, **keywords: Any) -> None:
        original(self, *arguments, **keywords)
        vars(self)["built_with"] = by_name(original, arguments, keywords)

    if not is_dataclass(cls):
        cls.__init__ = remembering  # type: ignore[misc]
    REBUILDABLE.add(cls)
    return cls


def by_name(
    method: Callable[..., Any], arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> dict[str, Any]:
    """The arguments of a call, with the defaults filled in: a later release may have others."""
    bound = inspect.signature(method).bind(None, *arguments, **keywords)
    bound.apply_defaults()
    names = list(bound.signature.parameters)[1 : len(bound.args)]
    return dict(zip(names, bound.args[1:], strict=False)) | bound.kwargs
