"""GRIT against a loop over its equations, and its kernel against its torch form."""

import itertools
import math

import numpy as np
import pytest
import torch
from torch.nn.functional import batch_norm
from torch_geometric.data import Batch, Data

from benchmarks.usual_models import UsualGRIT, add_all_pairs
from lpcaenc.models import GRIT, Inputs, attention_maps
from lpcaenc.models.attention import fused, pair_states
from lpcaenc.models.attention.pair_states import AllPairs

CPU = torch.device("cpu")


def normalised(rows, norm):
    values = batch_norm(torch.stack(list(rows.values())), None, None, *norm.parameters(), training=True)
    return dict(zip(rows, values, strict=True))


def by_the_equations(model, graphs):
    """One vector for each node and pair, in training mode. Head m has the columns m, m + heads, and so on."""
    h, e, degree = {}, {}, {}
    for g, graph in enumerate(graphs):
        n, edges = graph.num_nodes, model.edge_encoder.features.tables[0][graph.edge_attr[:, 0]]
        for i, row in enumerate(model.node_encoder(graph)):
            h[g, i], degree[g, i] = row, int((graph.edge_index[1] == i).sum())
            for j in range(n):
                joined = (graph.edge_index[0] == j) & (graph.edge_index[1] == i)
                e[g, i, j] = model.pair_encoder[1].weight @ graph.pe_pair[i * n + j] + edges[joined].sum(0)
    for layer in model.layers:
        t, after = {}, {}
        for g, i, j in e:
            w, b = layer.gates(e[g, i, j]).chunk(2)
            x = (layer.query(h[g, i]) + layer.key(h[g, j])) * w
            t[g, i, j] = (x.sign() * x.abs().sqrt() + b).relu()
        for g, i in h:
            others, m = range(graphs[g].num_nodes), torch.zeros_like(h[g, i])
            for head in range(model.heads):
                own = slice(head, None, model.heads)
                alpha = torch.stack([t[g, i, j][own] @ layer.scorer[own] for j in others]).clamp(-5, 5).softmax(0)
                m[own] = sum(alpha[j] * layer.value(h[g, j])[own] for j in others)
                m[own] += sum(alpha[j] * t[g, i, j][own] for j in others) @ layer.pair_values[:, head]
            m = m * layer.degree_scales[0] + math.log(1 + degree[g, i]) * m * layer.degree_scales[1]
            after[g, i] = h[g, i] + layer.output(m)
        h = normalised(after, layer.attention_norm)
        h = normalised({node: row + layer.feed_forward(row) for node, row in h.items()}, layer.output_norm)
        if layer.pair_output is not None:
            e = normalised({pair: e[pair] + layer.pair_output(t[pair]) for pair in e}, layer.pair_norm)
    pooled = [sum(row for (of, _), row in h.items() if of == g) for g in range(len(graphs))]
    return model.readout.head(torch.stack(pooled))


@pytest.fixture
def model(make_inputs):
    model = GRIT(make_inputs(kind="linear"), 2, num_layers=2, width=16, heads=4, head="mlp")
    with torch.no_grad():
        model.layers[0].scorer *= 8  # so that some logits are clipped
    return model


def gradients(output, model):
    return torch.cat([one.flatten() for one in torch.autograd.grad(output.square().sum(), list(model.parameters()))])


def test_outputs_and_gradients_follow_the_equations(model, make_graph):
    graphs = [make_graph(n, 0.5) for n in (5, 1, 3)]
    output = model(Batch.from_data_list(graphs))
    in_kernel = output.double(), gradients(output, model).double()
    model, graphs = model.double(), [graph.apply(torch.Tensor.double, "pe", "pe_pair") for graph in graphs]
    in_torch, expected = (
        (output, gradients(output, model))
        for output in (model(Batch.from_data_list(graphs)), by_the_equations(model, graphs))
    )
    torch.testing.assert_close(in_torch, expected, atol=1e-9, rtol=1e-9)
    for found, wanted in zip(in_kernel, expected, strict=True):
        assert (found - wanted).norm() < 1e-3 * wanted.norm()


def test_the_benchmarks_scatter_form_is_the_same_function(model, make_graph):
    batch = Batch.from_data_list([add_all_pairs(make_graph(n)) for n in (9, 1, 14)])
    torch.testing.assert_close(UsualGRIT(model)(batch), model(batch), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("heads", "dropout"), list(itertools.product([1, 2, 8], [0.0, 0.4])))
def test_the_kernel_matches_torch_with_the_same_dropout_mask(heads, dropout, monkeypatch):
    pairs, width = AllPairs(np.array([3, 0, 19, 1, 8]), heads, CPU), 32
    keep = np.random.default_rng(heads).random(pairs.count * heads) >= dropout
    monkeypatch.setattr(pair_states, "random_keep", lambda count, p: (keep, 1 / (1 - p)))
    monkeypatch.setattr(torch.nn.functional, "dropout", lambda x, p: x * torch.from_numpy(keep).view_as(x) / (1 - p))
    monkeypatch.setattr(fused, "VECTORS_PER_THREAD", 1)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    given = [torch.randn(31, 3 * width), torch.randn(pairs.count, 2 * width), torch.randn(width)]
    given[1][::3, :width] = 0  # where the root has no slope
    directions, found = (torch.randn(pairs.count, width), torch.randn(31, 2 * width)), []
    for dtype in (torch.float32, torch.float64):
        leaves = [one.to(dtype).detach().requires_grad_() for one in given]
        outputs = pairs.attend(*leaves, dropout)
        slopes = torch.autograd.grad(outputs, leaves, [one.to(dtype) for one in directions])
        found.append([one.double() for one in (*outputs, *slopes)])
    torch.testing.assert_close(*found, atol=1e-3, rtol=1e-3)


def test_any_number_of_heads_works_and_attention_can_be_drawn(make_inputs, make_graph):
    model, graph = GRIT(make_inputs(), 1, num_layers=2, width=12, heads=3).eval(), make_graph(6)
    together = model(Batch.from_data_list([make_graph(20), graph]))
    torch.testing.assert_close(together[1:], model(graph))
    torch.testing.assert_close(torch.stack(attention_maps(model, graph)).sum(2), torch.ones(2, 6))


def test_a_graph_that_cannot_fit_is_refused():
    model = GRIT(Inputs(), 1)
    with pytest.raises(ValueError, match="GRIT on a batch of 10,000,000,000 node pairs needs"):
        model(Data(edge_index=torch.zeros(2, 1, dtype=torch.long), num_nodes=100_000))
