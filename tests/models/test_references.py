"""Layers against PyG's and against transcriptions of their formulas."""

import pytest
import torch
from torch.nn.functional import batch_norm, gelu
from torch_geometric.data import Batch
from torch_geometric.nn import GATConv, GCNConv
from torch_geometric.utils import to_dense_adj, to_undirected

from benchmarks.usual_models import UsualGPS, UsualGTe, add_complete_graph
from lpcaenc.datasets import FeatureSpec
from lpcaenc.models import GPS, MPNN, Embedding, GTe, Inputs
from lpcaenc.models.heads import Readout
from lpcaenc.models.layers.gated_gcn import GatedGCNLayer
from lpcaenc.models.layers.loops import gat_edges, gcn_edges


@pytest.fixture
def graphs(make_graph):
    return [make_graph(n) for n in (9, 1, 21, 5)]


def assert_same_function(model, reference, batch):
    """In training mode, so that the statistics of batch norm are compared too."""
    outputs = model(batch), reference(batch)
    torch.testing.assert_close(*outputs, atol=1e-4, rtol=1e-4)
    gradients = [
        torch.autograd.grad(output.square().sum(), list(network.node_encoder.features.parameters()))
        for output, network in zip(outputs, (model, reference), strict=True)
    ]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("local", ["gine", "none"])
def test_gps_equals_a_stack_of_gpsconv(local, graphs, make_inputs):
    model = GPS(make_inputs(channels=0), 2, local=local, num_layers=3, width=20)
    assert_same_function(model, UsualGPS(model), Batch.from_data_list(graphs))


def test_gte_equals_message_passing_on_the_complete_graph(graphs, make_inputs):
    model = GTe(make_inputs(channels=0), 2, num_layers=3, width=16, wide_layers=2, wide_width=28, pooling="mean")
    for layer in model.layers:
        layer.query.weight.data *= 8  # Takes some logits beyond the clip.
    assert_same_function(model, UsualGTe(model), Batch.from_data_list([add_complete_graph(g, 4) for g in graphs]))


def test_gated_gcn_equals_its_formula(make_graph):
    graph, layer = make_graph(8), GatedGCNLayer(5, dropout=0, update_edges=True)
    h, e = torch.randn(8, 5), torch.randn(graph.num_edges, 5)
    edges = list(enumerate(graph.edge_index.T.tolist()))
    logits = torch.stack(
        [layer.target_gate(h[i]) + layer.source_gate(h[j]) + layer.edge_gate(e[k]) for k, (j, i) in edges]
    )
    updates = []
    for node in range(8):
        incoming = [(logits[k].sigmoid(), layer.message(h[j])) for k, (j, i) in edges if i == node]
        updates.append(layer.own(h[node]) + sum(g * m for g, m in incoming) / (sum(g for g, _ in incoming) + 1e-6))
    expected = [
        old + batch_norm(new, None, None, training=True).relu() for old, new in ((h, torch.stack(updates)), (e, logits))
    ]
    torch.testing.assert_close(list(layer(h, graph.edge_index, e)), expected)


def test_eigenpairs_sum_over_present_pairs_only():
    embed = Embedding("eigenpairs", width=4).node_network(6)
    vectors, values = torch.tensor([[0.6, -0.8, 0.0]]), torch.tensor([[0.0, 2.0, -1.0]])
    first, _, second, _ = embed.network
    expected = sum(second(first(torch.tensor(pair)).relu()).relu() for pair in ([0.6, 0.0], [-0.8, 2.0]))
    torch.testing.assert_close(embed(torch.cat([vectors, values], dim=1))[0], expected)


def test_sign_flips_give_each_eigenvector_one_sign_per_batch_in_training_only():
    embed = Embedding("eigenpairs", width=8, sign_flip=True).node_network(4)
    encoding = torch.cat([torch.randn(5, 2), torch.rand(5, 2)], dim=1)
    flips = [torch.tensor([a, b, 1, 1]) for a in (1, -1) for b in (1, -1)]
    possible = [embed.eval()(encoding * flip) for flip in flips]
    assert torch.equal(embed(encoding), possible[0])
    drawn = [embed.train()(encoding) for _ in range(30)]
    assert {next(i for i, one in enumerate(possible) if torch.equal(one, draw)) for draw in drawn} == {0, 1, 2, 3}


