"""MoSE against counts by brute force."""

from itertools import combinations

import networkx as nx
import numpy as np
import pytest
import torch

from lpcaenc import MoSE, encode
from lpcaenc.encodings.baselines.patterns import CONNECTED, FAMILIES, SPASMS, cycle_column, family_columns


def brute_force(pattern, adjacency):
    """Try every map of the pattern's vertices, as one axis per vertex."""
    images = np.indices([len(adjacency)] * len(nx.Graph(pattern)), sparse=True)
    keeps_edges = True
    for a, b in pattern:
        keeps_edges = keeps_edges & adjacency[images[a], images[b]]
    return keeps_edges.reshape(len(adjacency), -1).sum(axis=1)


@pytest.mark.parametrize(
    "device",
    ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))],
)
@pytest.mark.parametrize("family", FAMILIES)
def test_counts_equal_brute_force(family, device):
    random = np.random.default_rng(0)
    directed = [random.random((n, n)) < density for n in (1, 4, 6, 7) for density in (0.15, 0.3, 0.5)]
    graphs = directed + [np.triu(graph, 1) for graph in directed] + [~np.eye(6, dtype=bool)]
    for graph, values in zip(graphs, encode(graphs, MoSE(family), device=device), strict=True):
        expected = [
            sum(float(weight) * brute_force(pattern, graph | graph.T) for pattern, weight in column.items())
            for column in family_columns(family)
        ]
        np.testing.assert_allclose(values, np.stack(expected, axis=1), rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize(
    ("graph", "cycles"),
    [
        (nx.complete_graph(4), [4, 3, 0, 0, 0, 0]),
        (nx.hexagonal_lattice_graph(1, 2), [0, 0, 0, 2, 0, 0]),
        (nx.petersen_graph(), [0, 0, 12, 10, 0, 15]),
    ],
    ids=["K4", "naphthalene", "Petersen"],
)
def test_cycle_columns_of_known_graphs(graph, cycles):
    assert encode([graph], MoSE())[0][:, -6:].sum(dim=0).tolist() == pytest.approx(cycles, abs=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_cycle_columns_add_up_to_the_cycles_that_networkx_lists(seed):
    graph = nx.gnp_random_graph(11, 0.35, seed=seed)
    cycles = np.bincount([len(cycle) for cycle in nx.simple_cycles(graph, length_bound=8)], minlength=9)[3:]
    np.testing.assert_allclose(encode([graph], MoSE())[0][:, -6:].double().sum(dim=0), cycles, atol=1e-2)


def test_families_have_their_published_sizes():
    assert [len(family_columns(family)) for family in FAMILIES] == [42, 43, 30, 31]


def test_listed_spasms_hold_quotients_only():
    assert all(all(cycle_column(length).values()) for length in SPASMS)


def test_connected_family_holds_each_connected_graph_once():
    graphs = [nx.Graph(pattern) for pattern in CONNECTED]
    assert len(graphs) == sum(2 <= len(graph) <= 5 and nx.is_connected(graph) for graph in nx.graph_atlas_g())
    assert all(len(graph) <= 5 and nx.is_connected(graph) for graph in graphs)
    assert not any(nx.is_isomorphic(*pair) for pair in combinations(graphs, 2))


def test_log_scales_counts_and_leaves_cycle_columns():
    graphs = [nx.lollipop_graph(4, 5)]
    raw, scaled = (encode(graphs, MoSE(log=log))[0] for log in (False, True))
    counts = raw[:, :36]
    torch.testing.assert_close(scaled[:, :36], torch.where(counts > 0, counts.log10(), -1))
    assert torch.equal(scaled[:, 36:], raw[:, 36:])
