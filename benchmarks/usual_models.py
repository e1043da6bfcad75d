"""GPS and GTe written the usual way, with PyG's layers and scatter: the baseline for speed and the tests' reference.

Each is built from one of this package's models and starts with its weights, so the two compute the same function.
The input encoders and the readout are copies.
"""

from copy import deepcopy

import torch
from torch import nn
from torch_geometric.nn import GPSConv
from torch_geometric.utils import scatter


class UsualGPS(nn.Module):
    """A stack of ``GPSConv``, which can host GINE or no local branch."""

    def __init__(self, model):
        super().__init__()
        model = deepcopy(model)
        self.node_encoder, self.edge_encoder, self.readout = model.node_encoder, model.edge_encoder, model.readout
        self.layers = nn.ModuleList(_gps_conv(layer, model.heads) for layer in model.layers)

    def forward(self, batch):
        h = self.node_encoder(batch)
        edges = {} if self.edge_encoder is None else {"edge_attr": self.edge_encoder(batch)}
        for layer in self.layers:
            h = layer(h, batch.edge_index, batch.batch, **edges)
        return self.readout(h, batch)


def _gps_conv(layer, heads):
    attention = layer.attention
    local = None if layer.local is None else layer.local.conv
    width = attention.output.in_features
    conv = GPSConv(width, local, heads, dropout=layer.dropout.p, attn_kwargs={"dropout": attention.dropout})
    conv.attn.in_proj_weight, conv.attn.in_proj_bias = attention.projections.weight, attention.projections.bias
    conv.attn.out_proj.weight, conv.attn.out_proj.bias = attention.output.weight, attention.output.bias
    conv.mlp[0], conv.mlp[3] = layer.feed_forward[0], layer.feed_forward[3]
    conv.norm1 = None if local is None else layer.local_norm
    conv.norm2, conv.norm3 = layer.attention_norm, layer.output_norm
    return conv


def add_complete_graph(graph, num_bond_types):
    """Store every ordered pair of distinct nodes with its bond type, ``num_bond_types`` meaning no bond.

    This runs once per graph, before training.
    """
    graph, n = graph.clone(), graph.num_nodes
    types = torch.full((n, n), num_bond_types)
    types[graph.edge_index[0], graph.edge_index[1]] = graph.edge_attr.flatten()
    distinct = ~torch.eye(n, dtype=torch.bool)
    graph.complete_index, graph.complete_type = distinct.nonzero().T, types[distinct]
    return graph


class UsualGTe(nn.Module):
    """GTe as message passing over the complete graph of :func:`add_complete_graph`."""

    def __init__(self, model):
        super().__init__()
        model = deepcopy(model)
        self.heads, self.node_encoder, self.readout = model.heads, model.node_encoder, model.readout
        self.layers = model.layers

    def forward(self, batch):
        h = self.node_encoder(batch)
        source, target = batch.complete_index
        for layer in self.layers:
            table = torch.cat([layer.edge_encoder.features.tables[0], layer.no_edge[None]])
            query, key, value, table = (
                rows.unflatten(1, (self.heads, -1)) for rows in (layer.query(h), layer.key(h), layer.value(h), table)
            )
            # index_select, as in PyG's own message passing: the gradient of tensor[index] is much slower.
            products = query.index_select(0, target) * key.index_select(0, source)
            logits = (products * table.index_select(0, batch.complete_type)).sum(dim=-1, keepdim=True)
            weights = (logits / query.size(-1) ** 0.5).clamp(-5, 5).exp()
            attended = scatter(weights * value.index_select(0, source), target, dim_size=len(h))
            attended = attended / (scatter(weights, target, dim_size=len(h)) + 1e-6)
            h = layer.attention_norm(h + layer.output(layer.dropout(attended.flatten(1))))
            h = layer.output_norm(layer.resize(h + layer.feed_forward(h)))
        return self.readout(h, batch)
