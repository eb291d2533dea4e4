"""Remember how an object was built, so that a checkpoint can describe it in plain types."""

import inspect
from functools import wraps
from typing import Any, TypeVar

Class = TypeVar("Class", bound=type)

REBUILDABLE: set[type] = set()
"""The only classes that a checkpoint may ask to have built."""


def rebuildable(cls: Class) -> Class:
    """Make instances keep their constructor's arguments, by name, as `built_with`."""
    original = cls.__init__  # type: ignore[misc]
    signature = inspect.signature(original)

    @wraps(original)
    def remembering(self: Any, *arguments: Any, **keywords: Any) -> None:
        original(self, *arguments, **keywords)
        bound = signature.bind(self, *arguments, **keywords)
        bound.apply_defaults()  # A later release may have other defaults.
        named: dict[str, Any] = {}
        for name, value in list(bound.arguments.items())[1:]:
            is_rest = signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
            named |= value if is_rest else {name: value}
        vars(self)["built_with"] = named

    cls.__init__ = remembering  # type: ignore[misc]
    REBUILDABLE.add(cls)
    return cls
