"""The sweep over time as one Triton kernel, so that costs never leave the GPU.

One program solves one sample. It keeps two rows of the table, and for each (step, vertex) the way
by which the cheapest path came. Ways are tried in the host's order and only a strictly cheaper one
wins, which is the rule for ties. A graph is a grid of one row. The kernel also checks the input
and writes the whole plan, since each further launch takes as long as a small batch does.
"""

# Triton reads annotations as its own types, so the kernels' arguments are all `tl` types.
# mypy: disallow-untyped-decorators=False

from functools import lru_cache

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from wayfox.solvers.backends.links import graph_links, ways_of
from wayfox.solvers.graph import Graph
from wayfox.solvers.moves import Offsets
from wayfox.solvers.plan import Plan
from wayfox.solvers.problem import Problem

_MAX_BLOCK, _MAX_WARPS = 2048, 32


@triton.jit(do_not_specialize=["horizon", "height", "width"])
def sweep_kernel(
    costs: tl.tensor,  # [B, T, V]
    terminal: tl.tensor,  # [B, V] or None
    paid: tl.tensor,  # [B, T - 1, M or E, V] step costs or None, and
    strides: tl.tuple,  # their strides
    start: tl.tensor,  # [B, 2], or [B] on a graph
    goal: tl.tensor,  # likewise, or None
    ways: tl.tensor,  # [K, 4], as from `ways_of`
    first: tl.tensor,  # [V + 1], where each vertex's ways begin; None on a grid
    rows: tl.tensor,  # [B, 2, V] scratch
    chosen: tl.tensor,  # [B, T, V] scratch
    cells: tl.tensor,  # The results, as in `Plan`
    total: tl.tensor,
    length: tl.tensor,
    taken: tl.tensor,
    horizon: tl.tensor,
    height: tl.tensor,
    width: tl.tensor,
    WAYS: tl.constexpr,
    CUT_CORNERS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Sweep forward over time, choose the end, and walk back."""
    b, size, lanes = tl.program_id(0).to(tl.int64), height * width, tl.arange(0, BLOCK)
    inf = float("inf")
    rows += b * 2 * size
    origin = _number(start, b, height, width, first is None)
    wanted = origin if goal is None else _number(goal, b, height, width, first is None)
    valid = (lanes >= 0) & (origin >= 0) & (wanted >= 0)

    t = tl.zeros([], tl.int64)
    while t < horizon:
        before, now, base = rows + (t + 1) % 2 * size, rows + t % 2 * size, (b * horizon + t) * size
        done = tl.zeros([], tl.int32)
        while done < size:
            v = done + lanes
            inside, moving = v < size, (v < size) & (t > 0)
            cost = tl.load(costs + base + v, inside, other=0.0)
            valid &= cost * horizon * 4 > -inf  # `Problem.floor`
            best = tl.load(before + v, moving, other=inf)
            best, way = tl.where((t == 0) & (v == origin), 0, best), tl.full([BLOCK], -1, tl.int32)
            step = (ways, before, costs + base, strides, b, t, v, height, width)
            if first is None:
                for k in tl.static_range(WAYS):
                    best, way = _cheaper(best, way, k, moving, paid, step, True, CUT_CORNERS)
            else:
                edge = tl.load(first + v, moving, other=0)
                last = tl.load(first + v + 1, moving, other=0)
                left = tl.max(last - edge, 0)
                while left > 0:
                    there = edge < last
                    best, way = _cheaper(best, way, edge * there, there, paid, step, False, True)
                    edge, left = edge + 1, left - 1
            tl.store(now + v, best + cost, inside)
            tl.store(chosen + base + v, way, inside)
            done += BLOCK
        tl.debug_barrier()  # The next step reads what other threads wrote in this one.
        t += 1

    least, end = tl.full([], inf, costs.dtype.element_ty), origin
    done = tl.zeros([], tl.int32)
    while done < size:
        v = done + lanes
        entry = tl.load(rows + (horizon - 1) % 2 * size + v, v < size, other=inf)
        if terminal is not None:
            extra = tl.load(terminal + b * size + v, v < size, other=0.0)
            valid &= extra * horizon * 4 > -inf
            entry += extra
        if goal is not None:
            entry = tl.where(v == wanted, entry, inf)
        lowest = tl.min(entry, 0)
        end = tl.where(lowest < least, tl.min(tl.where(entry == lowest, v, size), 0), end)
        least = tl.where(lowest < least, lowest, least)
        done += BLOCK
    least = tl.where(tl.min(valid.to(tl.int32), 0) == 1, least, float("nan"))
    tl.store(total + b, least)

    here, moved = tl.where(least < inf, end, origin), tl.zeros([], tl.int64)
    while t > 0:
        t -= 1
        place = b * horizon + t
        if first is None:
            tl.store(cells + 2 * place, here // width)
        tl.store(cells + (2 * place + 1 if first is None else place), here % width)
        came = tl.load(chosen + place * size + here, least < inf, other=-1)
        move, down, across, _ = _way(ways, tl.maximum(came, 0))
        tl.store(taken + place - b - 1, tl.where(came < 0, -1, move), t > 0)
        here = tl.where(came < 0, here, here - down * width - across)
        moved = tl.where(came < 0, moved, tl.maximum(moved, t))
    tl.store(length + b, moved)


@triton.jit
def _number(
    cells: tl.tensor, b: tl.tensor, height: tl.tensor, width: tl.tensor, GRID: tl.constexpr
) -> tl.tensor:
    """The vertex of sample b's cell, or -1 if it is off the grid or graph."""
    row = tl.load(cells + 2 * b) if GRID else 0 * b
    column = tl.load(cells + (2 * b + 1 if GRID else b))
    inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
    return tl.where(inside, row * width + column, -1).to(tl.int32)


@triton.jit
def _way(ways: tl.tensor, k: tl.tensor) -> tl.tuple:
    row = ways + 4 * k
    return tl.load(row), tl.load(row + 1), tl.load(row + 2), tl.load(row + 3)


@triton.jit
def _cheaper(
    best: tl.tensor,
    way: tl.tensor,
    k: tl.tensor,
    there: tl.tensor,
    paid: tl.tensor,
    step: tl.tuple,
    GRID: tl.constexpr,
    CUT_CORNERS: tl.constexpr,
) -> tl.tuple:
    """The `best` total and its `way` into each vertex, after also trying way k where `there`."""
    ways, before, costs, strides, b, t, v, height, width = step
    move, down, across, diagonal = _way(ways, k)
    source, inf = v - across, float("inf")
    if GRID:
        row, column, source = v // width - down, v % width - across, source - down * width
        there &= (row >= 0) & (row < height) & (column >= 0) & (column < width)
    if not CUT_CORNERS:
        there &= tl.load(costs + v - across, there & (diagonal == 1), other=0.0) < inf
        there &= tl.load(costs + source + across, there & (diagonal == 1), other=0.0) < inf
    entry = tl.load(before + source, there, other=inf)
    if paid is not None:
        place = b * strides[0] + (t - 1) * strides[1] + move.to(tl.int64) * strides[2]
        entry += tl.load(paid + place + source * strides[3], there, other=0.0)
    return tl.where(entry < best, entry, best), tl.where(entry < best, k, way)


def solve_with_triton(problem: Problem) -> Plan:
    """The plan for costs with a time axis."""
    costs, paid, device = problem.costs.contiguous(), problem.step_costs, problem.costs.device
    (samples, horizon), (height, width) = costs.shape[:2], (1, *problem.space)[-2:]
    given = (problem.terminal, problem.start, problem.goal)
    terminal, start, goal = (x if x is None else x.to(device).contiguous() for x in given)
    ways, first = _ways_on(problem.graph, height, width, problem.moves, device)
    if paid is not None:
        paid = paid.flatten(3) if problem.graph is None else paid[..., None]
        paid = paid.expand(-1, horizon - 1, -1, height * width)
    scratch = costs.new_empty(samples, 2, height, width), ways.new_empty(costs.shape)
    shapes = (samples, horizon, *problem.start.shape[1:]), (samples,), (samples, horizon - 1)
    cells, length, taken = (costs.new_empty(shape, dtype=torch.int64) for shape in shapes)
    total = costs.new_empty(samples)
    block = min(max(1 << (height * width - 1).bit_length(), 32), _MAX_BLOCK)

    with torch.cuda.device_of(costs):
        sweep_kernel[(samples,)](
            *(costs, terminal, paid, (0,) if paid is None else paid.stride(), start, goal),
            *(ways, first, *scratch, cells, total, length, taken, horizon, height, width),
            *(len(ways) - 1 if first is None else 0, problem.cut_corners, block),
            num_warps=min(block // 32, _MAX_WARPS),
        )
    if problem.step_costs is not None:  # The kernel does not read those of loops, or off the grid.
        total = total.where((problem.step_costs > problem.floor).flatten(1).all(dim=1), torch.nan)
    return problem.plan(cells, total, length, taken)


@lru_cache(maxsize=16)
def _ways_on(
    graph: Graph | None, height: int, width: int, moves: int | Offsets, device: torch.device
) -> tuple[Tensor, Tensor | None]:
    """The kernel's `ways` and `first`. A spare way at the end is read where there are no others."""
    ways, first = ways_of(height, width, moves), None
    if graph is not None:
        links = graph_links(graph, incoming=True)
        ways = np.stack([links.steps, 0 * links.steps, -links.others, links.beside], axis=1)
        first = torch.tensor(links.first, dtype=torch.int32, device=device)
    return torch.tensor(np.pad(ways, ((0, 1), (0, 0))), dtype=torch.int32, device=device), first
