"""How far the constraint narrows the trajectories: `python -m benchmarks.trajectories FIGURE.png`.

The layout is 7x7 cells with a cross of walls and a doorway in the middle of each arm. There are
four moves, and a move into a wall stays. The start is the top left corner and the goal the bottom
right, 12 steps away. The horizon is 16.
"""

import sys
from collections import Counter
from collections.abc import Sequence

from matplotlib.figure import Figure

from wayfox.envs.rooms import AHEAD, four_rooms_walls

_SIDE, _HORIZON, _KS, _TOLERANCES = 7, 16, range(1, 6), range(3)


def count_trajectories(
    table: Sequence[Sequence[int]], start: int, goal: int, horizon: int, k: int, tolerance: int
) -> int:
    """How many of the `A ** horizon` sequences of actions pay no cost, exactly.

    Reaching the goal is the only reward and ends the episode, so that all the sequences that begin
    that way count. Trajectories whose last `k + tolerance` states agree are counted together.

    Args:
        table: `[S, A]`, the state to which each action leads.
        start: the first state.
        goal: see above.
        horizon: the number of actions.
        k: as for `shortest_path_cost`, as is `tolerance`.
        tolerance: Δt.
    """
    near = [{state} for state in range(len(table))]
    for _ in range(k - 1):
        near = [seen.union(*(table[state] for state in seen - {goal})) for seen in near]

    window, finished = k + tolerance, 0
    running: Counter[tuple[int, ...]] = Counter({(start,): 1})
    for _ in range(horizon):
        finished *= len(table[start])
        extended: Counter[tuple[int, ...]] = Counter()
        for states, count in running.items():
            for state in table[states[-1]]:
                if state == goal:
                    finished += count
                elif len(states) < window or state not in near[states[0]]:
                    extended[(*states, state)[-window:]] += count
        running = extended
    return finished + running.total()


def moves_from(cell: int) -> list[int]:
    """The cell to which each move leads."""
    places = [(cell % _SIDE + across, cell // _SIDE + down) for across, down in AHEAD]
    inside = [y * _SIDE + x if 0 <= x < _SIDE and 0 <= y < _SIDE else cell for x, y in places]
    return [cell if each in four_rooms_walls(_SIDE) else each for each in inside]


def main(path: str) -> None:
    """Print the table and draw the figure."""
    table = [moves_from(cell) for cell in range(_SIDE**2)]
    figure = Figure(figsize=(5, 3.2), layout="constrained")
    axes = figure.subplots()
    print("| Δt |", *(f"k = {k} |" for k in _KS), "\n|" + " --- |" * (len(_KS) + 1))
    for tolerance in _TOLERANCES:
        counts = [count_trajectories(table, 0, len(table) - 1, _HORIZON, k, tolerance) for k in _KS]
        print(f"| {tolerance} |", *(f"{count:,} |" for count in counts))
        axes.semilogy(_KS, [100 * c / 4**_HORIZON for c in counts], "o-", label=f"Δt = {tolerance}")
    axes.set(xlabel="k", ylabel="trajectories that pay no cost, %", xticks=_KS)
    axes.grid(alpha=0.25)
    axes.legend(frameon=False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
