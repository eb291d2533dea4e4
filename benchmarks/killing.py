"""Stop one run at 20 random moments: `python -m benchmarks.killing [key=value ...]`.

The signals are SIGKILL, SIGTERM and Ctrl-C in turn, and half of the kills wait for a save to be
under way. After each, the checkpoints must load. At the end, the weights, the log and the results
must equal those of an unbroken run. It exits 1 if they do not.
"""

import json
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
_SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, signal.SIGINT)
_STOPS, _LONGEST_WAIT = 20, 0.6


def stop_once(command: list[str], folder: Path, number: int, delay: float, in_a_save: bool) -> bool:
    """Start `command`, and signal it `delay` after it has begun. Whether it exited as it should."""
    logs = len(list(folder.glob("events.*")))
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while process.poll() is None and len(list(folder.glob("events.*"))) == logs:
        time.sleep(0.01)
    time.sleep(delay)
    while process.poll() is None and in_a_save and not any(folder.glob("checkpoints/.*.partial")):
        pass
    process.send_signal(number)
    return process.wait() in (-number, 128 + number)


def outcome(folder: Path) -> tuple[Any, Any, Any]:
    """The weights, the log less its epochs, and the results less their time."""
    weights = torch.load(folder / "checkpoints/last.ckpt", weights_only=True)["state_dict"]
    results = json.loads((folder / "results.json").read_text()) | {"seconds": 0}
    rows = [row | {"epoch": 0} for row in read_rows(folder)]
    return {name: each.tolist() for name, each in weights.items()}, rows, results


def main() -> int:
    """Print the table."""
    rng, targets, keys = random.Random(0), Targets(), [*_KEYS, *sys.argv[1:]]
    with tempfile.TemporaryDirectory() as scratch:
        whole, broken = Path(scratch, "whole"), Path(scratch, "broken")
        subprocess.run([*_TRAIN, *keys, f"out={whole}"], check=True, stdout=sys.stderr)
        stopped, cut_saves, steps = 0, 0, []
        for i in range(_STOPS):
            command = [*_TRAIN, f"resume={broken}"] if i else [*_TRAIN, *keys, f"out={broken}"]
            delay = rng.uniform(0, _LONGEST_WAIT)
            stopped += stop_once(command, broken, _SIGNALS[i % 4], delay, in_a_save=i % 4 == 0)
            cut_saves += any(broken.glob("checkpoints/.*.partial"))
            saved = [torch.load(path, weights_only=True) for path in broken.glob("*/*.ckpt")]
            steps.append(max((each["global_step"] for each in saved), default=0))
        subprocess.run([*_TRAIN, f"resume={broken}"], check=True, stdout=sys.stderr)
        targets.check("stopped with the signal's status", stopped, "at least", _STOPS, "")
        targets.note("kills that cut a save", str(cut_saves))
        targets.note("steps of the checkpoints, all of which loaded", ", ".join(map(str, steps)))
        pairs = zip(("weights", "log", "results"), outcome(whole), outcome(broken), strict=True)
        for name, wanted, found in pairs:
            targets.check(f"{name} unlike the unbroken run's", wanted != found, "at most", 0, "")
    return 1 if targets.missed else 0


if __name__ == "__main__":
    raise SystemExit(main())
