import networkx as nx
import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Batch, Data
from torch_geometric.transforms import AddLaplacianEigenvectorPE, AddRandomWalkPE

from lpcaenc import LPCA, RRWP, RWSE, Diffusion, LapPE, LPCAFlow, MoSE, encode
from tests.samples import as_dataset, quick, random_matrix


def weighted(n, seed=0, scale=1.0):
    return random_matrix(n, seed, 0.3) * np.random.default_rng(seed + 1).uniform(0.1, 3, (n, n)) * scale


def as_data(matrix):
    edges = np.argwhere(matrix).T.copy()
    return Data(edge_index=torch.tensor(edges), edge_weight=torch.tensor(matrix[*edges]).float(), num_nodes=len(matrix))


def undirected(n):
    matrix = np.triu(weighted(n) + np.eye(n, k=1), 1)
    return matrix + matrix.T


@quick
@given(st.integers(1, 40), st.integers(0, 99), st.sampled_from([1e-3, 1, 50]), st.sampled_from(["numba", "torch"]))
def test_walks_follow_the_weights(n, seed, scale, backend):
    matrix = weighted(n, seed, scale)
    walk = matrix / np.where(matrix.any(1), matrix.sum(1), 1)[:, None]
    powers = np.stack([np.linalg.matrix_power(walk, step) for step in range(5)], axis=2)
    result = encode([np.eye(2), matrix], [RWSE(4), RRWP(5)], device="cpu", backend=backend)
    np.testing.assert_allclose(result[1][:, :4], powers.diagonal().T[:, 1:], atol=1e-6)
    np.testing.assert_allclose(result.pairs(1), powers, atol=1e-6)


def test_pygs_walks_are_ours_where_they_are_walks():
    """PyG takes 1 / (weighted degree) for each step, which is a probability only if a node's weights average 1."""
    ring = as_data(nx.to_numpy_array(nx.cycle_graph(6)))
    torch.testing.assert_close(encode(ring, RWSE(6))[0], AddRandomWalkPE(6)(ring).random_walk_pe)
    doubled = ring.clone().apply(lambda weights: 2 * weights, "edge_weight")
    torch.testing.assert_close(encode(doubled, RWSE(6))[0], AddRandomWalkPE(6)(ring).random_walk_pe)


def test_eigenvectors_match_pyg():
    data = as_data(undirected(20))
    expected = AddLaplacianEigenvectorPE(4, is_undirected=True)(data).laplacian_eigenvector_pe
    torch.testing.assert_close(encode(data, LapPE(4, variant="graphit"))[0].abs(), expected.abs(), atol=1e-4, rtol=0)


@pytest.mark.parametrize("scale", [1e-3, 1, 40])
def test_diffusion_matches_scipy(scale):
    graph = nx.from_numpy_array(undirected(15) * scale)
    for kind, laplacian in (("symmetric", nx.normalized_laplacian_matrix), ("unnormalized", nx.laplacian_matrix)):
        expected = scipy.linalg.expm(-laplacian(graph).toarray())
        np.testing.assert_allclose(encode([graph], Diffusion(laplacian=kind)).pairs(0)[..., 0], expected, atol=1e-6)


def test_every_form_of_input_carries_its_weights_and_repeats_add_up():
    matrix = undirected(9)
    data, halves = as_data(matrix), as_data(matrix / 2)
    halves.edge_index, halves.edge_weight = halves.edge_index.repeat(1, 2), halves.edge_weight.repeat(2)
    multigraph = nx.MultiGraph(nx.from_numpy_array(matrix / 2))
    multigraph.add_edges_from(list(multigraph.edges(data=True)))
    forms = [[data], [halves], as_dataset([halves, data])[1:], Batch.from_data_list([data]), [multigraph]]
    forms += [[nx.from_numpy_array(matrix)], [scipy.sparse.csr_array(matrix)], [torch.tensor(matrix)]]
    encoding = Diffusion(laplacian="unnormalized")
    for form in forms:
        torch.testing.assert_close(encode(form, encoding).pairs(0), encode([matrix], encoding).pairs(0))
        assert len(encode(form, encoding).attach(form)) == 1


def test_weights_are_part_of_a_results_identity_only_where_they_are_read(tmp_path):
    first, second = weighted(9), weighted(9) ** 2
    results = [encode([matrix], RWSE(4), cache_dir=tmp_path) for matrix in (first, second)]
    assert not torch.allclose(results[0][0], results[1][0])
    with pytest.raises(ValueError, match="weights differ"):
        results[0].attach([second])
    plain = encode([first], [RWSE(4, weighted=False), RWSE(4)])[0][:, :4]
    assert torch.equal(plain, encode([first > 0], RWSE(4))[0])
    assert encode([first], LPCA()).key == encode([second], LPCA()).key


@pytest.mark.parametrize("bad", [-1, np.inf, np.nan])
def test_a_bad_weight_is_named(bad):
    data = as_data(weighted(9))
    data.edge_weight[2] = bad
    with pytest.raises(ValueError, match=r"weights of graph 1 .* weighted=False"):
        encode([np.eye(2), data], LapPE())
    assert encode(data, [LPCA(), RWSE(weighted=False)])[0].isfinite().all()


@pytest.mark.parametrize("encoding", [LPCA(), LPCAFlow(), MoSE()])
def test_a_dense_weighted_matrix_is_not_taken_for_a_complete_graph(encoding):
    correlations = np.corrcoef(np.random.default_rng(0).normal(size=(12, 30)))
    with pytest.raises(ValueError, match=r"graph 1 is a dense weighted matrix.*threshold"):
        encode([np.ones((12, 12)) * 2, correlations], encoding)
    assert encode([np.abs(correlations)], RWSE())[0].isfinite().all()
