"""The three commands. torch is imported late, so `--help` and a wrong key answer at once."""

import gc
import json
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import wraps
from operator import attrgetter
from pathlib import Path
from typing import Any

from wayfox.conf import Config, ConfigError, EvaluationConfig, load_config, load_evaluation_config
from wayfox.conf.loading import EVALUATION, PRESETS
from wayfox.conf.merging import Keys, keys_of
from wayfox.conf.schema import SweepConfig
from wayfox.conf.sweep_file import SWEEPS, load_sweep
from wayfox.envs import LevelError
from wayfox.envs.errors import DemonstrationError, EnvError
from wayfox.experiments.errors import FAILED, Interrupted, RunError
from wayfox.experiments.runs.folder import DISK_FAULTS, check_free

Command = Callable[[Sequence[str]], int]

BAD_INPUT, SIGNALLED = 2, 128
_ANY_KEY = "  Any key of the training command applies to every cell.\n"

_KEPT_BYTES = 31 * 2**20
"""Once glibc has freed a block of this size, it keeps twice as much for later; see mallopt(3).
Otherwise each batch's tensors get new pages from the system, which slows a forecast by a fifth."""


def _command(help_text: Callable[[], str]) -> Callable[[Command], Callable[..., int]]:
    """Give a command `--help`, the process's arguments, and a message for each way to fail."""

    def decorate(command: Command) -> Callable[..., int]:
        @wraps(command)
        def main(arguments: Sequence[str] | None = None) -> int:
            arguments = sys.argv[1:] if arguments is None else arguments
            if {"-h", "--help"} & set(arguments):
                print(f"usage: {Path(sys.argv[0]).name} [key=value ...]\n\n{help_text()}")
                return 0
            warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
            if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
                # Each game that renders with pygame would print that it has found no screen.
                os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
            bytes(_KEPT_BYTES)
            try:
                return command(arguments)
            except (ConfigError, LevelError, DemonstrationError, EnvError, RunError) as error:
                print(f"error: {error}", file=sys.stderr)
                return FAILED if isinstance(error, RunError | EnvError) else BAD_INPUT
            except OSError as error:
                if error.errno not in DISK_FAULTS:
                    raise
                print(f"error: {error.filename}: {error.strerror}", file=sys.stderr)
                return FAILED
            except Interrupted as stop:
                print(stop, file=sys.stderr)
                return SIGNALLED + stop.signal
            except KeyboardInterrupt:
                print("interrupted", file=sys.stderr)
                return SIGNALLED + signal.SIGINT

        return main

    return decorate


@contextmanager
def _importing() -> Iterator[None]:
    """The libraries make millions of lasting objects, which the collector would search again."""
    is_first = "torch" not in sys.modules and gc.isenabled()
    if is_first:
        gc.disable()
    yield
    if is_first:
        gc.freeze()
        gc.enable()


def _keys(keys: Keys, defaults: Any) -> str:
    """Each key with its meaning, its range, and its value in `defaults`, if that has it."""
    rows, own = {}, keys_of(defaults.__class__)
    for name, entry in keys.items():
        value: Any = attrgetter(name)(defaults) if name in own else "(the run's)"
        meaning, low, high = (entry.metadata[part] for part in ("meaning", "low", "high"))
        limits, is_group = "" if low is None else f" ({low:,} to {high:,})", type(value) is dict
        rows[f"{name}.*" if is_group else f"{name}={_text(value)}"] = meaning + limits
        rows |= {f"{name}.{part}={_text(value[part])}": "" for part in value} if is_group else {}
    rows["config=FILE"] = "a YAML file of these keys; the command line wins over it"
    return _listed("keys, with their defaults", rows)


def _files(key: str, files: Mapping[str, Path]) -> str:
    """The built-in values of `key`, each with the comment that opens its file."""
    titles = {name: path.read_text("utf-8")[2:].splitlines()[0] for name, path in files.items()}
    return _listed(f"\nbuilt in, for {key}=", titles)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _listed(title: str, rows: Mapping[str, str]) -> str:
    return f"{title}:\n" + "".join(f"  {name:<31} {text}\n" for name, text in rows.items())


@_command(lambda: _keys(keys_of(Config), load_config()) + _files("experiment", PRESETS))
def train_command(arguments: Sequence[str]) -> int:
    """`python train.py`, or `wayfox-train`."""
    config = load_config(arguments)
    if config.resume is None:
        check_free(config.out)
    with _importing():
        from wayfox.experiments.runs.results import summary
        from wayfox.experiments.training import train
    if finished := train(config):
        print(summary(finished))
    return 0


@_command(lambda: _keys(EVALUATION, EvaluationConfig()))
def evaluate_command(arguments: Sequence[str]) -> int:
    """`python evaluate.py`, or `wayfox-evaluate`."""
    config = load_evaluation_config(arguments)
    with _importing():
        from wayfox.experiments.evaluation import evaluate
        from wayfox.experiments.runs.results import summary
    if finished := evaluate(config):
        print(summary(finished))
    return 0


@_command(lambda: _keys(keys_of(SweepConfig), SweepConfig()) + _ANY_KEY + _files("sweep", SWEEPS))
def sweep_command(arguments: Sequence[str]) -> int:
    """`python sweep.py`, or `wayfox-sweep`. It exits 1 if a cell is left unfinished."""
    sweep = load_sweep(arguments)
    with _importing():
        from wayfox.experiments.sweeps.running import run_sweep
    return FAILED if run_sweep(sweep) else 0
