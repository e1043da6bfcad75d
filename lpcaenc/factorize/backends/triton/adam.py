"""Fused Adam steps towards a margin. Each launch takes one step, with a program for each block of nodes."""

import triton
import triton.language as tl

from .blocks import logistic_block


@triton.jit(do_not_specialize=["size", "rank"])
def adam_blocks(
    num_nodes: tl.tensor,  # [graphs]
    signs: tl.tensor,  # [graphs, 2, size, size]
    factors: tl.tensor,  # [graphs, size, 2 · rank], as are the next three
    mean: tl.tensor,
    variance: tl.tensor,
    moved: tl.tensor,  # the step's outcome, kept apart while other blocks still read the factors
    is_short: tl.tensor,  # [graphs] bool, set where a pair lacks the margin
    size: tl.int32,
    rank: tl.int32,
    rate: tl.float32,
    beta1: tl.float32,
    beta2: tl.float32,
    epsilon: tl.float32,
    stop_margin: tl.float32,
    floor: tl.float32,
    bound: tl.float32,
    ROWS: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    graph, i = tl.program_id(0).to(tl.int64), tl.program_id(1) * ROWS + tl.arange(0, ROWS)
    n, first, own = tl.load(num_nodes + graph).to(tl.int32), graph * size * 2 * rank, tl.arange(0, WIDTH)
    gradient, _, _, least = logistic_block(
        factors + first, signs + graph * size * size * 2, i, n, size, rank, floor, True, False, ROWS, WIDTH
    )
    tl.store(is_short + graph, 1, tl.min(least) < stop_margin)
    cells, is_cell = first + i[:, None] * 2 * rank + own[None, :], (i < size)[:, None] & (own < 2 * rank)[None, :]
    m = beta1 * tl.load(mean + cells, is_cell, other=0.0) + (1 - beta1) * gradient
    v = beta2 * tl.load(variance + cells, is_cell, other=0.0) + (1 - beta2) * gradient * gradient
    # A small tile may be held by several threads at once, and all must read before one writes.
    tl.debug_barrier()
    tl.store(mean + cells, m, is_cell)
    tl.store(variance + cells, v, is_cell)
    x = tl.load(factors + cells, is_cell, other=0.0) - rate * m / (tl.sqrt(v) + epsilon)
    tl.store(moved + cells, tl.clamp(x, -bound, bound), is_cell)
