"""Batched truncated singular value decomposition."""

import torch
from torch.nn.functional import pad

from lpcaenc.graphs import GraphBatch, GraphSet, Run, map_batches

from .problem import Solution
from .spectrum import TIE_BREAK, lowest_eigenpairs


def truncated_svd(graphs: GraphSet, rank: int, run: Run) -> Solution:
    """Return L = U_k Σ_k and R = V_k. The objective is the squared Frobenius norm of A − L Rᵀ."""
    solution = Solution.blank(graphs, rank, "torch")

    def work(batch: GraphBatch) -> None:
        adjacency = batch.adjacency(run.device, torch.float64)
        right = _right_singular_vectors(adjacency, rank)
        left = adjacency @ right
        # Judge the factors that the caller gets, since entries of exactly ½ are common.
        left, right = left.float(), right.float()
        product = left.double() @ right.double().mT
        solution.wrong[batch.indices] = ((product > 0.5) != (adjacency > 0)).sum((1, 2)).numpy(force=True)
        solution.objective[batch.indices] = product.sub_(adjacency).square_().sum((1, 2)).numpy(force=True)
        missing = (0, rank - right.shape[2])
        batch.write_nodes(solution.factors, torch.cat([pad(left, missing), pad(right, missing)], dim=2))

    # Padding would change the basis that is picked among tied singular values.
    map_batches(graphs, work, run, bytes_per_graph=lambda n: 40 * n * n + 16 * n * rank, pad=False, threads=run.threads)
    return solution


def _right_singular_vectors(adjacency: torch.Tensor, rank: int) -> torch.Tensor:
    # AᵀA holds small integers exactly, and its eigenvectors cost a third of an SVD.
    negated, vectors = lowest_eigenpairs((adjacency.mT @ adjacency).neg_(), rank)
    # Symmetric nodes tie in magnitude, and rounding must not decide between them.
    magnitudes = vectors.abs()
    leading = (magnitudes >= magnitudes.amax(1, keepdim=True) - 1e-5).byte().argmax(1, keepdim=True)
    # The second term covers the eigensolver's noise, which grows with the largest eigenvalue.
    is_kept = negated < -2 * TIE_BREAK + 1e-13 * negated[:, :1]
    return vectors * vectors.gather(1, leading).sign() * is_kept[:, None]
