"""Vector instructions for numba kernels: each call works on `LANES` floats at once.

LLVM vectorises a plain loop only if it can prove that the arrays do not overlap, and it never
packs comparisons into bits. These calls become portable LLVM vectors, so they run on any CPU.
Masks go straight from `less` to `where` or `as_bits`: without AVX-512, any other use of one is
many times slower.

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

from wayfox.solvers.backends.compiling import inlined

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES

LANES = 16 if "+avx512f" in _FEATURES else 8
"""As many float32 as fit one register of the processor that numba compiles for, or two of NEON."""

Pointer = Any
Vector = Any

_INDEX = ir.IntType(32)


class _Lanes(types.Type):  # type: ignore[misc]
    """`LANES` floats, or booleans."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        lane = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(lane, LANES))


register_model(_Lanes)(_LanesModel)
_MASK = _Lanes(types.boolean)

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


@_instruction
def lane_of(_: Any, vector: Any, lane: Any) -> Any:
    """One number of a vector."""
    return vector.dtype(vector, types.int64), _emits(lambda code, v, i: code.extract_element(v, i))


@_instruction
def plus(_: Any, first: Any, second: Any) -> Any:
    """The sum of two vectors."""
    return first(first, first), _emits(lambda code, a, b: code.fadd(a, b))


@_instruction
def less(_: Any, first: Any, second: Any) -> Any:
    """The mask of the lanes in which `first < second`. That is false for NaN."""
    return _MASK(first, first), _emits(lambda code, a, b: code.fcmp_ordered("<", a, b))


@_instruction
def where(_: Any, mask: Any, first: Any, second: Any) -> Any:
    """`first` in the lanes where the mask is true, and `second` in the others."""
    return first(_MASK, first, first), _emits(lambda code, m, a, b: code.select(m, a, b))


@_instruction
def as_bits(_: Any, mask: Any) -> Any:
    """A mask as an integer, whose lowest bit is the first lane."""

    def emit(code: Any, flags: Any) -> Any:
        return code.zext(code.bitcast(flags, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(_MASK), _emits(emit)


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


@inlined
def least(first: Vector, second: Vector) -> Vector:
    """The lesser in each lane, and `second` where one is NaN."""
    return where(less(first, second), first, second)


@inlined
def most(first: Vector, second: Vector) -> Vector:
    """The greater in each lane, and `second` where one is NaN."""
    return where(less(second, first), first, second)


@inlined
def checked(marks: Vector, costs: Vector, floor: Vector) -> Vector:
    """`marks`, with `floor` in each lane whose cost is not above it. Marks start at zero."""
    return where(less(floor, costs), marks, floor)
