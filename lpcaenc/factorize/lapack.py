"""SciPy's partial eigensolver, called so that several threads can run it at once. Its Python wrapper holds the GIL."""

import ctypes

import numpy as np
from numba.extending import get_cython_function_address

_dsyevr = ctypes.CFUNCTYPE(None, *3 * [ctypes.c_char_p], *18 * [ctypes.c_void_p])(
    get_cython_function_address("scipy.linalg.cython_lapack", "dsyevr")
)


def partial_eigh(matrices: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the lowest eigenvalues and their vectors. Overwrites the contiguous, symmetric, float64 ``matrices``."""
    n = matrices.shape[1]
    values, vectors = np.empty((len(matrices), n)), np.empty((len(matrices), count, n))
    work, index_work, support, zero = np.empty(64 * n), np.empty(10 * n, np.intc), np.empty(2 * n, np.intc), np.zeros(1)
    size, first, last, found, status, work_size, index_size = (
        np.array([value], np.intc) for value in (n, 1, count, 0, 0, len(work), len(index_work))
    )
    for matrix, own_values, own_vectors in zip(matrices, values, vectors, strict=True):
        arguments = (size, matrix, size, zero, zero, first, last, zero, found, own_values, own_vectors, size)
        workspace = (support, work, work_size, index_work, index_size, status)
        _dsyevr(b"V", b"I", b"L", *(array.ctypes.data for array in arguments + workspace))
        if status[0] or found[0] != count:
            raise np.linalg.LinAlgError(f"LAPACK's dsyevr failed with the status {status[0]}")
    return values[:, :count], vectors.mT
