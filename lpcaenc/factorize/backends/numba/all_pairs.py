"""The logistic term and its gradient, a block of columns at a time, never storing the n × n logits."""

import math
from typing import Any

from numba import njit

from lpcaenc.core.simd.products import add_outer_of_lane, add_tile_product, transposed, zero_sums
from lpcaenc.core.simd.vectors import (
    LANES,
    LOG2_E,
    absolute,
    bits_below,
    clear,
    exp2_as_ratio,
    if_bit,
    if_positive,
    lane_min,
    lane_sum,
    lanes_before,
    load,
    log,
    maximum,
    minimum,
    shift,
    splat,
    split_exponent,
    store,
)
from lpcaenc.factorize.backends.base import MARGIN_CAP

from .layout import IS_CANCELLED, TILE, Work, block_edges, eight_logits, left_of, vectors_at

# A pull is used this many rows after its division starts, so that no multiply-add waits for it.
_LAG = 8
_CAP = MARGIN_CAP * LOG2_E


@njit(error_model="numpy")
def _fill_logits(w: Work, block: int, scale: float) -> Any:
    """Fill the strip with a multiple of the next block's logits, and return that block's edges."""
    edges, right = block_edges(w, block), vectors_at(w, w.factors, block, w.span)
    for offset in range(0, w.span * LANES, LANES):
        store(w.rows, offset, scale * load(right, offset))
    for row in range(0, w.n, 8):
        logits = eight_logits(w, row, w.rows)
        for r in range(8):
            store(w.strip, (row + r) * LANES, logits[r])
    if not w.diagonal:  # A logit that could not be more right has no effect.
        for column in range(min(LANES, w.n - block * LANES)):
            row = block * LANES + column
            w.strip[row * LANES + column] = 1e30 if edges[row] >> column & 1 else -1e30
    return edges


@njit(error_model="numpy")
def _reaches(w: Work, block: int, edges: Any, margin: float) -> bool:
    least = splat(math.inf)
    for row in range(w.n):
        logit = load(w.strip, row * LANES)
        least = minimum(if_bit(edges[row], logit, 0.0 - logit), least)
    return bits_below(least, margin) & lanes_before(w.n - block * LANES) == 0


@njit(error_model="numpy", forceinline=True)
def _pull(logit: Any, edges: int) -> Any:
    """Return sigmoid(z) − A, given z in base 2."""
    top, bottom = exp2_as_ratio(maximum(minimum(logit, _CAP), -_CAP))
    return if_bit(edges, 0.0 - bottom, top) / (top + bottom)


@njit(error_model="numpy", forceinline=True)
def _fill_right(w: Work, block: int, first: int, sums: Any, start: int) -> None:
    """Add the pulls of the rows from ``start`` on to ``sums``, and store them as some columns of R's gradient."""
    for row in range(start, w.n):
        sums = add_outer_of_lane(sums, shift(left_of(w, row), first * LANES), load(w.strip, row * LANES))
    for column in range(len(sums)):
        store(vectors_at(w, w.gradient, block, w.span + first), column * LANES, sums[column])


@njit(error_model="numpy")
def _fill_pulls(w: Work, block: int, edges: Any, sums: Any) -> None:
    """Turn the strip's logits into pulls, and find the block's gradient for R.

    The first ``len(sums)`` columns of that gradient cost almost nothing: their multiply-adds use the execution units
    that the sigmoid leaves idle.
    """
    for row in range(min(_LAG, w.n)):
        store(w.strip, row * LANES, _pull(load(w.strip, row * LANES), edges[row]))
    for row in range(w.n - _LAG):
        sums = add_outer_of_lane(sums, left_of(w, row), load(w.strip, row * LANES))
        store(w.strip, (row + _LAG) * LANES, _pull(load(w.strip, (row + _LAG) * LANES), edges[row + _LAG]))
    _fill_right(w, block, 0, sums, max(w.n - _LAG, 0))
    for first in range(len(sums), w.span, 8):
        _fill_right(w, block, first, zero_sums(8), 0)


