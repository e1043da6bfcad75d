"""RWSE, RRWP, LapPE and the controls against float64 formulas, and the input rules for every baseline."""

from types import SimpleNamespace

import networkx as nx
import numpy as np
import psutil
import pytest
import scipy.linalg
import torch
from torch_geometric.transforms import AddRandomWalkPE
from torch_geometric.utils import from_networkx

from lpcaenc import RRWP, RWSE, LapPE, MoSE, NoEncoding, RandomFeatures, encode
from lpcaenc.factorize import spectrum

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))]
WIDTHS = {
    RWSE(5): 5,
    RRWP(4): 4,
    LapPE(6): 12,
    MoSE(): 42,
    MoSE("connected_c6", log=True): 31,
    RandomFeatures(3): 3,
    NoEncoding(): 0,
}


def awkward_graphs():
    """Directed graphs with loops, sinks and isolated nodes, and symmetric ones whose eigenvalues repeat."""
    random = np.random.default_rng(0)
    sizes = [1, 2, 3, 5, 17, 17, 31, 32, 33, 110]
    graphs = [random.random((n, n)) < density for n in sizes for density in (1 / n, 0.3)]
    shapes = [nx.cycle_graph(12), nx.star_graph(8), nx.complete_graph(5), nx.petersen_graph(), nx.empty_graph(4)]
    shapes.append(nx.disjoint_union(nx.path_graph(6), nx.path_graph(6)))
    return [graph.astype(float) for graph in graphs] + [nx.to_numpy_array(shape) for shape in shapes]


def walk_powers(adjacency, exponents):
    transition = adjacency / np.maximum(adjacency.sum(axis=1, keepdims=True), 1)
    return np.stack([np.linalg.matrix_power(transition, exponent) for exponent in exponents], axis=2)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("backend", ["auto", "torch"])
@pytest.mark.parametrize("steps", [1, 2, 7, 20])
def test_rwse_equals_matrix_powers(steps, backend, device):
    graphs = awkward_graphs()
    result = encode(graphs, RWSE(steps), backend=backend, device=device)
    assert result.backend == ("numba" if (backend, device) == ("auto", "cpu") else "torch")
    for adjacency, values in zip(graphs, result, strict=True):
        expected = walk_powers(adjacency, range(1, steps + 1)).diagonal().T
        np.testing.assert_allclose(values, expected, rtol=1e-6, atol=1e-30)


def test_rwse_equals_pygs_transform():
    graph = from_networkx(nx.gnp_random_graph(40, 0.1, seed=0, directed=True))
    torch.testing.assert_close(encode(graph, RWSE(12))[0], AddRandomWalkPE(12)(graph).random_walk_pe)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("steps", [1, 6])
def test_rrwp_equals_matrix_powers(steps, device):
    graphs = awkward_graphs()
    result = encode(graphs, RRWP(steps), device=device)
    for i, adjacency in enumerate(graphs):
        expected = walk_powers(adjacency, range(steps))
        np.testing.assert_allclose(result.pairs(i), expected, rtol=1e-6)
        np.testing.assert_allclose(result[i], expected.diagonal().T, rtol=1e-6)


def test_rrwp_refuses_more_pairs_than_memory_holds(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=1000))
    with pytest.raises(ValueError, match=r"result of RRWP on these graphs needs 0\.3 GB"):
        encode([nx.path_graph(2000)], RRWP())


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("k", [1, 4, 10])
def test_lappe_equals_a_dense_eigensolver_up_to_basis(k, device):
    graphs = awkward_graphs()
    for adjacency, values in zip(graphs, encode(graphs, LapPE(k), device=device), strict=True):
        undirected = np.maximum(adjacency, adjacency.T)
        eigenvalues, eigenvectors = scipy.linalg.eigh(np.diag(undirected.sum(axis=1)) - undirected)
        present = min(k, len(adjacency))
        vectors = values[:, :present].double().numpy()
        np.testing.assert_allclose(values[:, k : k + present].numpy() - eigenvalues[:present], 0, atol=1e-5)
        np.testing.assert_allclose(vectors.T @ vectors, np.eye(present), atol=1e-6)
        for vector, eigenvalue in zip(vectors.T, eigenvalues, strict=False):
            space = eigenvectors[:, np.abs(eigenvalues - eigenvalue) < 1e-8]
            np.testing.assert_allclose(space @ space.T @ vector, vector, atol=1e-6)
        assert (values[:, k] == 0).all()
        assert (values[:, present:k] == 0).all()
        assert (values[:, k + present :] == -1).all()


