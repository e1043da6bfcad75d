import networkx as nx
import numpy as np
import pytest
import scipy.linalg
import torch
from hypothesis import given
from hypothesis import strategies as st

from lpcaenc import GCKN, AddEncoding, Adjacency, Diffusion, LapPE, LPCAKernel, PStep, encode
from lpcaenc.encodings.baselines import gckn, paths
from lpcaenc.graphs import GraphSet, read_edges
from tests.samples import as_data, as_dataset, collections, quick, random_matrix, tree


def laplacian_of(matrix, kind):
    a = np.maximum(matrix, matrix.T)
    inverse = np.diag([1 / degree if degree else 0 for degree in a.sum(1)]).reshape(a.shape)
    scaled = {"symmetric": inverse**0.5 @ a @ inverse**0.5, "random_walk": inverse @ a}
    return np.eye(len(a)) - scaled[kind] if kind in scaled else np.diag(a.sum(1)) - a


@quick
@given(collections, st.sampled_from(["symmetric", "random_walk", "unnormalized"]), st.booleans())
def test_kernels_equal_scipy(matrices, kind, zero_diagonal):
    settings = {"laplacian": kind, "zero_diagonal": zero_diagonal}
    result = encode(matrices, [Diffusion(0.7, **settings), PStep(3, 0.5, **settings), Adjacency(**settings)])
    for position, matrix in enumerate(matrices):
        laplacian, one = laplacian_of(matrix, kind), np.eye(len(matrix))
        adjacency = np.maximum(matrix, matrix.T) if kind == "unnormalized" else one - laplacian
        expected = np.stack(
            [scipy.linalg.expm(-0.7 * laplacian), np.linalg.matrix_power(one - laplacian / 2, 3), adjacency], 2
        )
        np.testing.assert_allclose(
            result.pairs(position), expected * (1 - zero_diagonal * one[..., None]), rtol=1e-5, atol=1e-6
        )


@pytest.mark.parametrize("kind", ["symmetric", "random_walk", "unnormalized"])
@pytest.mark.parametrize("beta", [1e-3, 1.0, 3.0, 500.0])
@pytest.mark.parametrize("backend", ["auto", "torch"])
def test_diffusion_is_accurate_at_any_time(kind, beta, backend):
    matrices = [nx.to_numpy_array(nx.path_graph(60)), nx.to_numpy_array(nx.star_graph(59)), random_matrix(58)]
    matrices.append(random_matrix(57, density=0.5))
    result = encode(matrices, Diffusion(beta, laplacian=kind), backend=backend)
    for position, matrix in enumerate(matrices):
        expected = scipy.linalg.expm(-beta * laplacian_of(matrix, kind))
        np.testing.assert_allclose(result.pairs(position)[..., 0], expected, rtol=2e-6, atol=1e-12)


@pytest.mark.parametrize(
    ("graphs", "encodings", "backend", "expected"),
    [
        ([nx.path_graph(60)], Diffusion(), "auto", "numba"),
        ([nx.path_graph(60)], Diffusion(), "torch", "torch"),
        ([nx.path_graph(60)], Diffusion(2.0), "auto", "torch"),
        ([nx.path_graph(9)], Diffusion(), "auto", "torch"),
        ([nx.complete_graph(60)], Diffusion(), "auto", "torch"),
        ([nx.complete_graph(60), nx.path_graph(60)], Diffusion(), "auto", "numba+torch"),
        ([nx.complete_graph(60), nx.path_graph(60)], [Diffusion(), PStep()], "auto", "numba+torch"),
    ],
)
def test_the_result_names_each_back_end_that_ran_once(graphs, encodings, backend, expected):
    assert encode(graphs, encodings, device="cpu", backend=backend).backend == expected


def test_the_lpca_kernel_is_a_soft_adjacency_matrix():
    graph = tree(15)
    kernel = encode([graph], LPCAKernel()).pairs(0)[..., 0].numpy()
    assert 0 < kernel[graph + np.eye(15) == 0].max() < kernel[graph == 1].min() < 1
    assert (kernel.diagonal() == 1).all()


def test_graphits_eigenvectors_skip_the_first():
    graph = nx.to_numpy_array(nx.lollipop_graph(3, 4))
    result = encode([graph, tree(2)], LapPE(3, variant="graphit"))
    np.testing.assert_allclose(
        result[0].abs(), np.abs(np.linalg.eigh(laplacian_of(graph, "symmetric"))[1][:, 1:4]), atol=1e-5
    )
    assert result[1].abs().sum(0).bool().tolist() == [True, False, False]


