"""Batch norm in training, on the first rows of a matrix. Their number stays on the GPU, where Triton reads it."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

# A program takes tiles of this many rows and columns. At most _PARTS programs share a column, and each leaves its sums.
_ROWS, _COLUMNS, _PARTS = tl.constexpr(32), tl.constexpr(32), tl.constexpr(64)
# Triton warns where this is left to its default.
_OPTIONS = {"enable_fp_fusion": True}


@triton.jit
def _own_columns(width: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    columns = tl.program_id(1) * _COLUMNS + tl.arange(0, _COLUMNS)[None, :]
    return columns, columns < width


@triton.jit
def _tile(first: tl.tensor, end: tl.tensor, width: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    rows, (columns, is_column) = first + tl.arange(0, _ROWS)[:, None], _own_columns(width)
    return rows * width + columns, (rows < end) & is_column


@triton.jit
def _load(pointer: tl.tensor, mask: tl.tensor) -> tl.tensor:
    return tl.load(pointer, mask, other=0.0).to(tl.float32)


@triton.jit
def _means(sums: tl.tensor, count: tl.tensor, width: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    parts, (columns, is_column) = tl.arange(0, _PARTS)[:, None], _own_columns(width)
    pointers, mask = sums + 2 * parts * width + columns, (parts < tl.num_programs(0)) & is_column
    return tl.sum(_load(pointers, mask), 0)[None, :] / count, tl.sum(_load(pointers + width, mask), 0)[None, :] / count


@triton.jit
def sum_parts(
    x: tl.tensor, centre: tl.tensor, dy: tl.tensor, real: tl.tensor, sums: tl.tensor, width: tl.tensor,
    BACKWARD: tl.constexpr,
) -> None:  # fmt: skip
    """With d = x − centre, leave Σ d and Σ d², or backward Σ dy and Σ dy d."""
    (columns, is_column), count = _own_columns(width), tl.load(real).to(tl.int32)
    shift = _load(centre + columns, is_column)
    plain, products = tl.zeros((_ROWS, _COLUMNS), tl.float32), tl.zeros((_ROWS, _COLUMNS), tl.float32)
    first = tl.program_id(0) * _ROWS
    while first < count:
        at, mask = _tile(first, count, width)
        centred = tl.where(mask, _load(x + at, mask) - shift, 0.0)
        factor = _load(dy + at, mask) if BACKWARD else centred
        plain += factor
        products += factor * centred
        first += tl.num_programs(0) * _ROWS
    own = sums + 2 * tl.program_id(0) * width + columns
    tl.store(own, tl.sum(plain, 0)[None, :], is_column)
    tl.store(own + width, tl.sum(products, 0)[None, :], is_column)


@triton.jit(do_not_specialize=["height"])
def normalize(
    x: tl.tensor, real: tl.tensor, sums: tl.tensor, weight: tl.tensor, bias: tl.tensor, running_mean: tl.tensor,
    running_var: tl.tensor, batches: tl.tensor, statistics: tl.tensor, y: tl.tensor, momentum: tl.tensor,
    epsilon: tl.tensor, height: tl.tensor, width: tl.tensor,
) -> None:  # fmt: skip
    (columns, is_column), count = _own_columns(width), tl.load(real).to(tl.int32)
    offset, square = _means(sums, count, width)
    mean, variance = _load(x + columns, is_column) + offset, tl.maximum(square - offset * offset, 0.0)
    inverse = 1 / tl.sqrt(variance + epsilon)
    if tl.program_id(0) == 0:
        tl.store(statistics + columns, mean, is_column)
        tl.store(statistics + width + columns, inverse, is_column)
        old_mean, old_variance = _load(running_mean + columns, is_column), _load(running_var + columns, is_column)
        old_batches = tl.load(batches)
        tl.debug_barrier()  # Several warps hold each value, and none may read what another has already replaced.
        unbiased = variance * count / (count - 1)
        tl.store(running_mean + columns, old_mean + momentum * (mean - old_mean), is_column)
        tl.store(running_var + columns, old_variance + momentum * (unbiased - old_variance), is_column)
        tl.store(batches, old_batches + 1, tl.program_id(1) == 0)
    scale, shift = _load(weight + columns, is_column) * inverse, _load(bias + columns, is_column)
    first = tl.program_id(0) * _ROWS
    while first < height:
        (at, exists), (_, is_real) = _tile(first, height, width), _tile(first, count, width)
        tl.store(y + at, tl.where(is_real, (_load(x + at, is_real) - mean) * scale + shift, 0.0), exists)
        first += tl.num_programs(0) * _ROWS


@triton.jit(do_not_specialize=["height"])
def normalize_backward(
    x: tl.tensor, dy: tl.tensor, real: tl.tensor, sums: tl.tensor, weight: tl.tensor, statistics: tl.tensor,
    dx: tl.tensor, d_weight: tl.tensor, d_bias: tl.tensor, height: tl.tensor, width: tl.tensor,
) -> None:  # fmt: skip
    (columns, is_column), count = _own_columns(width), tl.load(real).to(tl.int32)
    mean_dy, covariance = _means(sums, count, width)
    mean, inverse = _load(statistics + columns, is_column), _load(statistics + width + columns, is_column)
    if tl.program_id(0) == 0:
        tl.store(d_weight + columns, covariance * inverse * count, is_column)
        tl.store(d_bias + columns, mean_dy * count, is_column)
    scale, slope = _load(weight + columns, is_column) * inverse, covariance * inverse * inverse
    first = tl.program_id(0) * _ROWS
    while first < height:
        (at, exists), (_, is_real) = _tile(first, height, width), _tile(first, count, width)
        change = _load(dy + at, is_real) - mean_dy - (_load(x + at, is_real) - mean) * slope
        tl.store(dx + at, tl.where(is_real, change * scale, 0.0), exists)
        first += tl.num_programs(0) * _ROWS


def masked_batch_norm(x: Tensor, norm: nn.BatchNorm1d, real: Tensor) -> Tensor:
    """Return ``norm(x[:real])`` above rows of zeros. There must be at least two real rows."""
    return _Norm.apply(x.contiguous(), norm.weight, norm.bias, norm, real)


def _summed(x: Tensor, centre: Tensor, dy: Tensor | None, real: Tensor) -> tuple[tuple[int, int], Tensor]:
    height, width = x.shape
    grid = min(triton.cdiv(height, _ROWS.value), _PARTS.value), triton.cdiv(width, _COLUMNS.value)
    sums = x.new_empty(grid[0], 2, width, dtype=torch.float32)
    sum_parts[grid](x, centre, x if dy is None else dy, real, sums, width, dy is not None, **_OPTIONS)
    return grid, sums


class _Norm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, norm: nn.BatchNorm1d, real: Tensor) -> Tensor:
        # Measured from the first row, a column with a large mean keeps the digits of its variance.
        grid, sums = _summed(x, x, None, real)
        y, statistics = torch.empty_like(x), sums.new_empty(2, x.size(1))
        state = weight, bias, norm.running_mean, norm.running_var, norm.num_batches_tracked
        normalize[grid](x, real, sums, *state, statistics, y, norm.momentum, norm.eps, *x.shape, **_OPTIONS)
        ctx.save_for_backward(x, weight, statistics, real)
        return y

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight, statistics, real), dy = ctx.saved_tensors, dy.contiguous()
        grid, sums = _summed(x, statistics, dy, real)
        gradients = torch.empty_like(x), torch.empty_like(weight), torch.empty_like(weight)
        normalize_backward[grid](x, dy, real, sums, weight, statistics, *gradients, *x.shape, **_OPTIONS)
        return *gradients, None, None
