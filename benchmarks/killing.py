"""Stop a run at 20 random moments: `python -m benchmarks.killing [SETUP ...] [key=value ...]`.

In the set-up `alone`, the signals are SIGKILL, SIGTERM and Ctrl-C in turn, and half of the kills
wait for a save to be under way. In `workers`, `asynchronous` and `two-ranks`, SIGTERM goes to the
whole process group, as SLURM sends it, and the run must save and exit 143. After each stop the
checkpoints must load. At the end, an imitation run must equal an unbroken one.
"""

import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch

from benchmarks.targets import Targets
from wayfox.experiments.runs.metrics_log import read_rows

_TRAIN = [sys.executable, str(Path(__file__).resolve().parents[1] / "train.py")]
_KEYS = [
    *("data.levels=30", "data.val_levels=5", "data.test_levels=20", "trainer.accelerator=cpu"),
    *("trainer.max_steps=700", "trainer.val_check_interval=10", "trainer.log_every_n_steps=1"),
]
_SETUPS = {
    "alone": [],
    "workers": ["data.workers=2"],
    "asynchronous": [
        *("experiment=ppo", "ppo.asynchronous=true", "ppo.envs=4", "env.id=CartPole-v1"),
        *("env.render=false", "trainer.val_check_interval=50", "trainer.max_steps=300"),
    ],
    "two-ranks": ["trainer.devices=2", "trainer.strategy=ddp", "data.workers=1"],
}
_SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, signal.SIGINT)
_STOPS, _LONGEST_WAIT, _PATIENCE = 20, 0.6, 120


def stop_once(command: list[str], folder: Path, number: int, delay: float, in_a_save: bool) -> bool:
    """Start `command`, and signal its group `delay` after it has begun. Whether all went well."""
    logs = len(list(folder.glob("events.*")))
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)
    while process.poll() is None and len(list(folder.glob("events.*"))) == logs:
        time.sleep(0.01)
    time.sleep(delay)
    while process.poll() is None and in_a_save and not any(folder.glob("checkpoints/.*.partial")):
        pass
    if process.poll() is None:
        os.killpg(process.pid, number)
    try:
        printed = process.communicate(timeout=_PATIENCE)[1]  # It ends when every child has too.
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        return False
    steps = {
        path.name: torch.load(path, weights_only=True)["global_step"]
        for path in folder.glob("checkpoints/*.ckpt")
    }
    if number == signal.SIGKILL:
        return process.returncode == -number
    has_saved = f"saved at step {steps.get('last.ckpt', -1):,};" in printed
    return process.returncode == 128 + number and has_saved and "Traceback" not in printed


def outcome(folder: Path) -> tuple[Any, Any, Any]:
    """The weights, the log less its epochs, and the results less their time."""
    weights = torch.load(folder / "checkpoints/last.ckpt", weights_only=True)["state_dict"]
    results = json.loads((folder / "results.json").read_text()) | {"seconds": 0}
    rows = [row | {"epoch": 0} for row in read_rows(folder)]
    return {name: each.tolist() for name, each in weights.items()}, rows, results


def measure(setup: str, keys: list[str], targets: Targets) -> None:
    """Add the rows of one set-up."""
    rng, numbers = random.Random(0), _SIGNALS if setup == "alone" else [signal.SIGTERM] * 4
    with tempfile.TemporaryDirectory() as scratch:
        whole, broken, stopped, cut_saves = Path(scratch, "whole"), Path(scratch, "broken"), 0, 0
        for i in range(_STOPS):
            command = [*_TRAIN, f"resume={broken}"] if i else [*_TRAIN, *keys, f"out={broken}"]
            delay, in_a_save = rng.uniform(0, _LONGEST_WAIT), setup == "alone" and i % 4 == 0
            stopped += stop_once(command, broken, numbers[i % 4], delay, in_a_save)
            cut_saves += any(broken.glob("checkpoints/.*.partial"))
        targets.check(f"{setup}: stops that went well", stopped, "at least", _STOPS, "")
        targets.note(f"{setup}: stops that cut a save", str(cut_saves))
        subprocess.run([*_TRAIN, f"resume={broken}"], check=True, stdout=sys.stderr)
        if setup == "asynchronous":  # A resumed RL run starts new episodes.
            steps = [row["step"] for row in read_rows(broken) if "env_steps" in row]
            odd = steps != list(range(len(steps)))
            targets.check(f"{setup}: steps lost or logged twice", odd, "at most", 0, "")
            return
        subprocess.run([*_TRAIN, *keys, f"out={whole}"], check=True, stdout=sys.stderr)
        pairs = zip(("weights", "log", "results"), outcome(whole), outcome(broken), strict=True)
        for name, wanted, found in pairs:
            title = f"{setup}: {name} unlike the unbroken run's"
            targets.check(title, wanted != found, "at most", 0, "")


def main() -> int:
    """Print the table. Exit 1 if a target is missed."""
    targets, keys = Targets(), [each for each in sys.argv[1:] if each not in _SETUPS]
    for setup in [each for each in sys.argv[1:] if each in _SETUPS] or _SETUPS:
        measure(setup, [*_KEYS, *_SETUPS[setup], *keys], targets)
    return 1 if targets.missed else 0


if __name__ == "__main__":
    raise SystemExit(main())
