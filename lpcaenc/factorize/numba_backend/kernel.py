"""The fused CPU step: one graph at a time, within the processor's caches, never storing the n × n logits.

A node's row holds L and R, each padded to ``span`` columns, and is padded to ``width``. A *panel* is the
transpose of ``LANES`` such rows: a vector per column. Sizes and ranks are run-time values, so one
compilation serves them all.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from ..backend import MARGIN_CAP
from .simd import (
    LANES,
    absolute,
    add_outer,
    exp_as_ratio,
    if_bit,
    if_positive,
    lane,
    load,
    maximum,
    minimum,
    pointer_to,
    product,
    shift,
    splat,
    sqrt,
    store,
    transpose,
    zero_sums,
)
from .similarity import build_program, run_program

_TILE = LANES * LANES
# A pull is used this many rows after its division starts, so that no multiply-add waits for it.
_LAG = 8


class _Work(NamedTuple):
    """One graph's sizes, and pointers into the scratch space."""

    n: int
    blocks: int  # of LANES nodes
    rank: int
    span: int
    width: int
    diagonal: bool  # whether it counts
    is_tiled: bool  # if so, edges holds one block at a time
    row_ptr: Any
    targets: Any
    cursors: Any  # [n]: where tiled, each row's first edge beyond that block
    edges: Any  # [blocks, n]: bit b of [J, i] is A[i, J · LANES + b]
    factors: Any  # [n, width], as are the next three
    mean: Any
    variance: Any
    gradient: Any
    factor_panels: Any  # [blocks, width, LANES], as is the next
    gradient_panels: Any
    strip: Any  # [n, LANES]: the logits of one block of columns, then their pulls
    tile: Any  # [LANES, LANES]


@njit(inline="always")
def _round_up(value: int, quantum: int) -> int:
    return (value + quantum - 1) // quantum * quantum


@njit(error_model="numpy", forceinline=True)
def _add_products(out: Any, span: int, scalars: Any, stride: int, vectors: Any, depth: int) -> None:
    # Eight sums or more hide the latency of a multiply-add, so twelve go together rather than as 8 + 4.
    row = 0
    if span == 4:
        product(4, True, out, scalars, stride, vectors, depth)
        return
    if span % 8:
        product(12, True, out, scalars, stride, vectors, depth)
        row = 12
    for first in range(row, span, 8):
        product(8, True, shift(out, first * LANES), shift(scalars, first), stride, vectors, depth)


@njit(error_model="numpy")
def _fill_panels(w: _Work) -> None:
    for block in range(w.blocks):
        for column in range(0, w.width, LANES):
            start = block * LANES * w.width
            transpose(shift(w.factors, start + column), w.width, shift(w.factor_panels, start + column * LANES), LANES)


@njit(error_model="numpy")
def _mark_block(w: _Work, block: int) -> None:
    for node in range(w.n):
        edge, bits = w.cursors[node] if block else w.row_ptr[node], 0
        while edge < w.row_ptr[node + 1] and w.targets[edge] < (block + 1) * LANES:
            bits |= 1 << (w.targets[edge] & (LANES - 1))
            edge += 1
        w.cursors[node], w.edges[node] = edge, bits


@njit(error_model="numpy")
def _fill_logits(w: _Work, block: int) -> Any:
    """Fill the strip for the next block of columns, and return that block's edges."""
    if w.is_tiled:
        _mark_block(w, block)
    edges = shift(w.edges, 0 if w.is_tiled else block * w.n)
    right = shift(w.factor_panels, (block * w.width + w.span) * LANES)
    for row in range(0, w.n, 8):
        left = shift(w.factor_panels, (row & -LANES) * w.width + (row & (LANES - 1)))
        product(8, False, shift(w.strip, row * LANES), left, LANES, right, w.rank)
    if not w.diagonal:  # A logit that could not be more right has no effect.
        for column in range(min(LANES, w.n - block * LANES)):
            row = block * LANES + column
            w.strip[row * LANES + column] = 1e30 if edges[row] >> column & 1 else -1e30
    return edges


