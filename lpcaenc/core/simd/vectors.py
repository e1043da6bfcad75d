"""Vectors of float32 for Numba, written as portable LLVM IR.

LLVM's own vectoriser will not hold a block of sums in registers or transpose a tile, so the kernel says
so itself. No instruction here belongs to one processor, and none is subject to fast-math reordering.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic, lower_builtin, type_callable

from .lowering import (
    BLOCKS,
    FLOATS,
    I32,
    INTS,
    LANES,
    VectorType,
    as_vectors,
    emit_address,
    emit_call,
    emit_intrinsic,
    emit_load,
    emit_mask,
    emit_store,
    lane_constants,
    vector,
)


def _lanewise(emit: Callable[..., Any]) -> Any:
    """Turn ``emit(builder, *vectors)`` into a function of vectors or numbers for use in kernels."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *as_vectors(context, builder, signature.args, values))

    # Numba reads an intrinsic's number of arguments off its Python signature.
    by_arity = {
        1: lambda typing, a: (vector(a), lower),
        2: lambda typing, a, b: (vector(a, b), lower),
        3: lambda typing, a, b, c: (vector(a, b, c), lower),
    }
    return intrinsic(by_arity[emit.__code__.co_argcount - 1])


def _overload_operator(symbols: list[Any], instruction: str) -> None:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*as_vectors(context, builder, signature.args, values), flags=["contract"])

    for symbol in symbols:
        type_callable(symbol)(lambda context: lambda a, b: vector if vector in (a, b) else None)
        for kinds in [(VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)]:
            lower_builtin(symbol, *kinds)(lower)


_overload_operator([operator.add, operator.iadd], "fadd")
_overload_operator([operator.sub, operator.isub], "fsub")
_overload_operator([operator.mul, operator.imul], "fmul")
_overload_operator([operator.truediv], "fdiv")


def _emit_minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _emit_power_of_two(builder: Any, x: Any) -> Any:
    return builder.bitcast(builder.shl(builder.bitcast(x, INTS), _integers(23)), FLOATS)


def _integers(value: int) -> Any:
    return lane_constants([value] * LANES)


def _emit_exponent(builder: Any, x: Any) -> Any:
    above_root = builder.sub(builder.bitcast(x, INTS), _integers(0x3F3504F3))  # the bits of √½
    return builder.sitofp(builder.ashr(above_root, _integers(23)), FLOATS)


def _emit_half(builder: Any, x: Any) -> Any:
    """Round to the nearest float16, ties to even. LLVM's own conversion needs a library where F16C is absent."""
    size = emit_call(builder, "fabs", x)
    bits = builder.bitcast(size, INTS)
    is_odd = builder.and_(builder.lshr(bits, _integers(13)), _integers(1))
    normal = builder.lshr(builder.add(builder.add(bits, _integers(0xFFF - (112 << 23))), is_odd), _integers(13))
    # Floats near ½ are 2⁻²⁴ apart, as the subnormal halves are.
    shifted = builder.bitcast(builder.fadd(size, FLOATS([0.5] * LANES)), INTS)
    subnormal = builder.sub(shifted, _integers(126 << 23))
    half = builder.select(builder.icmp_signed("<", bits, _integers(113 << 23)), subnormal, normal)
    return builder.or_(half, builder.and_(builder.lshr(builder.bitcast(x, INTS), _integers(16)), _integers(0x8000)))


def _emit_two_halves(builder: Any, a: Any, b: Any) -> Any:
    word = builder.or_(_emit_half(builder, a), builder.shl(_emit_half(builder, b), _integers(16)))
    return builder.bitcast(word, FLOATS)


splat = _lanewise(lambda builder, x: x)
sqrt = _lanewise(lambda builder, x: emit_call(builder, "sqrt", x))
absolute = _lanewise(lambda builder, x: emit_call(builder, "fabs", x))
rounded = _lanewise(lambda builder, x: emit_call(builder, "rint", x))
minimum = _lanewise(_emit_minimum)
maximum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
#: ``if_positive(x, a, b)`` is a where x > 0, and b elsewhere.
if_positive = _lanewise(lambda builder, x, a, b: builder.select(builder.fcmp_ordered(">", x, FLOATS(None)), a, b))
copysign = _lanewise(lambda builder, size, sign: emit_call(builder, "copysign", size, sign))
#: Each lane's 32 bits hold a and then b as float16. Both must be within its range.
two_halves = _lanewise(_emit_two_halves)
# The integer nearest to log2(x).
_exponent = _lanewise(_emit_exponent)
# The float whose exponent field is the lowest bits of x.
_power_of_two = _lanewise(_emit_power_of_two)

