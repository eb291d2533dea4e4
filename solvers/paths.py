"""The solver's entry points."""

from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from wayfox.solvers.arguments import checked
from wayfox.solvers.graph import Graph
from wayfox.solvers.indicators import indicators, needs_gradient, with_gradients
from wayfox.solvers.moves import Moves
from wayfox.solvers.operators import solve, solve_to_go
from wayfox.solvers.problem import Plan


def shortest_path(
    costs: Tensor | None,
    start: Tensor,
    goal: Tensor | None = None,
    *,
    moves: Moves = 4,
    graph: Graph | None = None,
    terminal: Tensor | None = None,
    move_costs: Tensor | Sequence[float] | None = None,
    edge_costs: Tensor | None = None,
    cut_corners: bool = True,
    strict: bool = True,
    backend: str = "auto",
) -> Plan:
    """The exact cheapest path of each of `B` samples, on the costs' device.

    At each step a path moves or waits, and pays for the move and for the cell that it is then in.
    Ties are broken from the end backwards. A free end is the lowest-numbered cheapest cell. A path
    has waited if that costs no more, or else came from the lowest-numbered cheapest neighbour.
    Cells are numbered row by row.

    Args:
        costs: `[B, T, H, W]`, or `[B, T, V]` on a graph. They may be negative, and `+inf` forbids
            a cell. With no time axis, `[B, H, W]` or `[B, V]`, they must not be negative. None
            makes all cells free, and takes the time axis from `move_costs` or `edge_costs`.
        start: `[B, 2]` rows and columns, or `[B]` vertices.
        goal: as `start`; the path is there at step T - 1. With a boolean `[B, H, W]` or `[B, V]`
            mask it ends on the cheapest of those cells. None leaves the end free.
        moves: 4 (up, down, left, right), 8 (and then up-left, up-right, down-left, down-right), or
            `[M, 2]` offsets of row and column. Waiting is not listed, and is always allowed.
        graph: the edges that a path may take, in place of a grid and its moves.
        terminal: `[B, H, W]` or `[B, V]`, added for the last cell.
        move_costs: `[M]`, `[B, M, H, W]` or `[B, T - 1, M, H, W]`, added for taking a move out of a
            cell. `+inf` forbids the move. With no time axis they must not be negative.
        edge_costs: the same for a graph: `[E]`, `[B, E]` or `[B, T - 1, E]`, in its edges' order.
        cut_corners: if false, neither cell beside a diagonal move may be forbidden at the step on
            which the move arrives.
        strict: whether a sample with no path is an error. If not, see `Plan.found`.
        backend: `host` solves on the CPU, and is what `auto` picks. Costs with a time axis stay on
            their device with `torch`, which uses tensor operations, and on CUDA with `triton`.

    Raises:
        ValueError: naming the sample and the cause, for NaN, `-inf`, a sum that overflows, an
            endpoint off the grid and a goal that cannot be reached; and for arguments whose shapes
            do not fit.
    """
    problem = checked(
        costs, start, goal, moves, graph, terminal, backend, move_costs, edge_costs, cut_corners
    )
    plan = solve(problem, strict)
    if not needs_gradient(problem):
        return plan
    cost = with_gradients(plan.cost, problem, indicators(problem, plan.cells, plan.steps))
    return replace(plan, cost=cost.where(plan.found, plan.cost))


def cost_to_go(
    costs: Tensor | None,
    goal: Tensor,
    *,
    moves: Moves = 4,
    graph: Graph | None = None,
    move_costs: Tensor | Sequence[float] | None = None,
    edge_costs: Tensor | None = None,
    cut_corners: bool = True,
    backend: str = "auto",
) -> Tensor:
    """The least that a path from each cell to the goal still pays, in the costs' shape.

    A path pays for each move and for each cell that it enters, but not for the cell that it starts
    on. So the result is 0 on the goal, and adding `costs` gives the `plan.cost` from each cell. It
    is inf where there is no path, and carries no gradient. With a time axis, entry t is for a path
    that starts at step t and is on the goal at step T - 1.

    The arguments are those of `shortest_path`. `backend="torch"` keeps all costs on their device,
    and exports to ONNX.

    Raises:
        ValueError: as `shortest_path` does, but not where there is no path.
    """
    if goal is None:
        raise ValueError("cost_to_go needs a goal: one cell for each sample, or a boolean mask")
    problem = checked(
        costs, None, goal, moves, graph, None, backend, move_costs, edge_costs, cut_corners
    )
    return solve_to_go(problem)
