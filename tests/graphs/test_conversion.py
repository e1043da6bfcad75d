from unittest.mock import patch

import networkx as nx
import numpy as np
import pytest
import scipy.sparse
import torch
from hypothesis import given
from torch_geometric import EdgeIndex
from torch_geometric.data import Batch, Data, HeteroData, InMemoryDataset

from lpcaenc.graphs import EdgeList, GraphBatch, GraphSet, read_edges
from tests.samples import as_data, as_dataset, collections, quick, random_matrix

MATRICES = [random_matrix(n, seed=n) for n in (7, 0, 1, 12, 3)]


def read(graphs):
    collection = GraphSet.from_edges(read_edges(graphs))
    return [
        GraphBatch(collection, np.array([position]), n).adjacency(torch.device("cpu"))[0].tolist()
        for position, n in enumerate(collection.num_nodes)
    ]


def listed(matrices):
    return [matrix.tolist() for matrix in matrices]


FORMS = {
    "arrays": lambda ms: ms,
    "generator": lambda ms: (m for m in ms),
    "tensors": lambda ms: [torch.from_numpy(m) for m in ms],
    "sparse tensors": lambda ms: [torch.from_numpy(m).to_sparse() for m in ms],
    "csr": lambda ms: [scipy.sparse.csr_matrix(m) for m in ms],
    "lil": lambda ms: [scipy.sparse.lil_array(m) for m in ms],
    "networkx": lambda ms: [nx.from_numpy_array(m, create_using=nx.DiGraph) for m in ms],
    "data": lambda ms: [as_data(m) for m in ms],
    "int32": lambda ms: [as_data(m).apply(lambda value: value.int()) for m in ms],
    "EdgeIndex": lambda ms: [Data(edge_index=EdgeIndex(as_data(m).edge_index), num_nodes=len(m)) for m in ms],
    "batch": lambda ms: Batch.from_data_list([as_data(m) for m in ms]),
    "dataset": lambda ms: as_dataset([as_data(m) for m in ms]),
    "featureless": lambda ms: as_dataset([Data(edge_index=as_data(m).edge_index, num_nodes=len(m)) for m in ms]),
    "subset": lambda ms: torch.utils.data.Subset([as_data(m) for m in ms], range(len(ms))),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_matrices(form):
    assert read(FORMS[form](MATRICES)) == listed(MATRICES)


@quick
@given(collections)
def test_flat_forms_agree_on_any_collection(matrices):
    for form in ["data", "batch", "dataset"] if matrices else ["data"]:
        assert read(FORMS[form](matrices)) == listed(matrices)


@pytest.mark.parametrize("form", ["arrays", "tensors", "csr", "networkx", "data"])
def test_a_lone_graph_needs_no_list(form):
    assert read(FORMS[form](MATRICES)[0]) == listed(MATRICES[:1])


def test_direction_repeats_loops_weights_and_isolated_nodes():
    edge_index = torch.tensor([[2, 0, 0, 1], [0, 1, 1, 1]])
    data = Data(edge_index=edge_index, edge_weight=torch.tensor([0.0, 5, 5, -1]), edge_attr=torch.ones(4), num_nodes=4)
    expected = [[0, 1, 0, 0], [0, 1, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0]]
    multigraph = nx.MultiDiGraph()
    multigraph.add_nodes_from("zyxw")
    multigraph.add_weighted_edges_from([("x", "z", 0), ("z", "y", 5), ("z", "y", 5), ("y", "y", -1)])
    assert read([data, multigraph, np.array(expected) * -2.5]) == [expected] * 3


def test_undirected_networkx_edges_go_both_ways():
    assert read([nx.path_graph(2)]) == [[[0, 1], [1, 0]]]


def test_a_stored_zero_is_no_edge():
    assert read([scipy.sparse.coo_array(([0.0, 1.0], ([0, 1], [1, 0])))]) == [[[0, 0], [1, 0]]]


def test_a_selection_of_a_dataset_is_read_without_iterating(monkeypatch):
    selection = FORMS["dataset"](MATRICES)[[3, 0, 0, -1]][1:]
    monkeypatch.setattr(InMemoryDataset, "get", lambda *_: pytest.fail("iterated"))
    assert read(selection) == listed([MATRICES[0], MATRICES[0], MATRICES[4]])


def test_a_dataset_that_changes_its_graphs_is_iterated():
    def reverse(data):
        return Data(x=data.x, edge_index=data.edge_index.flip(0))

    class Reversing(InMemoryDataset):
        def get(self, idx):
            return reverse(super().get(idx))

    graphs = FORMS["data"](MATRICES)
    subclassed = Reversing()
    subclassed._data, subclassed.slices = subclassed.collate(graphs)
    assert read(as_dataset(graphs, reverse)) == read(subclassed) == listed([m.T for m in MATRICES])


@pytest.mark.parametrize("wrap", [list, as_dataset, Batch.from_data_list])
@pytest.mark.parametrize("edge", [(0, 3), (0, -1), (3, 0), (3, 4), (0, 2**32 + 1)])
def test_an_index_out_of_range_names_the_graph(wrap, edge):
    bad = Data(x=torch.zeros(3, 1), edge_index=torch.tensor(edge)[:, None])
    with pytest.raises(ValueError, match="graph 1 has 3 nodes, but one of its edges names node"):
        read_edges(wrap([as_data(MATRICES[0]), bad, as_data(MATRICES[3])]))


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (np.ones((2, 3)), "graph 1 must be square"),
        (scipy.sparse.csr_array(np.ones((2, 3))), "graph 1 must be square"),
        (np.array([[0, np.nan], [1, 0]]), "graph 1 holds NaN"),
        (scipy.sparse.csr_array(np.array([[0, np.nan], [1, 0]])), "graph 1 holds NaN"),
        (np.array([["a"]]), "graph 1 must hold real numbers"),
        (Data(edge_index=torch.tensor([[0.0], [np.nan]]), num_nodes=2), "graph 1 must hold integers"),
        (Data(edge_index=torch.zeros(3, 2).long(), num_nodes=2), r"graph 1 must have shape \[2, edges\]"),
        (Data(adj_t=torch.eye(2).to_sparse(), num_nodes=2), "graph 1 has a sparse adjacency"),
        (HeteroData(), "graph 1 must be a PyG Data"),
        ("CCO", "graph 1 must be a PyG Data"),
    ],
)
def test_a_bad_graph_is_named(graph, message):
    with pytest.raises((ValueError, TypeError), match=message):
        read_edges([np.eye(2), graph])


