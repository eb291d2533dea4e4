"""A config as a run stores it, and the migration of an older run's."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import yaml

from wayfox.conf.merging import keys_of, with_values
from wayfox.conf.schema import JEWEL_HUNT, Config
from wayfox.conf.settings import Setting, flattened, parse, plain_meaning, read_yaml
from wayfox.files import without_secrets

BEFORE_THE_KEY: dict[str, Any] = {
    "forecast.veto": False,
    "ppo.standardise": False,
    "sprl.imitation": 0.0,
    "sprl.memory": 0,
}
"""For a key that a stored config may lack, the value that does what was done before it existed.

A key needs no row if its default does that.
"""

REMOVED: tuple[str, ...] = ("forecast.mark_flips", "ppo.earlier_rules")
"""The keys that an older run may have. `_up_to_date` reads one first if it has a successor."""

_NOT_STORED = ("out", "resume", "trust_code", "problem")


def to_plain(config: Config) -> dict[str, Any]:
    """The config as plain types, less its secrets and the keys that say where it is stored."""
    return {n: v for n, v in without_secrets(asdict(config)).items() if n not in _NOT_STORED}


def to_yaml(config: Config) -> str:
    """The text of `config.yaml`."""
    return _yaml(to_plain(config))


def from_plain(stored: Mapping[str, Any]) -> Config:
    """The inverse of `to_plain`, also for an older run. An unknown key is a `KeyError`."""
    values = _up_to_date(stored)
    for name in values.keys() - keys_of(Config):
        raise KeyError(name)
    return with_values(Config(), values)


def stored_settings(path: Path) -> list[Setting]:
    """Those of a run's `config.yaml`, also for an older run. They are checked like any others."""
    text = _yaml(_up_to_date({each.key: each.value for each in read_yaml(path)}))
    return [replace(each, origin=str(path)) for each in flattened(parse(text).entries)]


def secret_keys(config: Config) -> list[str]:
    """The keys that `to_plain` leaves out or shortens because they hold a secret."""
    return _differing(asdict(config), without_secrets(asdict(config)))


def differences(one: Config, other: Config) -> list[str]:
    """The stored keys whose values differ, by their dotted names."""
    return _differing(to_plain(one), to_plain(other))


def _up_to_date(stored: Mapping[str, Any]) -> dict[str, Any]:
    values = BEFORE_THE_KEY | _flat(stored, keys_of(Config))
    if values.get("method") == "nap_play" and "play.rounds" not in values:
        # In 0.2.0, the Trainer's steps were rounds.
        trainer, length = values.get("trainer", {}), values.pop("optimizer.schedule_steps", None)
        values["play.rounds"] = length or trainer.get("max_steps", 8)
        updates = {"max_steps": -1, "max_epochs": -1, "val_check_interval": 10_000}
        values["trainer"] = trainer | updates
    if values.get("sprl.step_penalty", 0) is None:
        del values["sprl.step_penalty"]
    is_first_release = values.get("ppo.earlier_rules", "ppo.recurrent" not in values)
    if is_first_release and values.get("method") in ("ppo", "sprl"):
        # In 0.1.0, only uint8 arrays were pictures, and any reward won where nothing else did.
        if values["network.target"] in ("encoder", "wayfox.networks:Encoder"):
            values["network.kwargs"] = {"uint8_only": True} | values.get("network.kwargs", {})
        said = (None, JEWEL_HUNT, "MountainCar-v0", "Acrobot-v1", "CliffWalking-v1")
        if values["env.id"] not in said:
            values["env.success"] = values.get("env.success") or "reward"
    return {key: value for key, value in values.items() if key not in REMOVED}


def _yaml(plain: Mapping[str, Any]) -> str:
    return yaml.dump(plain, Dumper=_QuotingDumper, sort_keys=False, allow_unicode=True)


class _QuotingDumper(yaml.SafeDumper):
    """Quotes the text that `settings` would read as something else, such as `1e3` or `none`."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = None if plain_meaning(data) == data else "'"
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_QuotingDumper.add_representer(str, _QuotingDumper.represent_str)


def _differing(one: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    first, second = _flat(one), _flat(other)
    return [name for name in first | second if first.get(name) != second.get(name)]


def _flat(
    plain: Mapping[str, Any], whole: Collection[str] = (), prefix: str = ""
) -> dict[str, Any]:
    """Nested dicts by dotted names. Those with a name in `whole` stay dicts."""
    flat = dict[str, Any]()
    for name, value in plain.items():
        is_group = isinstance(value, dict) and prefix + name not in whole
        flat |= _flat(value, whole, f"{prefix}{name}.") if is_group else {prefix + name: value}
    return flat
