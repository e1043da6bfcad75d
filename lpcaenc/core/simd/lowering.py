"""A vector type for Numba, and the pieces of portable LLVM IR that operations on it are made of."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import models, register_model

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
#: One register's worth. Numba keys its disk cache by the same features.
LANES = 16 if "+avx512f" in _FEATURES else 8

BLOCKS = [2**power for power in range(LANES.bit_length() - 1)]
I32 = ir.IntType(32)
FLOATS = ir.VectorType(ir.FloatType(), LANES)
INTS = ir.VectorType(I32, LANES)


class VectorType(types.Type):
    pass


vector = VectorType("vector")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, FLOATS)


def lane_constants(indices: list[int]) -> ir.Constant:
    return ir.Constant(INTS, indices)


def emit_splat(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(ir.Constant(FLOATS, ir.Undefined), scalar, I32(0))
    return builder.shuffle_vector(first, first, lane_constants([0] * LANES))


def as_vectors(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """Return the values as vectors, spreading each number over all lanes."""
    return [
        value if kind == vector else emit_splat(builder, context.cast(builder, value, kind, types.float32))
        for kind, value in zip(kinds, values, strict=True)
    ]


def emit_intrinsic(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}"), operands)


def emit_call(builder: Any, name: str, *operands: Any) -> Any:
    return emit_intrinsic(builder, f"{name}.v{LANES}f32", FLOATS, *operands)


def emit_address(builder: Any, pointer: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [offset]), FLOATS.as_pointer())


def emit_load(builder: Any, pointer: Any, offset: Any) -> Any:
    return builder.load(emit_address(builder, pointer, offset), align=4, typ=FLOATS)


def emit_store(builder: Any, pointer: Any, offset: Any, value: Any) -> None:
    builder.store(value, emit_address(builder, pointer, offset), align=4)


def emit_mask(builder: Any, bits: Any) -> Any:
    return builder.bitcast(builder.trunc(bits, ir.IntType(LANES)), ir.VectorType(ir.IntType(1), LANES))
