"""GRIT's attention and its gradient in Numba. All pairs of one query are worked on while they are in the cache.

Column c belongs to head c mod ``heads``. As ``heads`` divides ``LANES``, a lane belongs to the same head in every
vector of a row, and one vector holds a pair's logits. ``keep`` has a bit for each of its lanes, or is empty.
"""

from typing import Any

import numpy as np
from numba import njit, types
from numba.extending import intrinsic

from lpcaenc.core.simd.caching import kernel
from lpcaenc.core.simd.lowering import BLOCKS, lane_constants, vector
from lpcaenc.core.simd.vectors import (
    LANES,
    LOG2_E,
    absolute,
    copysign,
    exp2,
    if_bit,
    if_positive,
    load,
    maximum,
    minimum,
    pointer_to,
    shift,
    splat,
    sqrt,
    store,
)
from lpcaenc.models.attention.pair_layout import CLIP_BOUND

_helper = njit(error_model="numpy", forceinline=True)


@intrinsic
def _head_sums(typing: Any, values: Any, heads: Any) -> Any:
    """Give each lane the sum of all lanes of its head."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        x, heads = arguments
        for distance in BLOCKS:
            partner = builder.shuffle_vector(x, x, lane_constants([lane ^ distance for lane in range(LANES)]))
            x = builder.select(builder.icmp_signed("<=", heads, heads.type(distance)), builder.fadd(x, partner), x)
        return x

    return vector(vector, types.intp), emit


@_helper
def _add(pointer: Any, offset: int, value: Any) -> None:
    store(pointer, offset, load(pointer, offset) + value)


@_helper
def _row(matrix: np.ndarray, row: int) -> Any:
    return shift(pointer_to(matrix), row * matrix.shape[1])


@_helper
def _weight(logit: Any) -> Any:
    return exp2(minimum(CLIP_BOUND, maximum(-CLIP_BOUND, logit)) * LOG2_E)


@_helper
def _kept(weight: Any, keep: np.ndarray, keep_scale: float, pair: int) -> Any:
    return if_bit(keep[pair], weight * keep_scale, 0.0) if keep.size else weight


@kernel
def attend(
    graphs: np.ndarray,  # which graphs this call works on
    ptr: np.ndarray,  # each graph's first node
    first_pair: np.ndarray,
    heads: int,
    keep: np.ndarray,
    keep_scale: float,
    projections: np.ndarray,  # [nodes, 3 · width]: q ‖ k ‖ v
    gates: np.ndarray,  # [pairs, 2 · width]: w ‖ b
    scorer: np.ndarray,  # [width]: a
    updates: np.ndarray,  # [pairs, width], written: t
    logits: np.ndarray,  # [pairs, LANES], written
    sums: np.ndarray,  # [nodes, 2 · width], zero, written: Σ α v ‖ Σ α t
) -> None:
    width, a = len(scorer), pointer_to(scorer)
    for graph in graphs:
        start, n = ptr[graph], ptr[graph + 1] - ptr[graph]
        for i in range(n):
            query, result, first = _row(projections, start + i), _row(sums, start + i), first_pair[graph] + i * n
            total = splat(0.0)
            for j in range(n):
                other, gate, update = _row(projections, start + j), _row(gates, first + j), _row(updates, first + j)
                logit = splat(0.0)
                for c in range(0, width, LANES):
                    x = (load(query, c) + load(other, width + c)) * load(gate, c)
                    t = maximum(0.0, copysign(sqrt(absolute(x)), x) + load(gate, width + c))
                    store(update, c, t)
                    logit += t * load(a, c)
                logit = _head_sums(logit, heads)
                store(_row(logits, first + j), 0, logit)
                weight = _weight(logit)
                total += weight
                weight = _kept(weight, keep, keep_scale, first + j)
                for c in range(0, width, LANES):
                    _add(result, c, weight * load(other, 2 * width + c))
                    _add(result, width + c, weight * load(update, c))
            for c in range(0, 2 * width, LANES):
                store(result, c, load(result, c) / total)


@kernel
def attend_backward(
    graphs: np.ndarray,
    ptr: np.ndarray,
    first_pair: np.ndarray,
    heads: int,
    keep: np.ndarray,
    keep_scale: float,
    projections: np.ndarray,
    gates: np.ndarray,
    scorer: np.ndarray,
    updates: np.ndarray,
    logits: np.ndarray,
    sums: np.ndarray,
    d_updates: np.ndarray,  # without rows if nothing read the updates
    d_sums: np.ndarray,
    d_projections: np.ndarray,  # zero, written
    d_gates: np.ndarray,  # written
    d_scorer: np.ndarray,  # [nodes, width], zero, written: a row for each query, so that threads share nothing
) -> None:
    """The gradient of :func:`attend`, given its arguments and results."""
    width, a, is_read = len(scorer), pointer_to(scorer), len(d_updates) > 0
    for graph in graphs:
        start, n = ptr[graph], ptr[graph + 1] - ptr[graph]
        for i in range(n):
            query, d_query = _row(projections, start + i), _row(d_projections, start + i)
            d_result, d_a, first = _row(d_sums, start + i), _row(d_scorer, start + i), first_pair[graph] + i * n
            total, mean_d_weight = splat(0.0), splat(0.0)
            for j in range(n):
                total += _weight(load(_row(logits, first + j), 0))
            for c in range(0, 2 * width, LANES):
                mean_d_weight += load(d_result, c) * load(_row(sums, start + i), c)
            inverse, mean_d_weight = 1.0 / total, _head_sums(mean_d_weight, heads)
            for j in range(n):
                other, d_other = _row(projections, start + j), _row(d_projections, start + j)
                gate, d_gate, update = _row(gates, first + j), _row(d_gates, first + j), _row(updates, first + j)
                d_weight = splat(0.0)
                for c in range(0, width, LANES):
                    d_weight += load(d_result, c) * load(other, 2 * width + c)
                    d_weight += load(d_result, width + c) * load(update, c)
                logit = load(_row(logits, first + j), 0)
                weight = _weight(logit) * inverse
                kept = _kept(weight, keep, keep_scale, first + j)
                d_logit = kept * _head_sums(d_weight, heads) - weight * mean_d_weight
                d_logit = if_positive(CLIP_BOUND - absolute(logit), d_logit, 0.0)
                for c in range(0, width, LANES):
                    t, w, both = load(update, c), load(gate, c), load(query, c) + load(other, width + c)
                    d_t = kept * load(d_result, width + c) + d_logit * load(a, c)
                    if is_read:
                        d_t += load(_row(d_updates, first + j), c)
                    d_t, size = if_positive(t, d_t, 0.0), absolute(both * w)
                    d_x = if_positive(size, 0.5 * d_t / sqrt(size), 0.0)
                    store(d_gate, c, d_x * both)
                    store(d_gate, width + c, d_t)
                    _add(d_query, c, d_x * w)
                    _add(d_other, width + c, d_x * w)
                    _add(d_other, 2 * width + c, kept * load(d_result, c))
                    _add(d_a, c, d_logit * t)
