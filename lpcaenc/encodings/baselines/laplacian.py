"""Laplacian eigenvectors and eigenvalues."""

from dataclasses import KW_ONLY, dataclass

import torch
from torch.nn.functional import pad

from lpcaenc.core.devices import eigensolver_bytes
from lpcaenc.encodings.base import Features, WeightedEncoding
from lpcaenc.factorize.spectrum import generic_weights, lowest_eigenpairs
from lpcaenc.graphs import GraphSet, Run

from .dense import dense_node_features, laplacian, symmetrised

ABSENT_EIGENVALUE = -1.0


@dataclass(frozen=True)
class LapPE(WeightedEncoding):
    """The k lowest eigenpairs of the Laplacian D − A of the symmetrised graph, the trivial one included.

    Node i is encoded as its entries in the k unit eigenvectors, followed by the k eigenvalues. Where a graph has
    fewer than k nodes, the absent entries are 0 and the absent eigenvalues −1. A fixed rule picks each sign, and the
    basis of a repeated eigenvalue. Both depend on the order of the nodes.

    Args:
        k: The number of eigenpairs. The encoding has 2k columns. Default 8.
        variant: ``"graphgps"``, the default, is the above. ``"graphit"`` takes the normalised Laplacian, skips its
            first eigenvector and leaves out the eigenvalues, for k columns.
        weighted: A holds the weights of the edges. Default true.
    """

    k: int = 8
    _: KW_ONLY
    variant: str = "graphgps"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_integer("k")
        self._check_choice("variant", ("graphgps", "graphit"))

    @property
    def bytes_per_node(self) -> int:
        return 8 * self.k

    def compute(self, graphs: GraphSet, run: Run) -> Features:
        width = self.k if self.variant == "graphit" else 2 * self.k
        # Padding would add eigenvalues of zero.
        return Features(
            dense_node_features(
                graphs,
                run,
                self._eigenpairs,
                width=width,
                matrices=6,
                pad=False,
                workspace=eigensolver_bytes(run.device),
            )
        )

    def _eigenpairs(self, directed: torch.Tensor) -> torch.Tensor:
        adjacency, is_graphit = symmetrised(directed), self.variant == "graphit"
        matrix = laplacian(adjacency, "symmetric" if is_graphit else "unnormalized")
        values, vectors = lowest_eigenpairs(matrix, self.k + is_graphit)
        values = values[:, None].clamp(min=0)
        weights = generic_weights(adjacency.shape[1], adjacency.device)
        vectors = torch.where((weights @ vectors)[:, None] < 0, -vectors, vectors)
        if is_graphit:
            return pad(vectors[:, :, 1:], (0, self.k + 1 - vectors.shape[2]))
        absent = (0, self.k - vectors.shape[2])
        return torch.cat([pad(vectors, absent), pad(values.expand_as(vectors), absent, value=ABSENT_EIGENVALUE)], dim=2)
