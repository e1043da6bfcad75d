"""Batched truncated singular value decomposition."""

import numpy as np
import scipy.sparse
import torch
from scipy.sparse.linalg import aslinearoperator, eigsh
from torch.nn.functional import pad

from lpcaenc.core.devices import eigensolver_bytes
from lpcaenc.graphs import GraphBatch, GraphSet, Run, map_batches

from . import tiles
from .problem import Solution
from .spectrum import TIE_BREAK, generic_weights, lowest_eigenpairs

THRESHOLD = 0.5


def truncated_svd(graphs: GraphSet, rank: int, run: Run) -> Solution:
    """Return L = U_k Σ_k and R = V_k. The objective is the squared Frobenius norm of A − L Rᵀ."""
    solution = Solution.blank(graphs, rank, "torch")

    def work(batch: GraphBatch) -> None:
        left, right = svd_factors(batch, rank, run.device)
        explained = left.square().sum((1, 2)).numpy(force=True)
        solution.objective[batch.indices] = graphs.num_edges[batch.indices] - explained
        missing = (0, rank - right.shape[2])
        # Judge the factors that the caller gets, since entries of exactly ½ are common.
        factors = torch.cat([pad(left, missing), pad(right, missing)], dim=2).float()
        solution.wrong[batch.indices] = tiles.wrong_entries(batch, factors, THRESHOLD)
        batch.write_nodes(solution.factors, factors)

    def bytes_per_graph(n: int) -> int:
        return 40 * n * n + 16 * n * rank + eigensolver_bytes(run.device)

    # Padding would change the basis that is picked among tied singular values.
    map_batches(graphs, work, run, bytes_per_graph=bytes_per_graph, pad=False, threads=run.threads)
    solution.objective.clip(min=0, out=solution.objective)
    return solution


def svd_factors(batch: GraphBatch, rank: int, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the first ``rank`` columns of U Σ and V in float64, or all n of them, for an unpadded batch."""
    if batch.size >= max(tiles.TILED_FROM, 10 * rank):
        pairs = [_sparse_factors(batch[position : position + 1], rank) for position in range(len(batch))]
        left, right = (torch.cat(factor).to(device) for factor in zip(*pairs, strict=True))
        return left, right
    adjacency = batch.adjacency(device, torch.float64)
    # AᵀA holds small integers exactly, and its eigenvectors cost a third of an SVD.
    mixing = torch.from_numpy(_mixing(batch.size)).to(device)
    right = _normalised(*lowest_eigenpairs(torch.baddbmm(mixing @ mixing.T, adjacency.mT, adjacency, alpha=-1), rank))
    return adjacency @ right, right


def _sparse_factors(one: GraphBatch, rank: int) -> tuple[torch.Tensor, torch.Tensor]:
    source, target = (ends.numpy() for ends in one.edges(torch.device("cpu")))
    adjacency = scipy.sparse.csr_array((np.ones(len(source)), (source, target)), shape=(one.size, one.size))
    weights = generic_weights(one.size, torch.device("cpu")).numpy()
    operator, mixing = aslinearoperator(adjacency), aslinearoperator(_mixing(one.size))
    # The shift by 1 keeps Lanczos' relative tolerance meaningful at the eigenvalue 0.
    shifted = (
        operator.T @ operator - mixing @ mixing.T + aslinearoperator(scipy.sparse.diags_array(1 + TIE_BREAK * weights))
    )
    values, vectors = eigsh(shifted, rank, which="LA", v0=weights, tol=1e-10)
    right = _normalised(torch.from_numpy(1 - values).flip(0)[None], torch.from_numpy(vectors).flip(1)[None])
    return torch.from_numpy(adjacency @ right[0].numpy())[None], right


def _mixing(size: int) -> np.ndarray:
    """Return M such that taking M Mᵀ from AᵀA gives tied singular values a basis in general position.

    A tie-break on the diagonal alone would pick vectors that each cover a few nodes, which reconstruct worse.
    """
    return np.random.RandomState(0).standard_normal((size, 8)) * TIE_BREAK**0.5


def _normalised(negated_values: torch.Tensor, vectors: torch.Tensor) -> torch.Tensor:
    """Fix the sign of each eigenvector of AᵀA, and zero those of the eigenvalue 0."""
    # Symmetric nodes tie in magnitude, and rounding must not decide between them.
    magnitudes = vectors.abs()
    leading = (magnitudes >= magnitudes.amax(1, keepdim=True) - 1e-5).byte().argmax(1, keepdim=True)
    # The second term covers the eigensolver's noise, which grows with the largest eigenvalue.
    is_kept = negated_values < -2 * TIE_BREAK + 1e-13 * negated_values[:, :1]
    return vectors * vectors.gather(1, leading).sign() * is_kept[:, None]
