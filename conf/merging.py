"""Merge settings into a typed config with OmegaConf, and refuse those that do not fit."""

import difflib
import unicodedata
from collections.abc import Iterable, Mapping
from copy import copy, deepcopy
from dataclasses import Field, fields, is_dataclass, make_dataclass, replace
from functools import cache, lru_cache
from typing import Any, TypeVar, cast, get_args, get_origin

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from wayfox.conf.settings import Setting, plain_meaning

Schema = TypeVar("Schema")
Keys = Mapping[str, Field[Any]]

BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}

_TYPE_NAMES = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


@cache
def keys_of(schema: Any, prefix: str = "") -> dict[str, Field[Any]]:
    """The field of each of a dataclass's keys, by its dotted name."""
    found = dict[str, Field[Any]]()
    for entry in fields(schema):
        if is_dataclass(entry.type):
            found |= keys_of(cast(Any, entry.type), f"{prefix}{entry.name}.")
        elif entry.metadata:
            found[prefix + entry.name] = entry
    return found


def merged(keys: Keys, settings: Iterable[Setting]) -> dict[str, Any]:
    """The value of each key that the `settings` name, once they are applied in order."""
    by_key = dict[str, list[Setting]]()
    for setting in settings:
        if name := _key_of(setting, keys):
            by_key.setdefault(name, []).append(setting)
    return deepcopy({name: _merged(keys[name], name, *each) for name, each in by_key.items()})


def with_values(config: Schema, values: Mapping[str, Any]) -> Schema:
    """A copy of `config` in which the dotted keys have these values. They are not checked."""
    changes, sections = {}, dict[str, dict[str, Any]]()
    for key, value in values.items():
        name, _, rest = key.partition(".")
        if rest:
            sections.setdefault(name, {})[rest] = value
        else:
            changes[name] = value
    changes |= {name: with_values(getattr(config, name), each) for name, each in sections.items()}
    return cast(Schema, replace(cast(Any, config), **changes))


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """A message that names the nearest known name."""
    names = {real.lower(): real for real in known}
    meant = unicodedata.normalize("NFKC", name).lower()
    misplaced = [real for real in names if real.rpartition(".")[2] == meant.rpartition(".")[2]]
    nearest = sorted(misplaced) or difflib.get_close_matches(meant, names, n=1, cutoff=0)
    listed = " or ".join(repr(names[each]) for each in nearest)
    return f"unknown {kind} {name!r}; the nearest is {listed}"


def _key_of(setting: Setting, keys: Keys) -> str | None:
    """The key that it sets or adds to; None for a heading with nothing under it."""
    name = setting.key
    key = name if name in keys else next((k for k in keys if name.startswith(f"{k}.")), "")
    kind = get_origin(keys[key].type) if key else None
    if key and (kind is dict) == (key != name):  # A dict takes names below it; no other key does.
        _refuse_blanks(setting.parts if kind is list else [setting])
        return key
    if not any(f"{each}.".startswith(f"{name}.") for each in keys):
        raise setting.error(unknown("key", name, keys))
    if setting.value not in (None, {}):
        raise setting.error(f"{name} is a group of keys; set {name}.NAME")
    return None


def _refuse_blanks(settings: Iterable[Setting]) -> None:
    for each in settings:
        if each.is_blank:
            raise each.error(f"{each.key} has no value; give one, or write null")
        _refuse_blanks(each.parts)


@lru_cache(maxsize=4096)
def _merged(entry: Field[Any], key: str, *settings: Setting) -> Any:
    """One key's value in plain types. The cells of a sweep share most of theirs."""
    holder = OmegaConf.structured(_holder(entry))
    for setting in settings:
        if setting.key == key:
            _set_typed(holder, setting, entry)
            continue
        value = setting.value
        if key == "trainer" and isinstance(value, str):  # It takes no text such as "100" or "no".
            value = BOOLEANS.get(value.lower(), plain_meaning(value))
        try:  # Inside `trainer` or a `kwargs`, names and types are checked where they are used.
            OmegaConf.update(holder, setting.key.replace(key, "value", 1), value)
        except (OmegaConfBaseException, ValueError, TypeError, LookupError) as error:
            raise setting.error(f"{setting.key}: {str(error).splitlines()[0]}") from None
    # Values stay as typed: `${...}` is not expanded, so a file cannot read the environment.
    return cast(dict[str, Any], OmegaConf.to_container(holder))["value"]


@cache
def _holder(entry: Field[Any]) -> type:
    return make_dataclass("Key", [("value", entry.type, copy(entry))])


def _set_typed(holder: DictConfig, setting: Setting, entry: Field[Any]) -> None:
    """OmegaConf converts the text to the key's type. It has no ranges, so they are checked here."""
    is_optional = type(None) in get_args(entry.type)
    kind: Any = get_args(entry.type)[0] if is_optional else entry.type
    low, high, choices = (entry.metadata[part] for part in ("low", "high", "choices"))
    text, value = setting.text or "", setting.value
    if is_optional and value is None:
        fits, wanted = True, ""
    elif choices:
        fits, wanted = value in choices, " or ".join(choices)
    elif kind is Any:  # It takes several types, and is checked with the whole config.
        value = int(text) if text.strip().isdecimal() and len(text) < 10 else value
        fits, wanted = "${" not in str(value) and "???" not in str(value), "a number or a list"
    elif kind == list[int]:
        parts = entry.metadata["parts"]
        wanted = f"[{','.join(parts)}], each from {low} to {high}"
        fits = isinstance(value, list) and list(map(type, value)) == [int] * len(parts)
    elif get_origin(kind) is list:
        value, wanted = [] if value is None else value, "a list"
        fits = isinstance(value, list)
    else:
        value = text if setting.text is not None else value
        wanted = _TYPE_NAMES[kind] + ("" if low is None else f" from {low:,} to {high:,}")
        fits = text not in ("", "???") and "${" not in text
        fits &= kind is not bool or text.lower() in (*BOOLEANS, "1", "0")  # OmegaConf takes 2 too.
    refusal = setting.error(f"{setting.key} must be {wanted}, got {value!r}")
    if not fits:
        raise refusal
    try:
        OmegaConf.update(holder, "value", value, merge=False)
    except OmegaConfBaseException:
        raise refusal from None
    if low is not None and value is not None:
        numbers = holder.value if kind == list[int] else [holder.value]
        if not all(low <= each <= high for each in numbers):
            raise refusal
