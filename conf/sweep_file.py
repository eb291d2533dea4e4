"""Sweep files: grids of overrides and seeds, expanded into cells."""

import hashlib
import json
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from math import prod
from pathlib import Path

from wayfox.conf.loading import with_files, with_preset
from wayfox.conf.merging import keys_of, merged, unknown
from wayfox.conf.schema import Config, ConfigError, SweepConfig
from wayfox.conf.settings import Setting, flattened, from_arguments, read_yaml

SWEEPS = {path.stem: path for path in sorted((Path(__file__).parent / "sweeps").glob("*.yaml"))}
MAX_CELLS = 10_000

_FILE_KEYS = ("x", "grid", "series")
_MAX_NAME = 120


@dataclass(frozen=True)
class Cell:
    """One run of a sweep.

    Attributes:
        series: the name of its line in the table and the figure.
        x: its value of the sweep's `x` keys.
        name: its folder's name.
    """

    series: str
    x: str
    name: str
    config: Config


@dataclass(frozen=True)
class Sweep:
    """All cells of a sweep, and which of them this process is to run."""

    out: Path
    x_label: str
    cells: list[Cell]
    shard: list[Cell]


def load_sweep(arguments: Sequence[str]) -> Sweep:
    """The sweep for `sweep.py`'s arguments, with every cell's config checked."""
    given, own = with_files(from_arguments(arguments)), keys_of(SweepConfig)
    options = SweepConfig(**merged(own, [each for each in given if each.key in own]))
    overrides = [each for each in given if each.key not in own]
    merged(keys_of(Config) | own, overrides)  # A misspelt key may be nearest to one of the sweep's.
    path = _find(options.sweep)
    parts = {each.key: each for each in read_yaml(path)}
    for each in (each for each in parts.values() if each.key not in _FILE_KEYS):
        raise each.error(unknown("key", each.key, _FILE_KEYS))
    x_keys = [str(e.text) for e in _options(parts["x"]) if not e.is_blank] if "x" in parts else []

    cells, replaced = dict[str, Cell](), dict[str, set[str]]()
    for series, chosen, varied in _combinations(parts, path):
        cell = _cell(series, chosen, varied, x_keys, overrides, path)
        replaced[cell.name] = {each.key for each in with_files(chosen)} & {o.key for o in overrides}
        if cells.setdefault(cell.name, cell) is not cell:
            raise ConfigError(
                f"{path}: the cell {cell.name} is listed twice; the cells of a series must differ"
                " in seed, in a key that x names, or in one that has a list of values"
            )
    _check_overrides([*cells.values()], replaced, path)
    out = Path(options.out or f"runs/{path.stem}").expanduser()
    listed = list(_with_inits([*cells.values()], out, path))
    return Sweep(out, " x ".join(x_keys), listed, listed[_shard(options.shard)])


def _with_inits(cells: list[Cell], out: Path, source: Path) -> Iterator[Cell]:
    """An `init` that is a series' name means that series' earlier cell with the same x and seed."""
    series = {str(Path(name).absolute()): name for name in {cell.series for cell in cells}}
    earlier: dict[tuple[str, str, int], str] = {}
    for cell in cells:
        config = cell.config
        if name := series.get(config.init or ""):
            if (name, cell.x, config.seed) not in earlier:
                raise ConfigError(
                    f"{source}: {cell.name} starts from {name}, which has no earlier cell with the"
                    " same x and seed"
                )
            config = replace(config, init=earlier[name, cell.x, config.seed])
        earlier[cell.series, cell.x, config.seed] = str((out / cell.name).absolute())
        yield replace(cell, config=config)


def _check_overrides(cells: list[Cell], replaced: dict[str, set[str]], source: Path) -> None:
    """`replaced` has each cell's keys that the command line set again. Cells must still differ."""
    if not (keys := set().union(*replaced.values())):
        return
    first_with: dict[str, Cell] = {}
    for cell in cells:
        twin = first_with.setdefault(json.dumps(asdict(cell.config), sort_keys=True), cell)
        if twin is not cell and (causes := replaced[cell.name] | replaced[twin.name]):
            raise ConfigError(
                f"{', '.join(sorted(causes))} tells the sweep's cells apart: with your value,"
                f" {twin.name} and {cell.name} would be the same run; change it in {source}"
            )
    warnings.warn(f"the command line replaces {', '.join(sorted(keys))} of {source}", stacklevel=1)


