import networkx as nx
import pytest
import torch
from torch_geometric.data import Batch, Data, InMemoryDataset
from torch_geometric.loader import DataLoader
from torch_geometric.transforms import Compose, ToUndirected

from lpcaenc import LPCA, RRWP, AddEncoding, LPCASim, encode
from tests.samples import as_data, as_dataset, random_matrix, tree


def shuffled(data):
    """The same graph with its edges reversed in order, and one repeated."""
    return Data(x=data.x, edge_index=torch.cat([data.edge_index.flip(1), data.edge_index[:, :1]], dim=1))


GRAPHS = [shuffled(as_data(random_matrix(n, density=0.3))) for n in (5, 9, 1, 7)]
FORMS = {
    "list": lambda: GRAPHS,
    "dataset": lambda: as_dataset(GRAPHS),
    "selection": lambda: as_dataset(GRAPHS)[[3, 0]],
    "selection of one": lambda: as_dataset(GRAPHS)[1:2],
    "empty selection": lambda: as_dataset(GRAPHS)[:0],
    "transformed": lambda: as_dataset(GRAPHS, ToUndirected()),
    "arrays": lambda: [tree(4), tree(6)],
    "networkx": lambda: [nx.path_graph("cab"), nx.cycle_graph(5)],
}


@pytest.mark.parametrize("form", FORMS)
def test_attached_graphs_carry_node_edge_and_pair_values(form):
    graphs = FORMS[form]()
    result = encode(graphs, [LPCA(8), RRWP(3)])
    attached = result.attach(graphs, "enc", pairs=True)
    assert len(attached) == len(result)
    for position, data in enumerate(attached):
        pairs = result.pairs(position)
        assert torch.equal(data.enc, result[position])
        assert torch.equal(data.enc_edge, pairs[data.edge_index[0], data.edge_index[1]])
        assert torch.equal(data.enc_pair, pairs.flatten(0, 1))
    for batch in DataLoader(attached, batch_size=10):
        assert torch.equal(batch.enc, result.nodes)
        assert len(batch.enc_edge) == batch.num_edges
        assert len(batch.enc_pair) == (result.stats["num_nodes"] ** 2).sum()
    assert not any("enc" in graph for graph in graphs if isinstance(graph, Data))


def test_what_goes_in_comes_out():
    for graphs, kind in [
        (as_dataset(GRAPHS), InMemoryDataset),
        (Batch.from_data_list(GRAPHS), Batch),
        (GRAPHS[0], Data),
    ]:
        attached = encode(graphs, LPCA()).attach(graphs)
        assert isinstance(attached, kind)
        assert torch.equal(attached.x, graphs.x)
        assert attached.pe.shape == (len(graphs.x), 16)


def test_a_batch_that_was_changed_after_collation_keeps_its_changes():
    batch = Batch.from_data_list(GRAPHS)
    batch.edge_index = batch.edge_index.flip(0)[:, ::2].flip(1)
    batch.extra = torch.ones(3)
    result = encode(batch, RRWP(2))
    attached = result.attach(batch)
    assert torch.equal(attached.edge_index, batch.edge_index)
    assert "extra" in attached
    assert "pe" not in batch
    assert (attached.pe_edge[:, 1] > 0).all(), "one step of a walk crosses each edge"


def test_an_attached_batch_can_be_taken_apart():
    batch = Batch.from_data_list(GRAPHS)
    result = encode(batch, RRWP(2))
    data = result.attach(batch).to_data_list()[1]
    assert torch.equal(data.pe, result[1])
    assert len(data.pe_edge) == data.num_edges


def test_networkx_attributes_are_kept():
    graph = nx.path_graph("cab")
    nx.set_node_attributes(graph, {"a": 1, "b": 2, "c": 3}, "x")
    assert encode([graph], LPCA()).attach([graph])[0].x.tolist() == [3, 1, 2]


@pytest.mark.parametrize(
    ("others", "message"),
    [
        ([tree(6)], "2 graphs were encoded, and 1 are given"),
        ([tree(9), tree(6)], "graph 0 had 6 nodes, and now has 9"),
        ([tree(6), tree(9, seed=1)], "their edges or their order differ"),
    ],
)
def test_other_graphs_are_refused(others, message):
    with pytest.raises(ValueError, match=message):
        encode([tree(6), tree(9)], LPCA()).attach(others)


@pytest.mark.parametrize("name", ["edge_index", "pe_index", "batch_pe", "", 3])
def test_a_name_that_pyg_would_corrupt_is_refused(name):
    with pytest.raises(ValueError, match="attr_name"):
        AddEncoding(LPCA(), name)


def test_the_transform_gives_what_encode_gives():
    transform = Compose([ToUndirected(), AddEncoding(LPCASim(4), "enc", seed=3)])
    expected = encode(as_dataset(GRAPHS, ToUndirected()), LPCASim(4), seed=3, device="cpu")
    assert torch.equal(torch.cat([transform(graph).enc for graph in GRAPHS]), expected.nodes)
    assert torch.equal(transform(Batch.from_data_list(GRAPHS)).enc, expected.nodes)
    assert "enc" not in GRAPHS[0]


@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
def test_the_transform_works_in_loader_workers_after_a_threaded_run():
    graphs = [as_data(tree(60, seed)) for seed in range(40)]
    expected = encode(graphs, LPCA(), device="cpu")
    loader = DataLoader(as_dataset(graphs, AddEncoding(LPCA())), batch_size=10, num_workers=2)
    assert torch.equal(torch.cat([batch.pe for batch in loader]), expected.nodes)


def test_the_transforms_repr_changes_with_its_output():
    transforms = [AddEncoding(LPCA(8)), AddEncoding(LPCA(4)), AddEncoding(LPCA(8), "x"), AddEncoding(LPCA(8), seed=1)]
    assert len(set(map(repr, transforms))) == 4
