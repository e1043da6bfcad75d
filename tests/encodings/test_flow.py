import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit

from lpcaenc import LPCAFlow, Resistance, encode
from lpcaenc.api import plan_run
from lpcaenc.factorize.flow import dense, driver
from lpcaenc.graphs import GraphSet, read_edges
from tests.samples import as_data, collections, needs_cuda, quick, random_matrix, tree

everywhere = pytest.mark.parametrize(
    ("device", "backend"), [("cpu", "numba"), ("cpu", "torch"), pytest.param("cuda", "auto", marks=needs_cuda)]
)
HARD = {
    "tree": tree(150),
    "hub": nx.to_numpy_array(nx.star_graph(1000)),
    "hub of sources": np.triu(nx.to_numpy_array(nx.star_graph(300))).T,
    "scale-free": nx.to_numpy_array(nx.barabasi_albert_graph(400, 3, seed=0)),
    "clique": nx.to_numpy_array(nx.complete_graph(200)),
    "bipartite": nx.to_numpy_array(nx.complete_bipartite_graph(20, 200)),
    "dense": random_matrix(200, density=0.5),
    "directed": random_matrix(120, density=0.05),
    "disconnected": nx.to_numpy_array(nx.disjoint_union_all([nx.cycle_graph(7), nx.path_graph(30), nx.empty_graph(3)])),
    "edgeless": np.zeros((50, 50)),
    "one node": np.ones((1, 1)),
}


def reference(adjacency, snapshots=(2, 3, 4), gamma=None, momentum=0.5):
    """The formulas of docs/flow.md in float64."""
    n, ones = len(adjacency), adjacency.sum()
    gamma = min(max(0.04 * ones / max(n, 1), 0.1), 1) if gamma is None else gamma
    left, right, left_velocity, right_velocity = np.eye(n), np.zeros((n, n)), 0, 0
    nodes, pairs = [], []
    for step in range(1, snapshots[-1] + 1):
        errors = adjacency - expit(left @ right.T + logit((ones + 1) / (n * n + 2)))
        curvature = (left**2 + right**2).sum(1) / 4 + 2 * gamma + 0.5
        by_row, by_column = ((np.linalg.norm(errors, axis=axis) + curvature)[:, None] for axis in (1, 0))
        left_velocity = momentum * left_velocity + (errors @ right - 2 * gamma * left) / by_row
        right_velocity = momentum * right_velocity + (errors.T @ left - 2 * gamma * right) / by_column
        left, right = left + left_velocity, right + right_velocity
        if step in snapshots:
            z, g = left @ right.T, left @ left.T + right @ right.T
            planes = [np.arcsinh(plane) for plane in (z / 10, g / 20, z @ z.T / 200, z @ g / 200)]
            pairs += planes
            nodes += [*map(np.diag, planes), np.arcsinh(z.sum(1) / 40)]
    both_ways = np.maximum(adjacency, adjacency.T)
    inverse = np.linalg.inv(np.diag(both_ways.sum(1) + 1e-4) - both_ways)
    distance = np.diag(inverse)[:, None] + np.diag(inverse) - 2 * inverse
    ring = 6 * both_ways * (1 - distance)
    nodes += [ring.sum(1) / np.sqrt(1 + (ring.sum(1) / 20) ** 2), ring.max(1, initial=0)]
    return np.stack(nodes, axis=1), np.stack([*pairs, np.log1p(distance), ring], axis=2)


def assert_matches(result, graph, expected):
    nodes, pairs = result[graph].numpy(), result.pairs(graph).numpy()
    np.testing.assert_allclose(nodes, expected[0], rtol=0, atol=1e-4)
    np.testing.assert_allclose(pairs, expected[1], rtol=2**-10, atol=1e-4)
    assert max(np.abs(nodes).max(initial=0), np.abs(pairs).max(initial=0)) <= 20


@everywhere
@pytest.mark.parametrize("name", HARD)
def test_hard_graphs_match_float64_under_any_labelling_and_seed(name, device, backend):
    matrix = HARD[name]
    nodes, pairs = reference(matrix)
    order = np.random.default_rng(0).permutation(len(matrix))
    result = encode([matrix, matrix[order][:, order]], LPCAFlow(), device=device, backend=backend, seed=len(matrix))
    assert result.backend == ("numba" if backend == "numba" else "torch")
    assert_matches(result, 0, (nodes, pairs))
    assert_matches(result, 1, (nodes[order], pairs[order][:, order]))


