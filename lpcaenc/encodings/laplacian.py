"""Laplacian eigenvectors and eigenvalues."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
import torch
from torch.nn.functional import pad

from lpcaenc.graphs import GraphSet, Run

from .base import Encoding, Features
from .dense import dense_node_features, symmetrised

ABSENT_EIGENVALUE = -1.0
# Far above the rounding of a float64 eigensolver, and it moves no eigenvalue by more than itself.
_TIE_BREAK = 1e-9
# From this many nodes, and ten for each eigenpair, finding only those pairs is faster than finding all.
_PARTIAL_FROM = 80


@dataclass(frozen=True)
class LapPE(Encoding):
    """The k lowest eigenpairs of the Laplacian D − A of the symmetrised graph, the trivial one included.

    Node i is encoded as its entries in the k unit eigenvectors, followed by the k eigenvalues. Where a graph has
    fewer than k nodes, the absent entries are 0 and the absent eigenvalues −1. A fixed rule picks each sign, and the
    basis of a repeated eigenvalue. Both depend on the order of the nodes.

    Args:
        k: The number of eigenpairs. The encoding has 2k columns. Default 8.
    """

    k: int = 8

    def __post_init__(self) -> None:
        self._check_integer("k")

    def compute(self, graphs: GraphSet, run: Run) -> Features:
        # Any numbers without a pattern will do, since patterns are what a symmetric graph ties on.
        generic = np.random.RandomState(0).uniform(size=graphs.num_nodes.max(initial=0))
        weights = torch.from_numpy(generic).to(run.device)

        def eigenpairs(adjacency: torch.Tensor) -> torch.Tensor:
            return self._eigenpairs(symmetrised(adjacency), weights[: adjacency.shape[1]])

        # Padding would add eigenvalues of zero.
        return Features(dense_node_features(graphs, run, eigenpairs, width=2 * self.k, matrices=6, pad=False))

    def _eigenpairs(self, adjacency: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        laplacian = torch.diag_embed(adjacency.sum(dim=2)).sub_(adjacency)
        # Left to rounding, the basis of a repeated eigenvalue would change with the batch and the device.
        # Lowering the diagonal also keeps the zero eigenvalues at exactly zero after the clamp.
        laplacian.diagonal(dim1=1, dim2=2).sub_(weights, alpha=_TIE_BREAK)
        values, vectors = _lowest_eigenpairs(laplacian, self.k)
        values = values[:, None].clamp(min=0)
        vectors = torch.where((weights @ vectors)[:, None] < 0, -vectors, vectors)
        absent = (0, self.k - vectors.shape[2])
        return torch.cat([pad(vectors, absent), pad(values.expand_as(vectors), absent, value=ABSENT_EIGENVALUE)], dim=2)


def _lowest_eigenpairs(matrices: torch.Tensor, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    # PyTorch has no partial solver, and SciPy's is for the CPU.
    if matrices.is_cpu and matrices.shape[1] >= max(_PARTIAL_FROM, 10 * count):
        solved = [
            scipy.linalg.eigh(one, subset_by_index=(0, count - 1), check_finite=False) for one in matrices.numpy()
        ]
        values, vectors = (torch.from_numpy(np.stack(part)) for part in zip(*solved, strict=True))
        return values, vectors
    values, vectors = torch.linalg.eigh(matrices)
    return values[:, :count], vectors[:, :, :count]
