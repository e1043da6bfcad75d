"""Random-walk return probabilities on the CPU, at edges × n operations a step where dense powers take n³."""

import numba
import numpy as np

# How many start nodes walk together: enough to fill the vector registers, few enough to stay in the cache.
_LANES = 32
BYTES_PER_NODE = 2 * 8 * _LANES


@numba.njit(nogil=True, cache=True)
def write_return_probabilities(
    out: np.ndarray, chosen: np.ndarray, node_ptr: np.ndarray, row_ptr: np.ndarray, targets: np.ndarray
) -> None:
    """Fill the rows of ``out``, ``[nodes, steps]``, that belong to the ``chosen`` graphs of a ``GraphSet``."""
    for graph in chosen:
        first, size = node_ptr[graph], node_ptr[graph + 1] - node_ptr[graph]
        columns, spare = np.empty((size, _LANES)), np.empty((size, _LANES))
        for start in range(0, size, _LANES):
            lanes = min(_LANES, size - start)
            columns[:] = 0
            for lane in range(lanes):
                columns[start + lane, lane] = 1
            for step in range(out.shape[1]):
                _average_neighbours(spare, columns, row_ptr[first : first + size + 1], targets)
                columns, spare = spare, columns
                for lane in range(lanes):
                    out[first + start + lane, step] = columns[start + lane, lane]


@numba.njit(nogil=True, cache=True)
def _average_neighbours(out: np.ndarray, columns: np.ndarray, row_ptr: np.ndarray, targets: np.ndarray) -> None:
    """Set ``out`` to M @ ``columns``."""
    for node in range(len(out)):
        begin, end = row_ptr[node], row_ptr[node + 1]
        share = 1 / max(end - begin, 1)
        for lane in range(out.shape[1]):
            out[node, lane] = 0
        for edge in range(begin, end):
            neighbour = targets[edge]
            for lane in range(out.shape[1]):
                out[node, lane] += share * columns[neighbour, lane]
