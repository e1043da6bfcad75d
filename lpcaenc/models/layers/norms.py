"""Batch norm over rows, alone and with the ReLU and dropout that follow it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch_geometric.nn import BatchNorm

from lpcaenc.models.layers import kernels
from lpcaenc.models.layers.dropout import Dropout, random_keep
from lpcaenc.models.layers.fusing import arrays, can_fuse


class RowNorm(BatchNorm):
    """Batch norm that leaves out the filler of a batch while ``real_rows`` is set. See :class:`Filler`."""

    real_rows: Mapping[int, Tensor] | None = None

    def __init__(self, width: int) -> None:
        # The last batch of an epoch may hold a single node or edge.
        super().__init__(width, allow_single_element=True)

    def forward(self, x: Tensor) -> Tensor:
        if self.real_rows is None:
            return super().forward(x)
        from lpcaenc.models.layers.masked_norm import masked_batch_norm  # Triton comes only with a GPU.

        return masked_batch_norm(x, self.module, self.real_rows[len(x)])


class RectifiedNorm(RowNorm):
    """dropout(ReLU(batch norm(x)))."""

    def __init__(self, width: int, dropout: float = 0.0) -> None:
        super().__init__(width)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        norm = self.module
        if not (can_fuse(x, norm.weight) and norm.training and len(x) > 1 and x.shape[1:] == norm.weight.shape):
            return self.dropout(super().forward(x).relu_())
        return _Rectified.apply(x, norm.weight, norm.bias, norm, self.dropout.p if self.dropout.training else 0)


class _Rectified(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, norm: nn.BatchNorm1d, dropout: float) -> Tensor:
        mean, variance = map(torch.from_numpy, kernels.column_moments(*arrays(x)))
        running_mean, running_variance, batches = norm.buffers()
        running_mean.lerp_(mean, norm.momentum)  # type: ignore[arg-type]
        running_variance.lerp_(variance * (len(x) / (len(x) - 1)), norm.momentum)  # type: ignore[arg-type]
        batches.add_(1)
        keep, ctx.keep_scale = random_keep(x.numel(), dropout) if dropout else (np.empty(0, dtype=bool), 1.0)
        y, inverse = x.new_empty(x.shape), (variance + norm.eps).rsqrt()
        scale = weight * inverse * ctx.keep_scale
        kernels.rectify(*arrays(y, x, mean, scale, bias * ctx.keep_scale), keep.view(np.uint8).reshape(-1, x.size(1)))
        ctx.save_for_backward(y, x, mean, inverse, scale)
        return y

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        dx = dy.new_empty(dy.shape)
        sums = kernels.rectify_backward(*arrays(dx, dy, *ctx.saved_tensors))
        d_bias, d_weight = (torch.from_numpy(row) * ctx.keep_scale for row in sums)
        return dx, d_weight, d_bias, None, None