@pytest.mark.parametrize("pooling", ["sum", "mean"])
def test_the_unit_norm_head_equals_its_formula(pooling, graphs):
    batch, readout = Batch.from_data_list(graphs), Readout(6, 2, pooling, "unit_norm")
    pooled = torch.stack([getattr(graph.pe, pooling)(dim=0) for graph in graphs])
    hidden = readout.head[0](pooled).relu()
    torch.testing.assert_close(readout(batch.pe, batch), readout.head[-1](hidden / hidden.norm(dim=1, keepdim=True)))


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (GPS, {"width": 30}, "width must be a multiple of heads"),
        (GPS, {"local": "gcn"}, "local must be one of gatedgcn, gine, none"),
        (GPS, {"attention_dropout": 1}, "attention_dropout must be"),
        (GPS, {"width": 4}, r"embedding.width \(4\) must be less"),
        (GTe, {"num_layers": 2, "wide_layers": 3}, "num_layers must be an integer of at least 3"),
        (GTe, {"dropout": -0.1}, "dropout must be"),
        (MPNN, {"conv": "sage"}, "conv must be one of"),
        (MPNN, {"num_layers": 2.5}, "num_layers must be an integer"),
        (MPNN, {"conv": "gatedgcn", "residual": False}, "residual must be"),
        (MPNN, {"residual": "no"}, "residual must be"),
        (MPNN, {"pooling": "max"}, "pooling must be one of"),
    ],
)
def test_bad_settings_are_named(model, settings, message, make_inputs):
    with pytest.raises(ValueError, match=message):
        model(make_inputs(), 1, **settings)


@pytest.mark.parametrize("attribute", ["pe", "pe_edge", "pe_pair"])
def test_a_missing_encoding_is_named(attribute, graphs, make_inputs):
    del graphs[0][attribute]
    with pytest.raises(ValueError, match=f"'{attribute}'.*attach the encoding"):
        GPS(make_inputs(), 1)(graphs[0])


def test_a_gcn_without_residuals_and_the_wide_head_equal_their_formulas(make_graph):
    graph, inputs = make_graph(9), Inputs(FeatureSpec(width=6))
    graph.x, graph.edge_index = graph.pe, to_undirected(graph.edge_index)
    model = MPNN(inputs, 3, conv="gcn", num_layers=2, residual=False, pooling="none", head="wide").double()
    looped = to_dense_adj(graph.edge_index, max_num_nodes=9)[0].double() + torch.eye(9)
    mix, h = looped / torch.outer(looped.sum(0), looped.sum(0)).sqrt(), model.node_encoder(graph)
    for layer in model.layers:
        h = batch_norm(mix @ layer.conv.lin(h), None, None, training=True).relu()
    first, second, last = (part for part in model.readout.head if isinstance(part, torch.nn.Linear))
    expected = last(gelu(second(gelu(first(batch_norm(h, None, None, training=True))))))
    assert not torch.allclose(model(graph), expected)
    for part in model.readout.head[1:]:
        part.eval()
    torch.testing.assert_close(model(graph), expected)


def test_the_plain_gcn_is_kipf_and_wellings(make_graph):
    graph, inputs = make_graph(9), Inputs(FeatureSpec(width=6))
    graph.x, graph.edge_index = graph.pe, to_undirected(graph.edge_index)
    model = MPNN(inputs, 3, conv="gcn", plain=True, num_layers=2, input_dropout=0.5, pooling="none", head="linear")
    looped = to_dense_adj(graph.edge_index, max_num_nodes=9)[0] + torch.eye(9)
    mix = looped / torch.outer(looped.sum(0), looped.sum(0)).sqrt()
    expected = model.readout.head(mix @ (mix @ model.node_encoder.features.linear(graph.x)).relu())
    assert not torch.allclose(model(graph), expected)
    torch.testing.assert_close(model.eval()(graph), expected)


@pytest.mark.parametrize("kind", ["gcn", "gat"])
def test_self_loops_are_handled_as_by_pyg(kind):
    torch.manual_seed(0)
    edge_index, h = torch.tensor([[0, 1, 1, 2, 3, 0], [1, 1, 2, 0, 3, 2]]), torch.randn(5, 4)
    if kind == "gcn":
        edges, usual, ours = torch.rand(6), GCNConv(4, 4), GCNConv(4, 4, normalize=False)
        inputs = h, *gcn_edges(edge_index, edges, 5)
    else:
        edges, usual = torch.randn(6, 4), GATConv(4, 2, 2, edge_dim=4)
        ours = GATConv(4, 2, 2, edge_dim=4, add_self_loops=False)
        inputs = torch.cat([h, h[:1]]), *gat_edges(edge_index, edges, 5)
    ours.load_state_dict(usual.state_dict())
    torch.testing.assert_close(ours(*inputs)[:5], usual(h, edge_index, edges))
