"""Levels files: one JSON object per line."""

import json
from collections.abc import Iterable
from pathlib import Path

from wayfox.envs.errors import LevelError
from wayfox.envs.jewel_hunt.level import Level, expert_path
from wayfox.envs.jewel_hunt.trajectories import Trajectory, trajectory


def read_levels(path: str | Path) -> list[Trajectory]:
    """Every level of a UTF-8 levels file, in order, each with the expert's path.

    Raises:
        LevelError: naming the file, the line and the cause, for a level that is malformed or
            cannot be won, and for a file that cannot be read or holds no level.
    """
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise LevelError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise LevelError(f"{path}: not UTF-8 text; save it as UTF-8") from None

    trajectories = []
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip():
            try:
                trajectories.append(_parse(line))
            except LevelError as error:
                raise LevelError(f"{path}, line {number}: {error}") from None
    if not trajectories:
        raise LevelError(f"{path}: holds no level")
    return trajectories


def write_levels(path: str | Path, levels: Iterable[Level]) -> None:
    """Write a levels file that `read_levels` reads back unchanged."""
    lines = [json.dumps(level.to_dict()) + "\n" for level in levels]
    Path(path).write_text("".join(lines), encoding="utf-8")


def _parse(line: str) -> Trajectory:
    try:
        fields = json.loads(line.strip(), object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise LevelError(
            f"not valid JSON ({error.msg}, column {error.colno}); write one level per line"
        ) from None
    except (RecursionError, ValueError) as error:
        raise LevelError(str(error)) from None
    level = Level.from_dict(fields)
    path = expert_path(level)
    if path is None:
        raise LevelError(f"the level cannot be won within its limit of {level.time_limit} steps")
    return trajectory(level, path)


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    fields: dict[str, object] = {}
    for key, value in pairs:
        if key in fields:
            raise LevelError(f"{key!r} is given twice")
        fields[key] = value
    return fields
