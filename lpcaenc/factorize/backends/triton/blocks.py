"""The objective's share of one block of nodes, in tiles, never storing the logits.

A tile of factors is L beside R, padded to ``WIDTH`` columns. A block finds its whole gradient from its rows of Z and
of Zᵀ, so there are no atomic sums, and results repeat bit for bit.
"""

import triton
import triton.language as tl

from lpcaenc.factorize.backends import base

MARGIN_CAP = tl.constexpr(base.MARGIN_CAP)
COLUMNS = tl.constexpr(16)


@triton.jit
def dot(a: tl.tensor, b: tl.tensor, total: tl.tensor) -> tl.tensor:
    # Three tensor-core passes give float32's accuracy. The default, one pass, keeps only ten bits.
    return tl.dot(a, b, total, input_precision="tf32x3")


@triton.jit
def load_rows(
    matrix: tl.tensor, nodes: tl.tensor, n: tl.tensor, columns: tl.tensor, keep: tl.tensor, stride: tl.tensor
) -> tl.tensor:
    cells = nodes.to(tl.int64)[:, None] * stride + columns[None, :]
    return tl.load(matrix + cells, (nodes < n)[:, None] & keep[None, :], other=0.0)


@triton.jit
def factor_cells(
    row: tl.tensor, n: tl.tensor, rank: tl.tensor, ROWS: tl.constexpr, WIDTH: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """Return where the tile from this row on lies in a graph's factors, and which of its cells exist."""
    i, own = row + tl.arange(0, ROWS)[:, None], tl.arange(0, WIDTH)[None, :]
    return i * 2 * rank + own, (i < n) & (own < 2 * rank)


@triton.jit
def load_cells(matrix: tl.tensor, cells: tl.tensor, is_cell: tl.tensor) -> tl.tensor:
    return tl.load(matrix + cells, is_cell, other=0.0)


@triton.jit
def _softplus(margins: tl.tensor, signs: tl.tensor) -> tl.tensor:
    decay = tl.exp(-tl.abs(margins))
    # 1 + decay rounds small losses away, and a solved graph has nothing else.
    tail = tl.where(decay < 0.01, decay * (1 - decay * (0.5 - decay / 3)), tl.log(1 + decay))
    return tl.where(signs != 0, tail - tl.minimum(margins, 0.0), 0.0)


@triton.jit
def logistic_block(
    factors: tl.tensor,  # [size, 2 · rank]
    signs: tl.tensor,  # [2, size, size] int8: S and Sᵀ
    i: tl.tensor,  # the block's nodes
    n: tl.tensor,
    size: tl.tensor,
    rank: tl.tensor,
    floor: tl.tensor,
    WITH_GRADIENT: tl.constexpr,
    WITH_LOSS: tl.constexpr,
    ROWS: tl.constexpr,
    WIDTH: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor, tl.tensor, tl.tensor]:
    """Return the block's gradient, and each row's loss, wrong entries and least margin."""
    own = tl.arange(0, WIDTH)
    swapped = tl.where(own < rank, own + rank, own - rank)
    x_i = load_rows(factors, i, n, own, own < 2 * rank, 2 * rank)
    gradient = tl.zeros([ROWS, WIDTH], tl.float32)
    loss, wrong = tl.zeros([ROWS], tl.float32), tl.zeros([ROWS], tl.int32)
    least = tl.full([ROWS], float("inf"), tl.float32)
    # Side 0 has R_j under L's columns, for Z and ∂L. Side 1 has L_j under R's, for Zᵀ and ∂R.
    for side in tl.static_range(1 + WITH_GRADIENT):
        is_side = (own >= side * rank) & (own < (side + 1) * rank)
        for column in range(0, n, COLUMNS):
            j = column + tl.arange(0, COLUMNS)
            partner = load_rows(factors, j, n, swapped, is_side, 2 * rank)
            s = load_rows(signs + side * size.to(tl.int64) * size, i, n, j, j < n, size).to(tl.float32)
            logits = dot(x_i, tl.trans(partner), tl.zeros([ROWS, COLUMNS], tl.float32))
            margins = s * logits
            if side == 0:
                least = tl.minimum(least, tl.min(tl.where(s != 0, margins, float("inf")), 1))
                wrong += tl.sum(((s != 0) & ((logits > 0) != (s > 0))).to(tl.int32), 1)
                if WITH_LOSS:
                    loss += tl.sum(_softplus(margins, s), 1)
            if WITH_GRADIENT:
                strength = 1 / (1 + tl.exp(tl.clamp(margins, -MARGIN_CAP, MARGIN_CAP)))
                gradient = dot(-s * tl.maximum(strength - floor, 0.0), partner, gradient)
    return gradient, loss, wrong, least


@triton.jit(do_not_specialize=["size", "rank"])
def measure_blocks(
    num_nodes: tl.tensor,  # [graphs]
    signs: tl.tensor,  # [graphs, 2, size, size]
    factors: tl.tensor,  # [graphs, size, 2 · rank]
    measures: tl.tensor,  # [graphs, blocks, 3] float64: the logistic term, the wrong entries and the least margin
    size: tl.int32,
    rank: tl.int32,
    ROWS: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    graph, block = tl.program_id(0).to(tl.int64), tl.program_id(1)
    _, loss, wrong, least = logistic_block(
        factors + graph * size * 2 * rank, signs + graph * size * size * 2, block * ROWS + tl.arange(0, ROWS),
        tl.load(num_nodes + graph).to(tl.int32), size, rank, 0.0, False, True, ROWS, WIDTH,
    )  # fmt: skip
    measures += (graph * tl.num_programs(1) + block) * 3
    tl.store(measures, tl.sum(loss.to(tl.float64)))
    tl.store(measures + 1, tl.sum(wrong))
    tl.store(measures + 2, tl.min(least))
