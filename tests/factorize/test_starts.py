import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lpcaenc import LPCA, LPCASim, encode
from lpcaenc.analysis import scipy_baseline
from lpcaenc.factorize import Problem, tiles
from lpcaenc.factorize.backends.selection import backend_class
from lpcaenc.factorize.plans import margin, starts
from lpcaenc.graphs import GraphBatch, GraphSet, read_edges
from tests.samples import everywhere, matrices, quick, random_matrix, tree


def batch_of(graphs, size):
    return GraphBatch(GraphSet.from_edges(read_edges(graphs)), np.arange(len(graphs)), size)


@everywhere
@pytest.mark.parametrize(
    "kind", [starts.from_density, starts.from_degrees, starts.with_large_means, starts.from_neighbours]
)
@pytest.mark.parametrize("rank", [6, 20])
def test_a_start_depends_only_on_the_graph_the_settings_and_the_seed(device, backend, kind, rank, monkeypatch):
    def start(graphs, position, size, seed=0, backend="numba", device="cpu"):
        chosen = backend_class(backend)(Problem(rank, 0.0, 4.0, 1.0, 10), torch.device(device))
        return torch.as_tensor(kind(chosen, batch_of(graphs, size), seed, 0)).cpu()[position, :19]

    graph = random_matrix(19)
    expected = start([graph], 0, 20)
    assert torch.equal(start([tree(30), graph], 1, 1100, backend=backend, device=device), expected)
    assert not torch.equal(start([graph], 0, 20, seed=1), expected)
    assert not torch.equal(start([random_matrix(19, seed=1)], 0, 20), expected)
    monkeypatch.setattr(tiles, "TILED_FROM", 1)
    monkeypatch.setitem(tiles._TILE_PAIRS, device, 100)
    assert torch.equal(start([tree(30), graph], 1, 32, backend=backend, device=device), expected)


@quick
@given(st.lists(matrices.filter(len), min_size=1, max_size=5))
def test_degree_variances_equal_numpy(graphs):
    expected = [[graph.sum(axis).var() for graph in graphs] for axis in (1, 0)]
    np.testing.assert_allclose(batch_of(graphs, 40).degree_variances, expected, atol=1e-9)


@everywhere
def test_starting_from_the_graph_saves_steps_on_sparse_graphs(device, backend):
    graphs = [tree(400, seed) for seed in range(2)]
    from_graph, from_noise = (
        encode(graphs, LPCA(start=start), device=device, backend=backend) for start in ("graph", "noise")
    )
    assert from_graph.stats["steps"].sum() < 0.8 * from_noise.stats["steps"].sum()
    assert from_graph.nodes.abs().max() <= 4
    for position, graph in enumerate(graphs):
        fit = scipy_baseline.Objective(graph, 0).judge(np.hstack(from_graph.factors(position)))
        assert fit.least_margin >= 1
        assert from_graph.stats["objective"][position] == pytest.approx(fit.objective, rel=1e-4)


@pytest.mark.filterwarnings("ignore::lpcaenc.ConvergenceWarning")
def test_a_failed_shortcut_costs_only_its_steps():
    graphs = [random_matrix(300, density=0.02)]
    from_graph, from_noise = (encode(graphs, LPCA(6, start=start), device="cpu") for start in ("graph", "noise"))
    wasted = len(margin._shortcut(Problem(6, 0.0, 4.0, 1.0), 320, margin.TUNED).steps.rates)
    assert not from_graph.stats["converged"][0]
    assert from_graph.stats["steps"][0] == from_noise.stats["steps"][0] + wasted
    assert torch.equal(from_graph[0], from_noise[0])


def test_a_start_from_the_degrees_reaches_the_baseline_on_nearest_neighbour_graphs():
    points = np.random.default_rng(0).random((100, 2))
    graph = np.linalg.norm(points[:, None] - points, axis=2).argsort().argsort()
    graph = ((graph > 0) & (graph <= 8)).astype(float)
    for directed in (graph, graph.T):
        informed = encode([directed], LPCASim(12, 2.0)).stats
        assert informed["steps"][0] < 80
        assert informed["objective"][0] <= 1.005 * scipy_baseline.fit(directed, 12, 2.0).objective
