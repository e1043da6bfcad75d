"""PyG's GINE and GCN convolutions. On a CPU they sum their messages without storing a row for each edge."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch_geometric.nn import GCNConv, GINEConv

from lpcaenc.models.layers import kernels
from lpcaenc.models.layers.fusing import arrays, can_fuse
from lpcaenc.models.layers.sums import WideSum


class GINE(GINEConv):
    def __init__(self, network: nn.Module) -> None:
        super().__init__(network, aggr=WideSum())

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor) -> Tensor:
        if self.explain or not can_fuse(x, edge_attr) or edge_attr.shape != (edge_index.size(1), x.size(1)):
            return super().forward(x, edge_index, edge_attr)
        return self.nn(_RectifiedSum.apply(x, *_checked(edge_index, len(x)), edge_attr))


class GCN(GCNConv):
    """It takes the normalised weights of ``gcn_edges``."""

    def __init__(self, width: int) -> None:
        super().__init__(width, width, normalize=False, aggr=WideSum())

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor) -> Tensor:
        if self.explain or not can_fuse(x, edge_weight) or edge_weight.shape != edge_index.shape[1:]:
            return super().forward(x, edge_index, edge_weight)
        return _WeightedSum.apply(self.bias.expand_as(x), self.lin(x), *_checked(edge_index, len(x)), edge_weight)


def sum_of_tables(tables: list[Tensor], codes: Tensor) -> Tensor:
    """Add up, for each row of ``codes`` [rows, tables], the row of each table that it names."""
    if len(tables) == 1 or not can_fuse(*tables) or codes.size(1) != len(tables):
        # On a CPU the gradient of index_select is several times quicker than that of nn.Embedding.
        first, *others = (table.index_select(0, column) for table, column in zip(tables, codes.T, strict=True))
        return sum(others, first)
    sizes = torch.tensor([len(table) for table in tables])
    sources = (_checked(codes, sizes) + (sizes.cumsum(0) - sizes)).flatten()
    targets = torch.arange(len(codes))[:, None].expand_as(codes).flatten()
    start = tables[0].new_zeros(()).expand(len(codes), tables[0].size(1))
    return _WeightedSum.apply(start, torch.cat(tables), sources, targets, start.new_ones(len(sources)))


def _checked(indices: Tensor, end: Tensor | int) -> Tensor:
    if ((indices < 0) | (indices >= end)).any():
        raise IndexError(f"an index is out of range: they run from {int(indices.min())} to {int(indices.max())}")
    return indices


class _WeightedSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, start: Tensor, h: Tensor, sources: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
        out = start.clone(memory_format=torch.contiguous_format)
        kernels.add_weighted(*arrays(out, h, sources, targets, weights))
        ctx.save_for_backward(h, sources, targets, weights)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        h, sources, targets, weights = ctx.saved_tensors
        d_h, d_weights = h.new_zeros(h.shape), None
        kernels.add_weighted(*arrays(d_h, dy, targets, sources, weights))
        if ctx.needs_input_grad[-1]:
            d_weights = weights.new_empty(weights.shape)
            kernels.edge_products(*arrays(d_weights, h, sources, targets, dy))
        return dy, d_h, None, None, d_weights


class _RectifiedSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, h: Tensor, sources: Tensor, targets: Tensor, edges: Tensor) -> Tensor:
        out = h.clone(memory_format=torch.contiguous_format)
        kernels.add_rectified(*arrays(out, h, sources, targets, edges))
        ctx.save_for_backward(h, sources, targets, edges)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        h, sources, targets, edges = ctx.saved_tensors
        d_h, d_edges = dy.clone(memory_format=torch.contiguous_format), edges.new_empty(edges.shape)
        kernels.add_rectified_backward(*arrays(d_h, d_edges, h, sources, targets, edges, dy))
        return d_h, None, None, d_edges
