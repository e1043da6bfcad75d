from copy import deepcopy

import numpy as np
import pytest
import torch
from torch_geometric.data import Batch

from lpcaenc.models import GPS, MPNN, GraphiT, GTe, NeighbourTransformer, Transformer, attention_maps
from lpcaenc.models.attention import self_attention as attention
from lpcaenc.models.inputs.embedding import rotate_factors


@pytest.fixture
def graphs(make_graph):
    graphs = [make_graph(n, dtype=torch.float64) for n in (7, 1, 19, 12)]
    for graph in graphs:
        graph.pe_pair = graph.pe_pair[:, :1].relu()
        graph.pe_pair[: graph.num_nodes] = 0  # a node that attends to nothing
        graph.pe_edge = graph.pe_edge[:, :1]
    return graphs


@pytest.mark.parametrize("kernel_scale", [1, 1e-7], ids=["plain", "at the floor"])
def test_graphit_and_its_gradient_equal_the_formula(graphs, make_inputs, kernel_scale):
    model = GraphiT(make_inputs(channels=1), 2, num_layers=2, width=8, heads=2).double()
    expected = []
    for graph in graphs:
        graph.pe_pair *= kernel_scale
        h, n = model.node_encoder.eval()(graph), graph.num_nodes
        for layer in model.layers:
            queries, values = layer.attention.projections(h).split(8, dim=1)
            heads = []
            for q, v in zip(queries.split(4, dim=1), values.split(4, dim=1), strict=True):
                logits = q @ q.T / 2
                weights = (logits - logits.amax(1, keepdim=True)).exp() * graph.pe_pair.view(n, n)
                heads.append(weights @ v / weights.sum(1, keepdim=True).clamp(min=1e-6))
            scale = (1.0 + graph.edge_index[0].bincount(minlength=n).double())[:, None] ** -0.5
            h = layer.attention_norm(h + scale * layer.attention.output(torch.cat(heads, dim=1)))
            h = layer.output_norm(h + layer.feed_forward(h))
        expected.append(model.readout.head(h.mean(0)))
    outputs = model(Batch.from_data_list(graphs)), torch.stack(expected)
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*(torch.autograd.grad(one.sum(), list(model.parameters())) for one in outputs))


def test_the_plain_transformer_equals_torchs(graphs, make_inputs):
    model = Transformer(make_inputs(0, 0), 1, num_layers=1, width=8, heads=2).double()
    ours, stock = model.layers[0], torch.nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0).double()
    stock.self_attn.in_proj_weight, stock.self_attn.in_proj_bias = ours.attention.projections.parameters()
    stock.self_attn.out_proj, stock.linear1, stock.linear2 = (
        ours.attention.output,
        ours.feed_forward[0],
        ours.feed_forward[3],
    )
    expected = [model.readout.head(stock(model.node_encoder(graph)).mean(0)) for graph in graphs]
    torch.testing.assert_close(model(Batch.from_data_list(graphs)), torch.stack(expected))


@pytest.mark.parametrize("kind", [GraphiT, Transformer, NeighbourTransformer])
def test_padding_changes_no_output_and_no_batch_statistic(kind, graphs, make_inputs, monkeypatch):
    model, batch = (
        kind(make_inputs(channels=1), 2, width=8, heads=2, norm="batch").double(),
        Batch.from_data_list(graphs),
    )
    outputs, models = [], [model, deepcopy(model)]
    for one, group_cost in zip(models, (0, 10**9), strict=True):
        monkeypatch.setattr(attention, "CPU_GROUP_COST", group_cost)
        outputs.append(one(batch))
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*(one.state_dict() for one in models))
    outputs[0].square().sum().backward()
    assert all(parameter.grad is not None and parameter.grad.isfinite().all() for parameter in model.parameters())
    torch.testing.assert_close(model.eval()(batch), torch.cat([model(graph) for graph in graphs]))


def test_neighbour_attention_reaches_one_edge_per_layer(make_graph, make_inputs):
    graph = make_graph(3)
    graph.edge_index = torch.tensor([[0, 1], [1, 2]])
    layer = NeighbourTransformer(make_inputs(0, 0), 1, width=8, heads=2, norm="layer").layers[0]
    jacobian = torch.autograd.functional.jacobian(lambda h: layer(h, *graph.edge_index, 0.0), torch.randn(3, 8))
    assert jacobian.abs().sum((1, 3)).bool().int().tolist() == [[1, 0, 0], [1, 1, 0], [0, 1, 1]]


@pytest.mark.parametrize("kind", [GraphiT, Transformer, GPS, GTe])
def test_attention_maps_are_the_weights_of_each_layer(kind, graphs, make_inputs):
    maps = attention_maps(kind(make_inputs(channels=1), 1, num_layers=2, width=8, heads=2).double().eval(), graphs[2])
    assert [weights.shape for weights in maps] == [(19, 19)] * 2
    np.testing.assert_allclose(maps[1].sum(1)[1:], 1, atol=1e-3)
    assert kind is not GraphiT or not maps[0].flatten()[graphs[2].pe_pair[:, 0] == 0].any()
    assert "attention_log" not in graphs[2]


def test_what_cannot_work_is_named(graphs, make_inputs):
    with pytest.raises(ValueError, match="needs one kernel"):
        GraphiT(make_inputs(channels=0), 1)
    with pytest.raises(ValueError, match="no attention"):
        attention_maps(MPNN(make_inputs(channels=1), 1).double().eval(), graphs[0])


def test_a_rotation_keeps_the_logits_and_differs_between_graphs():
    factors = torch.randn(5, 8).repeat(2, 1)
    rotated = rotate_factors(factors, torch.arange(2).repeat_interleave(5), 2)
    for rows in rotated.split(5):
        torch.testing.assert_close(rows[:, :4] @ rows[:, 4:].T, factors[:5, :4] @ factors[:5, 4:].T)
    assert (rotated[:5] - rotated[5:]).abs().max() > 0.1
