"""Properties that every model has with every kind of encoding."""

from functools import partial

import pytest
import torch
import torch_geometric.typing
from torch_geometric.data import Batch, Data

from lpcaenc.datasets import FeatureSpec
from lpcaenc.models import GPS, GRIT, MPNN, GTe, Inputs

MODELS = {
    **{f"gps-{local}": partial(GPS, local=local, attention_dropout=0.2) for local in ("gatedgcn", "gine", "none")},
    "gte": partial(GTe, wide_layers=1, wide_width=20, head="mlp"),
    "grit": partial(GRIT, heads=4, attention_dropout=0.2, head="mlp"),
    "wide-gcn": partial(MPNN, conv="gcn", residual=False, head="wide"),
    "plain-gcn": partial(MPNN, conv="gcn", plain=True),
    **{conv: partial(MPNN, conv=conv) for conv in ("gcn", "gin", "gine", "gat", "gatedgcn")},
}
ENCODINGS = {
    "none": {"width": 0, "channels": 0},
    "nodes": {"channels": 0},
    "eigenpairs": {"channels": 0, "kind": "eigenpairs", "sign_flip": True},
    "all pairs": {"kind": "linear", "batch_norm": True},
    "edges": {"width": 0, "all_pairs": False},
}
every_model = pytest.mark.parametrize("name", MODELS)
every_encoding = pytest.mark.parametrize("encoding", ENCODINGS)


@pytest.fixture
def graphs(make_graph):
    return [make_graph(7), make_graph(1), make_graph(35), make_graph(4, density=0), make_graph(18), make_graph(0)]


@pytest.fixture
def model(name, encoding, make_inputs, graphs):
    model = MODELS[name](make_inputs(**ENCODINGS[encoding]), 3, num_layers=2, width=16, dropout=0.1)
    model(Batch.from_data_list(graphs))  # Gives batch norm some statistics.
    return model.eval()


@every_model
@every_encoding
def test_an_output_does_not_depend_on_batch_mates(model, graphs):
    together = model(Batch.from_data_list(graphs))
    assert together.shape == (len(graphs), 3)
    assert together.isfinite().all()
    torch.testing.assert_close(torch.cat([model(graph) for graph in graphs]), together, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(model(Batch.from_data_list(graphs[::-1])).flip(0), together, atol=1e-4, rtol=1e-4)


@every_model
@every_encoding
def test_an_output_does_not_depend_on_the_order_of_nodes_or_edges(model, graphs):
    graph = graphs[2]
    n = graph.num_nodes
    nodes, edges = torch.randperm(n), torch.randperm(graph.num_edges)
    relabelled = Data(
        x=graph.x[nodes],
        edge_index=nodes.argsort()[graph.edge_index[:, edges]],
        edge_attr=graph.edge_attr[edges],
        pe=graph.pe[nodes],
        pe_edge=graph.pe_edge[edges],
        pe_pair=graph.pe_pair.view(n, n, -1)[nodes][:, nodes].flatten(end_dim=1),
    )
    torch.testing.assert_close(model(relabelled), model(graph), atol=1e-4, rtol=1e-4)


@every_model
@every_encoding
def test_every_parameter_gets_a_gradient(model, graphs):
    # In training, batch norm cancels the bias before it, so only evaluation mode can show that each one matters.
    model(Batch.from_data_list(graphs)).square().sum().backward()
    assert [name for name, p in model.named_parameters() if p.grad is None or not p.grad.any()] == []
    assert all(p.grad.isfinite().all() for p in model.parameters())


@every_model
@pytest.mark.parametrize(("encoding", "attribute"), [("nodes", "pe"), ("eigenpairs", "pe"), ("edges", "pe_edge")])
def test_the_encoding_reaches_the_output(model, graphs, attribute):
    changed = graphs[0].clone()
    changed[attribute] = 3 * torch.randn_like(changed[attribute])
    assert not torch.allclose(model(changed), model(graphs[0]), atol=1e-6, rtol=0)


@pytest.mark.parametrize("name", ["gps-gine", "gps-none", "gte", "grit"])
@pytest.mark.parametrize("encoding", ["all pairs", "edges"])
def test_padded_attention_gives_what_the_cpu_kernel_gives(model, graphs):
    batch = Batch.from_data_list(graphs)
    fused = model(batch)
    # float64 takes the path of a GPU.
    padded = model.double()(batch.apply(torch.Tensor.double, "pe", "pe_edge", "pe_pair"))
    torch.testing.assert_close(padded.float(), fused, atol=1e-4, rtol=1e-4)


@every_model
@pytest.mark.parametrize("encoding", ["all pairs"])
def test_mixed_precision_stays_close_and_has_gradients(model, graphs):
    batch = Batch.from_data_list(graphs)
    with torch.autocast("cpu", torch.bfloat16):
        mixed = model(batch).float()
    mixed.sum().backward()
    assert (mixed - model(batch)).norm() < 0.05 * mixed.norm()
    assert all(p.grad.isfinite().all() for p in model.parameters())


@every_model
@pytest.mark.parametrize("encoding", ["all pairs"])
def test_torch_scatter_changes_nothing(model, graphs, monkeypatch):
    pytest.importorskip("torch_scatter")
    batch = Batch.from_data_list(graphs)
    with_extension = model(batch)
    monkeypatch.setattr(torch_geometric.typing, "WITH_TORCH_SCATTER", False)
    torch.testing.assert_close(model(batch), with_extension)


@every_model
@pytest.mark.parametrize("spec", [FeatureSpec(), FeatureSpec(width=1)], ids=["absent", "floats"])
def test_training_works_on_float_or_absent_features_and_on_a_single_node(name, spec, make_graph):
    model = MODELS[name](Inputs(spec, spec), 2, num_layers=2, width=16)
    for n in (6, 1):
        edge_index = make_graph(n).edge_index
        features = {"x": torch.randn(n, 1), "edge_attr": torch.randn(edge_index.size(1))} if spec.width else {}
        output = model(Batch.from_data_list([Data(edge_index=edge_index, num_nodes=n, **features)]))
        assert output.shape == (1, 2)
        assert output.isfinite().all()
