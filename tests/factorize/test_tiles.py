"""The paths for large graphs, forced onto small ones and compared with the usual paths."""

import math

import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.data import Data

from lpcaenc import LPCA, TSVD, LPCASim, encode, encoding_similarity
from lpcaenc.factorize import Problem, tiles
from lpcaenc.factorize.backends import numba as numba_backend
from lpcaenc.factorize.backends.selection import backend_class, trial_steps
from lpcaenc.graphs import GraphBatch, GraphSet, read_edges
from tests.samples import random_matrix, tree

GRAPHS = [random_matrix(53), tree(50), random_matrix(49, density=0.5)]


@pytest.fixture
def tile_everything(monkeypatch):
    def switch():
        monkeypatch.setattr(tiles, "TILED_FROM", 1)
        monkeypatch.setitem(tiles._TILE_PAIRS, "cpu", 400)

    return switch


@pytest.mark.parametrize("name", ["torch", "numba"])
@pytest.mark.parametrize("diagonal", [True, False])
@pytest.mark.parametrize(("gamma", "reach"), [(0.0, math.inf), (0.3, math.inf), (0.0, 0.5)])
def test_tiled_steps_equal_whole_ones(name, gamma, reach, diagonal, tile_everything):
    problem, cpu = (
        Problem(5, gamma, margin=None if gamma else 1.0, is_scaled=not diagonal, diagonal=diagonal),
        torch.device("cpu"),
    )
    batch = GraphBatch(GraphSet.from_edges(read_edges(GRAPHS)), np.arange(3), 56)
    expected = trial_steps(backend_class("torch")(problem, cpu), batch, reach=reach)
    whole = trial_steps(backend_class(name)(problem, cpu), batch, reach=reach)
    tile_everything()
    for found in (whole, trial_steps(backend_class(name)(problem, cpu), batch, reach=reach)):
        for part, reference in zip(found, expected, strict=True):
            np.testing.assert_allclose(part, reference, rtol=1e-3, atol=1e-3)


def test_sparse_tsvd_and_tiled_similarity_equal_the_dense_ones(tile_everything):
    dense = encode(GRAPHS[::2], TSVD(3))
    similarity = encoding_similarity(GRAPHS[::2], dense)
    tile_everything()
    sparse = encode(GRAPHS[::2], TSVD(3))
    torch.testing.assert_close(sparse.nodes, dense.nodes, atol=1e-4, rtol=0)
    assert sparse.stats["error"].equals(dense.stats["error"])
    np.testing.assert_allclose(encoding_similarity(GRAPHS[::2], dense).curve, similarity.curve)


def test_a_hub_is_left_to_pytorch(tile_everything, monkeypatch):
    tile_everything()
    monkeypatch.setattr(numba_backend, "_MOST_SHARED_PAIRS", 300)
    assert [encode([graph], LPCASim(), device="cpu").backend for graph in (nx.path_graph(21), nx.star_graph(20))] == [
        "numba",
        "numba+torch",
    ]


@pytest.mark.parametrize("backend", ["torch", "numba"])
def test_without_the_diagonal_a_clique_needs_one_column(backend):
    result = encode(
        [nx.complete_graph(20)], LPCA(1, diagonal=False, bound=None, margin=30), device="cpu", backend=backend
    )
    left, right = result.factors(0)
    assert (left @ right.T)[~torch.eye(20, dtype=torch.bool)].min() >= 30
    assert result.stats["error"][0] == 0


def test_a_graph_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="LPCA takes at most 200,000"):
        encode(Data(num_nodes=200_001), LPCA())