_CACHE_LINE = 64
LOG2_E = math.log2(math.e)
# Adding this rounds a number, and leaves the integer in the lowest bits, biased as an exponent is.
_ROUNDER = 1.5 * 2**23 + 127


@njit(inline="always")
def _split_power(x: Any) -> tuple[Any, Any]:
    """Return 2^round(x) and x − round(x)."""
    biased = x + _ROUNDER
    return _power_of_two(biased), x - (biased - _ROUNDER)


@njit(inline="always")
def exp2(x: Any) -> Any:
    """Return 2^x within 2e-7 for |x| < 126, by a minimax polynomial."""
    power, f = _split_power(x)
    tail = 5.5507133e-2 + f * (9.6755413e-3 + f * 1.3276472e-3)
    return power * (1.0000001 + f * (6.9314697e-1 + f * (2.4022120e-1 + f * tail)))


@njit(inline="always")
def exp2_as_ratio(x: Any) -> tuple[Any, Any]:
    """Return two vectors whose ratio is 2^x within 1e-6, for |x| < 120. It is cheaper where one divides anyway."""
    power, f = _split_power(x)
    even = f * f + 25.039107
    return (even + 8.6778388 * f) * power, even + -8.6778388 * f


@njit(inline="always")
def split_exponent(x: Any) -> tuple[Any, Any]:
    """Return m near 1 and the whole number e for which a positive x is m · 2^e."""
    exponent = _exponent(x)
    return x * _power_of_two(_ROUNDER - exponent), exponent


@njit(inline="always")
def log(x: Any) -> Any:
    """Return the natural logarithm of x > 0, by the series of 2 atanh((m − 1) / (m + 1)) for its mantissa m."""
    exponent = _exponent(x)
    power = _power_of_two(exponent + _ROUNDER)
    u = (x - power) / (x + power)
    square = u * u
    return exponent * (1 / LOG2_E) + u * (2.0 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7))))


@intrinsic
def if_bit(typing: Any, bits: Any, a: Any, b: Any) -> Any:
    """Return a in the lanes whose bit is set, and b in the others."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(
            emit_mask(builder, values[0]), *as_vectors(context, builder, signature.args[1:], values[1:])
        )

    return vector(types.uint32, a, b), emit


@njit(inline="always")
def lanes_before(end: int) -> int:
    """Return the bits of the lanes whose index is below ``end``, which may be any integer."""
    return (1 << min(max(end, 0), LANES)) - 1


@intrinsic
def bits_below(typing: Any, a: Any, b: Any) -> Any:
    """Return an integer with a bit for each lane in which a < b."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        mask = builder.fcmp_ordered("<", *as_vectors(context, builder, signature.args, values))
        return builder.zext(builder.bitcast(mask, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(a, b), emit


def _across_lanes(combine: Callable[..., Any]) -> Any:
    """Return a function that reduces a vector to a number, by halves."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (x,) = values
        for distance in BLOCKS:
            x = combine(builder, x, builder.shuffle_vector(x, x, lane_constants([c ^ distance for c in range(LANES)])))
        return builder.extract_element(x, I32(0))

    return intrinsic(lambda typing, x: (types.float32(vector), emit))


lane_sum = _across_lanes(lambda builder, a, b: builder.fadd(a, b))
lane_min = _across_lanes(_emit_minimum)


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
    return vector(pointer, types.intp), lambda context, builder, _, values: emit_load(builder, *values)


@intrinsic
def store(typing: Any, pointer: Any, offset: Any, value: Any) -> Any:
    return types.void(pointer, types.intp, vector), lambda context, builder, _, values: emit_store(builder, *values)


@intrinsic
def copy_lanes(typing: Any, bits: Any, source: Any, target: Any) -> Any:
    """Copy the lanes whose bit is set. The memory of the others is not touched, and need not exist."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        mask, source, target = (
            emit_mask(builder, values[0]),
            *(emit_address(builder, value, I32(0)) for value in values[1:]),
        )
        loaded = emit_intrinsic(builder, f"masked.load.v{LANES}f32.p0", FLOATS, source, I32(4), mask, FLOATS(None))
        emit_intrinsic(builder, f"masked.store.v{LANES}f32.p0", ir.VoidType(), loaded, target, I32(4), mask)

    return types.void(types.uint32, source, target), emit


@njit(error_model="numpy")
def clear(values: Any, count: int) -> None:
    for offset in range(0, count, LANES):
        store(values, offset, splat(0.0))


def aligned_zeros(*shape: int) -> np.ndarray:
    memory = np.zeros(math.prod(shape) + _CACHE_LINE, dtype=np.float32)
    return memory[-memory.ctypes.data % _CACHE_LINE // memory.itemsize :][: math.prod(shape)].reshape(shape)
