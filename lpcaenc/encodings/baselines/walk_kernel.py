"""Random-walk return probabilities on the CPU, at edges × n operations a step where dense powers take n³."""

import numpy as np
from numba import njit

from lpcaenc.core.simd.caching import kernel

# How many start nodes walk together: enough to fill the vector registers, few enough to stay in the cache.
LANES = 32
BYTES_PER_NODE = 2 * 8 * LANES


@kernel
def write_return_probabilities(
    node_ptr: np.ndarray,
    row_ptr: np.ndarray,
    targets: np.ndarray,
    chosen: np.ndarray,
    shares: np.ndarray,
    starts: tuple[int, int],
    out: np.ndarray,
) -> None:
    """Fill the rows of ``out``, ``[nodes, steps]``, that belong to the ``chosen`` graphs of a ``GraphSet``.

    ``shares`` holds M on the edges. Only the walks from a range of nodes, ``starts``, are taken.
    """
    for graph in chosen:
        first, size = node_ptr[graph], node_ptr[graph + 1] - node_ptr[graph]
        columns, spare = np.empty((size, LANES)), np.empty((size, LANES))
        for start in range(starts[0], min(starts[1], size), LANES):
            lanes = min(LANES, size - start)
            columns[:] = 0
            for lane in range(lanes):
                columns[start + lane, lane] = 1
            for step in range(out.shape[1]):
                _average_neighbours(spare, columns, row_ptr[first : first + size + 1], targets, shares)
                columns, spare = spare, columns
                for lane in range(lanes):
                    out[first + start + lane, step] = columns[start + lane, lane]


@njit(error_model="numpy")
def _average_neighbours(
    out: np.ndarray, columns: np.ndarray, row_ptr: np.ndarray, targets: np.ndarray, shares: np.ndarray
) -> None:
    """Set ``out`` to M @ ``columns``."""
    for node in range(len(out)):
        begin, end = row_ptr[node], row_ptr[node + 1]
        for lane in range(out.shape[1]):
            out[node, lane] = 0
        for edge in range(begin, end):
            neighbour, share = targets[edge], shares[edge]
            for lane in range(out.shape[1]):
                out[node, lane] += share * columns[neighbour, lane]
