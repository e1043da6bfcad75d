"""Sums over rows in at least float32. In bfloat16, a GPU's sum stops growing after a few hundred terms."""

import torch
from torch import Tensor
from torch_geometric.nn.aggr import SumAggregation
from torch_geometric.utils import scatter


def widened(values: Tensor) -> Tensor:
    return values.to(torch.promote_types(values.dtype, torch.float32))


def summed(values: Tensor, index: Tensor, size: int | None, reduce: str = "sum", dim: int = 0) -> Tensor:
    return scatter(widened(values), index, dim, size, reduce)


class WideSum(SumAggregation):
    """:func:`summed` as the ``aggr`` of a PyG layer."""

    def forward(
        self, x: Tensor, index: Tensor, ptr: Tensor | None = None, dim_size: int | None = None, dim: int = -2
    ) -> Tensor:
        return summed(x, index, dim_size, dim=dim)
