"""Where agents go in 500-step episodes of four rooms: `python -m benchmarks.coverage FIGURE.png`.

The start and the goal are fixed, in opposite corners. Each learning agent trains for about 200,000
steps from seed 0. The maps count the moves between neighbouring cells in 50 episodes.
"""

import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from itertools import pairwise
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from wayfox.conf import load_config
from wayfox.envs.rooms.rules import four_rooms_walls
from wayfox.experiments import load_policy, train
from wayfox.experiments.tasks import task_of

_SIDE, _EPISODES = 9, 50
_SHARED = [
    "env.kwargs={max_steps: 500, agent_pos: [1, 1], goal_pos: [9, 9]}",
    *(
        "trainer.max_steps=100",
        "trainer.limit_val_batches=0",
        "data.test_levels=1",
        "env.render=false",
    ),
]
_NO_REWARD = "env.kwargs.rewarding=false"
_LONG_WINDOW = "experiment=sprl rnet.k=8 sprl.tolerance=8 rnet.negative_bias=20"
_AGENTS = {
    "random": f"experiment=ppo {_NO_REWARD}",
    # With less entropy, the last policy just sits on whichever state was rarest.
    "count bonus": f"experiment=sprl method=ppo {_NO_REWARD} ppo.count_bonus=0.1 ppo.entropy=0.2",
    "SPRL, no reward": f"{_LONG_WINDOW} {_NO_REWARD}",
    "SPRL with reward": _LONG_WINDOW,
}


def walks(name: str) -> list[list[int]]:
    """The cells that an agent passes through in each episode."""
    with tempfile.TemporaryDirectory() as out:
        config = load_config([*_SHARED, *_AGENTS[name].split(), f"out={out}"])
        env, rng = task_of(config).make_env(), np.random.default_rng(0)
        act: Callable[[Any], Any] = lambda _: rng.integers(3)  # noqa: E731
        if name != "random":
            train(config)
            act = load_policy(out)
    found = []
    for seed in range(_EPISODES):
        observation, ended = env.reset(seed=seed)[0], [False]
        found.append([observation[0]])
        while not any(ended):
            observation, _, *ended, _ = env.step(act(observation))
            found[-1].append(observation[0])
    return found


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
    for axes, name in zip(figure.subplots(1, len(_AGENTS)), _AGENTS, strict=True):
        cells = walks(name)
        lines, visited = draw(axes, cells), fmean(len(set(walk)) for walk in cells)
        axes.set_title(f"{name}\n{visited:.0f} of 68 cells an episode", fontsize=10)
        print(f"{name}: {visited:.1f} cells in {fmean(map(len, cells)) - 1:.0f} steps", flush=True)
    figure.colorbar(lines, ax=figure.axes, label="moves", shrink=0.8)
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
