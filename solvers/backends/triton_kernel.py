"""The sweep over time and the walk back as Triton kernels, so that costs never leave the GPU.

One program solves one sample. It keeps two rows of the table, and for each (step, vertex) the entry
of the `Links` by which the cheapest path came. They are tried in the host's order and only a
strictly cheaper one wins, which is the rule for ties.
"""

# Triton reads annotations as its own types, so the kernels' arguments are all `tl` types.
# mypy: disallow-untyped-decorators=False

from functools import lru_cache
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from wayfox.solvers.backends.links import links_into
from wayfox.solvers.backends.tensors import Walk
from wayfox.solvers.problem import Problem

_MAX_BLOCK, _MAX_WARPS = 2048, 32


@triton.jit(do_not_specialize=["horizon", "size"])
def sweep_kernel(
    costs: tl.tensor,  # [B, T, V]
    paid: tl.tensor,  # [B, T - 1, M or E, V] step costs or None, and
    strides: tl.tuple,  # their strides
    links: tl.tuple,
    rows: tl.tensor,  # [B, 2, V], the totals of even and of odd steps. Those of step 0 are given.
    chosen: tl.tensor,  # [B, T, V]
    horizon: tl.tensor,
    size: tl.tensor,
    CUT_CORNERS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """Fill `rows` and `chosen` from step 1 on."""
    lists, first, others, steps, beside = links
    b, t, inf = tl.program_id(0).to(tl.int64), tl.full([], 1, tl.int64), float("inf")
    while t < horizon:
        before, now = rows + (2 * b + (t + 1) % 2) * size, rows + (2 * b + t % 2) * size
        layer, done = (b * horizon + t) * size, tl.zeros([], tl.int32)
        while done < size:
            v = done + tl.arange(0, BLOCK)
            inside = v < size
            own = first + tl.load(lists + v, inside, other=0)
            entry, last = tl.load(own, inside, other=0), tl.load(own + 1, inside, other=0)
            best, way = tl.load(before + v, inside, other=inf), tl.full([BLOCK], -1, tl.int32)
            left = tl.max(last - entry, 0)
            while left > 0:
                source = v + tl.load(others + entry, entry < last, other=0)
                there = source != v
                if not CUT_CORNERS:
                    side = tl.load(beside + entry, there, other=0)
                    there &= tl.load(costs + layer + v + side, side != 0, other=0.0) < inf
                    there &= tl.load(costs + layer + source - side, side != 0, other=0.0) < inf
                offer = tl.load(before + source, there, other=inf)
                if paid is not None:
                    step = tl.load(steps + entry, there, other=0).to(tl.int64)
                    place = b * strides[0] + (t - 1) * strides[1] + step * strides[2]
                    offer += tl.load(paid + place + source * strides[3], there, other=0.0)
                best, way = tl.where(offer < best, offer, best), tl.where(offer < best, entry, way)
                entry, left = entry + 1, left - 1
            tl.store(now + v, best + tl.load(costs + layer + v, inside, other=0.0), inside)
            tl.store(chosen + layer + v, way, inside)
            done += BLOCK
        tl.debug_barrier()  # The next step reads what other threads wrote in this one.
        t += 1


@triton.jit(do_not_specialize=["horizon", "size"])
def walk_kernel(
    links: tl.tuple,
    chosen: tl.tensor,
    path: tl.tensor,  # [B, T], whose last vertices are given
    taken: tl.tensor,  # [B, T]
    horizon: tl.tensor,
    size: tl.tensor,
) -> None:
    """Fill `path`, and `taken` from step 1 on."""
    begin = tl.program_id(0).to(tl.int64) * horizon
    place = begin + horizon - 1
    here = tl.load(path + place)
    while place > begin:
        entry = tl.load(chosen + place * size + here)
        tl.store(taken + place, tl.load(links[3] + entry, entry >= 0, other=-1))
        here, place = here + tl.load(links[2] + entry, entry >= 0, other=0), place - 1
        tl.store(path + place, here)


def sweep_with_triton(problem: Problem, totals: Tensor) -> tuple[Tensor, Walk]:
    """A `sweep` for `solve_with_tensors`."""
    costs, paid = problem.costs.flatten(2).contiguous(), problem.step_costs
    samples, horizon, size = costs.shape
    if paid is not None:
        paid = paid.flatten(3) if problem.graph is None else paid[..., None]
        paid = paid.expand(-1, horizon - 1, -1, size)
    links = _links_on(costs.device, problem.graph, problem.space, problem.moves)
    rows, chosen = torch.stack([totals, totals], dim=1), links[0].new_empty(costs.shape)
    block = min(max(1 << (size - 1).bit_length(), 32), _MAX_BLOCK)
    strides, warps = (0,) if paid is None else paid.stride(), min(block // 32, _MAX_WARPS)
    with torch.cuda.device_of(costs):
        arguments = costs, paid, strides, links, rows, chosen, horizon, size
        sweep_kernel[(samples,)](*arguments, problem.cut_corners, block, num_warps=warps)

    def walk(end: Tensor) -> tuple[Tensor, Tensor]:
        path, taken = end.repeat(1, horizon), end.new_full((samples, horizon), -1)
        with torch.cuda.device_of(costs):
            walk_kernel[(samples,)](links, chosen, path, taken, horizon, size, num_warps=1)
        return path, taken

    return rows[:, (horizon - 1) % 2], walk


@lru_cache(maxsize=16)
def _links_on(device: torch.device, *rules: Any) -> tuple[Tensor, ...]:
    """The first five parts of `links_into`, each with a spare entry so that none is empty."""
    return tuple(torch.tensor(np.append(x, 0)).int().to(device) for x in links_into(*rules)[:5])
