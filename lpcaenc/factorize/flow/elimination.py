"""The inverse of a graph's leaky Laplacian by an elimination that skips zeros, for the fused flow."""

import numpy as np
from numba import njit

from .definition import LEAK


@njit(error_model="numpy")
def invert_laplacian(row_ptr: np.ndarray, targets: np.ndarray, inverse: np.ndarray, weights: np.ndarray) -> None:
    """Fill ``inverse``, ``[n, n]``, with (D − A + LEAK · I)⁻¹ of the symmetrised graph. ``weights`` is scratch.

    Removing a node joins its neighbours, as the star-mesh transform does in a circuit. Nothing is subtracted, so
    nothing cancels. Molecules list a branch after its stem, so from the last node on few new edges arise, and the
    whole inverse takes a few operations for each entry.
    """
    n = len(row_ptr) - 1
    weights[:] = 0
    for node in range(n):
        for other in targets[row_ptr[node] : row_ptr[node + 1]]:
            weights[max(node, other), min(node, other)] = 1
    leaks = np.full(n, LEAK)
    for node in range(n - 1, -1, -1):
        row, total, first = weights[node], leaks[node], -1
        for other in range(node):
            if row[other]:
                total += row[other]
                first = other if first < 0 else first
        for other in range(node):
            if row[other]:
                share = row[other] / total
                _add_multiple(weights[other, first:other], share, row[first:other])
                leaks[other] += share * leaks[node]
        row[node] = total
    for node in range(n):
        row, out = weights[node], inverse[node, :node]
        out[:] = 0
        for other in range(node):
            if row[other]:
                _add_multiple(out, row[other] / row[node], inverse[other, :node])
        own = 1.0
        for other in range(node):
            own += row[other] * out[other]
            inverse[other, node] = out[other]
        inverse[node, node] = own / row[node]


@njit(error_model="numpy", inline="always")
def _add_multiple(out: np.ndarray, factor: float, values: np.ndarray) -> None:
    for position in range(len(out)):
        out[position] += factor * values[position]
