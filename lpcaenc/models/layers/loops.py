"""Exactly one self-loop on each node, as PyG's GCN and GAT have it. Their own code waits for a GPU to select edges."""

import torch
from torch import Tensor
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import add_self_loops

from lpcaenc.models.layers.sums import widened


def gcn_edges(edge_index: Tensor, weights: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return the edges and their normalised weights. A loop that was there hands its weight to the new one."""
    weights, is_loop = widened(weights), edge_index[0] == edge_index[1]
    of_loops = weights.new_ones(count + 1).index_put((edge_index[0].where(is_loop, count),), weights)[:count]
    looped = add_self_loops(edge_index, num_nodes=count)[0]
    return gcn_norm(looped, torch.cat([weights * ~is_loop, of_loops]), count, add_self_loops=False)


def gat_edges(edge_index: Tensor, edges: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return the edges and their features, with the loops that were there moved to one more node."""
    return add_self_loops(edge_index.where(edge_index[0] != edge_index[1], count), widened(edges), "mean", count + 1)
