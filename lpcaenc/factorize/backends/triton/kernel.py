"""The fused CUDA step. One program takes one graph through all its steps, in tiles, never storing the logits.

A tile of factors is L beside R, padded to ``WIDTH`` columns. A block of nodes finds its whole gradient from
its rows of Z and of Zᵀ, so there are no atomic sums, and results repeat bit for bit.
"""

import triton
import triton.language as tl

from lpcaenc.factorize.backends import base as backend

MARGIN_CAP = tl.constexpr(backend.MARGIN_CAP)


@triton.jit
def _dot(a: tl.tensor, b: tl.tensor, total: tl.tensor) -> tl.tensor:
    # Three tensor-core passes give float32's accuracy. The default, one pass, keeps only ten bits.
    return tl.dot(a, b, total, input_precision="tf32x3")


@triton.jit
def _load_rows(
    matrix: tl.tensor, nodes: tl.tensor, n: tl.tensor, columns: tl.tensor, keep: tl.tensor, stride: tl.tensor
) -> tl.tensor:
    return tl.load(matrix + nodes[:, None] * stride + columns[None, :], (nodes < n)[:, None] & keep[None, :], other=0.0)


@triton.jit
def _pull(margins: tl.tensor, signs: tl.tensor, floor: tl.tensor, HAS_FLOOR: tl.constexpr) -> tl.tensor:
    strength = 1 / (1 + tl.exp(tl.minimum(tl.maximum(margins, -MARGIN_CAP), MARGIN_CAP)))
    if HAS_FLOOR:
        strength = tl.maximum(strength - floor, 0.0)
    return -signs * strength


@triton.jit
def _least(margins: tl.tensor, signs: tl.tensor) -> tl.tensor:
    return tl.min(tl.where(signs != 0, margins, float("inf")), 1)


