"""Count the trajectories of a tabular task that satisfy the k-shortest-path constraint."""

from collections import Counter
from collections.abc import Sequence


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
