import networkx as nx
import numpy as np
import pytest
import scipy.optimize
import torch
from scipy.special import expit

from benchmarks.gpu_check import molecules
from benchmarks.invariance import relative_difference
from benchmarks.workloads import dense_adjacency
from lpcaenc import LPCA, RWSE, LPCAInv, LPCASim, encode, load
from tests.samples import as_data, everywhere, random_matrix, tree

AWKWARD = [
    tree(30),
    random_matrix(25),
    random_matrix(20, density=0.6),
    np.zeros((0, 0)),
    np.zeros((1, 1)),
    np.zeros((5, 5)),
    *map(
        nx.to_numpy_array,
        [nx.star_graph(20), nx.complete_graph(7), nx.disjoint_union(nx.cycle_graph(5), nx.empty_graph(3))],
    ),
]


def reference(adjacency, gamma, ridge):
    """The documented features, from L-BFGS in float64."""
    n, signs = len(adjacency), 2 * adjacency - 1
    weights = 1 / ((adjacency[:, None] != adjacency).sum(2) + 1) ** 2
    laplacian = np.diag(weights.sum(1)) - weights
    penalty = gamma * (n * laplacian / laplacian.trace() + ridge * np.eye(n))

    def objective(flat):
        left, right = both = flat.reshape(2, n, n)
        margins = signs * (left @ right.T)
        pull = -signs * expit(-margins)
        value = np.logaddexp(0, -margins).sum() + (both * (penalty @ both)).sum()
        return value, (np.stack([pull @ right, pull.T @ left]) + 2 * penalty @ both).ravel()

    start = np.random.default_rng(0).normal(size=2 * n * n)
    both = scipy.optimize.minimize(objective, start, jac=True, method="L-BFGS-B", tol=1e-13).x.reshape(2, n, n)
    left, right = both - both.mean(1, keepdims=True)
    z, g = left @ right.T, left @ left.T + right @ right.T
    pairs = np.stack([z, g, z @ z.T, z @ g], axis=2)
    return torch.tensor(np.c_[pairs.diagonal().T, left @ both[1].mean(0)]), torch.tensor(pairs)


@pytest.mark.parametrize("backend", ["numba", "torch"])
def test_features_equal_their_definition(backend):
    graphs = [tree(11), random_matrix(9, density=0.3)]
    result = encode(graphs, LPCAInv(0.15, ridge=0.7), device="cpu", backend=backend)
    for position, graph in enumerate(graphs):
        nodes, pairs = reference(graph, 0.15, 0.7)
        assert relative_difference(result[position], nodes) < 5e-3
        assert relative_difference(result.pairs(position), pairs) < 5e-3


def test_features_depend_on_neither_the_seed_nor_the_labelling():
    orders = [np.random.default_rng(0).permutation(len(graph)) for graph in AWKWARD]
    first = encode(AWKWARD, LPCAInv())
    second = encode([graph[order][:, order] for graph, order in zip(AWKWARD, orders, strict=True)], LPCAInv(), seed=1)
    assert first.stats["converged"].all()
    for position, order in enumerate(orders):
        assert relative_difference(first[position][order], second[position]) < 0.01
        assert relative_difference(first.pairs(position)[order][:, order], second.pairs(position)) < 0.01


def test_graphs_that_colour_refinement_confuses_are_told_apart():
    decalin = nx.Graph([*nx.cycle_graph(10).edges, (0, 5)])
    bicyclopentyl = nx.Graph([*nx.disjoint_union(nx.cycle_graph(5), nx.cycle_graph(5)).edges, (0, 5)])
    for pair in [
        (decalin, bicyclopentyl),
        (nx.cycle_graph(6), nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3))),
    ]:
        one, other = (nodes.sum(0) for nodes in encode(pair, LPCAInv()))
        assert relative_difference(one, other) > 0.03


def test_edge_features_alone_are_those_of_the_pairs(tmp_path):
    graphs = [as_data(matrix) for matrix in AWKWARD]
    graphs[0].edge_index = torch.cat([graphs[0].edge_index.flip(1), graphs[0].edge_index[:, :3]], dim=1)
    whole = encode(graphs, [LPCAInv(), RWSE(2)])
    encode(graphs, [LPCAInv(all_pairs=False), RWSE(2)], out=tmp_path)
    for position, graph in enumerate(load(tmp_path).attach(graphs)):
        assert torch.equal(graph.pe, whole[position])
        assert torch.equal(graph.pe_edge, whole.pairs(position)[tuple(graph.edge_index)])
    with pytest.raises(ValueError, match="beyond its edges"):
        load(tmp_path).pairs(0)


@pytest.mark.parametrize("gammas", [[], [0.1, 0], "0.1", None, [float("nan")]])
def test_bad_scales_are_refused(gammas):
    with pytest.raises(ValueError, match="gammas must be"):
        LPCAInv(gammas)


@everywhere
def test_the_logits_are_a_pair_feature(device, backend):
    result = encode([tree(9), tree(14)], LPCASim(logits=True), device=device, backend=backend)
    left, right = result.factors(1)
    torch.testing.assert_close(result.pairs(1)[..., 0], left @ right.T)


def test_tied_factors_stay_tied_and_can_be_exact():
    graphs = [tree(12), tree(17)]
    signed, fixed = (encode(graphs, LPCA(16, tie=tie)) for tie in ("signs", "fixed"))
    left, right = signed.factors(1)
    assert torch.equal(right, left * torch.tensor([-1.0, 1.0]).repeat(8))
    assert torch.equal(fixed.factors(0)[0], fixed.factors(1)[0][:12])
    for result in (signed, fixed):
        assert torch.equal(result[1], result.factors(1)[1])
        assert (result.stats["error"] == 0).all()


@pytest.mark.parametrize("backend", ["numba", "torch"])
def test_the_rounding_of_a_large_objective_does_not_end_the_descent(backend):
    graph = dense_adjacency(molecules([200])[0])
    first, second = (encode([graph], LPCAInv(0.05), seed=seed, backend=backend, device="cpu") for seed in range(2))
    assert relative_difference(first.pairs(0), second.pairs(0)) < 3e-3
