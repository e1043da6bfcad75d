"""Attention and its gradient for graphs of any sizes in Numba: no padding to speak of, and no stored weights.

A graph's rows are transposed into tiles of ``LANES`` nodes, so that a vector holds one column of a tile and no sum
runs across lanes. The logits of a head are then vectors too: one for each tile of queries and each key, in that order.
``bias`` and ``keep`` (a bit for each lane) list such vectors graph by graph and head by head, or are empty.
"""

from typing import Any

import numpy as np
from numba import njit

from lpcaenc.core.simd.caching import kernel
from lpcaenc.core.simd.products import product, transpose
from lpcaenc.core.simd.vectors import (
    LANES,
    LOG2_E,
    absolute,
    exp2,
    if_bit,
    if_positive,
    load,
    maximum,
    minimum,
    pointer_to,
    shift,
    splat,
    store,
)
from lpcaenc.models.attention.pair_layout import CLIP_BOUND, CLIP_EPSILON

_BLOCK = 8  # Sums held in registers at once. Products may overshoot by this much, into columns that are written later.
_SMALLEST_EXPONENT = -40.0  # Smaller weights change no float32 sum, and their products would be slow denormals.

_helper = njit(error_model="numpy", forceinline=True)


@_helper
def _tile_count(n: int) -> int:
    return (n + LANES - 1) // LANES


@_helper
def _scratch(count: int, ptr: np.ndarray, columns: int) -> np.ndarray:
    """``count`` matrices that each hold the largest graph, as rows or as tiles."""
    nodes = _tile_count(np.diff(ptr).max()) * LANES
    return np.zeros((count, nodes, (_tile_count(columns) + 1) * LANES), dtype=np.float32)


@_helper
def _column(tiles: Any, stride: int, tile: int, column: int) -> Any:
    return shift(tiles, (tile * stride + column) * LANES)


@njit(error_model="numpy")
def _to_tiles(matrix: np.ndarray, start: int, n: int, rows: Any, tiles: Any, stride: int) -> None:
    width = matrix.shape[1]
    source = pointer_to(matrix)
    for i in range(n):
        for c in range(width):
            rows[i * stride + c] = source[(start + i) * width + c]
    for i in range(n, _tile_count(n) * LANES):
        for c in range(0, width, LANES):
            store(rows, i * stride + c, splat(0.0))
    for tile in range(_tile_count(n)):
        for c in range(0, width, LANES):
            transpose(shift(rows, tile * LANES * stride + c), stride, _column(tiles, stride, tile, c), LANES)


@njit(error_model="numpy")
def _from_tiles(tiles: Any, rows: Any, stride: int, n: int, width: int, target: Any, target_stride: int) -> None:
    for tile in range(_tile_count(n)):
        for c in range(0, width, LANES):
            transpose(_column(tiles, stride, tile, c), LANES, shift(rows, tile * LANES * stride + c), stride)
    for i in range(n):
        for c in range(width):
            target[i * target_stride + c] = rows[i * stride + c]


@_helper
def _multiply(count: int, out: Any, scalars: Any, stride: int, vectors: Any, depth: int) -> None:
    for r in range(0, count, _BLOCK):
        product(_BLOCK, False, shift(out, r * LANES), shift(scalars, r), stride, vectors, depth)


@_helper
def _accumulate(count: int, out: Any, scalars: Any, stride: int, vectors: Any, depth: int) -> None:
    for r in range(0, count, _BLOCK):
        product(_BLOCK, True, shift(out, r * LANES), shift(scalars, r), stride, vectors, depth)


@_helper
def _against_all_nodes(out: Any, tiles: Any, stride: int, column: int, n: int, vectors: Any, depth: int) -> None:
    """Vector j of ``out``: the products of node j's ``depth`` columns with those of the tile at ``vectors``."""
    for tile in range(_tile_count(n)):
        count = min(LANES, n - tile * LANES)
        _multiply(count, shift(out, tile * LANES * LANES), _column(tiles, stride, tile, column), LANES, vectors, depth)


