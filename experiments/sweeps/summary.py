"""A sweep's CSV and Markdown table."""

import csv
import io
import re
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any

from wayfox.conf.sweep_file import Sweep
from wayfox.experiments.runs.results import SPLITS, headline
from wayfox.experiments.sweeps.figures import Group, sweep_figure
from wayfox.files import replacing, write_text

CSV, TABLE, FIGURE = "summary.csv", "summary.md", "summary.png"

_FURTHER = {
    "test optimal, %": "test.optimal",
    "mean validation success over training, %": "mean_val_success",
    "RNet's AUROC, %": "rnet.auroc",
}
"""The table has each of these columns if a finished cell has its figure."""

_FOR_RL = ("env_steps", "steps_to_90", "mean_success", "mean_val_success")


def write_summary(sweep: Sweep, results: Sequence[dict[str, Any] | None]) -> str:
    """Write the three files from each cell's results, None if unfinished. Returns the table."""
    measure = next((headline(found) for found in results if found), "success")
    flat = [_flat(found) if found else None for found in results]
    by_key: dict[tuple[str, str], Group] = {}
    for cell, found in zip(sweep.cells, flat, strict=True):
        group = by_key.setdefault((cell.series, cell.x), Group(cell.series, cell.x))
        group.planned += 1
        if found is not None:
            group.results[sweep.out / cell.name] = found
    groups = list(by_key.values())

    table = _table(groups, sweep.x_label, measure)
    write_text(sweep.out / TABLE, table)
    write_text(sweep.out / CSV, _csv(sweep, flat, by_key, measure))
    with replacing(sweep.out / FIGURE) as file:
        file.write(sweep_figure([each for each in groups if each.results], sweep.x_label, measure))
    return table


def _flat(results: dict[str, Any]) -> dict[str, Any]:
    nested = {name: part for name, part in results.items() if isinstance(part, dict)}
    return results | {f"{name}.{n}": v for name, part in nested.items() for n, v in part.items()}


def _csv(
    sweep: Sweep,
    results: Sequence[dict[str, Any] | None],
    groups: dict[tuple[str, str], Group],
    measure: str,
) -> str:
    seen = dict.fromkeys(name for found in results for name in found or ())
    names = [n for split in SPLITS for n in seen if n.startswith(f"{split}.")]
    names += [name for name in seen if name in _FOR_RL or name.startswith("rnet.")]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(
        ["series", "x", "seed", "folder", "finished", *(name.replace(".", "_") for name in names)]
        + [f"test_{measure}_{name}" for name in ("mean", "std")]
        + ["seconds"]
    )
    for cell, found in zip(sweep.cells, results, strict=True):
        row: list[Any] = [_inert(cell.series), _inert(cell.x), cell.config.seed, _inert(cell.name)]
        row += [found is not None, *((found or {}).get(name) for name in names)]
        percents = groups[cell.series, cell.x].percent(f"test.{measure}") if found else []
        row.append(round(fmean(percents) / 100, 6) if percents else None)
        row.append(round(stdev(percents) / 100, 6) if percents[1:] else None)
        writer.writerow([*row, (found or {}).get("seconds")])
    return text.getvalue()


def _inert(text: str) -> str:
    """Keep a spreadsheet from running `text` as a formula."""
    is_number = re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", text)
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@")) and not is_number else text


def _table(groups: list[Group], x_label: str, measure: str) -> str:
    tested = [group.percent(f"test.{measure}") for group in groups]
    columns = {
        "series": [group.series for group in groups],
        x_label: [group.x for group in groups],
        "seeds": [_seeds(group) for group in groups],
        f"test {measure}, %": list(map(_mean_and_spread, tested)),
        "each seed": [", ".join(f"{value:.1f}" for value in values) for values in tested],
    }
    optional = {
        title: [_mean_and_spread(group.percent(name)) for group in groups]
        for title, name in {**_FURTHER, f"training {measure}, %": f"train.{measure}"}.items()
    }
    optional["thousands of steps to 90%"] = list(map(_steps_to_90, groups))
    columns |= {title: column for title, column in optional.items() if any(column)}
    columns.pop("", None)
    rows = [list(columns), ["---"] * len(columns), *zip(*columns.values(), strict=True)]
    return "".join(f"| {' | '.join(map(_markdown_text, row))} |\n" for row in rows)


def _seeds(group: Group) -> str:
    done = len(group.results)
    return str(done) if done == group.planned else f"{done} of {group.planned}"


def _steps_to_90(group: Group) -> str:
    found = [each["steps_to_90"] for each in group.results.values() if "steps_to_90" in each]
    return ", ".join("never" if steps is None else f"{steps / 1000:.0f}" for steps in found)


def _markdown_text(text: str) -> str:
    """Escape what Markdown would act on. An underscore inside a word is already plain."""
    return re.sub(r"[\\`*\[\]<>|&~$]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))


def _mean_and_spread(values: list[float]) -> str:
    if len(values) > 1:
        return f"{fmean(values):.1f} ± {stdev(values):.1f}"
    return f"{values[0]:.1f}" if values else ""
