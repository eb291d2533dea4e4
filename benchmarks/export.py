"""Exported policies beside the Python ones: `python -m benchmarks.export [NAME ...]`.

Each built-in network trains briefly on Jewel Hunt and is exported. Both forms then act on 1,000
observations from new levels, one at a time, on one thread. It exits 1 if an action differs.
"""

import contextlib
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnxruntime
import torch

from benchmarks.targets import Targets
from wayfox.conf import load_config
from wayfox.envs import JewelHunt
from wayfox.experiments import load_policy, train

_POLICIES = {
    "advection": ["experiment=nap"],
    "conv": ["experiment=nap", "network.target=conv", "nap.horizon=12"],
    "resnet18": ["experiment=nap_resnet18"],
    "forecast": ["experiment=nap_forecast"],
    "baseline": ["experiment=baseline"],
    "baseline_advection": ["experiment=baseline", "network.target=advection"],
}
_BRIEFLY = (
    "data.levels=64 data.val_levels=4 data.test_levels=4 data.batch_size=8"
    " trainer.max_steps=60 trainer.val_check_interval=60 trainer.accelerator=cpu"
)


def fresh_observations(count: int) -> list[dict[str, Any]]:
    """What a player who moves at random sees, for at most five steps of each level."""
    game, rng = JewelHunt(), np.random.default_rng(0)
    seen: list[Any] = []
    while len(seen) < count:
        seen.append(game.reset(seed=int(rng.integers(2**31)))[0])
        for action in rng.integers(5, size=4):
            observation, _, ended, cut, _ = game.step(int(action))
            if ended or cut:
                break
            seen.append(observation)
    return [dict(each) for each in seen[:count]]


def acted(act: Callable[[Any], int], observations: list[Any]) -> tuple[list[int], float]:
    """The actions, and the median milliseconds for one."""
    actions, times = [], []
    for observation in observations:
        begun = time.perf_counter()
        actions.append(act(observation))
        times.append(time.perf_counter() - begun)
    return actions, 1000 * statistics.median(times)


def compare(targets: Targets, name: str, folder: Path, observations: list[dict[str, Any]]) -> None:
    """Train, export and time one of `_POLICIES`."""
    with contextlib.redirect_stdout(sys.stderr):
        train(load_config([*_POLICIES[name], *_BRIEFLY.split(), f"out={folder / name}"]))
    policy, file, begun = load_policy(folder / name), folder / f"{name}.onnx", time.perf_counter()
    policy.export(file)
    exporting = time.perf_counter() - begun

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options)
    batches = [{key: value[None] for key, value in each.items()} for each in observations]
    ours, python = acted(policy, observations)
    theirs, onnx = acted(lambda batch: int(session.run(["action"], batch)[0][0]), batches)
    same = sum(one == other for one, other in zip(ours, theirs, strict=True))
    targets.check(f"{name}, the same action", same, "at least", len(observations), "")
    targets.note(f"{name}, one action", f"Python {python:.2f} ms, onnxruntime {onnx:.2f} ms")
    targets.note(f"{name}, export", f"{exporting:.0f} s, {file.stat().st_size / 1e6:.2f} MB")


def main(names: list[str]) -> int:
    """Print the table."""
    if unknown := set(names) - set(_POLICIES):
        raise SystemExit(f"unknown: {', '.join(unknown)}; choose from {', '.join(_POLICIES)}")
    torch.set_num_threads(1)
    targets, observations = Targets(), fresh_observations(1000)
    with TemporaryDirectory() as folder:
        for name in names or _POLICIES:
            compare(targets, name, Path(folder), observations)
    return 1 if targets.missed else 0


if __name__ == "__main__":
    raise SystemExit(main(sys.argv[1:]))
