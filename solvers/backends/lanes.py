"""The grid sweep's inner loop, written in vector instructions.

Left to itself, LLVM cannot prove that two steps of one table do not overlap. It guards its
vectorised loop with a test that always fails, and the scalar loop behind it is many times slower.

numba's cache does not notice a change to this file: touch `sweep.py` after one.
"""

from math import inf
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16


def _relax(_: Any, table: Any, costs: Any, fences: Any, run: Any, diagonal: Any) -> Any:
    """Set a run of entries to their cost plus the least of their neighbours a step before.

    Args:
        table: `[T, V + 2·margin]`, contiguous, as are the others.
        costs: `[T·V]`.
        fences: `[2, V]`: +inf where a cell has no neighbour to its left, or right; else -inf.
        run: the step, the first cell, the cell after the last, and the grid's width.
        diagonal: whether there are 8 moves.

    Returns:
        False if one of the run's costs is NaN or -inf.
    """

    def emit(context: Any, code: Any, signature: Any, values: Any) -> Any:
        entries, prices, bars = (
            context.make_array(kind)(context, code, value)
            for kind, value in zip(signature.args[:3], values[:3], strict=True)
        )
        t, low, high, width = cgutils.unpack_tuple(code, values[3])
        step, size = (code.extract_value(each.shape, 1) for each in (entries, bars))
        margin = code.ashr(code.sub(step, size), t.type(1))
        now = code.gep(entries.data, [code.add(code.mul(t, step), margin)])
        rows = [now, code.gep(now, [code.neg(step)]), code.gep(prices.data, [code.mul(t, size)])]
        rows += [bars.data, code.gep(bars.data, [size])]

        valid = cgutils.alloca_once_value(code, cgutils.true_bit)
        room = code.sub(high, low)
        for lanes, order in ((LANES, ">="), (1, "<")):
            for moves, asked in ((8, values[4]), (4, code.not_(values[4]))):
                fits = code.icmp_signed(order, room, t.type(LANES))
                with code.if_then(code.and_(asked, fits)):
                    vector = ir.VectorType(context.get_value_type(table.dtype), lanes)
                    flags = ir.VectorType(ir.IntType(table.dtype.bitwidth), lanes)
                    code.store(_loop(code, vector, flags, moves, rows, low, high, width), valid)
        return code.load(valid)

    return types.boolean(table, costs, fences, run, diagonal), emit


def _loop(
    code: Any, vector: Any, flags: Any, moves: int, rows: list[Any], low: Any, high: Any, width: Any
) -> Any:
    """Emit the loop over one `vector` of cells or more; its value is `relax`'s."""
    now, before, costs, *fences = rows
    integer = low.type

    def address(row: Any, cell: Any) -> Any:
        return code.bitcast(code.gep(row, [cell]), vector.as_pointer())

    def load(row: Any, cell: Any) -> Any:
        return code.load(address(row, cell), align=1)

    def pick(order: str, first: Any, second: Any) -> Any:
        """The second if the first is NaN, so a fence hides whatever lies behind it."""
        return code.select(code.fcmp_ordered(order, first, second), first, second)

    def column(cell: Any) -> Any:
        above, below = load(before, code.sub(cell, width)), load(before, code.add(cell, width))
        return pick("<", pick("<", above, below), load(before, cell))

    def fill(cell: Any) -> None:
        cost, best = load(costs, cell), column(cell)
        for way, fence in zip((-1, 1), fences, strict=True):
            beside = code.add(cell, integer(way))
            side = column(beside) if moves == 8 else load(before, beside)
            best = pick("<", best, pick(">", side, load(fence, cell)))
        code.store(code.fadd(best, cost), address(now, cell), align=1)
        passed = code.sext(code.fcmp_ordered(">", cost, vector(-inf)), flags)
        code.store(code.and_(code.load(valid), passed), valid)

    valid = cgutils.alloca_once_value(code, flags(-1))
    final = code.sub(high, integer(vector.count))
    with cgutils.for_range_slice(code, low, final, integer(vector.count)) as (cell, _):
        fill(cell)
    fill(final)  # It may overlap the one before, and then writes the same values again.
    bits = code.bitcast(code.icmp_signed("<", code.load(valid), flags(0)), ir.IntType(vector.count))
    return code.icmp_signed("==", bits, bits.type(-1))


relax: Any = intrinsic(_relax)