@njit(error_model="numpy")
def _fill_pulls(w: _Work, edges: Any, to_right: Any, sums: Any) -> Any:
    """Turn the strip's logits into pulls, find the block's gradient for R, and return each column's least margin.

    The first ``len(sums)`` columns of that gradient cost almost nothing: their multiply-adds use the execution units
    that the sigmoid leaves idle.
    """
    least = splat(math.inf)
    for row in range(w.n):
        if row >= _LAG:
            sums = add_outer(sums, shift(w.factors, (row - _LAG) * w.width), load(w.strip, (row - _LAG) * LANES))
        logit, bits = load(w.strip, row * LANES), edges[row]
        margin = if_bit(bits, logit, 0.0 - logit)
        least = minimum(margin, least)
        top, bottom = exp_as_ratio(maximum(minimum(margin, MARGIN_CAP), -MARGIN_CAP))
        store(w.strip, row * LANES, if_bit(bits, 0.0 - bottom, bottom) / (top + bottom))
    for row in range(max(w.n - _LAG, 0), w.n):
        sums = add_outer(sums, shift(w.factors, row * w.width), load(w.strip, row * LANES))
    done = len(sums)
    for column in range(done):
        store(to_right, column * LANES, sums[column])
    _add_products(shift(to_right, done * LANES), w.span - done, shift(w.factors, done), w.width, w.strip, w.n)
    return least


@njit(error_model="numpy")
def _logistic_gradient(w: _Work) -> float:
    """Fill ``w.gradient`` with the logistic term's gradient, and return the least margin."""
    _fill_panels(w)
    for offset in range(0, w.blocks * w.width * LANES, LANES):
        store(w.gradient_panels, offset, splat(0.0))
    least = splat(math.inf)
    for block in range(w.blocks):
        columns = min(LANES, w.n - block * LANES)
        edges, to_right = _fill_logits(w, block), shift(w.gradient_panels, (block * w.width + w.span) * LANES)
        if w.span == 4:
            block_least = _fill_pulls(w, edges, to_right, zero_sums(4))
        elif w.span % 8:
            block_least = _fill_pulls(w, edges, to_right, zero_sums(12))
        else:
            block_least = _fill_pulls(w, edges, to_right, zero_sums(8))
        least = if_bit((1 << columns) - 1, minimum(block_least, least), least)

        right = shift(w.factors, block * LANES * w.width + w.span)
        for rows in range(w.blocks):
            transpose(shift(w.strip, rows * _TILE), LANES, w.tile, LANES)
            _add_products(shift(w.gradient_panels, rows * w.width * LANES), w.span, right, w.width, w.tile, columns)

    for block in range(w.blocks):
        for column in range(0, w.width, LANES):
            start = block * LANES * w.width
            transpose(
                shift(w.gradient_panels, start + column * LANES), LANES, shift(w.gradient, start + column), w.width
            )
    smallest = lane(least, 0)
    for index in range(1, LANES):
        smallest = min(smallest, lane(least, index))
    return smallest


@njit(error_model="numpy")
def _total(values: Any) -> float:
    total = 0.0
    for index in range(LANES):
        total += lane(values, index)
    return total


@njit(error_model="numpy")
def _measure(w: _Work) -> tuple[float, float, float]:
    """Return the logistic term, the number of wrong entries and the least margin."""
    _fill_panels(w)
    loss, wrong, smallest = 0.0, 0.0, math.inf
    for block in range(w.blocks):
        columns = min(LANES, w.n - block * LANES)
        edges = _fill_logits(w, block)
        losses, misses, least = splat(0.0), splat(0.0), splat(math.inf)
        for row in range(w.n):
            logit = load(w.strip, row * LANES)
            margin = if_bit(edges[row], 1.0, -1.0) * logit
            least = minimum(margin, least)
            misses += absolute(if_positive(logit, 1.0, 0.0) - if_bit(edges[row], 1.0, 0.0))
            # log(1 + e) = 2 atanh(u) with u = e / (2 + e) ≤ ⅓, which is accurate for tiny e too.
            top, bottom = exp_as_ratio(minimum(absolute(margin), MARGIN_CAP))
            u = bottom / (2.0 * top + bottom)
            square = u * u
            series = 2.0 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7 + square * (2 / 9 + square * (2 / 11)))))
            losses += u * series - minimum(margin, 0.0)
        for index in range(columns):
            loss += lane(losses, index)
            wrong += lane(misses, index)
            smallest = min(smallest, lane(least, index))
    return loss, wrong, smallest


@njit(error_model="numpy")
def _adam_step(w: _Work, rate: float, beta1: float, beta2: float, epsilon: float, bound: float) -> None:
    for offset in range(0, w.n * w.width, LANES):
        gradient = load(w.gradient, offset)
        mean = beta1 * load(w.mean, offset) + (1 - beta1) * gradient
        variance = beta2 * load(w.variance, offset) + (1 - beta2) * gradient * gradient
        moved = load(w.factors, offset) - rate * mean / (sqrt(variance) + epsilon)
        store(w.mean, offset, mean)
        store(w.variance, offset, variance)
        store(w.factors, offset, maximum(minimum(moved, bound), -bound))


