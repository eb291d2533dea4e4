"""The solver's speed and memory: `python -m benchmarks.solver [PART...]`.

The solver is timed through `shortest_path`, checks included. The peers are scipy's Dijkstra on
graphs that are built, weights and all, before its clock starts; pyastar2d, if it is installed; and
release 0.2.0, from the git history. Times on one thread are CPU times. A target that is not yet
reached is marked so, and the exit status is 1 only if the solver falls behind what it has reached.
"""

import os
import subprocess
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import torch

from benchmarks.solver_cases import Case, random_costs, random_graph, rooms, seconds, solver_of
from benchmarks.targets import Targets, run_parts
from wayfox.solvers import shortest_path
from wayfox.solvers.backends.lanes import LANES

_RELEASE = "1b56c97"

_FIRST_BATCH = """
import time, torch
begun = time.process_time()
from wayfox.solvers import shortest_path
shortest_path(torch.rand(32, 32, 5, 10), torch.zeros(32, 2, dtype=torch.long))
print(time.process_time() - begun)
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


def against_scipy(
    targets: Targets, name: str, case: Case, factor: float, held: float | None = None
) -> None:
    """One thread, side by side, after checking that both find the same totals."""
    solver, peer = case.solver(), case.scipy()
    np.testing.assert_allclose(solver().cost, peer(), rtol=1e-4)
    ours, theirs, *reads = seconds(solver, peer, *case.reads())
    times = f"{1000 * ours:.3g} ms, one read {1000 * min(reads):.3g}, scipy {1000 * theirs:,.1f}"
    targets.check(f"{name}: {times}", theirs / ours, "at least", factor, " times", held)


def costs_on_cells(targets: Targets) -> None:
    """Grids and a graph, with and without a time axis."""
    against_scipy(targets, "32x32x5x10", Case(random_costs(32, 32, 5, 10)), 200, 80)
    for shape in [(24, 72, 27, 38), (32, 64, 32, 32), (12, 100, 45, 51), (8, 128, 64, 64)]:
        against_scipy(targets, "x".join(map(str, shape)), Case(random_costs(*shape)), 700, 180)
    on_graph = Case(random_costs(32, 64, 1000), graph=random_graph(1000, 8))
    against_scipy(targets, "graph, 32x64x1000, 8 edges each", on_graph, 30)
    static = Case(random_costs(64, 32, 32), moves=8)
    against_scipy(targets, "no time axis, 64x32x32, 8 moves", static, 8, 6)


def main_case(targets: Targets) -> None:
    """24x72x27x38 against one read of its costs. A free end leaves fewer cells out."""
    case = Case(random_costs(24, 72, 27, 38))
    free_end = partial(shortest_path, *case.solver().args[:2])
    ours, free, *reads = seconds(case.solver(), free_end, *case.reads())
    name = f"24x72x27x38: {1000 * ours:.3g} ms against one read"
    targets.check(name, ours / min(reads), "at most", 2.5, " times", 4)
    targets.note("the same with a free end", f"{free / min(reads):.3g} times")


def beside_the_release(targets: Targets) -> None:
    """The same paths as release 0.2.0's, and how much sooner."""
    cases = [Case(random_costs(*shape)) for shape in [(32, 32, 5, 10), (24, 72, 27, 38)]]
    cases += [Case(torch.ones(1, side, side), moves=8) for side in (128, 1024)]
    with TemporaryDirectory() as folder:
        released = solver_of(_RELEASE, Path(folder))
        for case in cases:
            peer = partial(released, *case.solver().args, moves=case.moves)
            assert torch.equal(case.solver()().cells, peer().cells)
            ours, theirs = seconds(case.solver(), peer)
            name = f"{'x'.join(map(str, case.costs.shape))}: 0.2.0 takes {1000 * theirs:.3g} ms"
            targets.check(name, theirs / ours, "at least", 1, " times as long", 0.7)


def costs_on_steps(targets: Targets) -> None:
    """`move_costs` and `edge_costs` in each of their shapes, with a time axis."""
    costs = random_costs(24, 72, 27, 38)
    for moves in (4, 8):
        for shape in [(moves,), (24, moves, 27, 38), (24, 71, moves, 27, 38)]:
            case = Case(costs, moves, step_costs=random_costs(*shape))
            against_scipy(targets, f"24x72x27x38, move_costs {list(shape)}", case, 100, 45)
    costs, graph = random_costs(32, 64, 1000), random_graph(1000, 8)
    for shape in [(32, 8000), (32, 63, 8000)]:
        case = Case(costs, graph=graph, step_costs=random_costs(*shape))
        against_scipy(targets, f"graph, 32x64x1000, edge_costs {list(shape)}", case, 30)


