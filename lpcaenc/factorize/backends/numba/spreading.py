"""The fused form of :func:`lpcaenc.factorize.spreading.spread`."""

from typing import Any

import numpy as np
from numba import njit

from lpcaenc.core.simd.caching import kernel
from lpcaenc.core.simd.vectors import LANES, absolute, clear, lane_sum, load, pointer_to, rounded, shift, splat, store
from lpcaenc.factorize.spreading import GRID

from .layout import copy_rows


@njit(error_model="numpy")
def _normalise(rows: Any, n: int, width: int) -> None:
    for start in range(0, n * width, width):
        sizes = splat(0.0)
        for offset in range(start, start + width, LANES):
            sizes += absolute(load(rows, offset))
        norm = max(lane_sum(sizes), np.float32(1))
        for offset in range(start, start + width, LANES):
            store(rows, offset, rounded(load(rows, offset) / norm * GRID))


@kernel
def spread_graphs(
    node_ptr: np.ndarray,
    row_ptr: np.ndarray,
    targets: np.ndarray,
    indices: np.ndarray,
    factors: np.ndarray,
    rounds: int,
    halves: np.ndarray,
) -> None:
    """``halves`` is zeroed scratch space, ``[2, size, k rounded up to whole vectors]``."""
    size, rank = factors.shape[1], factors.shape[2] // 2
    width = halves.shape[2]
    left, right = pointer_to(halves), shift(pointer_to(halves), size * width)
    for slot, graph in enumerate(indices):
        n, starts = node_ptr[graph + 1] - node_ptr[graph], shift(pointer_to(row_ptr), node_ptr[graph])
        stored, ends = shift(pointer_to(factors), slot * size * 2 * rank), pointer_to(targets)
        copy_rows(n, rank, stored, 2 * rank, left, width)
        for _ in range(rounds):
            clear(right, n * width)
            for column in range(0, width, LANES):
                for node in range(n):
                    own = load(left, node * width + column)
                    for edge in range(starts[node], starts[node + 1]):
                        store(right, ends[edge] * width + column, load(right, ends[edge] * width + column) + own)
            _normalise(right, n, width)
            for column in range(0, width, LANES):
                for node in range(n):
                    total = splat(0.0)
                    for edge in range(starts[node], starts[node + 1]):
                        total += load(right, ends[edge] * width + column)
                    store(left, node * width + column, total)
            _normalise(left, n, width)
        copy_rows(n, rank, left, width, stored, 2 * rank)
        copy_rows(n, rank, right, width, shift(stored, rank), 2 * rank)
