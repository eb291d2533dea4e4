"""The solver's speed and memory: `python -m benchmarks.solver`. It exits 1 if a target is missed.

The solver is timed through `shortest_path`, checks included. The peers are scipy's Dijkstra on
graphs that are built, weights and all, before its clock starts; and pyastar2d, if it is installed.
"""

import subprocess
import sys
from functools import partial
from importlib.util import find_spec

import numpy as np
import torch

from benchmarks.solver_cases import Case, random_costs, random_graph, seconds
from benchmarks.targets import Targets
from wayfox.solvers import shortest_path

_FIRST_BATCH = """
import time, torch
begun = time.perf_counter()
from wayfox.solvers import shortest_path
shortest_path(torch.rand(32, 32, 5, 10), torch.zeros(32, 2, dtype=torch.long))
print(time.perf_counter() - begun)
"""

_PEAK_MEMORY = """
import re, torch
from wayfox.solvers import shortest_path
def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
torch.set_num_threads(2)
costs, start = torch.rand(16, 256, 128, 128), torch.zeros(16, 2, dtype=torch.long)
shortest_path(costs[:1, :2], start[:1])
before = peak()
shortest_path(costs, start)
print((peak() - before) / costs[0].nbytes)
"""


def against_scipy(targets: Targets, name: str, case: Case, factor: float) -> float:
    """One thread, side by side, after checking that both find the same totals.

    Returns:
        The solver's time as a multiple of the fastest read of its input.
    """
    solver, peer = case.solver(), case.scipy()
    np.testing.assert_allclose(solver().cost, peer(), rtol=1e-4)
    ours, theirs, *reads = seconds(solver, peer, *case.reads())
    times = f"{1000 * ours:.3g} ms, one read {1000 * min(reads):.3g}, scipy {1000 * theirs:,.1f}"
    targets.check(f"{name}: {times}", theirs / ours, "at least", factor, " times")
    return ours / min(reads)


def costs_on_cells(targets: Targets) -> None:
    """Grids and a graph, with and without a time axis."""
    against_scipy(targets, "32x32x5x10", Case(random_costs(32, 32, 5, 10)), 200)
    for shape in [(24, 72, 27, 38), (32, 64, 32, 32), (12, 100, 45, 51), (8, 128, 64, 64)]:
        name = "x".join(map(str, shape))
        reads = against_scipy(targets, name, Case(random_costs(*shape)), 700)
        targets.check(f"{name} against one read", reads, "at most", 3.5, " times")
    on_graph = Case(random_costs(32, 64, 1000), graph=random_graph(1000, 8))
    against_scipy(targets, "graph, 32x64x1000, 8 edges each", on_graph, 30)
    static = Case(random_costs(64, 32, 32), moves=8)
    against_scipy(targets, "no time axis, 64x32x32, 8 moves", static, 8)


def costs_on_steps(targets: Targets) -> None:
    """`move_costs` and `edge_costs` in each of their shapes, with a time axis."""
    costs = random_costs(24, 72, 27, 38)
    for moves in (4, 8):
        for shape in [(moves,), (24, moves, 27, 38), (24, 71, moves, 27, 38)]:
            case = Case(costs, moves, prices=random_costs(*shape))
            against_scipy(targets, f"24x72x27x38, move_costs {list(shape)}", case, 100)
    costs, graph = random_costs(32, 64, 1000), random_graph(1000, 8)
    for shape in [(32, 8000), (32, 63, 8000)]:
        case = Case(costs, graph=graph, prices=random_costs(*shape))
        against_scipy(targets, f"graph, 32x64x1000, edge_costs {list(shape)}", case, 30)


def against_pyastar(targets: Targets) -> None:
    """Costs from 1 to 11 with no time axis, and uniform costs, on which A* is at its best."""
    for shape in [(64, 32, 32), (1, 128, 128), (1, 1024, 1024)]:
        for kind, costs in [("random", 10 * random_costs(*shape)), ("uniform", torch.ones(shape))]:
            solver, peer = Case(costs, moves=8).solver(), Case(costs, moves=8).pyastar()
            np.testing.assert_allclose(solver().cost, peer(), rtol=1e-4)
            ours, theirs = seconds(solver, peer)
            name = f"no time axis, {'x'.join(map(str, shape))}, 8 moves, {kind}"
            targets.note(name, f"{1000 * ours:.3g} ms, pyastar2d {1000 * theirs:.3g} ms")


def scaling(targets: Targets) -> None:
    """Ten times the work in each direction, beside the same growth of one read."""

    def timed(*shape: int) -> tuple[float, float]:
        case, start = Case(random_costs(*shape)), torch.zeros(shape[0], 2).long()
        ours, *reads = seconds(partial(shortest_path, case.costs, start), *case.reads())
        return ours, min(reads)

    one, one_read = timed(64, 64, 32, 32)
    larger = {"B": (640, 64, 32, 32), "T": (64, 640, 32, 32), "V": (64, 64, 80, 128)}
    for axis, shape in larger.items():
        ten, ten_read = timed(*shape)
        name = f"64x64x32x32 with ten times {axis}"
        growth = f"{ten / one:.1f} times as long, and one read {ten_read / one_read:.1f}"
        if axis == "B":
            ratio = ten / one / (ten_read / one_read)
            targets.check(f"{name}: {growth}", ratio, "at most", 1.2, " times")
        else:
            targets.note(name, growth)


def two_threads(targets: Targets) -> None:
    """A large batch on two threads and on one."""
    solver = Case(random_costs(128, 128, 64, 64)).solver()

    def on(threads: int) -> None:
        torch.set_num_threads(threads)
        solver()

    two, one = seconds(partial(on, 2), partial(on, 1))
    targets.check("128x128x64x64, two threads against one", one / two, "at least", 1.6, " times")


def in_new_processes(targets: Targets) -> None:
    """Start-up with a warm compile cache, and peak memory."""

    def printed(script: str) -> float:
        return float(subprocess.check_output([sys.executable, "-c", script]))

    first = min(printed(_FIRST_BATCH) for _ in range(3))
    targets.check("first batch after importing torch", first, "under", 1, " s")
    if sys.platform == "linux":
        samples = printed(_PEAK_MEMORY)
        targets.check(
            "extra memory, 16x256x128x128, two threads", samples, "at most", 1, " samples"
        )


def back_ends(targets: Targets, device: str, names: list[str]) -> None:
    """The back ends side by side. Each call ends by waiting for the device."""
    for shape in [(32, 32, 5, 10), (32, 64, 32, 32), (8, 128, 64, 64)]:
        case = Case(random_costs(*shape).to(device))
        times = zip(names, seconds(*map(case.solver, names)), strict=True)
        shown = ", ".join(f"{name} {1000 * time:.3g} ms" for name, time in times)
        targets.note(f"{'x'.join(map(str, shape))} on {device}", shown)


def main() -> int:
    """Print the table."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    targets = Targets()
    costs_on_cells(targets)
    costs_on_steps(targets)
    if find_spec("pyastar2d"):
        against_pyastar(targets)
    scaling(targets)
    two_threads(targets)
    in_new_processes(targets)
    back_ends(targets, "cpu", ["host", "torch"])
    if torch.cuda.is_available():
        back_ends(targets, "cuda", ["host", "torch", "triton"])
    if torch.backends.mps.is_available():
        back_ends(targets, "mps", ["host", "torch"])
    return 1 if targets.missed else 0


if __name__ == "__main__":
    raise SystemExit(main())
