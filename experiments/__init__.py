"""Train, evaluate and load runs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from wayfox.experiments.evaluation import evaluate, load_policy
    from wayfox.experiments.training import train

__all__ = ["evaluate", "load_policy", "train"]

_HOMES = {"evaluate": "evaluation", "load_policy": "evaluation", "train": "training"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the commands can check their arguments before torch loads."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
