"""Why exact reachability can fail on key and door: `python -m benchmarks.exact`.

Each variant trains on the 7x7 task for 102,400 steps from six seeds, and its final policy plays 16
episodes. The runs that win at most half of them are listed apart from the others.
"""

import json
import tempfile
from statistics import fmean

import torch

from wayfox.conf import load_config
from wayfox.experiments import train
from wayfox.experiments.runs.metrics_log import read_rows

_SHARED = (
    "experiment=sprl env.id=wayfox/KeyDoor-7x7-v0 env.render=false data.test_levels=16"
    " trainer.max_steps=50 trainer.limit_val_batches=0 trainer.enable_progress_bar=false"
)
_VARIANTS = {
    "exact": "sprl.lam=0.04 sprl.exact=true",
    "exact, with Δt = 2": "sprl.lam=0.04 sprl.exact=true sprl.tolerance=2",
    "RNet": "sprl.lam=0.04",
    "RNet, with Δ⁻ = 1 and no smoothing": "sprl.lam=0.04 rnet.negative_bias=1 rnet.smoothing=0",
}
_PICK_UP = 3


def run(keys: str, seed: int) -> tuple[float, float, float]:
    """The final policy's success, its mean cost, and the share of its actions that pick up."""
    with tempfile.TemporaryDirectory() as out:
        done = train(load_config([*_SHARED.split(), *keys.split(), f"seed={seed}", f"out={out}"]))
        assert done is not None
        costs = [row["train/cost"] for row in read_rows(done.folder) if "train/cost" in row]
        lines = (done.folder / "episodes.jsonl").read_text(encoding="utf-8").splitlines()
    actions = [action for line in lines for action in json.loads(line)["actions"]]
    return (
        done.results["test"]["success"],
        fmean(costs[-5:]),
        actions.count(_PICK_UP) / len(actions),
    )


def main() -> None:
    """Print the table."""
    torch.set_num_threads(1)
    print("| cost | seeds | success | mean cost of a step | actions that pick up |")
    print("| --- | --- | --- | --- | --- |")
    for name, keys in _VARIANTS.items():
        runs = [run(keys, seed) for seed in range(6)]
        for group in ([r for r in runs if r[0] <= 0.5], [r for r in runs if r[0] > 0.5]):
            if group:
                success, cost, picks = map(fmean, zip(*group, strict=True))
                figures = f"{len(group)} | {success:.0%} | {cost:.2f} | {picks:.1%}"
                print(f"| {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
