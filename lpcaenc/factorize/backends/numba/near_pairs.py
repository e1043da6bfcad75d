"""The gradient where only pairs with a margin below ``reach`` pull. The others cost no more than their logits."""

import math
from typing import Any

from numba import njit

from lpcaenc.core.simd.products import add_outer_of_lane, dot_products, zero_sums
from lpcaenc.core.simd.vectors import (
    LANES,
    LOG2_E,
    bits_below,
    clear,
    exp2_as_ratio,
    if_bit,
    lane_min,
    lanes_before,
    load,
    maximum,
    minimum,
    shift,
    splat,
    store,
)
from lpcaenc.factorize.backends.base import MARGIN_CAP

from .layout import IS_CANCELLED, Work, add_to_gradient, block_edges, eight_logits, left_of, round_up, vectors_at


@njit(error_model="numpy")
def _find_near(w: Work, block: int, edges: Any, reach: float, rows: Any) -> int:
    """List the rows with a near pair in this block, put their margins in the strip, and return their number."""
    limits, count = if_bit(lanes_before(w.n - block * LANES), reach, -math.inf), 0
    for first in range(0, w.n, 8):
        logits = eight_logits(w, first, vectors_at(w, w.factors, block, w.span))
        for r in range(8):
            margin = if_bit(edges[first + r], logits[r], 0.0 - logits[r])
            # Always written and sometimes kept, since a branch here could not be predicted.
            store(w.strip, count * LANES, margin)
            rows[count] = first + r
            count += bits_below(margin, limits) != 0
    while count and rows[count - 1] >= w.n:
        count -= 1
    return count


@njit(error_model="numpy")
def _fill_pulls(w: Work, block: int, edges: Any, floor: float, rows: Any, count: int) -> Any:
    """Turn the strip's margins into pulls, and return each column's least margin."""
    least, real = splat(math.inf), lanes_before(w.n - block * LANES)
    for position in range(count):
        row, counted = rows[position], real
        if not w.diagonal and row // LANES == block:
            counted &= ~(1 << row % LANES)
        margin = if_bit(counted, minimum(load(w.strip, position * LANES), MARGIN_CAP), MARGIN_CAP)
        least = minimum(margin, least)
        top, bottom = exp2_as_ratio(maximum(margin, -MARGIN_CAP) * LOG2_E)
        pull = maximum(bottom / (top + bottom) - floor, 0.0)
        store(w.strip, position * LANES, if_bit(edges[row], 0.0 - pull, pull))
    return least


@njit(error_model="numpy")
def _add_columns(w: Work, block: int, first: int, sums: Any, rows: Any, count: int) -> None:
    """Find ``len(sums)`` columns of the block's gradient for R, and add those for L to ``w.rows``."""
    right, stride = vectors_at(w, w.factors, block, w.span + first), round_up(w.span, LANES)
    lanes, to_left = lanes_before(len(sums)) << first % LANES, shift(w.rows, first & -LANES)
    for position in range(count):
        row, pull = rows[position], load(w.strip, position * LANES)
        sums = add_outer_of_lane(sums, shift(left_of(w, row), first * LANES), pull)
        before = load(to_left, row * stride)
        store(to_left, row * stride, if_bit(lanes, before + dot_products(sums, right, pull), before))
    for column in range(len(sums)):
        store(vectors_at(w, w.gradient, block, w.span + first), column * LANES, sums[column])


@njit(error_model="numpy")
def near_gradient(w: Work, reach: float, rows: Any) -> float:
    """Fill ``w.gradient``, and return the least margin, or ``reach`` if that is less."""
    least, floor, stride = splat(reach), 1 / (1 + math.exp(reach)), round_up(w.span, LANES)
    clear(w.rows, w.n * stride)
    for block in range(w.blocks):
        if w.control[IS_CANCELLED]:
            break
        clear(vectors_at(w, w.gradient, block, 0), w.span * LANES)
        edges = block_edges(w, block)
        count = _find_near(w, block, edges, reach, rows)
        least = minimum(_fill_pulls(w, block, edges, floor, rows, count), least)
        for first in range(0, w.span - 4, 8):
            _add_columns(w, block, first, zero_sums(8), rows, count)
        if w.span % 8:
            _add_columns(w, block, w.span - 4, zero_sums(4), rows, count)
    add_to_gradient(w, w.rows, stride, w.span)
    return lane_min(least)
