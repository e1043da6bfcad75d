"""Laplacian eigenvectors and eigenvalues."""

from dataclasses import dataclass

import torch
from torch.nn.functional import pad

from lpcaenc.factorize.spectrum import generic_weights, lowest_eigenpairs
from lpcaenc.graphs import GraphSet, Run

from .base import Encoding, Features
from .dense import dense_node_features, symmetrised

ABSENT_EIGENVALUE = -1.0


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
        # Padding would add eigenvalues of zero.
        return Features(dense_node_features(graphs, run, self._eigenpairs, width=2 * self.k, matrices=6, pad=False))

    def _eigenpairs(self, directed: torch.Tensor) -> torch.Tensor:
        adjacency = symmetrised(directed)
        values, vectors = lowest_eigenpairs(torch.diag_embed(adjacency.sum(dim=2)).sub_(adjacency), self.k)
        values = values[:, None].clamp(min=0)
        weights = generic_weights(adjacency.shape[1], adjacency.device)
        vectors = torch.where((weights @ vectors)[:, None] < 0, -vectors, vectors)
        absent = (0, self.k - vectors.shape[2])
        return torch.cat([pad(vectors, absent), pad(values.expand_as(vectors), absent, value=ABSENT_EIGENVALUE)], dim=2)
