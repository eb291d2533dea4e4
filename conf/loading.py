"""Merge settings into a typed config, and refuse those that do not fit the schema."""

import difflib
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import Field, asdict, fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar, cast, get_args, get_origin

import yaml
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from wayfox.conf.schema import METHODS, Config, ConfigError, EvaluationConfig
from wayfox.conf.settings import Setting, from_arguments, from_file, plain_meaning

Schema = TypeVar("Schema")

PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.yaml"))}

_OVERLAYS = Path(__file__).parent / "overlays"
_NOT_STORED = ("out", "resume", "trust_code")
_BOOLEANS = ("true", "false", "yes", "no", "on", "off", "1", "0")
_TYPE_NAMES = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


def load_config(arguments: Sequence[str] = ()) -> Config:
    """The config for `train.py`'s arguments: schema, preset, `config=` file, then the rest.

    With `resume=`, that run's `config.yaml` takes the place of the preset.

    Raises:
        ConfigError: naming the key, or the file and line, and the cause.
    """
    settings = with_files(from_arguments(arguments))
    runs = [each for each in settings if each.key == "resume" and each.value is not None]
    if not runs:
        return with_preset(settings)
    stored = Path(str(runs[-1].text)).expanduser() / "config.yaml"
    if not stored.is_file():
        cause = f"it has no {stored.name}" if stored.parent.is_dir() else "no such folder"
        raise ConfigError(f"resume={runs[-1].text}: not a run: {cause}")
    return _coherent(build(Config, [*from_file(stored), *settings]))


def load_evaluation_config(arguments: Sequence[str]) -> EvaluationConfig:
    """The config for `evaluate.py`'s arguments."""
    return build(EvaluationConfig, with_files(from_arguments(arguments)))


def with_preset(settings: Sequence[Setting]) -> Config:
    """Apply `settings` on top of the preset that they name."""
    named = [setting for setting in settings if setting.key == "experiment"]
    if named and named[-1].text not in PRESETS:
        raise named[-1].error(unknown("experiment", str(named[-1].text), PRESETS))
    preset = PRESETS[str(named[-1].text) if named else Config.experiment]
    layers = from_file(preset)
    config = build(Config, [*layers, *settings])
    if config.data.path is not None:
        layers += from_file(_OVERLAYS / "demonstrations.yaml")
        if config.experiment == "nap" and all(each.key != "network.target" for each in settings):
            layers += from_file(_OVERLAYS / "unknown_motion.yaml")
    return _coherent(build(Config, [*layers, *settings]))


def _coherent(config: Config) -> Config:
    """Refuse keys that are each in range but do not fit together."""
    data, ppo = config.data, config.ppo
    if config.method not in METHODS and ":" not in config.method:
        nearest = unknown("method", config.method, METHODS)
        raise ConfigError(f"{nearest}; name your own as module:Name")
    if data.moves not in (None, 4, 8):
        raise ConfigError(f"data.moves must be 4 or 8, got {data.moves}")
    if data.path is None:
        if data.grid or data.moves == 8 or data.cell_pixels != 8:
            raise ConfigError("data.grid, data.moves and data.cell_pixels go with data.path")
    elif data.grid is None:
        raise ConfigError("data.path needs data.grid=[rows,columns], the grid over its pictures")
    else:
        data.path = str(Path(data.path).expanduser().absolute())  # To resume from any folder.
    if ppo.envs * ppo.rollout < 2 * ppo.minibatches:
        raise ConfigError("ppo.minibatches must leave each at least 2 of ppo.envs * ppo.rollout")
    return config


def with_files(settings: Sequence[Setting]) -> list[Setting]:
    """Replace each `config=` by its file's settings, and put those before all others."""
    paths = [setting.text for setting in settings if setting.key == "config"]
    if not all(paths):
        raise ConfigError("config must name a YAML file")
    filed = [setting for path in paths for setting in from_file(Path(str(path)).expanduser())]
    return filed + [setting for setting in settings if setting.key != "config"]


def build(schema: type[Schema], settings: Iterable[Setting]) -> Schema:
    """An instance of the dataclass `schema` with `settings` applied in order."""
    keys = dict(leaves(schema))
    merged = OmegaConf.structured(schema)
    for setting in settings:
        if setting.key in keys and get_origin(keys[setting.key].type) is not dict:
            _set_typed(merged, setting, keys[setting.key])
        elif setting.value in (None, {}) and _is_section(setting.key, keys):
            continue  # A heading with nothing under it.
        else:
            _set_free(merged, setting, keys)
    # Values stay as typed: `${...}` is not expanded, so a file cannot read the environment.
    return restore(schema, cast(dict[str, Any], OmegaConf.to_container(merged)))