@_helper
def _weight(logit: Any, peak: Any, clipped: bool, own_lane: int) -> Any:
    """The unnormalised weight. ``own_lane`` is where the key is among the queries, if it is."""
    if not clipped:
        return exp2(maximum(_SMALLEST_EXPONENT, (logit - peak) * LOG2_E))
    weight = exp2(minimum(CLIP_BOUND, maximum(-CLIP_BOUND, logit)) * LOG2_E)
    return if_bit(1 << own_lane, 0.0, weight) if 0 <= own_lane < LANES else weight


@kernel
def attend(
    graphs: np.ndarray,  # which graphs this call works on
    ptr: np.ndarray,  # each graph's first node
    first_vector: np.ndarray,  # each graph's first vector in bias and keep
    first_tile: np.ndarray,  # each graph's first row in statistics
    clipped: bool,
    keep: np.ndarray,
    keep_scale: float,
    projections: np.ndarray,  # [nodes, 3 · width]
    bias: np.ndarray,
    output: np.ndarray,  # [nodes, width], written
    statistics: np.ndarray,  # [tiles, heads, 2 · LANES], written: the largest logit, and 1 / the sum of weights
) -> None:
    width, heads = output.shape[1], statistics.shape[1]
    head_width = width // heads
    scale = head_width**-0.5
    scratch = _scratch(4, ptr, 3 * width)
    stride = scratch.shape[2]
    rows, tiles = pointer_to(scratch[0]), pointer_to(scratch[1])
    results, weights = pointer_to(scratch[2]), pointer_to(scratch[3])
    biases, has_bias, drops = pointer_to(bias), bias.size > 0, keep.size > 0
    for graph in graphs:
        start, n = ptr[graph], ptr[graph + 1] - ptr[graph]
        _to_tiles(projections, start, n, rows, tiles, stride)
        first = first_vector[graph]
        for head in range(heads):
            column = head * head_width
            for tile in range(_tile_count(n)):
                queries = _column(tiles, stride, tile, column)
                _against_all_nodes(weights, tiles, stride, width + column, n, queries, head_width)
                peak = splat(-np.inf)
                for j in range(n):
                    logit = load(weights, j * LANES) * scale
                    if has_bias:
                        logit += load(biases, (first + j) * LANES)
                    peak = maximum(peak, logit)
                    store(weights, j * LANES, logit)
                total = splat(CLIP_EPSILON if clipped else 0.0)
                for j in range(n):
                    weight = _weight(load(weights, j * LANES), peak, clipped, j - tile * LANES)
                    total += weight
                    store(weights, j * LANES, if_bit(keep[first + j], weight, 0.0) if drops else weight)
                inverse = 1.0 / total
                result = _column(results, stride, tile, column)
                _multiply(head_width, result, shift(rows, 2 * width + column), stride, weights, n)
                for c in range(head_width):
                    store(result, c * LANES, load(result, c * LANES) * (inverse * keep_scale))
                saved = shift(pointer_to(statistics), ((first_tile[graph] + tile) * heads + head) * 2 * LANES)
                store(saved, 0, peak)
                store(saved, LANES, inverse)
                first += n
        _from_tiles(results, rows, stride, n, width, shift(pointer_to(output), start * width), width)
    scratch[0, :1, :1] = 0  # Numba frees an array after its last use, which the pointers do not count as.


