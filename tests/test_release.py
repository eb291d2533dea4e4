"""What release 0.1 offered keeps working. The files in `data/release-0.1` never change."""

import inspect
import json
import pkgutil
from dataclasses import asdict
from functools import reduce
from importlib.util import find_spec
from pathlib import Path

import pytest
from pytorch_lightning import Callback

from wayfox.conf import EvaluationConfig, load_config
from wayfox.conf.schema import SweepConfig


def pinned(name):
    return json.loads((Path(__file__).parent / "data/release-0.1" / name).read_text())


def faults_in(function, released):
    """`released` lists arguments as `name`, `name=default`, `:keyword_only`, `*name`, `**name`."""
    now = {n: p for n, p in inspect.signature(function).parameters.items() if n != "self"}
    positional = [n for n, p in now.items() if p.kind <= p.POSITIONAL_OR_KEYWORD]
    names = []
    for place, word in enumerate(released.replace(", ", ",").split()):
        name, has_default, default = word.lstrip(":*").partition("=")
        names.append(name)
        if word.startswith("*"):
            kind = 4 if word.startswith("**") else 2
            yield from [f"lost {word}"] * all(p.kind != kind for p in now.values())
        elif name not in now or (word[0] != ":" and positional[place : place + 1] != [name]):
            yield f"{name} is gone or has moved"
        elif has_default and default not in ("...", repr(now[name].default).replace(", ", ",")):
            yield f"{name} has another default"
    for name, each in now.items():
        if name not in names and each.default is each.empty and each.kind not in (2, 4):
            yield f"{name} is new and required"


def test_every_name_is_there_and_takes_its_arguments():
    faults = []
    for name, arguments in pinned("names.json").items():
        if "triton" in name and not find_spec("triton"):
            continue
        try:
            found = pkgutil.resolve_name(name)
        except (ImportError, AttributeError) as error:
            faults.append(f"{name}: {error}")
            continue
        is_hook = hasattr(Callback, name.rpartition(".")[2])  # Only Lightning calls those.
        if arguments is not None and not is_hook:
            faults += [f"{name}: {fault}" for fault in faults_in(found, arguments)]
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("name", pinned("keys.json"))
def test_every_key_keeps_its_value(name):
    schemas = {"evaluate": EvaluationConfig, "sweep": SweepConfig}
    released, keys = pinned("keys.json")[name], [f"experiment={name}"]
    if name.startswith("sprl"):  # These default to the scale-free form, unless lam is given.
        keys.append(f"sprl.lam={released['sprl.lam']}")
    config = asdict(schemas[name]() if name in schemas else load_config(keys))
    assert {key: reduce(dict.get, key.split("."), config) for key in released} == released


@pytest.mark.parametrize("page", pinned("examples.json"))
def test_the_manuals_examples_still_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(pinned("examples.json")[page]), page, "exec"), {})