def restore(schema: type[Schema], stored: Mapping[str, Any]) -> Schema:
    """The inverse of `to_plain`. Keys that `stored` lacks take their defaults."""
    types: dict[str, Any] = {entry.name: entry.type for entry in fields(cast(Any, schema))}
    return schema(
        **{
            name: restore(cast(type, types[name]), value) if is_dataclass(types[name]) else value
            for name, value in stored.items()
        }
    )


def to_plain(config: Config) -> dict[str, Any]:
    """The config as plain types, less the keys that say where it is stored or resumed."""
    return {name: value for name, value in asdict(config).items() if name not in _NOT_STORED}


def differences(one: Config, other: Config) -> list[str]:
    """The stored keys whose values differ, by their dotted names."""
    first, second = dict(_flat(to_plain(one))), dict(_flat(to_plain(other)))
    return [name for name in first | second if first.get(name) != second.get(name)]


def to_yaml(config: Config) -> str:
    """The text of `config.yaml`."""
    return yaml.dump(to_plain(config), Dumper=_QuotingDumper, sort_keys=False, allow_unicode=True)


def leaves(schema: Any, prefix: str = "") -> Iterator[tuple[str, Field[Any]]]:
    """Each key's dotted name and field."""
    for entry in fields(schema):
        if is_dataclass(entry.type):
            yield from leaves(entry.type, f"{prefix}{entry.name}.")
        else:
            yield prefix + entry.name, entry


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """A message that names the nearest known name."""
    names = {real.lower(): real for real in known}
    meant = unicodedata.normalize("NFKC", name).lower()
    misplaced = [real for real in names if real.rpartition(".")[2] == meant.rpartition(".")[2]]
    nearest = sorted(misplaced) or difflib.get_close_matches(meant, names, n=1, cutoff=0)
    listed = " or ".join(repr(names[each]) for each in nearest)
    return f"unknown {kind} {name!r}; the nearest is {listed}"


class _QuotingDumper(yaml.SafeDumper):
    """Quotes the text that `settings` would read as something else, such as `1e3` or `none`."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = None if plain_meaning(data) == data else "'"
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_QuotingDumper.add_representer(str, _QuotingDumper.represent_str)


def _flat(plain: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in plain.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _is_section(name: str, keys: Iterable[str]) -> bool:
    return any(f"{real}.".startswith(f"{name}.") for real in keys)


def _set_typed(merged: DictConfig, setting: Setting, entry: Field[Any]) -> None:
    kind, *optional = get_args(entry.type) or (entry.type,)
    if optional and setting.value is None:
        OmegaConf.update(merged, setting.key, None)
        return
    low, high = entry.metadata["low"], entry.metadata["high"]
    if get_origin(kind) is list:
        pair = setting.value if isinstance(setting.value, list) else []
        if len(pair) != 2 or not all(type(side) is int and low <= side <= high for side in pair):
            raise setting.error(
                f"{setting.key} must be [rows,columns], each from {low} to {high},"
                f" got {setting.value!r}"
            )
        OmegaConf.update(merged, setting.key, pair)
        return
    wanted = _TYPE_NAMES[kind] + ("" if low is None else f" from {low:,} to {high:,}")
    typed = setting.value if setting.text is None else setting.text
    refusal = setting.error(f"{setting.key} must be {wanted}, got {typed!r}")
    if not setting.text or "${" in setting.text or setting.text == "???":
        raise refusal
    if kind is bool and setting.text.lower() not in _BOOLEANS:  # OmegaConf takes any integer.
        raise refusal
    try:
        OmegaConf.update(merged, setting.key, setting.text)
    except OmegaConfBaseException:
        raise refusal from None
    if low is not None and not low <= OmegaConf.select(merged, setting.key) <= high:
        raise refusal


def _set_free(merged: DictConfig, setting: Setting, keys: Mapping[str, Field[Any]]) -> None:
    """Set a key inside `trainer` or a `kwargs`, whose names and types are checked where used."""
    free = [name for name, entry in keys.items() if get_origin(entry.type) is dict]
    if not any(setting.key.startswith(f"{name}.") for name in free):
        if _is_section(setting.key, keys):
            raise setting.error(f"{setting.key} is a group of keys; set {setting.key}.NAME")
        raise setting.error(unknown("key", setting.key, keys))
    try:
        OmegaConf.update(merged, setting.key, setting.value)
    except (OmegaConfBaseException, ValueError, TypeError) as error:
        raise setting.error(f"{setting.key}: {str(error).splitlines()[0]}") from None