@kernel
def attend_backward(
    graphs: np.ndarray,
    ptr: np.ndarray,
    first_vector: np.ndarray,
    first_tile: np.ndarray,
    clipped: bool,
    keep: np.ndarray,
    keep_scale: float,
    projections: np.ndarray,
    bias: np.ndarray,
    output: np.ndarray,
    statistics: np.ndarray,
    d_output: np.ndarray,
    d_projections: np.ndarray,  # written
    d_bias: np.ndarray,  # written
) -> None:
    """The gradient of :func:`attend`, given its arguments and results."""
    width, heads = output.shape[1], statistics.shape[1]
    head_width = width // heads
    scale = head_width**-0.5
    scratch = _scratch(11, ptr, 3 * width)
    stride = scratch.shape[2]
    rows, tiles, results = pointer_to(scratch[0]), pointer_to(scratch[1]), pointer_to(scratch[2])
    d_rows, d_results = pointer_to(scratch[3]), pointer_to(scratch[4])
    d_queries, d_keys, d_values = pointer_to(scratch[5]), pointer_to(scratch[6]), pointer_to(scratch[7])
    weights, d_logits, turned = pointer_to(scratch[8]), pointer_to(scratch[9]), pointer_to(scratch[10])
    biases, d_biases, has_bias, drops = pointer_to(bias), pointer_to(d_bias), bias.size > 0, keep.size > 0
    for graph in graphs:
        start, n = ptr[graph], ptr[graph + 1] - ptr[graph]
        _to_tiles(projections, start, n, rows, tiles, stride)
        _to_tiles(output, start, n, d_rows, results, stride)
        _to_tiles(d_output, start, n, d_rows, d_results, stride)
        first = first_vector[graph]
        for head in range(heads):
            column = head * head_width
            for tile in range(_tile_count(n)):
                for c in range(head_width):
                    store(_column(d_keys, stride, tile, column), c * LANES, splat(0.0))
                    store(_column(d_values, stride, tile, column), c * LANES, splat(0.0))
            for tile in range(_tile_count(n)):
                queries, d_result = _column(tiles, stride, tile, column), _column(d_results, stride, tile, column)
                _against_all_nodes(weights, tiles, stride, width + column, n, queries, head_width)
                _against_all_nodes(d_logits, tiles, stride, 2 * width + column, n, d_result, head_width)
                saved = shift(pointer_to(statistics), ((first_tile[graph] + tile) * heads + head) * 2 * LANES)
                peak, inverse = load(saved, 0), load(saved, LANES)
                mean_d_weight = splat(0.0)
                for c in range(head_width):
                    mean_d_weight += load(d_result, c * LANES) * load(_column(results, stride, tile, column), c * LANES)
                for j in range(n):
                    logit = load(weights, j * LANES) * scale
                    if has_bias:
                        logit += load(biases, (first + j) * LANES)
                    weight = _weight(logit, peak, clipped, j - tile * LANES) * inverse
                    kept = if_bit(keep[first + j], weight * keep_scale, 0.0) if drops else weight
                    d_logit = kept * load(d_logits, j * LANES) - weight * mean_d_weight
                    if clipped:
                        d_logit = if_positive(CLIP_BOUND - absolute(logit), d_logit, 0.0)
                    if has_bias:
                        store(d_biases, (first + j) * LANES, d_logit)
                    store(weights, j * LANES, kept)
                    store(d_logits, j * LANES, d_logit * scale)
                d_query = _column(d_queries, stride, tile, column)
                _multiply(head_width, d_query, shift(rows, width + column), stride, d_logits, n)
                offset, count = tile * LANES * stride + column, min(LANES, n - tile * LANES)
                for other in range(_tile_count(n)):
                    d_key, d_value = _column(d_keys, stride, other, column), _column(d_values, stride, other, column)
                    transpose(shift(d_logits, other * LANES * LANES), LANES, turned, LANES)
                    _accumulate(head_width, d_key, shift(rows, offset), stride, turned, count)
                    transpose(shift(weights, other * LANES * LANES), LANES, turned, LANES)
                    _accumulate(head_width, d_value, shift(d_rows, offset), stride, turned, count)
                first += n
        for part, source in enumerate((d_queries, d_keys, d_values)):
            target = shift(pointer_to(d_projections), (3 * start + part) * width)
            _from_tiles(source, d_rows, stride, n, width, target, 3 * width)
    scratch[0, :1, :1] = 0  # As in attend.
