import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info

from lpcaenc import TSVD, encode
from tests.samples import collections, needs_cuda, quick, random_matrix, tree


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@quick
@given(collections, st.integers(1, 12))
def test_factors_are_a_best_approximation(device, matrices, k):
    result = encode(matrices, TSVD(k), device=device)
    for position, matrix in enumerate(matrices):
        left, right = (factor.double().numpy() for factor in result.factors(position))
        values = np.linalg.svd(matrix, compute_uv=False)
        kept = np.pad(values, (0, k))[:k]
        # Ties leave the vectors open, but not the residual, the orthogonality or the lengths.
        residual = ((matrix - left @ right.T) ** 2).sum()
        assert residual == pytest.approx((values[k:] ** 2).sum(), abs=1e-4)
        np.testing.assert_allclose(right.T @ right, np.diag(kept > 1e-6), atol=1e-5)
        np.testing.assert_allclose(left.T @ left, np.diag(kept**2), atol=1e-3)
        wrong = ((left @ right.T > 0.5) != matrix).sum()
        assert result.stats["error"][position] == pytest.approx(np.sqrt(wrong / max(matrix.sum(), 1)))
        assert result.stats["objective"][position] == pytest.approx(residual, abs=1e-4)


@pytest.mark.parametrize("n", [15, 150])
def test_factors_equal_numpy_under_the_sign_rule(n):
    matrix = random_matrix(n, density=0.3)
    u, s, vt = np.linalg.svd(matrix)
    signs = np.sign(vt[np.arange(4), np.abs(vt[:4]).argmax(1)])
    left, right = encode([matrix], TSVD(4)).factors(0)
    np.testing.assert_allclose(left, u[:, :4] * s[:4] * signs, atol=1e-5)
    np.testing.assert_allclose(right, vt[:4].T * signs, atol=1e-5)


def test_tied_graphs_are_encoded_alike_alone_and_in_a_batch():
    graphs = [nx.to_numpy_array(nx.cycle_graph(13)), tree(13), tree(13, seed=1), tree(14), tree(121), tree(121, seed=1)]
    together = encode(graphs, TSVD(5), device="cpu")
    for position, graph in enumerate(graphs):
        torch.testing.assert_close(encode([graph], TSVD(5), device="cpu")[0], together[position])


def test_solving_on_several_threads_leaves_the_blas_threads_as_they_were():
    graphs = [random_matrix(90, seed) for seed in range(20)]
    alone = encode(graphs[-1:], TSVD(4), device="cpu")
    before = threadpool_info()
    torch.testing.assert_close(encode(graphs, TSVD(4), device="cpu")[19], alone[0])
    assert threadpool_info() == before
