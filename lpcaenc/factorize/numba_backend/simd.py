"""Vectors of float32 for Numba, written as portable LLVM IR.

LLVM's own vectoriser will not hold a block of sums in registers or transpose a tile, so the kernel says
so itself. No instruction here belongs to one processor, and none is subject to fast-math reordering.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
#: One register's worth. Numba keys its disk cache by the same features.
LANES = 16 if "+avx512f" in _FEATURES else 8

_I32 = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(_I32, LANES)


class _Vector(types.Type):
    pass


vector = _Vector("vector")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _lanes(indices: list[int]) -> ir.Constant:
    return ir.Constant(_INTS, indices)


def _splat(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(ir.Constant(_FLOATS, ir.Undefined), scalar, _I32(0))
    return builder.shuffle_vector(first, first, _lanes([0] * LANES))


def _vectors(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """Return the values as vectors, spreading each number over all lanes."""
    return [
        value if kind == vector else _splat(builder, context.cast(builder, value, kind, types.float32))
        for kind, value in zip(kinds, values, strict=True)
    ]


def _call(builder: Any, name: str, *operands: Any) -> Any:
    signature = ir.FunctionType(_FLOATS, [_FLOATS] * len(operands))
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f32"), operands)


def _address(builder: Any, pointer: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [offset]), _FLOATS.as_pointer())


def _load(builder: Any, pointer: Any, offset: Any) -> Any:
    return builder.load(_address(builder, pointer, offset), align=4, typ=_FLOATS)


def _store(builder: Any, pointer: Any, offset: Any, value: Any) -> None:
    builder.store(value, _address(builder, pointer, offset), align=4)


def _lanewise(emit: Callable[..., Any]) -> Any:
    """Turn ``emit(builder, *vectors)`` into a function of vectors or numbers for use in kernels."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *_vectors(context, builder, signature.args, values))

    # Numba reads an intrinsic's number of arguments off its Python signature.
    by_arity = {
        1: lambda typing, a: (vector(a), lower),
        2: lambda typing, a, b: (vector(a, b), lower),
        3: lambda typing, a, b, c: (vector(a, b, c), lower),
    }
    return intrinsic(by_arity[emit.__code__.co_argcount - 1])


def _overload_operator(symbols: list[Any], instruction: str) -> None:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*_vectors(context, builder, signature.args, values), flags=["contract"])

    for symbol in symbols:
        type_callable(symbol)(lambda context: lambda a, b: vector if vector in (a, b) else None)
        for kinds in [(_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)]:
            lower_builtin(symbol, *kinds)(lower)


_overload_operator([operator.add, operator.iadd], "fadd")
_overload_operator([operator.sub, operator.isub], "fsub")
_overload_operator([operator.mul, operator.imul], "fmul")
_overload_operator([operator.truediv], "fdiv")


def _emit_power_of_two(builder: Any, x: Any) -> Any:
    return builder.bitcast(builder.shl(builder.bitcast(x, _INTS), _lanes([23] * LANES)), _FLOATS)


splat = _lanewise(lambda builder, x: x)
sqrt = _lanewise(lambda builder, x: _call(builder, "sqrt", x))
absolute = _lanewise(lambda builder, x: _call(builder, "fabs", x))
minimum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
maximum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
#: ``if_positive(x, a, b)`` is a where x > 0, and b elsewhere.
if_positive = _lanewise(lambda builder, x, a, b: builder.select(builder.fcmp_ordered(">", x, _FLOATS(None)), a, b))
# The float whose exponent field is the lowest bits of x.
_power_of_two = _lanewise(_emit_power_of_two)

_LOG2_E = math.log2(math.e)
# Adding this rounds a number, and leaves the integer in the lowest bits, biased as an exponent is.
_ROUNDER = 1.5 * 2**23 + 127


@njit(inline="always")
def _split_power(x: Any) -> tuple[Any, Any]:
    """Return 2^round(x) and x − round(x)."""
    rounded = x + _ROUNDER
    return _power_of_two(rounded), x - (rounded - _ROUNDER)


@njit(inline="always")
def exp2(x: Any) -> Any:
    """Return 2^x within 2e-7 for |x| < 126, by a minimax polynomial."""
    power, f = _split_power(x)
    tail = 5.5507133e-2 + f * (9.6755413e-3 + f * 1.3276472e-3)
    return power * (1.0000001 + f * (6.9314697e-1 + f * (2.4022120e-1 + f * tail)))


@njit(inline="always")
def exp_as_ratio(x: Any) -> tuple[Any, Any]:
    """Return two vectors whose ratio is eˣ within 1e-6, for |x| < 80. It is cheaper where one has to divide anyway."""
    power, f = _split_power(x * _LOG2_E)
    even = f * f + 25.039107
    return (even + 8.6778388 * f) * power, even + -8.6778388 * f