@njit(error_model="numpy")
def _add_left(w: Work, block: int) -> None:
    """Add the strip's share of L's gradient."""
    right, depth = vectors_at(w, w.factors, block, w.span), w.n - block * LANES
    for rows in range(w.blocks):
        tile, out, first = transposed(shift(w.strip, rows * TILE)), vectors_at(w, w.gradient, rows, 0), 0
        if w.span == 4:
            add_tile_product(4, out, right, tile, depth)
            continue
        if w.span % 8:  # Eight sums or more hide the latency of a multiply-add, so 12 is faster than 8 + 4.
            add_tile_product(12, out, right, tile, depth)
            first = 12
        for offset in range(first * LANES, w.span * LANES, 8 * LANES):
            add_tile_product(8, shift(out, offset), shift(right, offset), tile, depth)


@njit(error_model="numpy")
def _loss_of_pulls(w: Work, block: int) -> float:
    """Return the strip's share of the logistic term. A pair's is −log(1 − |pull|), so one logarithm serves many."""
    product, exponents = splat(1.0), splat(0.0)
    for row in range(0, w.n - 3, 4):
        four = _rightness(w, row) * _rightness(w, row + 1) * (_rightness(w, row + 2) * _rightness(w, row + 3))
        four, exponent = split_exponent(four)
        product, exponents = product * four, exponents + exponent
        if row % 256 == 252:
            product, exponent = split_exponent(product)
            exponents += exponent
    for row in range(w.n & -4, w.n):
        product = product * _rightness(w, row)
    return -lane_sum(if_bit(lanes_before(w.n - block * LANES), log(product) + exponents * (1 / LOG2_E), 0.0))


@njit(error_model="numpy", forceinline=True)
def _rightness(w: Work, row: int) -> Any:
    return maximum(1.0 - absolute(load(w.strip, row * LANES)), 2.0**-24)


@njit(error_model="numpy")
def logistic_gradient(w: Work, stop_margin: float, with_loss: bool) -> tuple[bool, float]:
    """Fill ``w.gradient`` with the logistic term's gradient. Return whether all pairs have the margin, and the term."""
    for block in range(w.blocks):
        clear(vectors_at(w, w.gradient, block, 0), w.span * LANES)
    is_done, loss = stop_margin < math.inf, 0.0
    for block in range(w.blocks):
        if w.control[IS_CANCELLED]:
            break
        edges = _fill_logits(w, block, LOG2_E)
        is_done = is_done and _reaches(w, block, edges, stop_margin * LOG2_E)
        if w.span == 4:
            _fill_pulls(w, block, edges, zero_sums(4))
        elif w.span % 8:
            _fill_pulls(w, block, edges, zero_sums(12))
        else:
            _fill_pulls(w, block, edges, zero_sums(8))
        _add_left(w, block)
        if with_loss:
            loss += _loss_of_pulls(w, block)
    return is_done, loss


@njit(error_model="numpy")
def measure(w: Work) -> tuple[float, float, float]:
    """Return the logistic term, the number of wrong entries and the least margin."""
    loss, wrong, smallest = 0.0, 0.0, math.inf
    for block in range(w.blocks):
        if w.control[IS_CANCELLED]:
            break
        edges = _fill_logits(w, block, 1.0)
        losses, misses, least = splat(0.0), splat(0.0), splat(math.inf)
        for row in range(w.n):
            logit = load(w.strip, row * LANES)
            margin = if_bit(edges[row], 1.0, -1.0) * logit
            least = minimum(margin, least)
            misses += absolute(if_positive(logit, 1.0, 0.0) - if_bit(edges[row], 1.0, 0.0))
            # log(1 + e) = 2 atanh(u) with u = e / (2 + e) ≤ ⅓, which is accurate for tiny e too.
            top, bottom = exp2_as_ratio(minimum(absolute(margin), MARGIN_CAP) * LOG2_E)
            u = bottom / (2.0 * top + bottom)
            square = u * u
            series = 2.0 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7 + square * (2 / 9 + square * (2 / 11)))))
            losses += u * series - minimum(margin, 0.0)
        real = lanes_before(w.n - block * LANES)
        loss += lane_sum(if_bit(real, losses, 0.0))
        wrong += lane_sum(if_bit(real, misses, 0.0))
        smallest = min(smallest, lane_min(if_bit(real, least, math.inf)))
    return loss, wrong, smallest
