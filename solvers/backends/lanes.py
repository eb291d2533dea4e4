"""Vector instructions for numba kernels: each call works on `LANES` floats at once.

LLVM vectorises a plain loop only if it can prove that the arrays do not overlap. These calls become
portable LLVM vectors, so they run on any CPU.

Memory is reached through pointers, which have no reference count and no test for a negative
index. numba frees an array after its last use by name, and a pointer is no such use. So take the
`address` only of a function's own arguments, which its caller keeps alive.

numba's cache does not notice a change to a called function in another file. After changing any
file in this folder, delete its `__pycache__`.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, register_model

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES

LANES = 16 if "+avx512f" in _FEATURES else 8
"""As many float32 as fit one register of the processor that numba compiles for, or two of NEON."""

Pointer = Any
Vector = Any

_INDEX = ir.IntType(32)


class _Lanes(types.Type):  # type: ignore[misc]
    """`LANES` floats."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        lane = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(lane, LANES))


register_model(_Lanes)(_LanesModel)

_instruction: Callable[[Callable[..., Any]], Any] = intrinsic
"""Its function maps the arguments' types to a signature, and a function that emits the code."""


def _emits(emit: Callable[..., Any]) -> Callable[..., Any]:
    """numba's form of `emit(code, *values)`."""
    return lambda _context, code, _signature, values: emit(code, *values)


def _at(code: Any, pointer: Any, index: Any, kind: Any) -> Any:
    return code.bitcast(code.gep(pointer, [index]), kind.as_pointer())


@_instruction
def address(_: Any, array: Any) -> Any:
    """A pointer to the first entry of a contiguous array."""

    def emit(context: Any, code: Any, _signature: Any, values: Any) -> Any:
        return context.make_array(array)(context, code, values[0]).data

    return types.CPointer(array.dtype)(array), emit


@_instruction
def shifted(_: Any, pointer: Any, entries: Any) -> Any:
    """A pointer to `pointer[entries]`."""
    return pointer(pointer, types.int64), _emits(lambda code, at, by: code.gep(at, [by]))


@_instruction
def load(_: Any, pointer: Any, index: Any) -> Any:
    """The vector that starts at `pointer[index]`."""

    def emit(context: Any, code: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        return code.load(_at(code, values[0], values[1], kind), align=1)

    return _Lanes(pointer.dtype)(pointer, types.int64), emit


@_instruction
def store(_: Any, pointer: Any, index: Any, vector: Any) -> Any:
    """Write a vector, from `pointer[index]` on."""

    def emit(code: Any, at: Any, by: Any, value: Any) -> None:
        code.store(value, _at(code, at, by, value.type), align=1)

    return types.void(pointer, types.int64, _Lanes(pointer.dtype)), _emits(emit)


@_instruction
def spread(_: Any, like: Any, number: Any) -> Any:
    """A vector with `number` in each lane, in the type that the pointer `like` points to."""

    def emit(code: Any, _like: Any, value: Any) -> Any:
        empty = ir.VectorType(value.type, LANES)(ir.Undefined)
        first = code.insert_element(empty, value, _INDEX(0))
        return code.shuffle_vector(first, empty, ir.VectorType(_INDEX, LANES)(0))

    return _Lanes(like.dtype)(like, like.dtype), _emits(emit)


def _by_lane(emit: Callable[..., Any]) -> Any:
    """An instruction that makes one vector of two."""
    return _instruction(lambda _, first, second: (first(first, first), _emits(emit)))


def _lesser(code: Any, first: Any, second: Any) -> Any:
    return code.select(code.fcmp_ordered("<", first, second), first, second)


plus = _by_lane(lambda code, first, second: code.fadd(first, second))
minus = _by_lane(lambda code, first, second: code.fsub(first, second))
least = _by_lane(_lesser)
most = _by_lane(lambda code, a, b: code.select(code.fcmp_ordered(">", a, b), a, b))
"""Where one of the two is NaN, `least` and `most` give the second."""


@_instruction
def any_less(_: Any, first: Any, second: Any) -> Any:
    """Whether `first < second` in any lane."""

    def emit(code: Any, a: Any, b: Any) -> Any:
        bits = code.bitcast(code.fcmp_ordered("<", a, b), ir.IntType(LANES))
        return code.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(first, first), _emits(emit)


@_instruction
def least_lane(_: Any, vector: Any) -> Any:
    """The least number of a vector that has no NaN."""

    def emit(code: Any, value: Any) -> Any:
        for bit in range(LANES.bit_length() - 1):
            order = ir.VectorType(_INDEX, LANES)([lane ^ 1 << bit for lane in range(LANES)])
            value = _lesser(code, value, code.shuffle_vector(value, value, order))
        return code.extract_element(value, _INDEX(0))

    return vector.dtype(vector), _emits(emit)


@_instruction
def transpose(_: Any, source: Any, rows: Any, target: Any) -> Any:
    """Copy a square of `LANES` a side: `source[rows[i] + j]` goes to `target[j·LANES + i]`."""

    def emit(context: Any, code: Any, _signature: Any, values: Any) -> None:
        kind = context.get_value_type(_Lanes(source.dtype))
        starts = [code.load(code.gep(values[1], [_INDEX(i)])) for i in range(LANES)]
        vectors = [code.load(_at(code, values[0], start, kind), align=1) for start in starts]
        for bit in range(LANES.bit_length() - 1):  # Swap that bit of the row and of the column.
            size = 1 << bit
            low = [j - size + LANES if j & size else j for j in range(LANES)]
            orders = [ir.VectorType(_INDEX, LANES)([j + up for j in low]) for up in (0, size)]
            vectors = [
                code.shuffle_vector(vectors[i & ~size], vectors[i | size], orders[i >> bit & 1])
                for i in range(LANES)
            ]
        for j, vector in enumerate(vectors):
            code.store(vector, _at(code, values[2], _INDEX(j * LANES), kind), align=1)

    return types.void(source, rows, source), emit
