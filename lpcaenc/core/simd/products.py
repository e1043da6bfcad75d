"""Small matrix products and transposes that stay in the vector registers."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .lowering import BLOCKS, FLOATS, I32, LANES, emit_call, emit_load, emit_splat, emit_store, lane_constants, vector


def _transposed(builder: Any, source: Any, stride: Any) -> list[Any]:
    rows = [emit_load(builder, source, builder.mul(stride, stride.type(r))) for r in range(LANES)]
    # Swap the off-diagonal blocks of every 2 × 2 arrangement, at each block size.
    for block in BLOCKS:
        upper = lane_constants([LANES + c - block if c & block else c for c in range(LANES)])
        lower = lane_constants([LANES + c if c & block else c + block for c in range(LANES)])
        for r in (r for r in range(LANES) if not r & block):
            pair = rows[r], rows[r + block]
            rows[r], rows[r + block] = builder.shuffle_vector(*pair, upper), builder.shuffle_vector(*pair, lower)
    return rows


@intrinsic
def transposed(typing: Any, source: Any) -> Any:
    """Return the columns of a contiguous tile of ``LANES × LANES``, as a tuple."""
    kind = types.UniTuple(vector, LANES)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_tuple(builder, kind, _transposed(builder, values[0], I32(LANES)))

    return kind(source), emit


@intrinsic
def transpose(typing: Any, source: Any, source_stride: Any, target: Any, target_stride: Any) -> Any:
    """Transpose a tile of ``LANES × LANES``, given the distances between its rows."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        source, source_stride, target, target_stride = values
        for r, row in enumerate(_transposed(builder, source, source_stride)):
            emit_store(builder, target, builder.mul(target_stride, target_stride.type(r)), row)

    return types.void(source, types.intp, target, types.intp), emit


def _emit_outer(builder: Any, sums: list[Any], scalars: Any, factor: Any, stride: int = 1) -> list[Any]:
    spread = (emit_splat(builder, builder.load(builder.gep(scalars, [I32(r * stride)]))) for r in range(len(sums)))
    return [emit_call(builder, "fmuladd", scalar, factor, total) for scalar, total in zip(spread, sums, strict=True)]


@intrinsic(prefer_literal=True)
def zero_sums(typing: Any, count: Any) -> Any:
    """Return a tuple of ``count`` zero vectors, where that is a constant."""
    if not isinstance(count, types.IntegerLiteral):
        return None
    kind = types.UniTuple(vector, count.literal_value)
    return kind(count), lambda context, *_: context.get_constant_null(kind)


def _outer_adder(stride: int) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        totals = _emit_outer(builder, cgutils.unpack_tuple(builder, values[0]), values[1], values[2], stride)
        return context.make_tuple(builder, signature.return_type, totals)

    return intrinsic(lambda typing, sums, scalars, factor: (sums(sums, scalars, vector), emit))


#: ``add_outer(sums, scalars, factor)`` is the tuple of ``sums[r] + scalars[r] · factor``.
add_outer = _outer_adder(1)
#: The same with ``scalars[r · LANES]``: one lane of consecutive vectors.
add_outer_of_lane = _outer_adder(LANES)


@intrinsic
def add_multiple(typing: Any, sums: Any, vectors: Any, scalar: Any) -> Any:
    """Return the tuple of ``sums[r] + scalar · vector r of vectors``."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        factor = emit_splat(builder, values[2])
        totals = [
            emit_call(builder, "fmuladd", emit_load(builder, values[1], I32(r * LANES)), factor, total)
            for r, total in enumerate(cgutils.unpack_tuple(builder, values[0]))
        ]
        return context.make_tuple(builder, sums, totals)

    return sums(sums, vectors, types.float32), emit


@intrinsic(prefer_literal=True)
def add_tile_product(typing: Any, rows: Any, out: Any, scalars: Any, tile: Any, depth: Any) -> Any:
    """Increase vector r of ``out`` by ``Σ_d scalars[r · LANES + d] · tile[d]``. From ``depth`` on, scalars are zero."""
    if not isinstance(rows, types.IntegerLiteral):
        return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        _, out, scalars, tile, depth = values
        factors = cgutils.unpack_tuple(builder, tile)

        def add(count: int) -> None:
            sums = [emit_load(builder, out, I32(r * LANES)) for r in range(rows.literal_value)]
            for d in range(count):
                sums = _emit_outer(builder, sums, builder.gep(scalars, [I32(d)]), factors[d], LANES)
            for r, total in enumerate(sums):
                emit_store(builder, out, I32(r * LANES), total)

        with builder.if_else(builder.icmp_signed(">", depth, depth.type(LANES // 2))) as (whole, half):
            with whole:
                add(LANES)
            with half:
                add(LANES // 2)

    return types.void(rows, out, scalars, tile, types.intp), emit


@intrinsic
def dot_products(typing: Any, sums: Any, vectors: Any, factor: Any) -> Any:
    """Return in lane c the dot product of ``factor`` with vector ``c % len(sums)``. That length is a power of two."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _, vectors, factor = values
        parts = [builder.fmul(emit_load(builder, vectors, I32(r * LANES)), factor) for r in range(len(sums))]
        for block in BLOCKS:
            pairs = zip(parts[::2], parts[1::2] or parts, strict=True)
            kept = lane_constants([LANES + c if c & block else c for c in range(LANES)])
            crossed = lane_constants([LANES + c - block if c & block else c + block for c in range(LANES)])
            parts = [builder.fadd(*(builder.shuffle_vector(*pair, o) for o in (kept, crossed))) for pair in pairs]
        return parts[0]

    return vector(sums, vectors, vector), emit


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
                builder, emit_load(builder, out, index(r * LANES)) if adds.literal_value else FLOATS(None)
            )
            for r in range(rows.literal_value)
        ]
        with cgutils.for_range(builder, depth) as loop:
            factor = emit_load(builder, vectors, builder.mul(loop.index, index(LANES)))
            row = builder.gep(scalars, [builder.mul(loop.index, scalar_stride)])
            totals = _emit_outer(builder, [builder.load(total) for total in sums], row, factor)
            for value, total in zip(totals, sums, strict=True):
                builder.store(value, total)
        for r, total in enumerate(sums):
            emit_store(builder, out, index(r * LANES), builder.load(total))

    return types.void(rows, adds, out, scalars, types.intp, vectors, types.intp), emit
