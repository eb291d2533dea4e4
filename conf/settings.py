"""What users type, on the command line or in YAML, as a flat list of settings.

Scalars keep their text until the schema says what type they have. YAML 1.1, and with it OmegaConf's
own parser, would read `007` as 7 and `no` as false.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from wayfox.conf.schema import ConfigError

_WORDS = {"": None, "~": None, "null": None, "none": None, "true": True, "false": False}
_INTEGER = re.compile(r"[-+]?(0|[1-9](_?\d){0,99})")
_DECIMAL = re.compile(r"[-+]?((\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+)")
_MAX_NODES = 100_000
"""Aliases can make a small file an endless or enormous tree."""


@dataclass(frozen=True)
class Setting:
    """One key and its value.

    Attributes:
        key: its name, which `flattened` makes the whole dotted one.
        text: a scalar as it was typed, or None for a list or a mapping.
        value: the plain meaning of what was typed, for keys that have no type in the schema.
        origin: the file and line, or empty for the command line.
        parts: the entries of a list or a mapping.
    """

    key: str
    text: str | None
    value: Any = field(hash=False)
    origin: str = ""
    parts: tuple["Setting", ...] = ()

    def error(self, cause: str) -> ConfigError:
        """An error that says where this setting came from."""
        return ConfigError(f"{self.origin}: {cause}" if self.origin else cause)

    @property
    def is_blank(self) -> bool:
        """Whether nothing at all was typed."""
        return self.text == "" and self.value is None

    @property
    def entries(self) -> tuple["Setting", ...]:
        """The `parts` of a mapping, which may be left blank. Anything else is refused."""
        if not (isinstance(self.value, dict) or self.is_blank):
            raise self.error("expected `key: value` entries")
        return self.parts


def from_arguments(arguments: Sequence[str]) -> list[Setting]:
    """Read `key=value` arguments. A value in `[]` or `{}` is YAML."""
    settings: list[Setting] = []
    for argument in arguments:
        name, equals, text = argument.partition("=")
        if not (name and equals):
            raise ConfigError(f"expected key=value, got {argument!r}; --help lists the keys")
        if text[:1] + text[-1:] in ("[]", "{}"):
            settings += flattened([parse(text, name)])
        elif len(text) > 1 and text[0] + text[-1] in ("''", '""'):
            settings.append(Setting(name, text[1:-1], text[1:-1]))
        else:
            settings.append(Setting(name, text, plain_meaning(text)))
    return settings


def read_yaml(path: Path) -> tuple[Setting, ...]:
    """The entries at the top of a UTF-8 YAML file."""
    try:
        return parse(path.read_text(encoding="utf-8-sig"), file=str(path)).entries
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def flattened(entries: Iterable[Setting], prefix: str = "") -> list[Setting]:
    """One setting for each dotted key in nested mappings, which may name it only once."""
    found: dict[str, Setting] = {}
    for entry in (replace(each, key=prefix + each.key) for each in entries):
        is_nested = isinstance(entry.value, dict) and entry.parts
        for each in flattened(entry.parts, f"{entry.key}.") if is_nested else [entry]:
            if found.setdefault(each.key, each) is not each:
                raise each.error(f"{each.key} is set twice")
    return list(found.values())


def parse(text: str, key: str = "", file: str = "") -> Setting:
    """YAML from a `file`, or from the command line as the value of `key`."""
    source = file or key
    try:
        root = yaml.compose(text, yaml.BaseLoader)
        return _tree(root, key, file, iter(range(_MAX_NODES))) if root else Setting(key, None, {})
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = ", ".join(filter(None, (error.context, error.problem)))
        if unseen := re.search(r"(?m)^ *\t|\xa0", text):  # Editors show both as spaces.
            kind = "no-break space" if unseen[0] == "\xa0" else "tab"
            cause += f"; line {text.count(chr(10), 0, unseen.end()) + 1} has a {kind} for a space"
        raise ConfigError(f"{source}, line {line}: not valid YAML: {cause}") from None
    except yaml.YAMLError as error:
        raise ConfigError(f"{source}: not valid YAML: {str(error).splitlines()[0]}") from None
    except (RecursionError, StopIteration):
        raise ConfigError(f"{source}: too large or too deep; does an alias name itself?") from None


def _tree(node: yaml.Node, key: str, file: str, budget: Iterator[int]) -> Setting:
    """A mapping's own entries win over those that the merge key, `<<`, brings in."""
    next(budget)
    origin = file and f"{file}, line {node.start_mark.line + 1}"
    if isinstance(node, yaml.ScalarNode):
        value = node.value if node.style else plain_meaning(node.value)
        return Setting(key, node.value, value, origin)
    if isinstance(node, yaml.SequenceNode):
        parts = [_tree(each, "an entry of the list", file, budget) for each in node.value]
        return Setting(key, None, [each.value for each in parts], origin, tuple(parts))
    own, merged = dict[str, Setting](), dict[str, Setting]()
    for name, child in node.value:
        entry = _tree(child, str(name.value), file, budget)
        if not isinstance(name, yaml.ScalarNode):
            raise entry.error("a key must be text")
        if name.value == "<<" and not name.style:
            for base in entry.parts if isinstance(entry.value, list) else [entry]:
                merged = {each.key: each for each in base.entries} | merged
        elif own.setdefault(entry.key, entry) is not entry:
            raise entry.error(f"{entry.key} is set twice")
    named = merged | own
    return Setting(key, None, {n: e.value for n, e in named.items()}, origin, (*named.values(),))


def plain_meaning(text: str) -> Any:
    """Unquoted text as a number, `true`, `false` or `null` if it is one, or else unchanged."""
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text):
        return float(text)
    return _WORDS.get(text.lower(), text)