def networkx_paths(matrix, most_nodes):
    graph = nx.from_numpy_array(matrix, create_using=nx.DiGraph)
    return [tuple(path) for node in graph for path in nx.all_simple_paths(graph, node, set(graph), most_nodes - 1)]


@pytest.mark.parametrize("piece", [3, 2**15])
def test_paths_equal_networkx(piece, monkeypatch):
    monkeypatch.setattr(paths, "_PIECE", piece)
    matrices = [random_matrix(7, density=0.4), np.zeros((2, 2)), tree(6)]
    graphs = GraphSet.from_edges(read_edges(matrices))
    found = [
        tuple(row)
        for part, _ in paths.simple_paths(graphs, 4, torch.zeros(15), lambda state, *_: state)
        for row in part.tolist()
    ]
    assert sorted(found) == sorted(networkx_paths(scipy.linalg.block_diag(*matrices), 4))


def labelled(matrix, seed=0):
    graph = as_data(matrix)
    graph.x = torch.from_numpy(np.random.default_rng(seed).integers(3, size=(len(matrix), 1)))
    return graph


@pytest.mark.parametrize("pooling", ["sum", "mean"])
def test_gckn_equals_its_formula(pooling):
    matrices = [tree(9, seed) for seed in range(6)] + [np.zeros((1, 1))]
    graphs = [labelled(matrix, seed) for seed, matrix in enumerate(matrices)]
    encoding = GCKN(3, 4, pooling=pooling).fit(graphs)
    filters = gckn.safetensors.torch.load(gckn.base64.b64decode(encoding.fitted))["filters"].double().numpy()
    np.testing.assert_allclose(np.linalg.norm(filters, axis=2), 1, rtol=1e-5)

    def kernel(rows):
        return np.exp((np.einsum("tc,jtc->j", rows, filters[:, : len(rows)]) / len(rows) - 1) / 0.36)

    expected = []
    for matrix, graph in zip(matrices, graphs, strict=True):
        one_hot, walks = np.eye(3)[graph.x[:, 0]].reshape(-1, 3), networkx_paths(matrix, 3)
        for node in range(len(matrix)):
            for length in (1, 2, 3):
                own = [kernel(one_hot[list(path)]) for path in walks if path[0] == node and len(path) == length]
                values, vectors = np.linalg.eigh([kernel(one[:length]) for one in filters])
                pooled = sum(own, np.zeros(4)) / (max(len(own), 1) if pooling == "mean" else 1)
                expected.append(vectors @ np.diag(1 / (np.sqrt(values.clip(0)) + 0.01)) @ vectors.T @ pooled)
    expected = np.reshape(expected, (-1, 12))
    np.testing.assert_allclose(
        encode(graphs, encoding).nodes, (expected - expected.mean(0)) / expected.std(0), atol=2e-3
    )
    torch.testing.assert_close(
        AddEncoding(encoding)(graphs[2]).pe, encode(as_dataset(graphs)[[4, 2]], encoding)[1], atol=1e-4, rtol=0
    )


def test_k_means_recovers_planted_centres():
    centres = torch.eye(4)[torch.tensor([[0, 1], [2, 3], [1, 0]])]
    noise = 0.05 * torch.randn(90, 2, 4, generator=torch.Generator().manual_seed(0))
    found = gckn._spherical_k_means(
        gckn.normalize(centres.repeat(30, 1, 1) + noise, dim=2), torch.ones(90), 3, np.random.default_rng(0)
    )
    assert torch.cdist(centres.flatten(1), found.flatten(1)).amin(1).max() < 0.05


def test_the_fit_and_the_node_features_are_part_of_the_cache_key(tmp_path):
    graphs, relabelled = ([labelled(tree(9), seed), labelled(tree(8))] for seed in (1, 2))
    encoding = GCKN(3, 4).fit(graphs)
    cases = [
        (graphs, encoding),
        (graphs, GCKN(3, 4).fit(graphs)),
        (relabelled, encoding),
        (graphs, encoding.fit(relabelled)),
    ]
    assert [encode(*case, cache_dir=tmp_path).from_cache for case in cases] == [False, True, False, False]
    with pytest.raises(ValueError, match="their x differs"):
        encode(graphs, encoding).attach(relabelled)
    with pytest.raises(ValueError, match=r"fit\(training_graphs\)"):
        encode(graphs, GCKN())


def test_too_many_paths_are_refused(monkeypatch):
    monkeypatch.setattr(paths, "MOST_PATHS", 10**5)
    with pytest.raises(ValueError, match=r"40 nodes .* lower path_size"):
        GCKN(8).fit([nx.complete_graph(40)])
