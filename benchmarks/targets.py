"""A table of measurements, each beside its target."""

import operator
from collections.abc import Callable, Sequence

_COMPARISONS = {"at least": operator.ge, "at most": operator.le, "under": operator.lt}


class Targets:
    """Prints a Markdown row for each measurement, and counts those that miss."""

    def __init__(self) -> None:
        self.missed = 0
        print("| measure | value | target | met |\n| --- | --- | --- | --- |")

    def check(
        self,
        name: str,
        value: float,
        bound: str,
        target: float,
        unit: str,
        held: float | None = None,
    ) -> None:
        """`bound` is `at least`, `at most` or `under`.

        For a target that is not yet reached everywhere, only a value worse than `held` is a miss.
        """
        met, holds = (_COMPARISONS[bound](value, each) for each in (target, held or target))
        self.missed += not holds
        shown = f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"
        verdict = "yes" if met else f"not reached; it must be {bound} {held:g}" if holds else "NO"
        print(f"| {name} | {shown}{unit} | {bound} {target:g}{unit} | {verdict} |", flush=True)

    def note(self, name: str, value: str) -> None:
        """A measurement with no target."""
        print(f"| {name} | {value} | | |", flush=True)


def run_parts(listed: Sequence[Callable[[Targets], None]], names: Sequence[str]) -> int:
    """Run the parts with those `names`, or all. Gives the exit code: 1 if a target is missed."""
    parts = {part.__name__: part for part in listed}
    if wrong := [name for name in names if name not in parts]:
        raise SystemExit(f"unknown part {wrong[0]!r}; the parts are {', '.join(parts)}")
    targets = Targets()
    for name in names or parts:
        parts[name](targets)
    return int(targets.missed > 0)