@intrinsic
def if_bit(typing: Any, bits: Any, a: Any, b: Any) -> Any:
    """Return a in the lanes whose bit is set, and b in the others."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        mask = builder.bitcast(builder.trunc(values[0], ir.IntType(LANES)), ir.VectorType(ir.IntType(1), LANES))
        return builder.select(mask, *_vectors(context, builder, signature.args[1:], values[1:]))

    return vector(types.uint32, a, b), emit


@intrinsic
def lane(typing: Any, value: Any, index: Any) -> Any:
    return types.float32(vector, types.intp), lambda context, builder, _, values: builder.extract_element(*values)


@intrinsic
def pointer_to(typing: Any, array: Any) -> Any:
    """Return a bare pointer, which costs no reference counting. The caller keeps the array alive."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_array(array)(context, builder, values[0]).data

    return types.CPointer(array.dtype)(array), emit


@intrinsic
def shift(typing: Any, pointer: Any, offset: Any) -> Any:
    return pointer(pointer, types.intp), lambda context, builder, _, values: builder.gep(values[0], [values[1]])


@intrinsic
def load(typing: Any, pointer: Any, offset: Any) -> Any:
    return vector(pointer, types.intp), lambda context, builder, _, values: _load(builder, *values)


@intrinsic
def store(typing: Any, pointer: Any, offset: Any, value: Any) -> Any:
    return types.void(pointer, types.intp, vector), lambda context, builder, _, values: _store(builder, *values)


@intrinsic
def transpose(typing: Any, source: Any, source_stride: Any, target: Any, target_stride: Any) -> Any:
    """Transpose a tile of ``LANES × LANES``, given the distances between its rows."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        source, source_stride, target, target_stride = values
        rows = [_load(builder, source, builder.mul(source_stride, source_stride.type(r))) for r in range(LANES)]
        # Swap the off-diagonal blocks of every 2 × 2 arrangement, at each block size.
        for block in (2**power for power in range(LANES.bit_length() - 1)):
            upper = _lanes([LANES + c - block if c & block else c for c in range(LANES)])
            lower = _lanes([LANES + c if c & block else c + block for c in range(LANES)])
            for r in (r for r in range(LANES) if not r & block):
                pair = rows[r], rows[r + block]
                rows[r], rows[r + block] = builder.shuffle_vector(*pair, upper), builder.shuffle_vector(*pair, lower)
        for r, row in enumerate(rows):
            _store(builder, target, builder.mul(target_stride, target_stride.type(r)), row)

    return types.void(source, types.intp, target, types.intp), emit


def _emit_outer(builder: Any, sums: list[Any], scalars: Any, factor: Any) -> list[Any]:
    spread = (_splat(builder, builder.load(builder.gep(scalars, [_I32(r)]))) for r in range(len(sums)))
    return [_call(builder, "fmuladd", scalar, factor, total) for scalar, total in zip(spread, sums, strict=True)]


@intrinsic(prefer_literal=True)
def zero_sums(typing: Any, count: Any) -> Any:
    """Return a tuple of ``count`` zero vectors, where that is a constant."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    kind = types.UniTuple(vector, count.literal_value)
    return kind(count), lambda context, *_: context.get_constant_null(kind)


@intrinsic
def add_outer(typing: Any, sums: Any, scalars: Any, factor: Any) -> Any:
    """Return the tuple of ``sums[r] + scalars[r] · factor``."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        totals = _emit_outer(builder, cgutils.unpack_tuple(builder, values[0]), *values[1:])
        return context.make_tuple(builder, sums, totals)

    return sums(sums, scalars, vector), emit


@intrinsic(prefer_literal=True)
def product(
    typing: Any, rows: Any, adds: Any, out: Any, scalars: Any, scalar_stride: Any, vectors: Any, depth: Any
) -> Any:
    """Set (or, if ``adds``, increase) vector r of ``out`` to ``Σ_d scalars[d · stride + r] · vector d of vectors``.

    ``rows`` and ``adds`` are constants, so that the sums stay in registers.
    """
    if not isinstance(rows, types.IntegerLiteral) or not isinstance(adds, types.BooleanLiteral):
        return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        out, scalars, scalar_stride, vectors, depth = values[2:]
        index = depth.type
        sums = [
            cgutils.alloca_once_value(
                builder, _load(builder, out, index(r * LANES)) if adds.literal_value else _FLOATS(None)
            )
            for r in range(rows.literal_value)
        ]
        with cgutils.for_range(builder, depth) as loop:
            factor = _load(builder, vectors, builder.mul(loop.index, index(LANES)))
            row = builder.gep(scalars, [builder.mul(loop.index, scalar_stride)])
            totals = _emit_outer(builder, [builder.load(total) for total in sums], row, factor)
            for value, total in zip(totals, sums, strict=True):
                builder.store(value, total)
        for r, total in enumerate(sums):
            _store(builder, out, index(r * LANES), builder.load(total))

    return types.void(rows, adds, out, scalars, types.intp, vectors, types.intp), emit