@njit(error_model="numpy")
def _copy_rows(w: _Work, source: Any, source_span: int, source_width: int, target: Any, span: int, width: int) -> None:
    if source_width == width and source_span == span:
        for offset in range(0, w.n * width, LANES):
            store(target, offset, load(source, offset))
        return
    for node in range(w.n):
        for column in range(w.rank):
            target[node * width + column] = source[node * source_width + column]
            target[node * width + span + column] = source[node * source_width + source_span + column]


@njit(error_model="numpy")
def _mark_edges(w: _Work) -> None:
    for word in range(w.blocks * w.n):
        w.edges[word] = 0
    for node in range(w.n):
        for edge in range(w.row_ptr[node], w.row_ptr[node + 1]):
            w.edges[w.targets[edge] // LANES * w.n + node] |= 1 << (w.targets[edge] & (LANES - 1))


def scratch_size(size: int, rank: int) -> int:
    """Seven blocks of padded rows, a tile, and the similarity table, which has at most four rows per node."""
    return 11 * _round_up.py_func(size, LANES) * _round_up.py_func(2 * _round_up.py_func(rank, 4), LANES) + _TILE


@njit(cache=True, nogil=True, error_model="numpy")
def advance_graphs(
    node_ptr: np.ndarray,
    row_ptr: np.ndarray,
    targets: np.ndarray,
    indices: np.ndarray,
    factors: np.ndarray,
    mean: np.ndarray,
    variance: np.ndarray,
    rates: np.ndarray,
    beta1: float,
    beta2: float,
    epsilon: float,
    stop_margin: float,
    gamma: float,
    weight_decay: float,
    bound: float,
    diagonal: bool,
    scratch: np.ndarray,
    edge_bits: np.ndarray,
    cursors: np.ndarray,
    report: np.ndarray,
) -> None:
    """Advance the state of the graphs ``indices``, and fill ``report[4, graphs]``.

    ``scratch`` is zeroed and holds :func:`scratch_size` numbers; ``edge_bits`` has a word per row and block.
    Given ``cursors``, one per row, it needs only a word per row.
    """
    size, rank = factors.shape[1], factors.shape[2] // 2
    span = _round_up(rank, 4)
    width = _round_up(2 * span, LANES)
    area = _round_up(size, LANES) * width
    base = pointer_to(scratch)
    table = shift(base, 7 * area + _TILE)

    for slot in range(len(indices)):
        first = node_ptr[indices[slot]]
        n = node_ptr[indices[slot] + 1] - first
        w = _Work(
            n, _round_up(n, LANES) // LANES, rank, span, width, diagonal, len(cursors) > 0,
            shift(pointer_to(row_ptr), first), pointer_to(targets), pointer_to(cursors), pointer_to(edge_bits),
            base, shift(base, area), shift(base, 2 * area), shift(base, 3 * area),
            shift(base, 4 * area), shift(base, 5 * area), shift(base, 6 * area), shift(base, 7 * area),
        )  # fmt: skip
        if not w.is_tiled:
            _mark_edges(w)
        stored = (pointer_to(factors), pointer_to(mean), pointer_to(variance))
        for part in range(3):
            _copy_rows(
                w, shift(stored[part], slot * size * 2 * rank), rank, 2 * rank, shift(base, part * area), span, width
            )
        # Without a similarity term, this builds the empty program of a graph without nodes.
        program = build_program(
            row_ptr[first : first + (n if gamma else 0) + 1], targets, gamma, weight_decay > 0, width
        )
        similarity = shift(table, len(program[0]) * width)

        taken = 0
        while taken < len(rates) and _logistic_gradient(w) < stop_margin:
            if gamma:
                run_program(program, w.factors, table, n, width)
                for offset in range(0, n * width, LANES):
                    penalty = load(similarity, offset) + weight_decay * load(w.factors, offset)
                    store(w.gradient, offset, load(w.gradient, offset) + penalty)
            _adam_step(w, rates[taken], beta1, beta2, epsilon, bound)
            taken += 1

        objective, wrong, least_margin = _measure(w)
        if gamma:
            run_program(program, w.factors, table, n, width)
            doubled = splat(0.0)
            for offset in range(0, n * width, LANES):
                values = load(w.factors, offset)
                doubled += load(table, offset) * load(similarity, offset) + weight_decay * values * values
            objective += _total(doubled) / 2
        report[0, slot], report[1, slot], report[2, slot], report[3, slot] = taken, objective, wrong, least_margin
        for part in range(3):
            _copy_rows(
                w, shift(base, part * area), span, width, shift(stored[part], slot * size * 2 * rank), rank, 2 * rank
            )
