"""A config as a run stores it."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, fields, is_dataclass
from pathlib import Path
from typing import Any

import yaml

from wayfox.conf.merging import with_values
from wayfox.conf.schema import Config
from wayfox.conf.settings import Setting, from_arguments, from_file, plain_meaning
from wayfox.files import without_secrets

BEFORE_THE_KEY: dict[str, Any] = {
    "forecast.mark_flips": False,
    "forecast.veto": False,
    "ppo.earlier_rules": True,
    "ppo.standardise": False,
    "sprl.memory": 0,
}
"""For a key that a stored config may lack, the value that does what was done before it existed.

A key needs no row if its default does that.
"""

_NOT_STORED = ("out", "resume", "trust_code", "problem")


def to_plain(config: Config) -> dict[str, Any]:
    """The config as plain types, less its secrets and the keys that say where it is stored."""
    return {n: v for n, v in without_secrets(asdict(config)).items() if n not in _NOT_STORED}


def from_plain(stored: Mapping[str, Any]) -> Config:
    """The inverse of `to_plain`, also for an older run. An unknown key is a `KeyError`."""
    values = BEFORE_THE_KEY | dict(_by_key(Config, stored))
    for key, value in _since_rounds(dict(_flat(stored))).items():
        name = key.removeprefix("trainer.")
        values |= {key: value} if name == key else {"trainer": values["trainer"] | {name: value}}
    return with_values(Config(), values)


def stored_settings(path: Path) -> list[Setting]:
    """Those of a run's `config.yaml`, also for an older run."""
    stored = from_file(path)
    since = _since_rounds({each.key: each.value for each in stored})
    return _as_settings(BEFORE_THE_KEY) + stored + _as_settings(since)


def secret_keys(config: Config) -> list[str]:
    """The keys that `to_plain` leaves out or shortens because they hold a secret."""
    return _differing(asdict(config), without_secrets(asdict(config)))


def differences(one: Config, other: Config) -> list[str]:
    """The stored keys whose values differ, by their dotted names."""
    return _differing(to_plain(one), to_plain(other))


def to_yaml(config: Config) -> str:
    """The text of `config.yaml`."""
    return yaml.dump(to_plain(config), Dumper=_QuotingDumper, sort_keys=False, allow_unicode=True)


class _QuotingDumper(yaml.SafeDumper):
    """Quotes the text that `settings` would read as something else, such as `1e3` or `none`."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = None if plain_meaning(data) == data else "'"
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_QuotingDumper.add_representer(str, _QuotingDumper.represent_str)


def _since_rounds(stored: Mapping[str, Any]) -> dict[str, Any]:
    """New values for a `nap_play` run of 0.2.0, in which the Trainer's steps were rounds."""
    if stored.get("method") != "nap_play" or "play.rounds" in stored:
        return {}
    rounds = stored.get("optimizer.schedule_steps") or stored.get("trainer.max_steps", 8)
    trainer = {"max_steps": -1, "max_epochs": -1, "val_check_interval": 10_000}
    moved = {"play.rounds": rounds, "optimizer.schedule_steps": None}
    return moved | {f"trainer.{name}": value for name, value in trainer.items()}


def _as_settings(values: Mapping[str, Any]) -> list[Setting]:
    return from_arguments([f"{key}={json.dumps(value)}" for key, value in values.items()])


def _by_key(schema: Any, plain: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    types = {entry.name: entry.type for entry in fields(schema)}
    for name, value in plain.items():
        if is_dataclass(types[name]):
            yield from _by_key(types[name], value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _differing(one: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    first, second = dict(_flat(one)), dict(_flat(other))
    return [name for name in first | second if first.get(name) != second.get(name)]


def _flat(plain: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in plain.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