def test_lappe_picks_the_same_signs_and_bases_with_either_eigensolver(monkeypatch):
    triangles = nx.disjoint_union_all([nx.cycle_graph(3)] * 30)
    graphs = [nx.cycle_graph(90), nx.star_graph(99), nx.grid_2d_graph(10, 10), nx.empty_graph(80), triangles]
    monkeypatch.setattr(spectrum, "_PARTIAL_FROM", 0)
    partial = encode(graphs, LapPE(8), device="cpu").nodes
    monkeypatch.setattr(spectrum, "_PARTIAL_FROM", 10**9)
    full = encode(graphs, LapPE(8), device="cpu").nodes
    torch.testing.assert_close(partial, full, atol=1e-2, rtol=0)


def test_random_features_are_standard_normal_and_follow_the_seed():
    graphs = [nx.path_graph(2000), nx.cycle_graph(2000)]
    result = encode(graphs, RandomFeatures(8), seed=1)
    assert (result.nodes.mean().item(), result.nodes.std().item()) == pytest.approx((0, 1), abs=0.02)
    assert not torch.equal(result[0], result[1])
    assert not torch.equal(result.nodes, encode(graphs, RandomFeatures(8), seed=2).nodes)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("encoding", WIDTHS, ids=repr)
def test_degenerate_graphs_get_finite_values_of_the_usual_width(encoding, device):
    sizes = [0, 1, 2, 5, 0]
    result = encode([np.zeros((n, n)) for n in sizes], encoding, device=device)
    assert [tuple(values.shape) for values in result] == [(n, WIDTHS[encoding]) for n in sizes]
    assert result.nodes.isfinite().all()
    assert encode([], encoding, device=device).width == WIDTHS[encoding]


@pytest.mark.parametrize("encoding", WIDTHS, ids=repr)
def test_a_graph_gets_the_same_values_alone_and_in_any_batch(encoding):
    graphs = awkward_graphs()
    state = torch.get_rng_state()
    together = encode(graphs, encoding, device="cpu")
    backwards = encode(graphs[::-1], encoding, device="cpu", memory_budget=1)
    for i, graph in enumerate(graphs):
        torch.testing.assert_close(backwards[-1 - i], together[i], rtol=0, atol=1e-4)
        torch.testing.assert_close(encode([graph], encoding, device="cpu")[0], together[i], rtol=0, atol=1e-4)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("encoding", WIDTHS, ids=repr)
def test_values_survive_the_cache(encoding, tmp_path):
    first, second = (encode(awkward_graphs()[:8], encoding, cache_dir=tmp_path) for _ in range(2))
    assert second.from_cache
    assert torch.equal(first.nodes, second.nodes)


@pytest.mark.parametrize(
    ("kind", "setting", "value"),
    [
        (RWSE, "steps", 0),
        (RRWP, "steps", 2.5),
        (LapPE, "k", -1),
        (MoSE, "patterns", "trees"),
        (MoSE, "log", "yes"),
        (RandomFeatures, "width", 0),
    ],
)
def test_a_bad_setting_is_named(kind, setting, value):
    with pytest.raises(ValueError, match=f"{kind.__name__}: {setting} must be"):
        kind(**{setting: value})
