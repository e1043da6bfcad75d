"""A result stays whole whatever its user does, and never lands on other graphs."""

import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.data import Batch
from torch_geometric.transforms import VirtualNode
from torch_geometric.utils import to_dense_adj, to_dense_batch

from lpcaenc import LPCA, RRWP, RWSE, AddEncoding, LPCAFlow, encode, load, to_dense_pairs
from lpcaenc.models import GPS, Inputs
from lpcaenc.results import storage
from lpcaenc.training import GraphStore
from tests.samples import as_data, as_dataset, tree

GRAPHS = [as_data(tree(n, seed)) for seed, n in enumerate((7, 7, 3, 9, 1))]


@pytest.fixture(params=["in memory", "saved", "cached"])
def result(request, tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "SHARD_BYTES", 1000)
    found = encode(GRAPHS, LPCA(logits=True), cache_dir=tmp_path if request.param == "cached" else None)
    if request.param == "saved":
        found.save(tmp_path / "result")
        return load(tmp_path / "result")
    return found


def test_editing_what_a_result_handed_out_leaves_it_whole(result):
    before = result.nodes.clone(), result.pairs(1).clone()
    for graphs in (GRAPHS, as_dataset(GRAPHS), [Batch.from_data_list(GRAPHS)]):
        is_batch = len(graphs) == 1
        for data in [result.attach(graphs[0], pairs=True)] if is_batch else result.attach(graphs, pairs=True):
            data.pe.zero_(), data.pe_pair.zero_()
    for values in (result[1], result.nodes, result.pairs(1), *result.factors(1)):
        values.zero_()
    torch.testing.assert_close((result.nodes, result.pairs(1)), before)


@pytest.mark.parametrize(
    "key", [slice(1, 4), [3, -4], np.array([1, 0]), torch.arange(5) > 1, [], slice(None, None, -1)]
)
def test_a_selection_is_the_result_of_those_graphs(result, key, tmp_path):
    positions = torch.arange(5).numpy()[key.numpy() if torch.is_tensor(key) else key]
    result[key].save(tmp_path / "selection")
    for part in (result[key], load(tmp_path / "selection")):
        assert part.stats.equals(result.stats.iloc[positions].reset_index(drop=True))
        for data, position in zip(part.attach([GRAPHS[i] for i in positions], pairs=True), positions, strict=True):
            assert torch.equal(data.pe, result[position])
            assert torch.equal(data.pe_pair, result.pairs(position).flatten(0, 1))


def test_a_selection_refuses_other_graphs_of_its_sizes(result):
    assert "digest" not in result.stats
    with pytest.raises(ValueError, match="their edges or their order differ"):
        result[[1, 0]].attach(GRAPHS[:2])


@pytest.mark.parametrize("form", [list, as_dataset, Batch.from_data_list])
def test_without_a_name_the_encoding_joins_x_as_floats(form):
    result = encode(GRAPHS, RWSE(4))
    attached = result.attach(form(GRAPHS), attr_name=None)
    expected = torch.cat([GRAPHS[1].x.float(), result[1]], dim=1)
    assert torch.equal(attached[1].x, expected)
    assert torch.equal(AddEncoding(RWSE(4), attr_name=None)(GRAPHS[1]).x, expected)
    assert GRAPHS[1].x.shape == (7, 1)
    assert torch.equal(encode([tree(4)], RWSE(4)).attach([tree(4)], None)[0].x, encode([tree(4)], RWSE(4))[0])


def test_attributes_that_only_some_nodes_and_edges_have_are_filled():
    graph = nx.path_graph(3)
    graph.nodes[1].update(size=2.0, colour="red")
    graph.edges[0, 1]["weight"] = 3.0
    data = encode([graph], RWSE(2)).attach([graph])[0]
    assert data["size"].isnan().tolist() == [True, False, True]
    assert data.colour == [None, "red", None]
    assert data.edge_weight.tolist() == [3, 3, 1, 1]
    assert "size" not in graph.nodes[0]


def test_dense_pairs_line_up_with_pygs_dense_batch():
    batch = Batch.from_data_list(encode(GRAPHS, RRWP(2)).attach(GRAPHS, pairs=True))
    pairs, mask = to_dense_pairs(batch)
    assert torch.equal(mask, to_dense_batch(batch.x, batch.batch)[1])
    assert torch.equal(pairs[..., 0], torch.diag_embed(mask.float()))
    assert torch.equal(pairs[..., 1] > 0, to_dense_adj(batch.edge_index, batch.batch) > 0)
    assert torch.equal(to_dense_pairs(batch[3])[0][0], pairs[3])


@pytest.mark.parametrize(
    "change",
    [VirtualNode(), lambda data: data.subgraph(torch.arange(5)), lambda data: data.subgraph(torch.arange(7).flip(0))],
)
def test_pairs_that_no_longer_match_the_nodes_are_refused(change):
    result = encode(GRAPHS[:2], LPCAFlow())
    changed = [change(data) for data in result.attach(GRAPHS[:2], pairs=True)]
    model = GPS(Inputs(encoding_channels=result.channels), 1, num_layers=1)
    for use in (model, to_dense_pairs, lambda _: GraphStore(as_dataset(changed))):
        with pytest.raises(ValueError, match="no longer matches the nodes"):
            use(Batch.from_data_list(changed))


def test_a_forced_back_end_is_not_served_anothers_result(tmp_path):
    names = [encode(GRAPHS, LPCA(), device="cpu", backend=one, cache_dir=tmp_path).backend for one in ("auto", "torch")]
    assert names == ["numba", "torch"]
