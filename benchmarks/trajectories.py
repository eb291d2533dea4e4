"""How far the constraint narrows the trajectories: `python -m benchmarks.trajectories FIGURE.png`.

The layout is 7x7 cells with a cross of walls and a doorway in the middle of each arm. There are
four moves, and a move into a wall stays. The start is the top left corner and the goal the bottom
right, 12 steps away. The horizon is 16.
"""

import sys

from matplotlib.figure import Figure

from wayfox.envs.rooms.rules import AHEAD, four_rooms_walls
from wayfox.reachability.counting import count_trajectories

_SIDE, _HORIZON, _KS, _TOLERANCES = 7, 16, range(1, 6), range(3)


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