def _find(name: str | None) -> Path:
    if name is None:
        raise ConfigError(f"sweep is required: pass a YAML file or one of {', '.join(SWEEPS)}")
    path = SWEEPS.get(name, Path(name).expanduser())
    if not path.suffix and not path.is_file():
        raise ConfigError(unknown("sweep", name, SWEEPS))
    return path


def _shard(text: str) -> slice:
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ConfigError(f"shard must be i/n with i from 1 to n, got {text!r}")
    return slice(int(match[1]) - 1, None, int(match[2]))


def _options(setting: Setting) -> Sequence[Setting]:
    return setting.parts if isinstance(setting.value, list) else [setting]


def _axes(grid: Setting) -> dict[str, list[Setting]]:
    """A grid's dotted keys, each with the values that it takes."""
    axes = {}
    for axis in flattened(grid.entries):
        if axis.key in ("out", "resume") or axis.value == []:
            cause = "lists no value" if axis.value == [] else "is chosen by the sweep"
            raise axis.error(f"{axis.key} {cause}")
        axes[axis.key] = [replace(each, key=axis.key) for each in _options(axis)]
    return axes


def _combinations(
    parts: dict[str, Setting], source: Path
) -> Iterator[tuple[str, list[Setting], set[str]]]:
    """Each cell's series, its settings, and the keys that take several values in its grid."""
    if "grid" not in parts and "series" not in parts:
        raise ConfigError(f"{source}: a sweep needs `grid`, `series` or both")
    shared = _axes(parts["grid"]) if "grid" in parts else {}
    grids = [("", shared)]
    if "series" in parts:
        named = parts["series"].entries
        grids = [(each.key, shared | _axes(grid)) for each in named for grid in _options(each)]
    count = sum(prod(map(len, axes.values())) for _, axes in grids)
    if not 1 <= count <= MAX_CELLS:
        raise ConfigError(f"{source}: a sweep has 1 to {MAX_CELLS:,} cells, got {count:,}")
    for name, axes in grids:
        varied = {key for key, options in axes.items() if len(options) > 1}
        for chosen in product(*axes.values()):
            yield name, [leaf for each in chosen for leaf in flattened([each])], varied


def _cell(
    series: str,
    chosen: list[Setting],
    varied: set[str],
    x_keys: list[str],
    overrides: list[Setting],
    source: Path,
) -> Cell:
    for each in overrides:
        if each.key == "resume":
            raise each.error("a sweep resumes its cells by itself; run it again with the same out=")
        if each.key in varied or each.key in (*x_keys, "seed"):
            raise each.error(f"{each.key} tells the sweep's cells apart; change it in {source}")
    config = with_preset(with_files([*chosen, *overrides]))
    values = {each.key: str(each.value if each.text is None else each.text) for each in chosen}
    if missing := [key for key in x_keys if key not in values]:
        raise ConfigError(f"{source}: x names {missing[0]}, which not every grid sets")

    others = [key for key in values if key not in (*x_keys, "seed")]
    telling = [key for key in others if any(f"{key}.".startswith(f"{v}.") for v in varied)]
    label = " ".join(filter(None, [series, *(f"{key}={values[key]}" for key in telling)]))
    label = label or config.experiment
    x = "x".join(values[key] for key in x_keys)
    name = _folder_name(" ".join(filter(None, [label, x, f"seed{config.seed}"])))
    return Cell(label, x, name, config)


def _folder_name(title: str) -> str:
    """A name that is safe on any file system, and differs wherever the titles differ."""
    name = re.sub(r"[^a-z0-9_=.+-]+", "-", title.lower()).lstrip(".-")[:_MAX_NAME]
    if name == title.replace(" ", "-"):
        return name
    return f"{name}-{hashlib.sha256(title.encode()).hexdigest()[:6]}"
