"""Numba loops for what is left of a message-passing layer beside its products, each in one or two passes over memory.

They check no index.
"""

import numpy as np
from numba import njit

from lpcaenc.core.simd.caching import kernel

_ZERO = np.float32(0)
# Sums over this many rows stay in float32, and are then added up in float64.
_BLOCK = 128


@njit(fastmath={"reassoc", "contract"})
def _dot(left: np.ndarray, i: int, right: np.ndarray, j: int) -> float:
    total = _ZERO
    for c in range(left.shape[1]):
        total += left[i, c] * right[j, c]
    return total  # type: ignore[return-value]


@kernel
def add_weighted(out: np.ndarray, h: np.ndarray, sources: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
    for edge in range(len(sources)):
        source, target, weight = sources[edge], targets[edge], weights[edge]
        for c in range(h.shape[1]):
            out[target, c] += weight * h[source, c]


@kernel
def edge_products(out: np.ndarray, h: np.ndarray, sources: np.ndarray, targets: np.ndarray, dy: np.ndarray) -> None:
    for edge in range(len(sources)):
        out[edge] = _dot(h, sources[edge], dy, targets[edge])


@kernel
def add_rectified(out: np.ndarray, h: np.ndarray, sources: np.ndarray, targets: np.ndarray, edges: np.ndarray) -> None:
    for edge in range(len(sources)):
        source, target = sources[edge], targets[edge]
        for c in range(h.shape[1]):
            message = h[source, c] + edges[edge, c]
            out[target, c] += _ZERO if message < _ZERO else message


@kernel
def add_rectified_backward(
    d_h: np.ndarray, d_edges: np.ndarray, h: np.ndarray, sources: np.ndarray, targets: np.ndarray, edges: np.ndarray,
    dy: np.ndarray,
) -> None:  # fmt: skip
    for edge in range(len(sources)):
        source, target = sources[edge], targets[edge]
        for c in range(h.shape[1]):
            d_edges[edge, c] = dy[target, c] * np.float32(h[source, c] + edges[edge, c] > _ZERO)
        for c in range(h.shape[1]):
            d_h[source, c] += d_edges[edge, c]


@kernel
def column_moments(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the means and the variances. Each block is measured from its own mean, which keeps the digits."""
    count, width = x.shape
    mean, squares = np.zeros(width), np.zeros(width)
    for first in range(0, count, _BLOCK):
        block, centre, spread = x[first : first + _BLOCK], np.zeros(width, np.float32), np.zeros(width, np.float32)
        for row in range(len(block)):
            for c in range(width):
                centre[c] += block[row, c] - block[0, c]
        for c in range(width):
            centre[c] = block[0, c] + centre[c] / len(block)
        for row in range(len(block)):
            for c in range(width):
                spread[c] += (block[row, c] - centre[c]) * (block[row, c] - centre[c])
        share = len(block) / (first + len(block))
        for c in range(width):
            squares[c] += spread[c] + (centre[c] - mean[c]) ** 2 * first * share
            mean[c] += (centre[c] - mean[c]) * share
    return mean.astype(np.float32), (squares / count).astype(np.float32)


@kernel
def rectify(
    y: np.ndarray, x: np.ndarray, mean: np.ndarray, scale: np.ndarray, bias: np.ndarray, keep: np.ndarray
) -> None:
    """Without dropout, ``keep`` has no rows."""
    for row in range(len(x)):
        for c in range(x.shape[1]):
            value = (x[row, c] - mean[c]) * scale[c] + bias[c]
            y[row, c] = _ZERO if value < _ZERO else value
        if len(keep):
            for c in range(x.shape[1]):
                y[row, c] *= np.float32(keep[row, c])


@kernel
def rectify_backward(
    dx: np.ndarray, dy: np.ndarray, y: np.ndarray, x: np.ndarray, mean: np.ndarray, inverse: np.ndarray,
    scale: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Fill ``dx``, also with what passes through the statistics. Return Σ dy and Σ dy x̂ over the positive outputs."""
    count, width = x.shape
    sums = np.zeros((2, width))
    for first in range(0, count, _BLOCK):
        plain, products = np.zeros(width, np.float32), np.zeros(width, np.float32)
        for row in range(first, min(first + _BLOCK, count)):
            for c in range(width):
                dx[row, c] = dy[row, c] * np.float32(y[row, c] > _ZERO)
            for c in range(width):
                plain[c] += dx[row, c]
                products[c] += dx[row, c] * (x[row, c] - mean[c])
        for c in range(width):
            sums[0, c] += plain[c]
            sums[1, c] += products[c] * inverse[c]
    offset, slope = (sums[0] / count).astype(np.float32), (sums[1] * inverse / count).astype(np.float32)
    for row in range(count):
        for c in range(width):
            dx[row, c] = (dx[row, c] - offset[c] - (x[row, c] - mean[c]) * slope[c]) * scale[c]
    return sums.astype(np.float32)