@pytest.mark.parametrize("graphs", [None, "molecules.csv", {"a": np.eye(2)}, 3])
def test_what_is_no_collection_is_refused(graphs):
    with pytest.raises(TypeError, match="graphs must be"):
        read_edges(graphs)


def test_the_fingerprint_follows_the_matrices_alone():
    def fingerprint(*edge_lists, n=3):
        graphs = [Data(edge_index=torch.tensor(edges).T, num_nodes=n) for edges in edge_lists]
        return GraphSet.from_edges(read_edges(graphs)).fingerprint

    a, b = [(0, 1), (1, 2)], [(1, 0), (1, 2)]
    assert fingerprint(a) == fingerprint([(1, 2), (0, 1), (0, 1)])
    assert len({fingerprint(a), fingerprint(b), fingerprint(a, n=4), fingerprint(a, b), fingerprint(b, a)}) == 5


@quick
@given(collections)
def test_converting_in_pieces_gives_the_same_collection(matrices):
    edges = read_edges(matrices)
    order = np.lexsort([np.random.default_rng(0).random(2 * len(edges.graph)), np.tile(edges.graph, 2)])
    repeated = EdgeList(
        edges.num_nodes, *(np.tile(part, 2)[order] for part in (edges.graph, edges.source, edges.target))
    )
    with patch("lpcaenc.graphs.collection._EDGES_PER_PIECE", 20):
        in_pieces = GraphSet.from_edges(repeated)
    assert in_pieces.fingerprint == GraphSet.from_edges(edges).fingerprint
    assert in_pieces.target_sums.tolist() == [matrix.nonzero()[1].sum() for matrix in matrices]
