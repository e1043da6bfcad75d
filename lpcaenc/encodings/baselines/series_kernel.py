"""A polynomial of sparse matrices on the CPU, at edges × n operations a term where a dense product takes n³."""

import numpy as np

from lpcaenc.core.simd.caching import kernel
from lpcaenc.core.simd.products import add_multiple, zero_sums
from lpcaenc.core.simd.vectors import LANES, pointer_to, shift, store

# The columns of the result are independent, and this many vectors of them stay in the cache together.
_VECTORS = 4
_WIDTH = _VECTORS * LANES
#: Dense products are faster where more than this share of the entries is not zero.
_MOST_DENSITY = 0.2


@kernel
def apply_polynomial(matrices: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Replace each sparse one of the float32 matrices M by Σ_p terms[p] Mᵖ, and return which those were."""
    size, is_sparse = matrices.shape[1], np.zeros(len(matrices), np.bool_)
    room = int(_MOST_DENSITY * size * size)
    ends, sources, weights = (
        np.empty(size, np.int64),
        np.empty(room + size, np.int32),
        np.empty(room + size, np.float32),
    )
    strips = np.empty((2, size, _WIDTH), np.float32)
    for graph, matrix in enumerate(matrices):
        count = 0
        for row in range(size):
            for column in range(size * (count <= room)):
                if matrix[row, column] != 0:
                    sources[count], weights[count] = column * _WIDTH, matrix[row, column]
                    count += 1
            ends[row] = count
        is_sparse[graph] = count <= room
        for first in range(0, size * is_sparse[graph], _WIDTH):
            columns = min(_WIDTH, size - first)
            strips[len(terms) % 2] = 0
            for power in range(len(terms) - 1, -1, -1):  # Horner's rule
                old, new, entry = pointer_to(strips[1 - power % 2]), pointer_to(strips[power % 2]), 0
                for row in range(size):
                    sums = zero_sums(_VECTORS)
                    while entry < ends[row]:
                        sums = add_multiple(sums, shift(old, sources[entry]), weights[entry])
                        entry += 1
                    for part in range(_VECTORS):
                        store(new, row * _WIDTH + part * LANES, sums[part])
                for column in range(columns):
                    new[(first + column) * _WIDTH + column] += terms[power]
            for row in range(size):
                for column in range(columns):
                    matrix[row, first + column] = strips[0, row, column]
    return is_sparse
