"""`results.json`, `episodes.jsonl` and the closing summary."""

import json
import platform
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import wayfox
from wayfox.experiments.runs import folder as run_folder
from wayfox.files import write_text
from wayfox.lightning_modules.method import Method
from wayfox.lightning_modules.metric_names import METRICS, metric

FORMAT = 1
SPLITS = ("test", "val", "train")

_LIBRARIES = "torch torchvision pytorch-lightning numpy numba gymnasium minigrid"


@dataclass(frozen=True)
class Finished:
    """A finished run or evaluation: its folder, and what its `results.json` holds."""

    folder: Path
    results: dict[str, Any]


def write_episodes(folder: Path, module: Method) -> None:
    """One line for each test episode, in order, if any were played."""
    if episodes := module.played("test"):
        rows = ({"actions": np.asarray(e.actions).tolist(), "outcome": e.outcome} for e in episodes)
        lines = [json.dumps(row) + "\n" for row in rows]
        write_text(folder / run_folder.EPISODES, "".join(lines))


def write_results(folder: Path, measured: Mapping[str, Any], seconds: float) -> Finished:
    """Write `results.json`. It is written last, so its presence marks a finished folder."""
    versions = {"wayfox": wayfox.__version__, "python": platform.python_version()}
    versions |= {name: version(name) for name in _LIBRARIES.split()}
    results = {"format": FORMAT, **measured, "seconds": round(seconds, 1), "versions": versions}
    results = json.loads(json.dumps(results), parse_constant=lambda _: None)  # JSON has no NaN.
    write_text(folder / run_folder.RESULTS, json.dumps(results, indent=2) + "\n")
    return Finished(folder, results)


def read_results(folder: Path) -> dict[str, Any] | None:
    """A folder's `results.json`, or None if it is not finished."""
    path = folder / run_folder.RESULTS
    return run_folder.read_json(path, FORMAT) if path.is_file() else None


def headline(results: Mapping[str, Any]) -> str:
    """The name of the test figure that matters most for this kind of run."""
    test = results["test"]
    if test.get("ended") and not test["success"]:  # Nothing showed what a win is.
        return "reward"
    return next(iter([n for n, each in METRICS.items() if each.headline and n in test] or test))


def verdict(results: Mapping[str, Any]) -> list[str]:
    """Said first: warnings, the return beside random play's, and each control that does better."""
    names, said = [headline(results)], list(results.get("warnings", []))
    controls = dict(results.get("controls", {}))
    if "reward_error" in results:
        random = controls.pop("random")
        same = random.get("policy", results["test"])
        said += ["Random play does as well as the policy."] * (not beats_random(results))
        returns = (
            f"The policy's mean return is {_number(same['reward'])}, and that of random play is"
            f" {_number(random['reward'])}, on the same {same['levels']:,} test episodes."
        )
        said = [" ".join([*said, returns])]
    if names == ["route_error"] and "first_move" in results["test"]:  # Both where and when count.
        names.append("first_move")
    for name, (control, figures) in product(names, controls.items()):
        ours, better = figures.get("policy", results["test"])[name], metric(name).better
        if None not in (ours, figures[name]) and better * figures[name] > better * ours:
            said.append(
                f'The control "{control}" does better than the policy: its {name} is'
                f" {_text(name, figures[name])}, against {_text(name, ours)}."
            )
    return said


def beats_random(results: Mapping[str, Any]) -> bool:
    """Whether the return leads random play's by more than two of its own standard errors."""
    if "reward_error" not in results:
        return False
    test, random = results["test"], results["controls"]["random"]
    same = random.get("policy", test)
    error = results["reward_error"] * (test["levels"] / same["levels"]) ** 0.5
    return bool(same["reward"] - random["reward"] > 2 * error + 1e-9 * abs(random["reward"]))


def table(results: Mapping[str, Any]) -> list[list[str]]:
    """A row of names, then a row for each split, and one for each control on the test."""
    names = sorted(results["test"], key=lambda name: name != "levels")
    if results["test"].get("demonstrations") == results["test"].get("levels", 0):
        names.remove("demonstrations")
    rows = [(split, results[split]) for split in SPLITS if split in results]
    for name, each in results.get("controls", {}).items():
        rows.append((f"control: {name}", each))
        rows += [("policy, same episodes", each["policy"])] if "policy" in each else []
    return [["", *names], *([r, *(_text(n, row.get(n)) for n in names)] for r, row in rows)]


def notes(results: Mapping[str, Any]) -> list[str]:
    """Sentences on what the task has found, or on how an RL run's training went."""
    if "env_steps" not in results:
        return [each["note"] for each in results.values() if type(each) is dict and "note" in each]
    steps = results["steps_to_90"]
    reached = "never reached 90% success" if steps is None else f"reached 90% success at {steps:,}"
    lines = [f"Training took {results['env_steps']:,} environment steps and {reached}."]
    if (mean := results.get("mean_val_success")) is not None:
        lines.append(f"Its mean success in the validation episodes was {mean:.1%}.")
    if auroc := results.get("rnet", {}).get("auroc"):
        lines.append(f"RNet's AUROC against exact distances is {auroc:.3f}.")
    return lines


def summary(finished: Finished) -> str:
    """How the model did, and where the files are."""
    results, folder, rows = finished.results, finished.folder, table(finished.results)
    widths = [max(7, *map(len, column)) + 2 for column in zip(*rows, strict=True)][1:]
    first = max(len(row[0]) for row in rows)
    lines = [
        *verdict(results),
        f"{results['experiment']}, checkpoint of step {results['step']:,},"
        f" done in {results['seconds']:.0f} s",
        "",
        *(row[0].ljust(first) + "".join(map(str.rjust, row[1:], widths)) for row in rows),
        "",
        *notes(results),
        *results.get("advice", []),
        *([f"The video is {results['video']}"] if "video" in results else []),
        f"Files are in {folder}",
        f"Open {folder / run_folder.REPORT} to see what it does",
    ]
    return "\n".join(lines)


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def _text(name: str, value: float | None) -> str:
    return "" if value is None else format(value, metric(name).style)