@triton.jit(do_not_specialize=["size", "rank", "num_steps"])
def advance_graphs(
    num_nodes: tl.tensor,  # [graphs]
    signs: tl.tensor,  # [graphs, 2, size, size] int8: S and Sᵀ
    laplacian: tl.tensor,  # [graphs, size, size]
    factors: tl.tensor,  # [graphs, size, 2 · rank], as are the next three
    mean: tl.tensor,
    variance: tl.tensor,
    moved: tl.tensor,  # scratch for a step's outcome, while other blocks still read the factors
    rates: tl.tensor,  # [num_steps]
    report: tl.tensor,  # [4, graphs] float64
    size: tl.int32,
    rank: tl.int32,
    num_steps: tl.int32,
    beta1: tl.float32,
    beta2: tl.float32,
    epsilon: tl.float32,
    stop_margin: tl.float32,
    floor: tl.float32,
    bias_share: tl.float32,
    gamma: tl.float32,
    bound: tl.float32,
    HAS_FLOOR: tl.constexpr,
    HAS_SIMILARITY: tl.constexpr,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    graph = tl.program_id(0).to(tl.int64)
    n = tl.load(num_nodes + graph).to(tl.int32)
    stride = 2 * rank
    signs += graph * size * size * 2
    laplacian += graph * size * size
    first = graph * size * stride
    factors, mean, variance, moved = factors + first, mean + first, variance + first, moved + first

    own = tl.arange(0, WIDTH)
    is_real, is_left = own < stride, own < rank
    is_right = is_real & (own >= rank)
    swapped = tl.where(is_left, own + rank, own - rank)
    # Λ ignores a common shift, and taking one out avoids cancellation.
    origin = tl.load(factors + own, is_real, other=0.0)[None, :]

    taken = 0
    last = num_steps
    while taken < last:
        rate = tl.load(rates + taken)
        least = tl.full([ROWS], float("inf"), tl.float32)
        for row in range(0, n, ROWS):
            i = row + tl.arange(0, ROWS)
            x_i = _load_rows(factors, i, n, own, is_real, stride)
            gradient = tl.zeros([ROWS, WIDTH], tl.float32)
            for column in range(0, n, COLUMNS):
                j = column + tl.arange(0, COLUMNS)
                # Side 0 has R_j under L's columns, for Z and ∂L. Side 1 has L_j under R's, for Zᵀ and ∂R.
                for side in tl.static_range(2):
                    partner = _load_rows(factors, j, n, swapped, is_left if side == 0 else is_right, stride)
                    s = _load_rows(signs + side * size * size, i, n, j, j < n, size).to(tl.float32)
                    margins = s * _dot(x_i, tl.trans(partner), tl.zeros([ROWS, COLUMNS], tl.float32))
                    if side == 0:
                        least = tl.minimum(least, _least(margins, s))
                    gradient = _dot(_pull(margins, s, floor, HAS_FLOOR), partner, gradient)
                if HAS_SIMILARITY:
                    weights = _load_rows(laplacian, i, n, j, j < n, size) * (2 * gamma)
                    gradient = _dot(weights, _load_rows(factors, j, n, own, is_real, stride) - origin, gradient)

            cells, is_cell = i[:, None] * stride + own[None, :], (i < n)[:, None] & is_real[None, :]
            m = beta1 * tl.load(mean + cells, is_cell, other=0.0) + (1 - beta1) * gradient
            v = beta2 * tl.load(variance + cells, is_cell, other=0.0) + (1 - beta2) * gradient * gradient
            # A small tile may be held by several threads at once, and all must read before one writes.
            tl.debug_barrier()
            tl.store(mean + cells, m, is_cell)
            tl.store(variance + cells, v, is_cell)
            move = rate * m / (tl.sqrt(v) + epsilon)
            move = tl.where(((own == 0) | (own == rank))[None, :], bias_share * move, move)
            tl.store(moved + cells, tl.clamp(x_i - move, -bound, bound), is_cell)

        tl.debug_barrier()
        if tl.min(least) >= stop_margin:
            last = taken
        else:
            for start in range(0, n * stride, ROWS * WIDTH):
                flat = start + tl.arange(0, ROWS * WIDTH)
                tl.store(factors + flat, tl.load(moved + flat, flat < n * stride), flat < n * stride)
            taken += 1
        tl.debug_barrier()
        origin = tl.load(factors + own, is_real, other=0.0)[None, :]

    if HAS_SIMILARITY:  # Where most nodes are alike, the objective loses digits unless the origin is their mean.
        origin = tl.zeros([1, WIDTH], tl.float32)
        for row in range(0, n, ROWS):
            origin += tl.sum(_load_rows(factors, row + tl.arange(0, ROWS), n, own, is_real, stride), 0)[None, :] / n

    least = tl.full([ROWS], float("inf"), tl.float32)
    loss = tl.zeros([ROWS], tl.float64)
    wrong = tl.zeros([ROWS], tl.int32)
    for row in range(0, n, ROWS):
        i = row + tl.arange(0, ROWS)
        x_i = _load_rows(factors, i, n, own, is_real, stride)
        smoothed = tl.zeros([ROWS, WIDTH], tl.float32)
        for column in range(0, n, COLUMNS):
            j = column + tl.arange(0, COLUMNS)
            s = _load_rows(signs, i, n, j, j < n, size).to(tl.float32)
            partner = _load_rows(factors, j, n, swapped, is_left, stride)
            logits = _dot(x_i, tl.trans(partner), tl.zeros([ROWS, COLUMNS], tl.float32))
            margins = s * logits
            least = tl.minimum(least, _least(margins, s))
            wrong += tl.sum(((s != 0) & ((logits > 0) != (s > 0))).to(tl.int32), 1)
            decay = tl.exp(-tl.abs(margins))
            # 1 + decay rounds small losses away, and a solved graph has nothing else.
            tail = tl.where(decay < 0.01, decay * (1 - decay * (0.5 - decay / 3)), tl.log(1 + decay))
            loss += tl.sum(tl.where(s != 0, tail - tl.minimum(margins, 0.0), 0.0), 1).to(tl.float64)
            if HAS_SIMILARITY:
                weights = _load_rows(laplacian, i, n, j, j < n, size)
                smoothed = _dot(weights, _load_rows(factors, j, n, own, is_real, stride) - origin, smoothed)
        if HAS_SIMILARITY:
            loss += (gamma * tl.sum(smoothed * (x_i - origin), 1)).to(tl.float64)

    graphs = tl.num_programs(0)
    tl.store(report + graph, taken)
    tl.store(report + graphs + graph, tl.sum(loss))
    tl.store(report + 2 * graphs + graph, tl.sum(wrong))
    tl.store(report + 3 * graphs + graph, tl.min(least))
