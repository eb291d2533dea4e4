"""Where agents go in 500-step episodes of four rooms: `python -m benchmarks.coverage FIGURE.png`.

The start and the goal are fixed, in opposite corners. Each learning agent trains for 102,400 steps
from each of three seeds, with no reward. The maps count the moves between neighbouring cells in 16
episodes of each seed.
"""

import json
import sys
import tempfile
from collections import Counter
from itertools import chain, pairwise
from pathlib import Path
from statistics import fmean

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from wayfox.conf import load_config
from wayfox.datamodules.starts import seeded_starts
from wayfox.envs.rooms import four_rooms_walls
from wayfox.experiments import train
from wayfox.experiments.tasks import task_of

_SIDE, _EPISODES, _SEEDS = 9, 16, range(3)
_SHARED = [
    "experiment=sprl",
    "env.kwargs={max_steps: 500, agent_pos: [1, 1], goal_pos: [9, 9], rewarding: false}",
    *("trainer.max_steps=50", "trainer.limit_val_batches=0", "trainer.enable_progress_bar=false"),
    *(f"data.test_levels={_EPISODES}", "env.render=false"),
]
_AGENTS = {
    "random": "",
    # With less entropy, the last policy just sits on whichever state was rarest.
    "count bonus": "method=ppo ppo.count_bonus=0.1 ppo.entropy=0.2",
    "exact repeats": "sprl.beta=0",
    "SPRL": "",
}


def walks(name: str, seed: int) -> list[list[int]]:
    """The cells that an agent passes through in each episode."""
    with tempfile.TemporaryDirectory() as out:
        config = load_config([*_SHARED, *_AGENTS[name].split(), f"seed={seed}", f"out={out}"])
        episodes = np.random.default_rng(seed).integers(3, size=(_EPISODES, 500)).tolist()
        if name != "random":
            train(config)
            lines = Path(out, "episodes.jsonl").read_text(encoding="utf-8").splitlines()
            episodes = [json.loads(line)["actions"] for line in lines]
    env, (starts,) = task_of(config).make_env(), seeded_starts("test", _EPISODES)
    return [
        [env.reset(seed=start.seed)[0][0], *(env.step(action)[0][0] for action in actions)]
        for start, actions in zip(starts.items.values(), episodes, strict=True)
    ]


def draw(axes: Axes, cells: list[list[int]]) -> LineCollection:
    """The walls, the start and the goal, and a line for each move that was made."""
    walls = np.isin(np.arange(_SIDE**2), list(four_rooms_walls(_SIDE))).reshape(_SIDE, _SIDE)
    axes.imshow(walls, cmap="Greys", vmax=1.6)
    moves = Counter(tuple(sorted(p)) for walk in cells for p in pairwise(walk) if p[0] != p[1])
    segments = [[(cell % _SIDE, cell // _SIDE) for cell in move] for move in moves]
    lines = LineCollection(
        segments, array=list(moves.values()), norm=LogNorm(1, 1000), linewidths=4
    )
    axes.add_collection(lines)
    axes.scatter([0, _SIDE - 1], [0, _SIDE - 1], 120, ["darkorange", "green"], marker="s", zorder=3)
    axes.set(xticks=[], yticks=[])
    return lines


def main(path: str) -> None:
    """Print the cells visited, and draw the maps."""
    figure = Figure(figsize=(11, 3.1), layout="constrained")
    for name, axes in zip(_AGENTS, figure.subplots(1, len(_AGENTS)), strict=True):
        seeds = [walks(name, seed) for seed in _SEEDS]
        each, cells = [fmean(len(set(w)) for w in found) for found in seeds], list(chain(*seeds))
        listed, steps = ", ".join(f"{n:.0f}" for n in each), fmean(map(len, cells)) - 1
        print(f"{name}: {fmean(each):.1f} cells ({listed}) in {steps:.0f} steps", flush=True)
        lines = draw(axes, cells)
        axes.set_title(f"{name}\n{fmean(each):.0f} of 68 cells an episode", fontsize=10)
    figure.colorbar(lines, ax=figure.axes, label="moves", shrink=0.8)
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
