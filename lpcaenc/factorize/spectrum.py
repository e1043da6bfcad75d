"""Eigenpairs whose basis does not depend on the batch or the device."""

import numpy as np
import torch

#: Far above the rounding of a float64 eigensolver, and it lowers no eigenvalue by more than itself.
TIE_BREAK = 1e-9
# From this many rows, and seven for each eigenpair, finding only those pairs is faster than finding all.
_PARTIAL_FROM = 64


def generic_weights(size: int, device: torch.device) -> torch.Tensor:
    """Return fixed numbers in [0, 1) without a pattern, since patterns are what a symmetric graph ties on."""
    return torch.from_numpy(np.random.RandomState(0).uniform(size=size)).to(device)


def lowest_eigenpairs(matrices: torch.Tensor, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Return at most ``count`` ascending eigenvalues of each symmetric matrix, and their vectors.

    Overwrites ``matrices``.
    """
    size = matrices.shape[1]
    # Left to rounding, the basis of a repeated eigenvalue would change with the matrix's place in memory.
    matrices.diagonal(dim1=1, dim2=2).sub_(generic_weights(size, matrices.device), alpha=TIE_BREAK)
    # PyTorch has no partial solver, and SciPy's is for the CPU.
    if matrices.is_cpu and size >= max(_PARTIAL_FROM, 7 * count):
        from .lapack import partial_eigh  # imported late, since it loads Numba

        values, vectors = partial_eigh(matrices.contiguous().numpy(), count)
        return torch.from_numpy(values), torch.from_numpy(vectors)
    values, vectors = torch.linalg.eigh(matrices)
    return values[:, :count], vectors[:, :, :count]
