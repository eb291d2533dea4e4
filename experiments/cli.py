"""The three commands. torch is imported late, so `--help` and a wrong key answer at once."""

import os
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path

from wayfox.conf import ConfigError, EvaluationConfig, load_config, load_evaluation_config
from wayfox.conf.loading import PRESETS
from wayfox.conf.schema import SweepConfig
from wayfox.conf.sweep_file import SWEEPS, load_sweep
from wayfox.conf.usage import file_list, usage
from wayfox.envs import LevelError
from wayfox.envs.errors import DemonstrationError, EnvError
from wayfox.experiments.errors import FAILED, Interrupted, RunError
from wayfox.experiments.runs.folder import DISK_FAULTS, check_free

Command = Callable[[Sequence[str]], int]

BAD_INPUT, SIGNALLED = 2, 128


def _command(help_text: Callable[[str], str]) -> Callable[[Command], Callable[..., int]]:
    """Give a command `--help`, the process's arguments, and a message for each way to fail."""

    def decorate(command: Command) -> Callable[..., int]:
        @wraps(command)
        def main(arguments: Sequence[str] | None = None) -> int:
            arguments = sys.argv[1:] if arguments is None else arguments
            if {"-h", "--help"} & set(arguments):
                print(help_text(Path(sys.argv[0]).name))
                return 0
            warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
            if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
                # Each game that renders with pygame would print that it has found no screen.
                os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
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


@_command(lambda name: usage(name, load_config()) + file_list("experiment", PRESETS))
def train_command(arguments: Sequence[str]) -> int:
    """`python train.py`, or `wayfox-train`."""
    config = load_config(arguments)
    if config.resume is None:
        check_free(config.out)
    from wayfox.experiments.runs.results import summary
    from wayfox.experiments.training import train

    if finished := train(config):
        print(summary(finished))
    return 0


@_command(lambda name: usage(name, EvaluationConfig()))
def evaluate_command(arguments: Sequence[str]) -> int:
    """`python evaluate.py`, or `wayfox-evaluate`."""
    config = load_evaluation_config(arguments)
    from wayfox.experiments.evaluation import evaluate
    from wayfox.experiments.runs.results import summary

    if finished := evaluate(config):
        print(summary(finished))
    return 0


@_command(
    lambda name: (
        usage(name, SweepConfig())
        + "\n  Any key of the training command applies to every cell."
        + file_list("sweep", SWEEPS)
    )
)
def sweep_command(arguments: Sequence[str]) -> int:
    """`python sweep.py`, or `wayfox-sweep`. It exits 1 if a cell is left unfinished."""
    sweep = load_sweep(arguments)
    from wayfox.experiments.sweeps.running import run_sweep

    return FAILED if run_sweep(sweep) else 0
