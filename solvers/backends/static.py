"""What the two kernels for costs with no time axis share."""

import numpy as np

from wayfox.solvers.backends.compiling import Floats, Ints, compiled, inlined
from wayfox.solvers.backends.lanes import address


@inlined
def survey(costs: Floats, origin: int, goal: int) -> tuple[bool, bool]:
    """Whether no cost is negative or NaN, and whether one is zero, apart from the endpoints'.

    Every path pays for the endpoints, so a zero there breaks no tie. -1 stands for no endpoint.
    """
    values, valid, zeros = address(costs), True, 0
    for i in range(len(costs)):
        valid &= values[i] >= np.float32(0)
        zeros += values[i] == np.float32(0)
    zeros -= origin >= 0 and values[origin] == 0
    zeros -= goal >= 0 and goal != origin and values[goal] == 0
    return valid, zeros > 0


@inlined
def append_path(paths: Ints, used: int, parent: Ints, origin: int, end: int) -> tuple[Ints, int]:
    """Write a path after the `used` entries of `paths`. Return those, regrown, and its steps."""
    vertex, steps = end, 0
    while vertex != origin:
        vertex, steps = parent[vertex], steps + 1
    if used + steps >= len(paths):
        larger = np.empty(2 * (used + steps + 1), np.int64)
        for i in range(used):
            larger[i] = paths[i]
        paths = larger
    paths[used + steps] = end
    for i in range(used + steps, used, -1):
        paths[i - 1] = parent[paths[i]]
    return paths, steps


@compiled
def unpack(paths: Ints, samples: Ints, length: Ints, width: int, cells: Ints) -> None:
    """Write the paths of `samples`, given end to end, into `[B, T, 2 or 1]` cells or vertices.

    A path that is shorter than T repeats its end.
    """
    used = 0
    for b in samples:
        for t in range(cells.shape[1]):
            vertex = paths[used + min(t, length[b])]
            if cells.shape[2] == 2:
                cells[b, t, 0], cells[b, t, 1] = divmod(vertex, width)
            else:
                cells[b, t, 0] = vertex
        used += length[b] + 1
