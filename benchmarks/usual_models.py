"""GPS, GTe and GRIT written with PyG's layers and scatter: the baseline for speed and the tests' reference.

Each is built from one of this package's models and starts with its weights, so the two compute the same function.
The input encoders and the readout are copies.
"""

from copy import deepcopy

import torch
from torch import nn
from torch_geometric.nn import GPSConv
from torch_geometric.utils import degree, scatter, softmax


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


def add_all_pairs(graph):
    """Store every ordered pair of nodes, and each one's bond type or 0. This runs once per graph, before training."""
    graph, n = graph.clone(), graph.num_nodes
    types = torch.zeros(n, n, dtype=torch.long)
    types[graph.edge_index[1], graph.edge_index[0]] = graph.edge_attr.flatten() + 1
    graph.pair_index, graph.pair_type = torch.ones(n, n).nonzero().T, types.flatten()
    return graph


class UsualGRIT(nn.Module):
    """GRIT as message passing over the pairs of :func:`add_all_pairs`."""

    def __init__(self, model):
        super().__init__()
        self.model = deepcopy(model)

    def forward(self, batch):
        model, (target, source) = self.model, batch.pair_index
        h, table = model.node_encoder(batch), nn.functional.pad(model.edge_encoder.features.tables[0], (0, 0, 1, 0))
        states = model.pair_encoder(batch.pe_pair) + table.index_select(0, batch.pair_type)
        log_degree, by_head = degree(batch.edge_index[1], len(h)).log1p()[:, None], (-1, model.heads)
        for layer in model.layers:
            scale, bias = layer.gates(states).chunk(2, dim=1)
            x = (layer.query(h).index_select(0, target) + layer.key(h).index_select(0, source)) * scale
            updates = (x.relu().sqrt() - (-x).relu().sqrt() + bias).relu().unflatten(1, by_head)
            logits = (updates * layer.scorer.view(by_head)).sum(1, keepdim=True).clamp(-5, 5)
            weights = softmax(logits, target, num_nodes=len(h))
            weights = nn.functional.dropout(weights, layer.attention_dropout, self.training)
            values = layer.value(h).index_select(0, source).unflatten(1, by_head)
            sums = [scatter((weights * one).flatten(1), target, dim_size=len(h)) for one in (values, updates)]
            h = layer.update_nodes(h, *(one.unflatten(1, by_head) for one in sums), log_degree)
            if layer.pair_output is not None:
                states = layer.pair_norm(states + layer.pair_output(layer.dropout(updates.flatten(1))))
        return model.readout(h, batch)
