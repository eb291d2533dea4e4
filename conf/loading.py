"""From a command's arguments to its config: the preset, then files, then the command line."""

import math
import os
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from wayfox.conf import schema
from wayfox.conf.merging import Keys, keys_of, merged, unknown, with_values
from wayfox.conf.schema import EVALUATION_KEYS, Config, ConfigError, EvaluationConfig
from wayfox.conf.settings import Setting, flattened, from_arguments, read_yaml
from wayfox.conf.storing import stored_settings

PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.yaml"))}

_OVERLAYS = Path(__file__).parent / "overlays"
_INPUTS = ("init", "data.path", "data.footage", "data.tracks", "data.video", "data.picture")
_PATHS = (*_INPUTS, "config", "out", "resume", "run", "levels", "sweep", "video")

EVALUATION: Keys = keys_of(EvaluationConfig) | {n: keys_of(Config)[n] for n in EVALUATION_KEYS}
"""The keys of `evaluate.py`."""

_built_in = cache(read_yaml)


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
    return _config([*stored_settings(stored), *settings])


def load_evaluation_config(arguments: Sequence[str]) -> EvaluationConfig:
    """The config for `evaluate.py`'s arguments."""
    values = merged(EVALUATION, with_files(from_arguments(arguments)))
    changes = {key: value for key in EVALUATION_KEYS if (value := values.pop(key, None))}
    return EvaluationConfig(**values, changes=_with_absolute_paths(changes))


def with_preset(settings: Sequence[Setting]) -> Config:
    """Apply `settings` on top of the preset that they name, or else of the default one."""
    for named in (each for each in settings if each.key == "experiment"):
        if named.text not in PRESETS:
            raise named.error(unknown("experiment", str(named.text), PRESETS))
    given = {each.key: each.value for each in settings}
    tracks = given.get("data.tracks")
    has_folder = given.get("data.path") is not None or tracks is not None
    is_own_world = has_folder or given.get("env.id") not in (None, schema.JEWEL_HUNT)
    has_time = given.get("nap.horizon", True) is not None
    forecasts = is_own_world and has_time and given.get("method") in (None, "nap_forecast")
    name = "nap_forecast" if forecasts else "nap"
    is_for_tracks = tracks is not None and given.get("method") in (None, "nap_tracks")
    name = given.get("experiment", "nap_tracks" if is_for_tracks else name)
    network = given.get("network.target", "conv" if is_own_world else "advection")
    overlays = {
        "advection": name == given.get("method", name) == "nap" and network == "advection",
        "demonstrations": has_folder,
        "still_picture": tracks is not None and not (given.get("data.video") or _has_video(tracks)),
        "unknown_motion": name == "nap" and is_own_world and "network.target" not in given,
        "published_sprl": name in ("ppo", "sprl") and given.get("sprl.lam") is not None,
    }
    files = [PRESETS[name], *(_OVERLAYS / f"{each}.yaml" for each in overlays if overlays[each])]
    layers = [setting for path in files for setting in flattened(_built_in(path))]
    config = _config([Setting("experiment", name, name), *layers, *settings])
    is_resnet = config.network.target == "resnet18" and name in ("baseline", "nap_resnet18")
    return _shortened(config, given) if is_resnet and not is_own_world else config


def _shortened(config: Config, given: Collection[str]) -> Config:
    """A ResNet fits few of Jewel Hunt's levels sooner, so its default length follows them."""
    share = (config.data.levels / Config().data.levels) ** (1 / 3)
    if share >= 1 or {"trainer.max_steps", "trainer.max_epochs"} & {*given}:
        return config
    names = [name for name in ("max_steps", "val_check_interval") if f"trainer.{name}" not in given]
    shorter = {name: math.ceil(share * config.trainer[name]) for name in names}
    return with_values(config, {"trainer": config.trainer | shorter})


def _has_video(folder: Any) -> bool:
    files = Path(str(folder)).expanduser().glob("*/*")
    return any(each.suffix.lower() in schema.VIDEOS for each in files)


def _config(settings: Sequence[Setting]) -> Config:
    values = _with_absolute_paths(merged(keys_of(Config), settings))
    callbacks = [_callback(*each) for each in enumerate(values.get("callbacks", ()))]
    return with_values(Config(), values | {"callbacks": callbacks})


def _with_absolute_paths(values: dict[str, Any]) -> dict[str, Any]:
    """So that a run resumes from any folder. `minari:ID` is where Minari keeps that data set."""
    sets = os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets")
    for key in filter(values.get, _INPUTS):
        name = values[key].removeprefix("minari:")
        values[key] = str(Path("" if name == values[key] else sets, name).expanduser().absolute())
    return values


def _callback(number: int, given: Any) -> dict[str, Any]:
    parts = {"target": None, "kwargs": {}, **given} if isinstance(given, dict) else {}
    if {name: type(part) for name, part in parts.items()} != {"target": str, "kwargs": dict}:
        raise ConfigError(
            f"callbacks[{number}] must be {{target: module:Name}}, with kwargs if it takes any"
        )
    return parts


def with_files(settings: Sequence[Setting]) -> list[Setting]:
    """Replace each `config=` by its file's settings, and put those before all others."""
    paths = [setting.text for setting in _with_valid_paths(settings) if setting.key == "config"]
    if not all(paths):
        raise ConfigError("config must name a YAML file")
    filed = [setting for path in paths for setting in _read(Path(str(path)).expanduser())]
    return _with_valid_paths(filed) + [setting for setting in settings if setting.key != "config"]


def _read(path: Path) -> list[Setting]:
    """A run's own `config.yaml` repeats that run, even if it is older than some keys."""
    is_stored = path.name == "config.yaml" and (path.parent / "checkpoints").is_dir()
    return stored_settings(path) if is_stored else flattened(read_yaml(path))


def _with_valid_paths(settings: Sequence[Setting]) -> list[Setting]:
    for each in (each for each in settings if each.key in _PATHS and each.value is not None):
        try:
            Path(each.text or "").expanduser().resolve()
        except (RuntimeError, ValueError, OSError) as error:
            raise each.error(f"{each.key}: {each.text!r} is not a valid path: {error}") from None
    return list(settings)
