"""SPRL's sweeps against their targets: `python -m benchmarks.sprl FOLDER...`.

Each folder is a finished sweep with a series named `sprl`, such as `sparse_reward`, `long_loops`
or `pixels`. It prints the means with 95% intervals, and exits 1 if a target is missed.
"""

import csv
import math
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean, median

from scipy import stats

from benchmarks.targets import Targets

Runs = dict[tuple[str, str], list[dict[str, str]]]

_ROOMS, _KEY_DOOR = "wayfox/FourRooms-11x11-v0", "wayfox/KeyDoor-11x11-v0"
_MULTI_ROOM = "envpool:MiniGrid-MultiRoom-N6-v0"
_CONTROLS = ("ppo", "step penalty")


def read(folder: Path) -> Runs:
    """The finished rows of a sweep's summary, by series and task."""
    runs: Runs = defaultdict(list)
    for row in csv.DictReader((folder / "summary.csv").read_text(encoding="utf-8").splitlines()):
        if row["finished"] == "True":
            runs[row["series"], row["x"]].append(row)
    return dict(runs)


def percents(rows: list[dict[str, str]], column: str = "mean_val_success") -> list[float]:
    """Each seed's value."""
    return [100 * float(row[column]) for row in rows]


def interval(values: list[float]) -> str:
    """The mean, with Student's 95% interval."""
    return f"{fmean(values):.1f} ± {stats.t.ppf(0.975, len(values) - 1) * stats.sem(values):.1f}"


def table(runs: Runs, column: str) -> str:
    """A row for each series and a column for each task."""
    cells = {key: interval(percents(rows, column)) for key, rows in runs.items()}
    series, tasks = (list(dict.fromkeys(names)) for names in zip(*runs, strict=True))
    rows = [[column, *tasks], ["---"] * (1 + len(tasks))]
    rows += [[name, *(cells.get((name, task), "") for task in tasks)] for name in series]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def check(targets: Targets, runs: Runs) -> None:
    """Compare SPRL with each control, and with its targets on the tasks of `long_loops`."""
    is_long_loops = ("sprl", _MULTI_ROOM) in runs
    for (series, task), rows in runs.items():
        ours, theirs = percents(runs["sprl", task]), percents(rows)
        if series in _CONTROLS:
            error = math.hypot(stats.sem(ours), stats.sem(theirs))
            lead = fmean(ours) - fmean(theirs)
            targets.check(f"{task}: lead over {series}", lead, "at least", round(-error, 1), "")
        if series == "step penalty" and task in (_ROOMS, _KEY_DOOR):
            ratio = fmean(ours) / fmean(theirs)
            targets.check(f"{task}: ratio to {series}", ratio, "at least", 1.15, "")
        if series == "sprl" and is_long_loops:
            won = percents(rows, "test_success")
            targets.check(f"{task}: won in the end", fmean(won), "at least", 90, "%")
        if (series, task) == ("sprl", _ROOMS):
            steps = median(float(row["steps_to_90"] or math.inf) for row in rows)
            targets.check(f"{task}: median steps to 90%", steps, "at most", 220_000, "")


def main(folders: list[str]) -> int:
    """Print the tables."""
    sweeps = [read(Path(folder)) for folder in folders]
    for runs in sweeps:
        print(table(runs, "mean_val_success"), table(runs, "test_success"), sep="\n")
    targets = Targets()
    for runs in sweeps:
        check(targets, runs)
    return 1 if targets.missed else 0


if __name__ == "__main__":
    raise SystemExit(main(sys.argv[1:]) if sys.argv[1:] else __doc__)
