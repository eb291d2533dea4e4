"""Route agents across a grid one after another, so that no two ever meet or swap.

python -m examples.many_agents                     # a random map of 32x32 with 10% walls
python -m examples.many_agents MAP.map MAP.scen    # the first queries of a MovingAI scenario
"""

import argparse
from itertools import combinations
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from wayfox.solvers import avoid_others, shortest_path


def random_task(agents: int, seed: int, side: int = 32) -> tuple[Tensor, Tensor, Tensor]:
    """`[H, W]` walls, and `[N, 2]` starts and goals, all different and in reach of each other."""
    generator = torch.Generator().manual_seed(seed)
    walls = torch.rand(side, side, generator=generator) < 0.1
    free = (~walls).nonzero()
    free = free[torch.randperm(len(free), generator=generator)]
    costs = torch.where(walls, torch.inf, 1).expand(len(free), -1, -1)
    free = free[shortest_path(costs, free[:1].expand_as(free), free, strict=False).found]
    if len(free) < 2 * agents:
        raise ValueError(f"this map has room for {len(free) // 2} agents, not {agents}")
    return walls, free[:agents], free[agents : 2 * agents]


def read_task(grid: Path, scenario: Path, agents: int) -> tuple[Tensor, Tensor, Tensor]:
    """The same, from MovingAI's files."""
    rows = grid.read_text(encoding="utf-8").splitlines()[4:]
    walls = torch.tensor([[tile not in ".GS" for tile in row] for row in rows])
    queries = np.loadtxt(scenario, np.int64, skiprows=1, usecols=(5, 4, 7, 6), ndmin=2)
    starts, goals = torch.from_numpy(queries[:agents]).chunk(2, dim=1)
    return walls, starts, goals


def route(walls: Tensor, starts: Tensor, goals: Tensor, avoid: bool = True) -> Tensor:
    """`[N, T, 2]` paths. Each agent pays 1 for each step at which it is not on its goal.

    Planning in turn is quick, but it is not optimal, and earlier agents can shut a later one in.
    That one then goes first, and all are planned again.
    """
    horizon, order = 2 * sum(walls.shape), list(range(len(starts)))
    for _ in range(len(starts)):
        paths: dict[int, Tensor] = {}
        for agent in order:
            costs = torch.where(walls, torch.inf, 1).repeat(1, horizon, 1, 1)
            costs[..., goals[agent, 0], goals[agent, 1]] -= 1
            costs, move_costs = avoid_others(costs, list(paths.values()) if avoid else [])
            ends = starts[agent, None], goals[agent, None]
            plan = shortest_path(costs, *ends, move_costs=move_costs, strict=False)
            if not plan.found:
                order = [agent, *(other for other in order if other != agent)]
                break
            paths[agent] = plan.cells[0]
        else:
            return torch.stack([paths[agent] for agent in sorted(paths)])
    raise ValueError(f"agent {order[0]} finds no way in {horizon} steps, in the orders tried")


def conflicts(paths: Tensor) -> int:
    """The number of steps at which a pair of agents share a cell or swap."""
    count = 0
    for one, other in combinations(paths, 2):
        swaps = (one[1:] == other[:-1]).all(dim=1) & (one[:-1] == other[1:]).all(dim=1)
        count += int((one == other).all(dim=1).sum() + swaps.sum())
    return count


def main(walls: Tensor, starts: Tensor, goals: Tensor) -> None:
    """Print the conflicts and the steps, beside those of agents that ignore each other."""
    for name, avoid in (("ignoring each other", False), ("in turn", True)):
        paths = route(walls, starts, goals, avoid)
        away = (paths != goals[:, None]).any(dim=2)
        arrivals = (away * torch.arange(1, paths.shape[1] + 1)).amax(dim=1)
        print(f"{len(paths)} agents {name}: {conflicts(paths)} conflicts, {arrivals.sum()} steps")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("files", type=Path, nargs="*")
    parser.add_argument("--agents", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    if len(given.files) not in (0, 2) or given.agents < 1:
        parser.error("give a map and a scenario, or neither; and at least one agent")
    try:
        if given.files:
            main(*read_task(given.files[0], given.files[1], given.agents))
        else:
            main(*random_task(given.agents, given.seed))
    except (OSError, ValueError) as error:
        parser.exit(2, f"error: {error}\n")