@everywhere
@quick
@given(collections, st.sampled_from([(1,), (1, 2), (3, 5, 6, 7), (2, 4, 6)]), st.sampled_from([None, 0, 2]))
def test_any_batch_matches_float64(device, backend, matrices, snapshots, gamma):
    encoding = LPCAFlow(snapshots, gamma="auto" if gamma is None else gamma, momentum=0.4)
    result = encode(matrices, encoding, device=device, backend=backend)
    for graph, matrix in enumerate(matrices):
        assert_matches(result, graph, reference(matrix, snapshots, gamma, 0.4))


@quick
@given(collections)
def test_the_kernel_gives_the_same_bits_alone(matrices):
    together = encode(matrices, LPCAFlow(), backend="numba")
    for graph, matrix in enumerate(matrices):
        alone = encode([matrix], LPCAFlow(), backend="numba")
        assert torch.equal(alone[0], together[graph])
        assert torch.equal(alone.pairs(0), together.pairs(graph))


@everywhere
def test_the_parts_and_the_edges_are_those_of_the_whole(device, backend):
    graphs = [as_data(matrix) for matrix in (tree(23), random_matrix(40), np.zeros((3, 3)))]

    def attached(encoding):
        return encode(graphs, encoding, device=device, backend=backend).attach(graphs)

    for others in ([LPCAFlow(resistance=False), Resistance()], LPCAFlow(all_pairs=False)):
        for whole, other in zip(attached(LPCAFlow()), attached(others), strict=True):
            torch.testing.assert_close(other.pe, whole.pe, rtol=0, atol=1e-6)
            torch.testing.assert_close(other.pe_edge, whole.pe_edge, rtol=2**-10, atol=1e-6)


def test_resistance_measures_rings_and_distances():
    graph = nx.cycle_graph(5)
    nx.add_path(graph, [0, 5, 6])
    result = encode([graph], Resistance())
    distance, ring = result.pairs(0).unbind(2)
    assert distance[0, 6].expm1() == pytest.approx(2, abs=0.01)
    assert distance[1, 3].expm1() == pytest.approx(nx.resistance_distance(graph, 1, 3), abs=0.01)
    assert ring[[0, 0, 0], [1, 5, 2]].tolist() == pytest.approx([6 / 5, 0, 0], abs=0.01)
    assert result[0][[0, 6]].flatten().tolist() == pytest.approx([2.38, 1.2, 0, 0], abs=0.01)


def test_large_graphs_go_to_pytorch_in_pieces(monkeypatch):
    monkeypatch.setattr(driver, "_MOST_FUSED_NODES", 32)
    monkeypatch.setattr(dense, "_PIECE", 7 * 64**2)
    matrices = [tree(20), random_matrix(61)]
    result = encode(matrices, LPCAFlow(), device="cpu")
    assert result.backend == "numba+torch"
    for graph, matrix in enumerate(matrices):
        assert_matches(result, graph, reference(matrix))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
def test_pairs_that_stay_on_the_device_are_those_of_encode(device):
    matrices = [tree(9), np.zeros((0, 0)), random_matrix(30), tree(10)]
    run = plan_run(device, "torch", 0, None)
    pairs = driver.dense_pairs(GraphSet.from_edges(read_edges(matrices)), LPCAFlow().flow, run)
    assert pairs.device == run.device
    assert np.array_equal(pairs.cpu(), encode(matrices, LPCAFlow(), device=device, backend="torch").features.pairs)


@pytest.mark.parametrize("encoding", [LPCAFlow(), Resistance()])
def test_more_than_ten_thousand_nodes_are_refused(encoding):
    with pytest.raises(ValueError, match=r"graph 1 has 10,001 nodes; .* takes at most 10,000"):
        encode([nx.path_graph(3), nx.empty_graph(10_001)], encoding)


@pytest.mark.parametrize(
    "settings",
    [
        {"snapshots": ()},
        {"snapshots": (4, 2)},
        {"snapshots": 1.5},
        {"snapshots": 101},
        {"gamma": -1},
        {"gamma": "fast"},
        {"momentum": 1},
        {"resistance": "no"},
    ],
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(ValueError, match=f"LPCAFlow: {next(iter(settings))} must be"):
        LPCAFlow(**settings)