def maps(targets: Targets) -> None:
    """No time axis, against pyastar2d. Its A* is at its best on uniform costs."""
    if not find_spec("pyastar2d"):
        targets.note("maps", "not run: pip install pyastar2d")
        return
    for shape in [(64, 32, 32), (1, 128, 128), (1, 1024, 1024)]:
        kinds = {"uniform": (torch.ones(shape), 1), "random": (10 * random_costs(*shape), 2)}
        if shape[0] == 1:
            kinds["rooms"] = rooms(shape[1]), 2
        for kind, (costs, factor) in kinds.items():
            solver, peer = Case(costs, moves=8).solver(), Case(costs, moves=8).pyastar()
            np.testing.assert_allclose(solver().cost, peer(), rtol=1e-4)
            ours, theirs = seconds(solver, peer)
            name = f"no time axis, {'x'.join(map(str, shape))}, 8 moves, {kind}"
            times = f"{1000 * ours:.3g} ms, pyastar2d {1000 * theirs:.3g} ms"
            if shape[0] == 1:
                held = 0.5 if kind == "uniform" else 1
                targets.check(f"{name}: {times}", theirs / ours, "at least", factor, " times", held)
            else:
                targets.note(name, times)


def with_avx2(targets: Targets) -> None:
    """On a processor with AVX-512, the main case again, compiled for AVX2."""
    if LANES == 16:
        print("\nWith AVX2:\n", flush=True)
        haswell = os.environ | {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}
        command = [sys.executable, "-m", "benchmarks.solver", "main_case"]
        targets.missed += subprocess.run(command, env=haswell, check=False).returncode != 0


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
    """A large batch on two threads and on one. The target needs two idle cores."""
    solver = Case(random_costs(128, 128, 64, 64)).solver()

    def on(threads: int) -> None:
        torch.set_num_threads(threads)
        solver()

    two, one = seconds(partial(on, 2), partial(on, 1), clock=perf_counter)
    targets.check(
        "128x128x64x64, two threads against one", one / two, "at least", 1.6, " times", 0.8
    )


def in_new_processes(targets: Targets) -> None:
    """Start-up with a warm compile cache, and peak memory."""

    def printed(script: str) -> float:
        return float(subprocess.check_output([sys.executable, "-c", script]))

    first = min(printed(_FIRST_BATCH) for _ in range(3))
    targets.check("first batch after importing torch", first, "under", 1, " s", 2)
    if sys.platform == "linux":
        samples = printed(_PEAK_MEMORY)
        targets.check(
            "extra memory, 16x256x128x128, two threads", samples, "at most", 1, " samples"
        )


def back_ends(targets: Targets) -> None:
    """The back ends side by side, on a GPU if there is one. Each call waits for the device."""
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    names = ["host", "torch", "triton", "auto"] if device.type == "cuda" else ["host", "torch"]

    def costs(*shape: int) -> torch.Tensor:
        return random_costs(*shape).to(device)

    shapes = [(32, 32, 5, 10), (24, 72, 27, 38), (8, 128, 64, 64)]
    shapes += [(1, 32, 5, 10), (1024, 64, 32, 32), (1, 512, 256, 256)] * (device.type != "cpu")
    cases = {"x".join(map(str, shape)): Case(costs(*shape)) for shape in shapes}
    cases["24x72x27x38, move_costs"] = Case(
        costs(24, 72, 27, 38), 4, None, costs(24, 71, 4, 27, 38)
    )
    cases["graph, 32x64x1000"] = Case(costs(32, 64, 1000), graph=random_graph(1000, 8))
    for name, case in cases.items():
        solvers = [case.solver(each) for each in names]
        assert all(torch.equal(solve().cells, solvers[0]().cells) for solve in solvers)
        times = zip(names, seconds(*solvers, clock=perf_counter), strict=True)
        targets.note(f"{name} on {device}", ", ".join(f"{k} {1000 * t:.3g} ms" for k, t in times))


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(1)
    speeds = [costs_on_cells, main_case, costs_on_steps, maps, beside_the_release]
    others = [scaling, two_threads, in_new_processes, back_ends, with_avx2]
    raise SystemExit(run_parts([*speeds, *others], sys.argv[1:]))
